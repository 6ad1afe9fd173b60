"""Reads the files of rows that the command is given, in batches."""
