"""A table's model as SQL."""
