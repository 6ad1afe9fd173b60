"""The sweep: a row in each bit of a plane, for batches."""
