"""Ranks values among the boundaries of their features."""
