"""Benchmarks. `python -m bench` runs them; see README.md in this folder."""
