"""Whole jobs that join fitting, tables and pictures."""
