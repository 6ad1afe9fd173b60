"""The members of a model, bound to the kernels: each answers for a block of rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array
from leaves_py.forest.head import Head, Want
from leaves_py.forest.heads import Group, Stack, Summed
from leaves_py.forest.link import Link
from leaves_py.forest.steps import Step
from leaves_py.inputs.blocks import Block
from leaves_py.model._calls import Route
from leaves_py.model.bound import Bound
from leaves_py.model.given import Given
from leaves_py.model.lone_trees import LoneTrees, lone_trees
from leaves_py.model.routes import Routes
from leaves_py.runtime.lazy import cached_property, importing


def bind(head: Head, above: tuple[Step, ...], n_features: int, dtypes: bytes) -> "BoundLink | BoundGroup":
    """`above` are the steps of the heads above this one."""
    if isinstance(head, Link):
        return BoundLink(Bound(head, above + head.steps, n_features, dtypes), n_features)
    assert isinstance(head, Group)
    members = [bind(member, above + head.steps, n_features, dtypes) for member in head.members]
    return BoundStack(head, members) if isinstance(head, Stack) else BoundGroup(head, members)


class BoundLink:
    def __init__(self, bound: Bound, n_features: int) -> None:
        self.bound, self.features, self._n_features = bound, bound.features, n_features
        forest = bound.link.forest
        self.row_numbers = (
            forest.n_outputs + (forest.reading.derived is not None or not bound.folded) * forest.n_columns
        )
        self._refuses_nan = forest.linear_model is not None and forest.base.dtype == np.float64
        self._known: dict[Want, tuple[Route, Array]] = {}

    @cached_property
    def routes(self) -> Routes:
        return Routes(self.bound.link)

    @cached_property
    def _deriver(self) -> Any:
        forest = self.bound.link.forest
        if (derived := forest.reading.derived) is None:
            return None
        with importing:
            from leaves_py.inputs.derived.hashing import deriver

        places = np.arange(forest.reading.n_features, dtype=np.int32)
        return deriver(forest.reading, derived, forest.used_features, places)

    def links(self) -> "list[BoundLink]":
        return [self]

    def terms(self) -> "list[tuple[BoundLink, float, int]]":
        return [(self, 1.0, 0)]

    def prepare(self) -> None:
        self.routes.prepare()

    def seconds_per_row(self) -> float:
        return self.routes.scorer.survey(Want.RAW, None)[1] + 2e-9 * self.row_numbers

    def block(self, given: Given) -> Block:
        """What the forest reads."""
        if self.bound.folded and self._deriver is None:
            return given.block
        matrix = given.matrix if self.bound.folded else self.bound.columns(given.matrix)
        if self._deriver is not None:
            matrix = self._deriver.block(np.ascontiguousarray(matrix, np.float64))
        return matrix

    def answer(self, want: Want, given: Given) -> Array:
        if want == Want.LEAF_NUMBERS and not len(self.bound.link.forest.trees):
            return np.zeros((len(given.matrix), 0), np.int32)
        if (known := self._known.get(want)) is None or given.rounds is not None:
            route = self.routes.route(want)
            known = route, route.scorer.survey(route.want, given.rounds)[0]
            if given.rounds is None:
                self._known[want] = known
        route, sample = known
        scores = given.scored(route.scorer, route.want, sample, self.block(given))
        if self._refuses_nan and np.isnan(scores).any():
            raise InputError(
                f"the {self.bound.link.objective} cannot score a row with a missing or infinite value"
            )
        scores = route.indices(scores) if want == Want.CLASS else route.convert(scores)
        return scores[:, None] if scores.ndim == 1 else scores


class BoundGroup:
    def __init__(self, head: Group, members: "list[BoundLink | BoundGroup]") -> None:
        self.head, self.members = head, members
        self.features: Array = np.unique(np.concatenate([member.features for member in members]))
        self.row_numbers: int = sum(
            4 * member.head.n_outputs for member in members if isinstance(member, BoundGroup)
        )
        self.row_numbers += max(member.row_numbers for member in members) + 4 * len(members) * head.n_answers

    def links(self) -> list[BoundLink]:
        """Those that read the model's columns."""
        return [link for member in self.members for link in member.links()]

    def terms(self) -> list[tuple[BoundLink, float, int]]:
        """Each forest, with the weight of its raw scores in this member's, and its first output there."""
        return [
            (link, weight * inner, first + place)
            for member, (weight, first) in zip(self.members, self.head.shares(), strict=True)
            for link, inner, place in member.terms()
        ]

    @cached_property
    def _lone_trees(self) -> LoneTrees | None:
        return lone_trees(self.head, [one.bound for one in self.members if isinstance(one, BoundLink)])

    def _parts(self) -> "Sequence[BoundLink | BoundGroup | LoneTrees]":
        return self.members if self._lone_trees is None else [self._lone_trees]

    def prepare(self) -> None:
        for part in self._parts():
            part.prepare()

    def seconds_per_row(self) -> float:
        parts = self._parts()
        return sum(part.seconds_per_row() for part in parts) + 5e-9 * len(parts) * self.head.n_answers

    def ask(self, want: Want, given: Given) -> Sequence[Array] | Array:
        if self._lone_trees is not None:
            return self._lone_trees.answers(want, given)
        return [member.answer(want, given) for member in self.members]

    def answer(self, want: Want, given: Given) -> Array:
        if want == Want.LEAF_NUMBERS:
            return np.concatenate(self.ask(want, given), axis=1)
        if want != Want.RAW and self._lone_trees is not None and isinstance(self.head, Summed):
            return self.head.finish(want, self._lone_trees.total(self.head, want, given))
        if want != Want.RAW:
            return self.head.answer(want, lambda asked: self.ask(asked, given))
        shares, answers = self.head.shares(), self.ask(want, given)
        raw = np.zeros(
            (len(given.matrix), self.head.n_outputs), np.result_type(*{own.dtype for own in answers})
        )
        for (weight, first), own in zip(shares, answers, strict=True):
            raw[:, first : first + own.shape[1]] += weight * own
        return raw


