"""`Inverse`: one step on the way back from a transformed target."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array
from leaves_py.forest.trees import seal

Function: TypeAlias = Literal[
    "exp", "expm1", "exp2", "log", "log1p", "log2", "log10", "sqrt", "square", "cbrt", "reciprocal",
    "negative", "sinh", "arcsinh", "tanh", "arctanh",
]  # fmt: skip
Operation: TypeAlias = Literal[
    "add", "subtract", "multiply", "divide",  # by the operand
    "exp10", "expit", "normal_cdf",
    "box-cox", "yeo-johnson",  # the operand is lambda
    "quantiles",  # at even steps from 0 to 1
]  # fmt: skip


def _box_cox(y: Array, power: Array) -> Array:
    return np.asarray(np.exp(np.where(power == 0, y, np.log1p(power * y) / power)))


def _yeo_johnson(y: Array, power: Array) -> Array:
    return np.where(y >= 0, _box_cox(y, power) - 1, 1 - _box_cox(-y, 2 - power))


def _quantiles(y: Array, quantiles: Array) -> Array:
    levels = np.linspace(0, 1, len(quantiles))
    return np.column_stack([np.interp(own, levels, at) for own, at in zip(y.T, quantiles.T, strict=True)])


def _normal_cdf(y: Array, _: Array) -> Array:
    """As scikit-learn has it: within 1e-7 of either end, it is that end."""
    level = 0.5 * np.vectorize(math.erfc, [float])(-y / math.sqrt(2))
    return np.select([level < 1e-7, level + 1e-7 > 1], [0.0, 1.0], level)


_OWN: dict[str, Callable[[Array, Array], Array]] = {
    "exp10": lambda y, _: 10.0**y,
    "expit": lambda y, _: 1 / (1 + np.exp(-y)),
    "normal_cdf": _normal_cdf,
    "box-cox": _box_cox,
    "yeo-johnson": _yeo_johnson,
    "quantiles": _quantiles,
}
_WITH_OPERAND = ("add", "subtract", "multiply", "divide", "box-cox", "yeo-johnson", "quantiles")


@dataclass(frozen=True, eq=False, kw_only=True)
class Inverse:
    kind: Function | Operation
    # float64, with a column for each output
    operand: Array = field(default_factory=partial(np.zeros, (0, 0)))

    def __post_init__(self) -> None:
        seal(self, self.operand.shape, operand=np.float64)
        n_rows = len(self.operand) if self.kind == "quantiles" else 1
        if self.kind in _WITH_OPERAND and (self.operand.ndim != 2 or not 0 < len(self.operand) == n_rows):
            raise ModelError(f"the target's transformer lacks the numbers for {self.kind!r}")

    @property
    def key(self) -> Hashable:
        return self.kind, self.operand.tobytes()

    def fits(self, n_outputs: int) -> bool:
        return self.kind not in _WITH_OPERAND or self.operand.shape[1] == n_outputs

    def apply(self, y: Array) -> Array:
        """Keeps the dtype of the predictions, as the transformers do."""
        if self.kind in _OWN:
            return _OWN[self.kind](y, self.operand).astype(y.dtype)
        operands = [self.operand] if self.kind in _WITH_OPERAND else []
        return np.asarray(getattr(np, self.kind)(y, *operands), y.dtype)
