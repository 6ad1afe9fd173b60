"""The steps that do arithmetic, each with the roundings of the transformer that it stands for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from leaves_py.errors import InputError, ModelError
from leaves_py.forest.arrays import Array
from leaves_py.forest.steps.change import Floats, Monotone
from leaves_py.forest.steps.sides import Sides
from leaves_py.forest.trees import FLOATS, seal
from leaves_py.runtime.lazy import importing

Rule: TypeAlias = Literal[
    "each",  # every column keeps its dtype
    "common",  # that of an array which holds them all
    "float",  # likewise, but float64 if that is no float
    "narrow",  # likewise, but float32
    "frame",  # as "common", but pandas makes objects of booleans among numbers, and those become float64
    "float32",
    "float64",
]
Operation: TypeAlias = Literal["add", "subtract", "multiply", "divide", "minimum", "maximum", "greater"]
FunctionName: TypeAlias = Literal[
    "log", "log1p", "log2", "log10", "exp", "expm1", "exp2", "sqrt", "cbrt", "tanh", "arctan", "sinh",
    "arcsinh", "floor", "ceil", "trunc", "rint", "normal_quantile", "tolerant",
]  # fmt: skip

_INVERSES = {"add": np.subtract, "subtract": np.add, "multiply": np.divide, "divide": np.multiply}


def floats_for(dtypes: Array) -> Array:
    """Floats stay as they are, and all else becomes float64."""
    return np.where((dtypes == "f") | (dtypes == "e"), dtypes, "d")


@dataclass(frozen=True, eq=False, kw_only=True)
class Cast(Monotone):
    """Puts columns into one array."""

    rule: Rule
    # A sparse array leaves out what is zero now, whatever later steps do. XGBoost reads that as missing.
    zeros: Literal["as before", "absent", "stored"] = "as before"

    def dtypes(self, given: Array) -> Array:
        if self.rule == "each":
            return given
        common = np.result_type("?", *np.unique(given).tolist()).char
        if self.rule in ("float32", "float64"):
            common = np.dtype(self.rule).char
        elif self.rule == "frame" and common != "?" and (given == "?").any():
            common = "d"
        elif self.rule in ("float", "narrow") and common not in "efd":
            common = "d" if self.rule == "float" else "f"
        return np.full(len(given), common)

    def turns(self, sides: Sides, column: Array, floats: Floats) -> Array:
        return sides.bounds if floats == ("d", "d") else super().turns(sides, column, floats)

    def guess(self, y: Array, column: Array) -> Array:
        near = y.astype(np.float32)
        near = np.where(near < y, np.nextafter(near, np.float32(np.inf)), near)
        return (near.astype(np.float64) + np.nextafter(near, np.float32(-np.inf))) / 2

    def compute(self, x: Array, column: Array, dtype: str) -> Array:
        return x


@dataclass(frozen=True, eq=False, kw_only=True)
class Arithmetic(Monotone):
    operation: Operation
    operand: Array  # float64
    rounds_operand: bool = False  # to the column's dtype; otherwise only the result is rounded
    reciprocal: Array | None = None  # float64: what a scaler multiplies sparse input by, instead of dividing

    def __post_init__(self) -> None:
        super().__post_init__()
        seal(self, self.source.shape, operand=np.float64, reciprocal=np.float64)

    def for_sparse_input(self) -> "Arithmetic":
        if self.reciprocal is None:
            return self
        return Arithmetic(source=self.source, operation="multiply", operand=self.reciprocal)

    def dtypes(self, given: Array) -> Array:
        return given if self.operation == "greater" else floats_for(given)

    def guess(self, y: Array, column: Array) -> Array:
        inverse = _INVERSES.get(self.operation)
        return y if inverse is None else inverse(y, self.operand[column])

    def falls(self, column: Array) -> Array:
        return np.signbit(self.operand[column]) & (self.operation in ("multiply", "divide"))

    def compute(self, x: Array, column: Array, dtype: str) -> Array:
        operand = self.operand[column]
        found: Array = getattr(np, self.operation)(
            x, operand.astype(dtype) if self.rounds_operand else operand
        )
        return found


def _normal_quantile(p: Array) -> Array:
    with importing:
        from statistics import NormalDist

    inside = (p > 0) & (p < 1)
    found = np.where(p <= 0, -np.inf, p * np.inf)
    found[inside] = list(map(NormalDist().inv_cdf, p[inside].tolist()))
    return found


_normal_share: Callable[[Array], Array] = np.vectorize(lambda z: math.erfc(-z / math.sqrt(2)) / 2, [float])


@dataclass(frozen=True, eq=False, kw_only=True)
class Function(Monotone):
    """A function that never falls: one of NumPy's, the normal quantile, or x plus `isclose`'s tolerance."""

    name: FunctionName

    def dtypes(self, given: Array) -> Array:
        if self.name in ("floor", "ceil", "trunc"):
            return given
        kinds, which = np.unique(given, return_inverse=True)
        return np.array([np.promote_types(kind, "e").char for kind in kinds.tolist()], "U1")[which]

    def guess(self, y: Array, column: Array) -> Array:
        return _normal_share(y) if self.name == "normal_quantile" else y

    def compute(self, x: Array, column: Array, dtype: str) -> Array:
        if self.name == "normal_quantile":
            return _normal_quantile(x)
        x = x.astype(dtype)
        found: Array = x + (1e-8 + 1e-5 * np.abs(x)) if self.name == "tolerant" else getattr(np, self.name)(x)
        return found


@dataclass(frozen=True, eq=False, kw_only=True)
class Power(Monotone):
    """A power transform. Older releases take Yeo-Johnson's powers directly, and newer ones by logarithms."""

    method: Literal["box-cox", "yeo-johnson", "yeo-johnson by powers"]
    exponent: Array  # float32 or float64, which decides what a float32 column computes in

    def __post_init__(self) -> None:
        super().__post_init__()
        seal(self, self.source.shape, exponent=FLOATS)

    def compute(self, x: Array, column: Array, dtype: str) -> Array:
        exponent = self.exponent[column]
        if self.method == "box-cox":
            log = np.log(x)
            return np.where(np.abs(exponent) < 1e-19, log, np.expm1(exponent * log) / exponent)
        size, exponent = np.abs(x).astype(dtype), np.where(x >= 0, exponent, 2 - exponent)
        if self.method == "yeo-johnson":
            grown = np.expm1(exponent * np.log1p(size)) / exponent
        else:
            grown = (np.power(size + 1, exponent) - 1) / exponent
        grown = np.where(np.abs(exponent) < np.spacing(1.0), np.log1p(size), grown)
        return np.asarray(np.where(x >= 0, grown, -grown))


