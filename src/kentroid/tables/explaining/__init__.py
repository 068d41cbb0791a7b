"""What sets each cluster apart, in figures and in words."""
