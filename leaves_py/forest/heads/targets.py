"""Heads with a member for each target or class."""

from dataclasses import dataclass

import numpy as np

from leaves_py.forest.arrays import Array, starts_of
from leaves_py.forest.head import Want
from leaves_py.forest.heads.group import Ask, Group, Response
from leaves_py.forest.limits import MAX_OUTPUTS


@dataclass(frozen=True, eq=False, kw_only=True)
class Targets(Group):
    """A member for each target. Unless all share two classes, `classes` holds those of each in turn."""

    def __post_init__(self) -> None:
        super().__post_init__()
        kinds = {(member.task == "regression", member.n_targets) for member in self.members}
        self.require(kinds == {(self.task == "regression", 1)}, "has members that do not agree")
        self.require(self.n_outputs <= MAX_OUTPUTS, f"has more outputs than the limit of {MAX_OUTPUTS:,}")
        sizes = [member.n_answers for member in self.members]
        self.require(self.task == "regression" or self.fits(sizes), "has classes that do not fit its members")

    def fits(self, sizes: list[int]) -> bool:
        return set(sizes) == {2} if self.task == "binary" else sum(sizes) == self.n_answers

    @property
    def n_outputs(self) -> int:
        return sum(member.n_outputs for member in self.members)

    @property
    def n_targets(self) -> int:
        return 1 if self.task == "regression" else len(self.members)

    def answer(self, want: Want, ask: Ask) -> Array:
        by_probability = want == Want.PREDICTION and self.task != "regression"
        found = np.concatenate(ask(Want.PROBABILITY if by_probability else want), axis=1)
        if want == Want.CLASS and self.task == "multiclass":
            found = found + starts_of([member.n_answers for member in self.members])[:-1]
        elif self.task == "binary" and (by_probability or (want == Want.PROBABILITY and self.n_targets > 1)):
            found = found[:, 1::2]
        return found

    def shares(self) -> list[tuple[float, int]]:
        return [(1.0, first) for first in starts_of([m.n_outputs for m in self.members])[:-1].tolist()]


@dataclass(frozen=True, eq=False, kw_only=True)
class OneVsRest(Targets):
    """A yes-or-no member for each class, of which the highest wins; or for each of several labels."""

    response: Response = "probability"  # what ranks the members
    threshold: float = 0.5  # above which it says yes to one of several labels
    last_wins: bool = False  # of those that tie

    def fits(self, sizes: list[int]) -> bool:
        return set(sizes) == {2} and (self.task == "binary" or len(sizes) == self.n_answers)

    @property
    def n_targets(self) -> int:
        return len(self.members) if self.task == "binary" else 1

    def answer(self, want: Want, ask: Ask) -> Array:
        if want == Want.CLASS:
            scores = np.concatenate([found[:, -1:] for found in ask(Want[self.response.upper()])], axis=1)
            if self.task == "binary":
                return scores > self.threshold
            best = len(self.members) - 1 - scores[:, ::-1].argmax(1) if self.last_wins else scores.argmax(1)
            return np.asarray(best[:, None])
        found = super().answer(want, ask)
        if self.task == "binary" or want == Want.DECISION:
            return found
        total = found[:, 1::2].sum(1, keepdims=True)
        return np.asarray(found[:, 1::2] / np.where(total == 0, 1, total))
