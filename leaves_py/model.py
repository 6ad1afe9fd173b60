"""The public `Model`."""

from leaves_py.forest import Forest


class Model:
    def __init__(self, forest: Forest) -> None:
        self._forest = forest
