"""`load`: from any source to a `Model`."""

from leaves_py.model import Model


def load(source: object) -> Model:
    raise NotImplementedError
