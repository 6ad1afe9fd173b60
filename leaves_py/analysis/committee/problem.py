"""A committee, and the cost by which every solution is re-scored, whatever found it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.runtime.lazy import cached_property


class Committee(NamedTuple):
    """A positive score is a vote for class 1, which wins unless the dissent exceeds `minority`."""

    planes: Array  # (members, F + 1), the intercept last
    minority: int

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero(self.planes[:, :-1].any(axis=0)).tolist())


@dataclass(frozen=True, eq=False)
class Problem:
    rows: Array  # (n, F + 1): distinct rows, with features scaled to [-1, 1] and then a 1
    positive: Array  # bool (n,)
    counts: Array  # (n,): how often each row occurs
    weights: Array  # (members,): of each vote
    unanimous: bool
    prices: Array  # (2,): whole numbers, the cost of an error in each class
    caps: Array  # (2,): the errors allowed in each class

    @cached_property
    def class_counts(self) -> Array:
        """(2, n): `counts`, by class."""
        return np.where([~self.positive, self.positive], self.counts, 0)

    @cached_property
    def signs(self) -> Array:
        return np.where(self.positive, 1.0, -1.0)

    @cached_property
    def fine(self) -> int:
        """The cost of each error above a cap: more than any committee within the caps can cost."""
        return int(self.prices @ self.caps) + 1

    @cached_property
    def floor(self) -> int:
        """A cost that no committee can avoid, because equal rows of different classes get one answer."""
        kind = distinct(self.rows)[1]
        by_class = np.array([np.bincount(kind, counts) for counts in self.class_counts]).T
        return int((by_class * np.minimum(self.prices, self.fine)).min(axis=1).sum())

    def cost_of(self, errors: Array) -> Array:
        """From errors by class, (..., 2). Caps come first; the objective only decides between equals."""
        excess = np.maximum(errors - self.caps, 0).sum(axis=-1)
        cost: Array = np.minimum(errors, self.caps) @ self.prices + self.fine * excess
        return cost

    def against(self, committee: Committee) -> Array:
        """bool (n, members): the votes for class 0."""
        votes: Array = self.rows @ committee.planes.T <= 0
        return votes

    def wrong(self, committee: Committee) -> Array:
        found: Array = (self.against(committee) @ self.weights <= committee.minority) != self.positive
        return found

    def errors(self, committee: Committee) -> Array:
        by_class: Array = self.class_counts @ self.wrong(committee)
        return by_class

    def cost(self, committee: Committee) -> int:
        return int(self.cost_of(self.errors(committee)))

    def decided_by(self, against: Array, minority: int, member: int) -> Array:
        """The rows on which a committee with these votes follows this member."""
        spare = minority - (against @ self.weights - against[:, member] * self.weights[member])
        found: Array = (spare >= 0) & (spare < self.weights[member])
        return found

    def using(self, features: tuple[int, ...]) -> "Problem":
        return replace(self, rows=self.rows[:, [*features, -1]])


def distinct(rows: Array) -> tuple[Array, Array, Array]:
    """Each distinct row's first position, each row's kind, and each kind's count."""
    if len(np.unique(rows[:, 0])) == len(rows):  # as with any measurement
        rows = rows[:, :1]
    # Rows compare far faster as bytes than by `axis=0`. Adding 0 turns -0.0 into 0.0.
    packed = np.ascontiguousarray(rows + 0.0).view(f"V{8 * rows.shape[1]}").ravel()
    return np.unique(packed, return_index=True, return_inverse=True, return_counts=True)[1:]
