"""From a file, a folder or a frame to a `Table`, with every row and cell accounted for."""
