"""Compiled inner loops, their vector type and the thread pool."""