class BoundStack(BoundGroup):
    def __init__(self, head: Stack, members: "list[BoundLink | BoundGroup]") -> None:
        super().__init__(head, members)
        self._stack = head
        self._wants = [Want[response.upper()] for response in head.responses]
        self._finals: dict[bytes, BoundLink | BoundGroup] = {}

    def _columns(self, given: Given) -> Array:
        columns = []
        for member, own, want in zip(self.members, self._stack.members, self._wants, strict=False):
            found = member.answer(want, given)
            if want == Want.CLASS and own.classes is not None:  # the label, which is a number
                found = np.array(own.classes, np.float64)[found.astype(np.intp)]
            columns.append(found[:, 1:] if want == Want.PROBABILITY and self.head.task == "binary" else found)
        if isinstance(passed := self.members[-1], BoundLink) and self._stack.passes:
            if given.sparse is not None:
                raise InputError("a stack with passthrough=True cannot take sparse rows; pass X.toarray()")
            columns.append(given.matrix if passed.bound.folded else passed.bound.columns(given.matrix))
        return np.concatenate(columns, axis=1)

    def _final(self, columns: Array) -> "BoundLink | BoundGroup":
        self.head.require(columns.shape[1] == self._stack.n_columns, "does not fit its final estimator")
        dtypes = b"f" * columns.shape[1] if columns.dtype == np.float32 else b""
        if dtypes not in self._finals:
            self._finals[dtypes] = bind(self._stack.final, (), columns.shape[1], dtypes)
        return self._finals[dtypes]

    def prepare(self) -> None:
        super().prepare()
        for final in self._finals.values():
            final.prepare()

    def answer(self, want: Want, given: Given) -> Array:
        if want == Want.RAW:
            self.head.shares()
        columns = self._columns(given)
        final, stacked = self._final(columns), Given(columns.astype(np.float64))
        if want == Want.LEAF_NUMBERS:
            return np.concatenate([super().answer(want, given), final.answer(want, stacked)], axis=1)
        return self.head.answer(want, lambda asked: [final.answer(asked, stacked)])
