"""From a table's cells to the matrix that k-means sees."""
