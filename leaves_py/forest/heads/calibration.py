"""Heads that turn one classifier's scores into calibrated probabilities."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.forest.head import Want
from leaves_py.forest.heads.group import Ask, softmax
from leaves_py.forest.heads.over import Over
from leaves_py.forest.trees import FLOATS, seal, seal_starts


@dataclass(frozen=True, eq=False, kw_only=True)
class Calibration(Over):
    response: Literal["probability", "decision"]
    logits: bool = False  # whether probabilities are kept off 0 and 1, and turned into logits

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_one_target()
        self.require(self.n_answers == self.members[0].n_answers > 1, "has classes that do not fit")

    @property
    def n_curves(self) -> int:
        return 1 if self.n_answers == 2 else self.n_answers

    def answer(self, want: Want, ask: Ask) -> Array:
        scores = ask(Want[self.response.upper()])[0][:, -self.n_curves :]
        if self.logits:
            scores = scores.clip(least := np.finfo(scores.dtype).eps, 1 - least)
        return self.by_probability(want, self.calibrated(scores))

    @abstractmethod
    def calibrated(self, scores: Array) -> Array:
        """(n, classes), from a score for each class, or for the second of two."""

    def completed(self, each: Array) -> Array:
        """(n, classes), from the result of each curve."""
        if self.n_curves == 1:
            return np.concatenate([1.0 - each, each], axis=1)
        total = each.sum(1, keepdims=True)
        return np.where(total == 0, 1 / self.n_curves, each / total)


@dataclass(frozen=True, eq=False, kw_only=True)
class Sigmoid(Calibration):
    slopes: Array  # float64, for each curve
    intercepts: Array

    def __post_init__(self) -> None:
        super().__post_init__()
        seal(self, (self.n_curves,), slopes=np.float64, intercepts=np.float64)
        self.require(np.isfinite(self.slopes + self.intercepts).all(), "has a curve that is not a number")

    def calibrated(self, scores: Array) -> Array:
        scores = np.log(scores / (1 - scores)) if self.logits else scores
        return self.completed(1 / (1 + np.exp(self.slopes * scores + self.intercepts)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Isotonic(Calibration):
    """Each curve joins its points by straight lines, and is level beyond them."""

    starts: Array  # int64 (curves + 1,)
    scores: Array  # in the precision that a score is rounded to
    probabilities: Array  # float64

    def __post_init__(self) -> None:
        super().__post_init__()
        seal(self, (self.scores.size,), scores=FLOATS, probabilities=np.float64)
        seal_starts(self, "starts", self.n_curves, len(self.scores))
        whole = np.diff(self.starts).all() and np.isfinite(self.scores + self.probabilities).all()
        self.require(whole, "has a curve that is empty or not a number")

    def calibrated(self, scores: Array) -> Array:
        each = np.empty(scores.shape)
        for curve, own in enumerate(scores.astype(self.scores.dtype).T):
            points = slice(self.starts[curve], self.starts[curve + 1])
            each[:, curve] = np.interp(own, self.scores[points], self.probabilities[points])
        return self.completed(each.astype(self.scores.dtype).astype(np.float64))


@dataclass(frozen=True, eq=False, kw_only=True)
class Temperature(Calibration):
    inverse_temperature: float

    def calibrated(self, scores: Array) -> Array:
        by_probability = self.response == "probability"
        if self.n_curves == 1:
            scores = np.concatenate([1 - scores if by_probability else -scores, scores], axis=1)
        if by_probability:
            scores = np.log(scores if self.logits else scores + 1e-12)
        return softmax(self.inverse_temperature * scores)
