"""Where the rows live, and the one dispatch on the type of input."""
