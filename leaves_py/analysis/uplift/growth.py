"""Grows a tree from histograms, and keeps the splits that luck cannot explain."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from leaves_py.analysis.checks import Dataset
from leaves_py.analysis.uplift import criteria
from leaves_py.analysis.uplift.experiment import Experiment, uplifts
from leaves_py.forest.arrays import Array

N_BINS = 255  # for a column of numbers
FALSE_SPLITS = 0.025  # the chance allowed that a node splits though its uplift is the same everywhere
MIN_GROUP = 2  # rows of each group that a leaf's estimate needs
MIN_LABEL = 4  # rows of each group that a label needs, for its uplift to be near enough normal
FEW_LABELS = 10


@dataclass(frozen=True, eq=False)
class Split:
    feature: int
    threshold: float  # values at or above it go right; NaN for labels
    members: Array | None  # the codes of the labels that go right, ascending
    missing_right: bool
    gain: float

    def goes_right(self, values: Array) -> Array:
        values = values.astype(np.float64)  # or NumPy would round the threshold to their precision
        right = values >= self.threshold if self.members is None else np.isin(values, self.members)
        return np.where(np.isnan(values), self.missing_right, right)


@dataclass(eq=False)
class Node:
    size: int  # of all the rows
    sums: Array  # of the rows that estimate
    split: Split | None = None
    children: list["Node"] = field(default_factory=list)

    def walk(self) -> Iterator["Node"]:
        """Parents first, then left to right."""
        yield self
        for child in self.children:
            yield from child.walk()

    def leaves(self) -> list["Node"]:
        return [node for node in self.walk() if node.split is None]

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (counts := state.pop("counts", None)) is not None:  # 0.1.0: by part of the rows, group and outcome
            state |= {"size": int(counts.sum()), "sums": counts[2] @ [[1.0, 0, 0], [1, 1, 1]]}
        vars(self).update(state)


class _Candidates(NamedTuple):
    """The splits of one column in one node. Each sends left the first bins in one of the orders."""

    feature: int
    histogram: Array
    orders: Array  # (orders, bins)
    allowed: Array  # positions in the flattened `orders`: the last bin to go left
    gain: Array
    surprise: Array
    evidence: Array


class Grower:
    """Holds each row's bin and group as one code per column, so that `bincount` makes a histogram."""

    def __init__(
        self, dataset: Dataset, experiment: Experiment, growing: Array, divergence: str, min_leaf: int
    ) -> None:
        self.values, self.experiment, self.growing = dataset.values, experiment, growing
        self.divergence, self.min_leaf = divergence, min_leaf
        self.edges: list[Array | None] = []  # None for labels
        self.sizes: list[int] = []  # the last bin holds missing values
        self.codes: list[Array] = []
        for j, values in enumerate(map(np.ascontiguousarray, dataset.values.T)):
            edges = None if j in dataset.labels else _edges(values[growing])
            last = len(dataset.labels[j]) if edges is None else len(edges) + 1
            bins = values if edges is None else np.searchsorted(edges, values, side="right")
            codes = np.where(np.isnan(values), last, bins) * len(experiment.names) + experiment.group
            self.edges.append(edges)
            self.sizes.append(last + 1)
            self.codes.append(codes.astype(np.min_scalar_type((last + 1) * len(experiment.names))))

    def grow(self, rows: Array, depth: int, parent_pays: bool = True) -> tuple[Node, float]:
        """The subtree whose evidence most exceeds the cost of its splits, and that surplus.

        A split that does not pay for itself stays if those just below it pay for both. Not so a split of
        many labels: it has sorted their noise, which would pass for evidence below it.
        """
        held_out = rows[~self.growing[rows]]
        node = Node(len(rows), self.experiment.counter(held_out)(self.experiment.group, 1)[0])
        best = self._best_split(rows[self.growing[rows]]) if depth else None
        if best is None:
            return node, 0
        split, own = best
        sorts_noise = split.members is not None and self.sizes[split.feature] > FEW_LABELS
        if own <= 0 and (sorts_noise or not parent_pays):
            return node, 0
        right = split.goes_right(self.values[:, split.feature][rows])
        children, below = zip(*(self.grow(rows[s], depth - 1, own > 0) for s in (~right, right)), strict=True)
        if own + sum(below) <= 0 or min(child.sums[:, 0].min() for child in children) < MIN_GROUP:
            return node, 0
        node.split, node.children = split, list(children)
        return node, own + sum(below)

    def _best_split(self, rows: Array) -> tuple[Split, float] | None:
        """The split, and its evidence less its cost."""
        histograms = map(self.experiment.counter(rows), self.codes, self.sizes)
        columns = [found for j, bins in enumerate(histograms) if (found := self._candidates(j, bins))]
        if not columns:
            return None
        cost = np.log(len(columns) / FALSE_SPLITS)

        def merit(column: _Candidates) -> Array:
            """The part of the gain that luck does not explain or, if there is none, the shortfall."""
            surplus = column.evidence - cost
            share = surplus / np.maximum(column.surprise, 1)
            return np.asarray(np.where(surplus > 0, column.gain * share, surplus))

        column = max(columns, key=lambda column: merit(column).max())
        best = int(merit(column).argmax())
        return self._split(column, best), column.evidence[best] - cost

    def _candidates(self, feature: int, histogram: Array) -> _Candidates | None:
        missing, labelled = len(histogram) - 1, self.edges[feature] is None
        if labelled:  # a label too rare to have an uplift, such as an id, counts as missing
            rare = np.flatnonzero(histogram[:-1, :, 0].min(axis=1) < MIN_LABEL)
            histogram[missing] += histogram[rare].sum(axis=0)
            histogram[rare] = 0
        bins = np.flatnonzero(histogram[..., 0].any(axis=1))
        if labelled:
            orders = bins[np.argsort(uplifts(histogram[bins]).T, kind="stable")]
        else:
            orders = np.array([bins, np.roll(bins, 1)] if bins[-1] == missing else [bins])
        parent = histogram.sum(axis=0)
        left = histogram[orders].cumsum(axis=1).reshape(-1, *parent.shape)
        sizes = np.stack([left, parent - left])[..., 0]  # side, split, group
        roomy = (sizes.sum(axis=-1) >= self.min_leaf) & (sizes.min(axis=-1) >= max(1, self.min_leaf // 10))
        allowed = np.flatnonzero(roomy.all(axis=0))
        if not len(allowed):
            return None
        z = criteria.z_scores(left[allowed], parent)
        n_left = allowed % len(bins) + 1
        evidence = criteria.subset_evidence(z, n_left, len(bins)) if labelled else criteria.cut_evidence(z)
        gain = criteria.gains(left[allowed], parent, self.divergence) * parent[:, 0].sum()
        return _Candidates(feature, histogram, orders, allowed, np.maximum(gain, 0), *evidence)

    def _split(self, column: _Candidates, best: int) -> Split:
        order, cut = divmod(int(column.allowed[best]), column.orders.shape[1])
        left, right = np.split(column.orders[order], [cut + 1])
        sizes, edges = column.histogram[..., 0].sum(axis=1), self.edges[column.feature]
        missing, gain = len(sizes) - 1, float(column.gain[best])
        # Where no value was missing, a missing one will follow the majority.
        missing_right = bool(missing in right if sizes[missing] else sizes[right].sum() > sizes[left].sum())
        if edges is None:
            # Rare labels go with the missing ones, as unseen labels do in the engine.
            members = np.setdiff1d(np.arange(missing), left) if missing_right else np.sort(right)
            return Split(column.feature, np.nan, members, missing_right, gain)
        if [missing] in (left.tolist(), right.tolist()):
            return Split(column.feature, np.inf, None, True, gain)
        return Split(column.feature, float(edges[left[-1]]), None, missing_right, gain)


def _edges(values: Array) -> Array:
    """A round number between each two neighbouring values or, if there are many, quantiles."""
    ordered = np.sort(values[~np.isnan(values)])
    points = np.unique(ordered)
    if len(points) > N_BINS:
        points = np.unique(ordered[np.linspace(0, len(ordered) - 1, N_BINS).astype(np.intp)])
    return np.array([_roundest(low, high) for low, high in pairwise(points.tolist())])


def _roundest(low: float, high: float) -> float:
    """A number of few digits in (low, high], so that a rule is both short and exact."""
    if low < 0 <= high:
        return 0.0
    tries = (float(f"{near:.{digits}g}") for digits in range(1, 18) for near in (high, low / 2 + high / 2))
    return next(number for number in tries if low < number <= high)
