"""`Group`: a head over other members, as data and as a NumPy function of their answers."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from leaves_py.errors import InputError, ModelError
from leaves_py.forest.arrays import Array
from leaves_py.forest.head import Head, Want
from leaves_py.forest.limits import MAX_MEMBER_NESTING, MAX_MEMBERS
from leaves_py.forest.link import Link
from leaves_py.runtime.lazy import cached_property

# Gives each member's answers, as (n, width): a column for each class's probability, or the class's index.
Ask: TypeAlias = Callable[[Want], Sequence[Array] | Array]
Response: TypeAlias = Literal["prediction", "probability", "decision", "class"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Group(Head):
    """A head whose members all see its columns."""

    members: tuple[Head, ...]

    def __post_init__(self) -> None:
        self.require(len(self.members) > 0, "has no members")
        n_members, depth = self.extent
        self.require(n_members <= MAX_MEMBERS, f"has more members in all than the limit of {MAX_MEMBERS:,}")
        self.require(depth <= MAX_MEMBER_NESTING, f"nests deeper than the limit of {MAX_MEMBER_NESTING}")
        n_classes = len(self.classes or ())
        fits = {"regression": self.classes is None, "binary": n_classes == 2, "multiclass": n_classes > 0}
        self.require(fits[self.task], "lacks the labels of its classes")

    def require(self, holds: object, fault: str) -> None:
        if not holds:
            raise ModelError(f"the {self.objective} {fault}")

    @property
    def below(self) -> tuple[Head, ...]:
        return self.members

    @cached_property
    def extent(self) -> tuple[int, int]:
        """The number of members at all levels below, and of those levels."""
        extents = [head.extent if isinstance(head, Group) else (0, 0) for head in self.below]
        return sum(1 + count for count, _ in extents), 1 + max(depth for _, depth in extents)

    def links(self) -> Iterator[Link]:
        for member in self.below:
            yield from member.links()

    def fed_links(self) -> Iterator[Link]:
        for member in self.members:
            yield from member.fed_links()

    @property
    def n_outputs(self) -> int:
        return self.members[0].n_outputs

    @abstractmethod
    def answer(self, want: Want, ask: Ask) -> Array:
        """(n, width), for any want but leaves and raw scores."""

    def shares(self) -> list[tuple[float, int]]:
        """For each member, the weight of its raw scores in those of this head, and its first output there."""
        raise InputError(
            f"the members of this {self.objective} do not add up to one raw score, so it has no raw scores "
            "and no SHAP values",
            option="unpack",
            remedy="To explain a member, take it out with leaves_py.unpack and load it alone",
        )

    @property
    def scale(self) -> Hashable:
        self.shares()
        scales = tuple(dict.fromkeys(member.scale for member in self.members))
        return scales[0] if len(scales) == 1 else scales

    def refuse(self, want: Want) -> InputError:
        name = "probabilities" if want in (Want.PROBABILITY, Want.PREDICTION) else "decision function"
        cause = f"this {self.objective} has no {name}"
        return InputError(cause, option="predict_class", remedy="Use predict_class")

    def by_probability(self, want: Want, probability: Array) -> Array:
        """A classifier's answer, where the likeliest class wins."""
        if want == Want.DECISION:
            raise self.refuse(want)
        if want == Want.CLASS:
            return np.asarray(probability.argmax(1)[:, None])
        return probability[:, 1:] if want == Want.PREDICTION and self.task == "binary" else probability

    def require_alike(self) -> None:
        """Each member must have this head's task, classes and targets."""
        alike = {(member.task == "regression", member.n_answers, member.n_targets) for member in self.members}
        self.require(
            alike == {(self.task == "regression", self.n_answers, self.n_targets)},
            "has members that do not agree",
        )


def softmax(scores: Array) -> Array:
    powers = np.exp(scores - scores.max(1, keepdims=True))
    found: Array = powers / powers.sum(1, keepdims=True)
    return found
