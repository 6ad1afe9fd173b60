"""Columns that are worked out from the features."""
