"""Members that are each a lone tree, as in bagging and AdaBoost, scored as one forest."""

from dataclasses import replace
from typing import Any

import numpy as np

from leaves_py.engine.engine import scorer_of
from leaves_py.forest.arrays import Array, owners
from leaves_py.forest.head import Want
from leaves_py.forest.heads import Group, Stack, Summed
from leaves_py.forest.limits import MAX_OUTPUTS
from leaves_py.forest.link import Link
from leaves_py.forest.trees import Trees, joined
from leaves_py.model.bound import Bound
from leaves_py.model.given import Given
from leaves_py.runtime.lazy import cached_property

FEWEST = 4


def lone_trees(head: Group, bounds: list[Bound]) -> "LoneTrees | None":
    if len(bounds) < max(len(head.members), FEWEST) or isinstance(head, Stack):
        return None
    kinds = {_kind_of_tree(bound) for bound in bounds}
    if len(kinds) > 1 or None in kinds or len(bounds) * bounds[0].link.forest.n_outputs > MAX_OUTPUTS:
        return None
    return LoneTrees(head, [bound.link for bound in bounds])


def _kind_of_tree(bound: Bound) -> tuple[Any, ...] | None:
    link, forest = bound.link, bound.link.forest
    trees, reading = forest.trees, forest.reading
    lone = len(trees) == 1 and trees.leaf_id is not None and trees.children is not None
    plain = link.transform == "identity" and link.n_targets == 1 and forest.average == "raw"
    if not (bound.folded and lone and plain) or forest.linear_leaves or reading.derived or forest.base.any():
        return None
    rules = reading.precision, str(reading.missing), str(reading.absent), reading.flush
    return *rules, forest.base.dtype, forest.n_outputs, trees.value.shape[1], link.predicted_output


class LoneTrees:
    def __init__(self, head: Group, links: list[Link]) -> None:
        self._head, self._first, self._width = head, links[0], links[0].forest.n_outputs
        self._trees = joined([link.forest.trees for link in links], self._width)
        self._sums: dict[Want, _Joint] = {}

    @cached_property
    def _apart(self) -> "_Joint":
        """With outputs of its own for each member."""
        return _Joint(self._first, self._trees, len(self._trees) * self._width)

    def _sum(self, head: Summed, asked: Want) -> "_Joint":
        """With each member's term in its leaves."""
        if asked not in self._sums:
            weights = head.weights[owners(self._trees.leaf_starts), None]
            with np.errstate(all="ignore"):
                terms = np.nan_to_num(head.terms(asked, self._answers(asked, self._trees.value), weights))
            trees = replace(self._trees, value=terms, output=np.zeros_like(self._trees.output))
            self._sums[asked] = _Joint(self._first, trees, terms.shape[1])
        return self._sums[asked]

    def _usual(self) -> "_Joint":
        head = self._head
        return self._sum(head, head.asks(Want.PREDICTION)) if isinstance(head, Summed) else self._apart

    def prepare(self) -> None:
        self._usual().scorer.prepare()

    def seconds_per_row(self) -> float:
        return self._usual().scorer.survey(Want.RAW, None)[1]

    def total(self, head: Summed, want: Want, given: Given) -> Array:
        return self._sum(head, head.asks(want)).scores(Want.RAW, given)

    def answers(self, want: Want, given: Given) -> Array:
        """(members, n, width)."""
        if want == Want.LEAF_NUMBERS:
            return self._usual().scores(want, given)[None]
        scores = self._apart.scores(Want.RAW, given).reshape(-1, len(self._trees), self._width)
        return np.ascontiguousarray(self._answers(want, scores).swapaxes(0, 1))

    def _answers(self, want: Want, scores: Array) -> Array:
        """What a member answers for raw scores, which are on the last axis."""
        if want == Want.CLASS:
            return np.asarray(scores.argmax(-1)[..., None])
        predicted = self._first.predicted_output
        return scores if want == Want.PROBABILITY or predicted is None else scores[..., predicted, None]


class _Joint:
    def __init__(self, like: Link, trees: Trees, n_outputs: int) -> None:
        base, rounds = np.zeros(n_outputs, trees.value.dtype), np.array([0, len(trees)])
        forest = replace(like.forest, trees=trees, base=base, average="never", iteration_starts=rounds)
        self.scorer = scorer_of(Link(forest=forest, trainer=like.trainer, objective=like.objective))
        self._samples = {want: self.scorer.survey(want, None)[0] for want in (Want.RAW, Want.LEAF_NUMBERS)}

    def scores(self, want: Want, given: Given) -> Array:
        scores = given.scored(self.scorer, want, self._samples[want], given.block)
        return scores[:, None] if scores.ndim == 1 else scores
