"""The public `Model`, its arguments and its outputs."""

from leaves_py.model.model import Model

__all__ = ["Model"]
