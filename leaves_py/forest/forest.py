"""`Forest`: a whole model as plain, immutable data. Readers end here and kernels start here."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array
from leaves_py.forest.limits import MAX_FEATURES, MAX_OUTPUTS
from leaves_py.forest.schema import Label, Schema
from leaves_py.forest.trees import FLOATS, Trees, run_of, seal, seal_starts

# From the raw score z to the prediction; s is `Forest.transform_scale`.
Transform: TypeAlias = Literal[
    "identity",
    "sigmoid",  # 1 / (1 + exp(-s z))
    "capped_sigmoid",  # 1 / (1 + exp(min(-z, 88.7)))
    "exp",
    "softmax",
    "argmax",  # the index of the first maximum, as a float, without the output axis
    "step",  # 1 if z > 0, else 0
    "signed_square",
    "softplus",  # log1p(exp(z))
    "sort",  # each row ascending
    "expectiles",  # p[0] = z[0], p[k] = p[k - 1] + 1e-6 + softplus(z[k])
    "isolation",  # -2 ** (-z / s)
    "mean_and_variance",  # (z[0], exp(2 z[1]))
    "unknown",  # the file has lost its objective, so only raw scores can be given
]

Task: TypeAlias = Literal[
    "regression",  # ranking too: anything without classes
    "binary",  # one output per yes-or-no target
    "multiclass",  # one output per class
    "binary_pair",  # one output for each of two classes; `predict` gives the second
]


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
    """A model without trees: bias + base, then x * weight in feature order, skipping missing values."""

    weights: Array  # float32 (F, K)
    bias: Array  # float32 (K,)

    def __post_init__(self) -> None:
        seal(self, (self.bias.size,), bias=np.float32)
        seal(self, (self.weights.size // max(self.bias.size, 1), self.bias.size), weights=np.float32)


@dataclass(frozen=True, eq=False, kw_only=True)
class Forest:
    """Checked on creation: no kernel can read out of bounds or loop on a `Forest` that exists.

    A row's raw score starts at `base` and adds each tree's leaf in order, in the dtype of `base`. With
    `base_last` it is ``scale * (sum of leaves from 0) + base``. Tree weights are already in the leaves.
    """

    schema: Schema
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

    transform: Transform = "identity"
    transform_scale: float = 1.0
    task: Task = "regression"
    classes: tuple[Label, ...] | None = None
    # What picks the class. A binary raw score of exactly 0 is positive only under "nonnegative_score".
    class_rule: Literal["probability", "score", "nonnegative_score"] = "probability"
    class_threshold: float = 0.0  # under "score", a binary raw score must be above this

    trainer: str  # "xgboost", "lightgbm", "scikit-learn", "catboost", ...
    objective: str  # in the trainer's words

    def __post_init__(self) -> None:
        if not 1 <= self.schema.n_features <= MAX_FEATURES:
            raise ModelError(f"the model has {self.schema.n_features} features; 1 to {MAX_FEATURES:,} fit")
        if not 1 <= self.base.size <= MAX_OUTPUTS:
            raise ModelError(f"the model has {self.base.size} outputs; 1 to {MAX_OUTPUTS:,} fit")
        seal(self, (self.base.size,), base=FLOATS)
        seal_starts(self, "iteration_starts", max(self.iteration_starts.size - 1, 0), len(self.trees))
        if np.isnan(self.base).any() or not math.isfinite(self.scale + self.transform_scale):
            raise ModelError("the model's base score or scale is not a number")
        if math.isnan(self.class_threshold):
            raise ModelError("the model's class threshold is not a number")
        if self.best_iterations is not None and not 0 < self.best_iterations <= self.n_iterations:
            raise ModelError(f"the best round is {self.best_iterations}, of {self.n_iterations} in the model")
        self._check_trees()
        self._check_linear_parts()
        self._check_outputs()

    @property
    def n_outputs(self) -> int:
        return len(self.base)

    @property
    def n_iterations(self) -> int:
        return len(self.iteration_starts) - 1

    @property
    def n_columns(self) -> int:
        """The number of features that splits can refer to."""
        return self.schema.n_columns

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
        """For each feature, 1 + its place among the used ones, or 0; a wide table stays mostly untouched."""
        numbers = np.zeros(self.n_columns, np.int32)
        numbers[self.used_features] = np.arange(1, len(self.used_features) + 1)
        return numbers

    def base_of(self, rounds: range | None) -> Array:
        """The base score for a range of rounds. A class that training never saw keeps its -inf."""
        if rounds is None or not (rounds.start and self.base_in_first_round):
            return self.base
        return np.where(np.isinf(self.base), self.base, 0)

    def predicted(self) -> "Forest":
        """The part that `predict` and `explain` describe: all of it, or the second class of a pair."""
        if self.task != "binary_pair":
            return self
        trees = replace(self.trees, value=self.trees.value[:, 1:])
        return replace(self, trees=trees, base=self.base[1:], task="binary")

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
            fits = linear.weights.shape == (self.n_columns, self.n_outputs) and self.base.dtype == np.float32
            if not fits or len(self.trees):
                raise ModelError("the linear model's weights do not match its features and outputs")

    def _check_outputs(self) -> None:
        pair = self.task == "binary_pair"
        if (pair or self.transform == "mean_and_variance") and self.n_outputs != 2:
            raise ModelError(f"the objective {self.objective!r} needs 2 outputs, not {self.n_outputs}")
        if pair and self.trees.value.shape[1] != 2:
            raise ModelError("the leaves of a two-class forest must hold both classes")
        n_classes = 2 if self.task == "binary" else self.n_outputs
        if self.classes is not None and len(self.classes) != n_classes:
            raise ModelError(f"the model has {len(self.classes)} class labels for {n_classes} classes")


def _first_outside(indices: Array, count: int) -> int | None:
    """The position of the first index that is not in ``range(count)``."""
    if not indices.size or (indices.min() >= 0 and indices.max() < count):
        return None
    return int(((indices < 0) | (indices >= count)).argmax())
