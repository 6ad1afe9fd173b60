"""Interpretable methods for analysts: `uplift`, `committee` and `causal`. Needs the extra `analysis`."""
