"""Turns any kind of input into blocks of numbers."""

from leaves_py.inputs.encoder import Encoder

__all__ = ["Encoder"]
