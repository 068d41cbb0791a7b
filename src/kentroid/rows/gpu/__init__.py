"""Dense rows on an NVIDIA GPU. Importing any module here loads PyTorch."""
