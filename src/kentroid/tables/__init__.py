"""Files in and out, the choice of columns, scaling and the saved model."""
