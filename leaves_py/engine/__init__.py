"""Scores rows: plans, kernels and the choice between them."""
