"""Reads columns, frames, records and sparse matrices."""
