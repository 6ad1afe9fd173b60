"""The model as plain, checked, immutable data, and the file that stores it."""
