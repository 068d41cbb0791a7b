"""A table again, with each row's cluster and distance beside its cells."""
