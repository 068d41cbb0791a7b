"""Clustering rows that have gaps, by their measured cells alone."""
