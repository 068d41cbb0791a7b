"""Triton kernels. Only `shards.gpu` imports them, so nothing else needs PyTorch or Triton."""
