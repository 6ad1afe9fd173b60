"""LightGBM models: text files and JSON dumps."""
