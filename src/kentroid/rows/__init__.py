"""Arithmetic on one block of rows."""
