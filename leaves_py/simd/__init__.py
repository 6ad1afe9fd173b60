"""The vector operations that Cython cannot spell, as C headers."""
