"""`Link`: the head over one forest, with its trainer's rule for predictions and classes."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from leaves_py.errors import ModelError
from leaves_py.forest.forest import Forest
from leaves_py.forest.head import Head

# From the raw score z to the prediction; s is `Link.transform_scale`.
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


@dataclass(frozen=True, eq=False, kw_only=True)
class Link(Head):
    forest: Forest
    transform: Transform = "identity"
    transform_scale: float = 1.0
    # What picks the class. A binary raw score of exactly 0 is positive only under "nonnegative_score".
    class_rule: Literal["probability", "score", "nonnegative_score"] = "probability"
    # Under "score", a binary raw score must be above this. Below it, an isolation forest sees an outlier.
    class_threshold: float = 0.0
    # Where the leaves hold every class but `predict` gives one, as for scikit-learn's two-class forests.
    predicted_output: int | None = None

    def __post_init__(self) -> None:
        n_scores = self.forest.n_outputs
        if not math.isfinite(self.transform_scale) or math.isnan(self.class_threshold):
            raise ModelError("the model's scale or class threshold is not a number")
        if self.transform == "mean_and_variance" and self.n_outputs != 2:
            raise ModelError(f"the objective {self.objective!r} needs 2 outputs, not {self.n_outputs}")
        if self.predicted_output is not None and not (
            0 <= self.predicted_output < n_scores == self.forest.trees.value.shape[1] == 2
        ):
            raise ModelError("the leaves of a two-class forest must hold both classes")
        n_classes = 2 if self.task == "binary" else n_scores
        if self.classes is not None and len(self.classes) != n_classes:
            raise ModelError(f"the model has {len(self.classes)} class labels for {n_classes} classes")

    @property
    def n_outputs(self) -> int:
        return self.forest.n_outputs if self.predicted_output is None else 1

    @property
    def n_targets(self) -> int:
        return self.n_outputs if self.task == "binary" else 1

    @property
    def scale(self) -> Hashable:
        transform = {"capped_sigmoid": "sigmoid", "argmax": "softmax"}.get(self.transform, self.transform)
        forest = self.forest  # LightGBM's forests divide their sum on the way
        return transform, self.transform_scale, forest.n_iterations if forest.average == "prediction" else 1

    def links(self) -> Iterator["Link"]:
        yield self

    def predicted(self) -> "Link":
        """The part that `predict` and `explain` describe."""
        if self.predicted_output is None:
            return self
        return replace(self, forest=self.forest.only(self.predicted_output), predicted_output=None)
