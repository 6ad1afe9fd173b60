"""Heads that weigh members which all predict the same thing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.forest.head import Want
from leaves_py.forest.heads.group import Ask, Group, softmax
from leaves_py.forest.trees import seal


@dataclass(frozen=True, eq=False, kw_only=True)
class Weighted(Group):
    weights: Array  # float64, for each member
    decides: bool = False  # whether its decision function is the mean of its members'

    def __post_init__(self) -> None:
        super().__post_init__()
        seal(self, (len(self.members),), weights=np.float64)
        self.require(np.isfinite(self.weights).all() and self.weights.sum() != 0, "has no usable weights")
        self.require_alike()

    def mean(self, answers: Sequence[Array] | Array) -> Array:
        """Adds the members in order, as scikit-learn does, so that classes tie where they tie there."""
        weighted = np.asarray(answers) * self.weights[:, None, None]
        total = weighted.sum(0) if weighted[0].size > 1 else weighted.cumsum(0)[-1]  # `sum` would go in pairs
        found: Array = total / self.weights.sum()
        return found


@dataclass(frozen=True, eq=False, kw_only=True)
class Mean(Weighted):
    """The mean prediction, or the mean probability of each class."""

    @property
    def n_targets(self) -> int:
        return self.members[0].n_targets

    def answer(self, want: Want, ask: Ask) -> Array:
        if self.task == "regression" or (want == Want.DECISION and self.decides):
            return self.mean(ask(want))
        probability = self.mean(ask(Want.PROBABILITY))
        if self.n_targets > 1 and want != Want.DECISION:  # of each yes
            return probability > 0.5 if want == Want.CLASS else probability
        return self.by_probability(want, probability)

    def shares(self) -> list[tuple[float, int]]:
        if len({(member.scale, member.n_outputs) for member in self.members}) > 1:
            return super().shares()
        return [(weight, 0) for weight in (self.weights / self.weights.sum()).tolist()]


@dataclass(frozen=True, eq=False, kw_only=True)
class Median(Weighted):
    """The weighted median prediction, as in AdaBoost.R2."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.task == "regression" and self.n_answers == 1, "does not predict one number")

    def answer(self, want: Want, ask: Ask) -> Array:
        predictions = np.asarray(ask(want))[:, :, 0].T
        order = predictions.argsort(1)
        below = self.weights[order].cumsum(1)
        middle = (below >= 0.5 * below[:, -1:]).argmax(1)[:, None]
        return np.take_along_axis(predictions, np.take_along_axis(order, middle, 1), 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Vote(Weighted):
    """Each member votes for a class or, under SAMME.R, for all of them by their log probabilities."""

    rule: Literal["majority", "SAMME", "SAMME.R"] = "majority"
    against: bool = False  # whether a vote also counts against the other classes

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.classes and len(self.classes) > 1, "has fewer than two classes")

    def answer(self, want: Want, ask: Ask) -> Array:
        if want == Want.DECISION and self.decides:
            return self.mean(ask(want))
        n_classes = self.n_answers
        if self.rule == "SAMME.R":
            probability = np.asarray(ask(Want.PROBABILITY))
            logs = np.log(probability.clip(np.finfo(probability.dtype).eps))
            votes = (n_classes - 1) * (logs - (1.0 / n_classes) * logs.sum(2, keepdims=True))
        else:
            weights = self.weights[:, None, None]
            others = -1 / (n_classes - 1) * weights if self.against else 0.0
            votes = np.where(np.asarray(ask(Want.CLASS)) == np.arange(n_classes), weights, others)
        score: Array = votes.sum(0) / (1 if self.rule == "majority" else self.weights.sum())
        if want == Want.CLASS:
            return np.asarray(score.argmax(1)[:, None])
        if self.rule == "majority":
            return self.by_probability(want, score / self.weights.sum())
        if want == Want.DECISION:
            return score[:, 1:] - score[:, :1] if n_classes == 2 else score
        return self.by_probability(want, softmax(score / (n_classes - 1)))
