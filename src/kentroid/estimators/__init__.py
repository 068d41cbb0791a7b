"""The scikit-learn classes. No other package imports scikit-learn."""
