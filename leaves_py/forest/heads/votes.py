"""Heads that weigh members which all predict the same thing."""

from abc import abstractmethod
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

    def __post_init__(self) -> None:
        super().__post_init__()
        seal(self, (len(self.members),), weights=np.float64)
        self.require(np.isfinite(self.weights).all() and self.weights.sum() != 0, "has no usable weights")
        self.require_alike()


@dataclass(frozen=True, eq=False, kw_only=True)
class Summed(Weighted):
    """A head that needs only the sum of a term for each member, which a tree can hold in its leaves."""

    decides: bool = False  # whether its decision function is the mean of its members'

    @abstractmethod
    def asks(self, want: Want) -> Want:
        """What it asks its members for."""

    def terms(self, asked: Want, answers: Array, weights: Array) -> Array:
        """Each of `answers`, which has classes or outputs on its last axis, under its member's weight."""
        return np.asarray(answers * weights)

    @abstractmethod
    def finish(self, want: Want, total: Array) -> Array: ...

    def answer(self, want: Want, ask: Ask) -> Array:
        """Adds the members in order, as scikit-learn does, so that classes tie where they tie there."""
        asked = self.asks(want)
        terms = self.terms(asked, np.asarray(ask(asked)), self.weights[:, None, None])
        # On one number, `sum` would go in pairs.
        return self.finish(want, terms.sum(0) if terms[0].size > 1 else terms.cumsum(0)[-1])


@dataclass(frozen=True, eq=False, kw_only=True)
class Mean(Summed):
    """The mean prediction, or the mean probability of each class."""

    @property
    def n_targets(self) -> int:
        return self.members[0].n_targets

    def asks(self, want: Want) -> Want:
        plain = self.task == "regression" or (want == Want.DECISION and self.decides)
        return want if plain else Want.PROBABILITY

    def finish(self, want: Want, total: Array) -> Array:
        mean: Array = total / self.weights.sum()
        if self.asks(want) == want:
            return mean
        if self.n_targets > 1 and want != Want.DECISION:  # the probability of each yes
            return mean > 0.5 if want == Want.CLASS else mean
        return self.by_probability(want, mean)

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
class Vote(Summed):
    """Each member votes for a class or, under SAMME.R, for all of them by their log probabilities."""

    rule: Literal["majority", "SAMME", "SAMME.R"] = "majority"
    against: bool = False  # whether a vote also counts against the other classes

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.classes and len(self.classes) > 1, "has fewer than two classes")

    def asks(self, want: Want) -> Want:
        if want == Want.DECISION and self.decides:
            return want
        return Want.PROBABILITY if self.rule == "SAMME.R" else Want.CLASS

    def terms(self, asked: Want, answers: Array, weights: Array) -> Array:
        n_classes = self.n_answers
        if asked == Want.PROBABILITY:
            logs = np.log(answers.clip(np.finfo(answers.dtype).eps))
            return np.asarray((n_classes - 1) * (logs - (1.0 / n_classes) * logs.sum(-1, keepdims=True)))
        if asked == Want.CLASS:
            others = -1 / (n_classes - 1) * weights if self.against else 0.0
            return np.where(answers == np.arange(n_classes), weights, others)
        return super().terms(asked, answers, weights)

    def finish(self, want: Want, total: Array) -> Array:
        score: Array = total / self.weights.sum()
        if want == Want.CLASS:
            return np.asarray((total if self.rule == "majority" else score).argmax(1)[:, None])
        if want == Want.DECISION and self.decides:
            return score
        if self.rule == "majority":
            return self.by_probability(want, score)
        if want == Want.DECISION:
            return score[:, 1:] - score[:, :1] if self.n_answers == 2 else score
        return self.by_probability(want, softmax(score / (self.n_answers - 1)))
