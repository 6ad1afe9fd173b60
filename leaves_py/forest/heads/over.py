"""Heads over one member."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.forest.head import Want
from leaves_py.forest.heads.group import Ask, Group
from leaves_py.forest.heads.inverse import Inverse
from leaves_py.forest.trees import seal


@dataclass(frozen=True, eq=False, kw_only=True)
class Over(Group):
    """A head over one member, whose raw scores it keeps."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(len(self.members) == 1, "must have one member")

    def shares(self) -> list[tuple[float, int]]:
        return [(1.0, 0)]

    def require_one_target(self) -> None:
        member = self.members[0]
        self.require(
            self.classes and member.task != "regression" and member.n_targets == 1,
            "is not over a classifier of one target",
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Threshold(Over):
    """Picks the `positive` class where its probability or decision is at least `threshold`."""

    response: Literal["probability", "decision"]
    threshold: float
    positive: Literal[0, 1] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_one_target()
        self.require(self.n_answers == self.members[0].n_answers == 2, "must have two classes")

    def answer(self, want: Want, ask: Ask) -> Array:
        if want == Want.PREDICTION and self.members[0].task != "binary":
            return ask(Want.PROBABILITY)[0][:, 1:]
        if want != Want.CLASS:
            return ask(want)[0]
        if self.response == "probability":
            score = ask(Want.PROBABILITY)[0][:, self.positive, None]
        else:
            score = ask(Want.DECISION)[0] * (1 if self.positive else -1)
        chosen: Array = (score >= np.float64(self.threshold)) == bool(self.positive)
        return chosen


@dataclass(frozen=True, eq=False, kw_only=True)
class Widened(Over):
    """A classifier that saw only some of the classes, which are at `places`."""

    places: Array  # int64

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_one_target()
        seal(self, (self.members[0].n_answers,), places=np.int64)
        self.require(((self.places >= 0) & (self.places < self.n_answers)).all(), "has an unknown class")

    def shares(self) -> list[tuple[float, int]]:
        return Group.shares(self)

    def answer(self, want: Want, ask: Ask) -> Array:
        if want == Want.CLASS:
            return self.places[ask(want)[0].astype(np.intp)]
        own = ask(Want.PROBABILITY)[0]
        probability = np.zeros((len(own), self.n_answers))
        probability[:, self.places[: own.shape[1]]] = own
        return self.by_probability(want, probability)


@dataclass(frozen=True, eq=False, kw_only=True)
class Rescaled(Over):
    """Undoes what was done to the target in training."""

    inverses: tuple[Inverse, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.task == self.members[0].task == "regression", "is not a regressor")
        self.require(all(one.fits(self.n_outputs) for one in self.inverses), "was fitted on other targets")

    @property
    def scale(self) -> Hashable:
        return self.members[0].scale, *(inverse.key for inverse in self.inverses)

    def answer(self, want: Want, ask: Ask) -> Array:
        found = ask(want)[0]
        for inverse in self.inverses:
            found = inverse.apply(found)
        return found
