"""Rows and their assignment to centres: the seam, and its dense, sparse and GPU forms."""