@dataclass(frozen=True, eq=False, kw_only=True)
class Quantiles(Monotone):
    """The share of the training values below x."""

    quantiles: Array  # float64 (columns, Q), each row ascending, or all NaN for a column that was empty
    shares: Array  # float64 (Q,)
    margin: float = 0.0  # values this near to the least or the greatest quantile get 0 or 1

    def __post_init__(self) -> None:
        super().__post_init__()
        seal(self, (self.shares.size,), shares=np.float64)
        seal(self, (self.source.size, self.shares.size), quantiles=np.float64)
        if not self.shares.size:
            raise ModelError("a quantile transformer of the model has no quantiles")

    def for_sparse_input(self) -> "Quantiles":
        raise InputError("a pipeline with a QuantileTransformer cannot take sparse rows")

    def _by_column(self, x: Array, column: Array, work: Callable[[Array, Array], Array]) -> Array:
        flat, column = x.ravel(), np.broadcast_to(column, x.shape).ravel()
        found, order = np.empty(len(flat)), np.argsort(column, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(column[order])) + 1) if len(flat) else ():
            found[own] = work(flat[own], self.quantiles[column[own[0]]])
        return found.reshape(x.shape)

    def guess(self, y: Array, column: Array) -> Array:
        return self._by_column(y, column, lambda share, quantiles: np.interp(share, self.shares, quantiles))

    def compute(self, x: Array, column: Array, dtype: str) -> Array:
        def shares(x: Array, quantiles: Array) -> Array:
            # From both ends, so that a repeated quantile gets the middle of its shares.
            rising = np.interp(x, quantiles, self.shares)
            found = 0.5 * (rising - np.interp(-x, -quantiles[::-1], -self.shares[::-1]))
            own = x.astype(dtype)
            found[own + self.margin > quantiles[-1] if self.margin else x == quantiles[-1]] = 1
            found[own - self.margin < quantiles[0] if self.margin else x == quantiles[0]] = 0
            return np.where(np.isnan(x), x, found)

        return self._by_column(x, column, shares)
