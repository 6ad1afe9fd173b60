"""What both of CatBoost's formats hold, in CatBoost's own terms.

Float and categorical features are numbered separately, and a feature's `column` is its place in the input.
A split is an index into one list of tests: all float borders, then one-hot values, then CTR borders.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

from leaves_py.errors import ModelError, brief_list
from leaves_py.forest.arrays import Array


class FloatFeature(NamedTuple):
    number: int
    column: int
    name: str
    borders: Array  # float32
    nan_is_above: bool


class CatFeature(NamedTuple):
    number: int
    column: int
    name: str


class Combination(NamedTuple):
    cats: tuple[int, ...]
    borders: tuple[tuple[int, float], ...] = ()  # (float feature, border)
    values: tuple[tuple[int, int], ...] = ()  # (categorical feature, hash)


class Ctr(NamedTuple):
    """A statistic of the training rows that share a combination of categories."""

    table: Hashable  # its key in `Saved.counts`
    combination: Combination
    kind: str
    target_border: int
    prior_numerator: float
    prior_denominator: float
    shift: float
    scale: float
    borders: Array  # float32


class Counts(NamedTuple):
    keys: Array  # uint64
    rows: Array  # (keys, width): a count per class, one count, or a sum and a count
    denominator: int


class Links(NamedTuple):
    """Non-symmetric trees as `trees.from_nodes` takes them."""

    left: Array  # int32
    right: Array  # int32
    leaf: Array  # for a leaf, its row of `Saved.values`


@dataclass(frozen=True, kw_only=True)
class Saved:
    floats: list[FloatFeature]
    cats: list[CatFeature]
    one_hots: list[tuple[int, Array]]  # a categorical feature and its int32 hashes
    ctrs: list[Ctr]
    counts: dict[Hashable, Counts]

    starts: Array  # int64: each tree's entries of `splits`
    splits: Array  # one per level, or with `links` one per node
    links: Links | None
    values: Array  # float64 (leaves, dimensions)
    weights: Array  # float64 (leaves,), or empty
    scale: float
    bias: Array  # float64 (dimensions,), or empty
    info: dict[str, Any]  # the model's metadata, in which JSON may still be text


def unsupported(kind: str, names: list[str]) -> ModelError:
    shown = f" ({brief_list(names)})" if any(names) else ""
    return ModelError(
        f"this CatBoost model has {kind} features{shown}, which are not supported; "
        "train it on numeric and categorical features only"
    )
