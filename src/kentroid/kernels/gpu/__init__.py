"""Triton kernels. Only `rows.gpu` imports them, so nothing else needs PyTorch or Triton."""
