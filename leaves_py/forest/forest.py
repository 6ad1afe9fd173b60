"""`Forest`: trees, or a linear model, and how they sum to a raw score. Kernels start here."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array, numbered
from leaves_py.forest.limits import MAX_OUTPUTS
from leaves_py.forest.reading import Reading
from leaves_py.forest.trees import FLOATS, Trees, run_of, seal, seal_starts
from leaves_py.runtime.lazy import cached_property


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearLeaves:
    """A leaf gives its constant plus its terms in order, or its plain value if a term's feature is NaN."""

    constant: Array  # float64 (L,)
    starts: Array  # int64 (L + 1,): each leaf's terms
    feature: Array  # int32
    coefficient: Array  # float64

    def __post_init__(self) -> None:
        seal(self, (self.constant.size,), constant=np.float64)
        seal(self, (self.feature.size,), feature=np.int32, coefficient=np.float64)
        seal_starts(self, "starts", len(self.constant), len(self.feature))


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearModel:
    """A model without trees: bias + base, then x * weight in feature order.

    In float32, as XGBoost has it, missing values are skipped. In float64 they make the score NaN.
    """

    weights: Array  # (F, K), in the dtype of the sums
    bias: Array  # (K,)

    def __post_init__(self) -> None:
        seal(self, (self.bias.size,), bias=FLOATS)
        seal(
            self, (self.weights.size // max(self.bias.size, 1), self.bias.size), weights=self.bias.dtype.type
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Forest:
    """Checked on creation: no kernel can read out of bounds or loop on a `Forest` that exists.

    A row's raw score starts at `base` and adds each tree's leaf in order, in the dtype of `base`. With
    `base_last` it is ``scale * (sum of leaves from 0) + base``. Tree weights are already in the leaves.
    """

    reading: Reading
    trees: Trees
    linear_leaves: LinearLeaves | None = None
    linear_model: LinearModel | None = None

    base: Array  # float32 or float64 (K,)
    base_last: bool = False
    base_in_first_round: bool = False  # so that a range of later rounds leaves it out
    scale: float = 1.0
    # Divide by the number of iterations used: the raw score itself, or only on the way to a prediction.
    average: Literal["never", "raw", "prediction"] = "never"
    iteration_starts: Array  # int64: the first tree of each round, then T
    best_iterations: int | None = None  # rounds used by default, if not all
    noted_iterations: int | None = None  # the best rounds, where the file notes them but predicts with all
    counts_idle_splits: bool = True  # whether the trainer's importance counts splits that gained nothing

    def __post_init__(self) -> None:
        if not 1 <= self.base.size <= MAX_OUTPUTS:
            raise ModelError(f"the model has {self.base.size} outputs; 1 to {MAX_OUTPUTS:,} fit")
        seal(self, (self.base.size,), base=FLOATS)
        seal_starts(self, "iteration_starts", max(self.iteration_starts.size - 1, 0), len(self.trees))
        if np.isnan(self.base).any() or not math.isfinite(self.scale):
            raise ModelError("the model's base score or scale is not a number")
        if self.best_iterations is not None and not 0 < self.best_iterations <= self.n_iterations:
            raise ModelError(f"the best round is {self.best_iterations}, of {self.n_iterations} in the model")
        self._check_trees()
        self._check_linear_parts()

    @property
    def n_outputs(self) -> int:
        return len(self.base)

    @property
    def n_iterations(self) -> int:
        return len(self.iteration_starts) - 1

    @property
    def default_rounds(self) -> range:
        return range(self.best_iterations or self.n_iterations)

    @property
    def n_columns(self) -> int:
        """The number of features that splits can refer to."""
        return self.reading.n_columns

    @cached_property
    def used_features(self) -> Array:
        """The features that a score depends on: int32, ascending."""
        used = np.full(self.n_columns, self.linear_model is not None)
        used[self.trees.feature] = True
        if self.linear_leaves is not None:
            used[self.linear_leaves.feature] = True
        return np.flatnonzero(used).astype(np.int32)

    @cached_property
    def used_numbers(self) -> Array:
        """For each feature, 1 + its place among the used ones, or 0."""
        return numbered(self.used_features, self.n_columns)

    def base_of(self, rounds: range | None) -> Array:
        """The base score for a range of rounds. A class that training never saw keeps its -inf."""
        if rounds is None or not (rounds.start and self.base_in_first_round):
            return self.base
        return np.where(np.isinf(self.base), self.base, 0)

    def only(self, output: int) -> "Forest":
        """One output of a forest whose leaves hold them all."""
        trees = replace(self.trees, value=self.trees.value[:, output, None])
        return replace(self, trees=trees, base=self.base[output, None])

    def _check_trees(self) -> None:
        trees = self.trees
        if trees.value.dtype != self.base.dtype:
            raise ModelError("the leaves and the base score differ in precision")
        if (split := _first_outside(trees.feature, self.n_columns)) is not None:
            raise ModelError(
                f"tree {run_of(trees.split_starts, split)} splits on feature {trees.feature[split]}, "
                f"but the model has {self.n_columns} features"
            )
        if (tree := _first_outside(trees.output, self.n_outputs - trees.value.shape[1] + 1)) is not None:
            raise ModelError(
                f"tree {tree} adds to output {trees.output[tree]}, but the model has {self.n_outputs} outputs"
            )

    def _check_linear_parts(self) -> None:
        if (leaves := self.linear_leaves) is not None:
            if self.trees.value.shape != (len(leaves.constant), 1) or self.base.dtype != np.float64:
                raise ModelError("the linear leaves do not match the trees' leaves")
            if _first_outside(leaves.feature, self.n_columns) is not None:
                raise ModelError(f"a linear leaf uses a feature beyond the model's {self.n_columns}")
        if (linear := self.linear_model) is not None:
            fits = linear.weights.shape == (self.n_columns, self.n_outputs)
            if not fits or self.base.dtype != linear.bias.dtype or len(self.trees):
                raise ModelError("the linear model's weights do not match its features and outputs")


def _first_outside(indices: Array, count: int) -> int | None:
    """The position of the first index that is not in ``range(count)``."""
    if not indices.size or (indices.min() >= 0 and indices.max() < count):
        return None
    return int(((indices < 0) | (indices >= count)).argmax())
