"""The scan: a tree in each byte of a vector, for a few rows."""
