"""Grows a tree from histograms, by the gain of Rzepakowski and Jaroszewicz (2012), and prunes it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.special import entr, rel_entr

from leaves_py.analysis.checks import Table
from leaves_py.analysis.uplift.experiment import contrast, count, rates, uplift
from leaves_py.forest.arrays import Array

N_BINS = 255  # for a column of numbers
SPLIT_COST = 2.33**2  # the evidence that pays for a split: a z-score with a one-sided p-value of 1%
MIN_HELD_OUT = 2  # rows of each group in a leaf, both to prune and to estimate

# Between two yes-or-no distributions, each given by its share of yes.
DIVERGENCES: dict[str, Callable[[Array, Array], Array]] = {
    "euclidean": lambda p, q: 2 * (p - q) ** 2,
    "kl": lambda p, q: rel_entr(p, q) + rel_entr(1 - p, 1 - q),
    "chi2": lambda p, q: (p - q) ** 2 / (q * (1 - q)),
}


def gains(left: Array, parent: Array, divergence: str) -> Array:
    """The penalised gain of each split, from the counts (..., 2, 2) of its left side. Entropy is in bits."""
    unit = np.log(2) if divergence == "kl" else 1
    prior = 0 if divergence == "euclidean" else 1  # Laplace's correction keeps the two ratios finite

    def between(counts: Array) -> Array:
        rate = rates(counts, prior)
        return DIVERGENCES[divergence](rate[..., 1], rate[..., 0]) / unit

    def impurity(p: Array) -> Array:
        found: Array = (entr(p) + entr(1 - p)) / unit if divergence == "kl" else 2 * p * (1 - p)
        return found

    sizes = parent.sum(axis=-1)
    groups, share = sizes / sizes.sum(), left.sum(axis=(-2, -1)) / sizes.sum()
    gain = share * between(left) + (1 - share) * between(parent - left) - between(parent)
    sent_left = left.sum(axis=-1) / sizes
    imbalance = DIVERGENCES[divergence](sent_left[..., 1], sent_left[..., 0]) / unit
    penalised: Array = gain / (impurity(groups[1]) * imbalance + impurity(sent_left) @ groups + 0.5)
    return penalised


@dataclass(frozen=True, eq=False)
class Split:
    feature: int
    threshold: float  # values at or above it go right; NaN for labels
    members: Array | None  # the codes of the labels that go right, ascending
    missing_right: bool
    gain: float

    def goes_right(self, values: Array) -> Array:
        # A Python float would be rounded to the precision of the values.
        right = (
            values >= np.float64(self.threshold) if self.members is None else np.isin(values, self.members)
        )
        return np.where(np.isnan(values), self.missing_right, right)


@dataclass(eq=False)
class Node:
    counts: Array  # (3, 2, 2): of the rows that grow, that prune and that estimate
    split: Split | None = None
    children: list["Node"] = field(default_factory=list)

    def walk(self) -> Iterator["Node"]:
        """Parents first, then left to right."""
        yield self
        for child in self.children:
            yield from child.walk()


class Grower:
    """Holds each growing row's bin and cell as one code per column, so a histogram is one `bincount`."""

    def __init__(self, table: Table, cells: Array, rows: Array, divergence: str, min_leaf: int) -> None:
        self.divergence, self.min_leaf = divergence, min_leaf
        self.edges: list[Array | None] = []  # None for labels
        self.sizes: list[int] = []  # the last bin holds missing values
        self.codes: list[Array] = []
        cells = cells[rows]
        for j, column in enumerate(table.values.T):
            values = column[rows]
            edges = None if j in table.labels else _edges(values)
            last = len(table.labels[j]) if edges is None else len(edges) + 1
            bins = values if edges is None else np.searchsorted(edges, values, side="right")
            bins = np.where(np.isnan(values), last, bins).astype(np.min_scalar_type(4 * last + 3))
            self.edges.append(edges)
            self.sizes.append(last + 1)
            self.codes.append(4 * bins + cells)

    def grow(self, rows: Array, depth: int, histograms: list[Array] | None = None) -> Node:
        histograms = histograms or self._histograms(rows)
        node = Node(np.zeros((3, 2, 2), np.int64))
        node.counts[0] = histograms[0].sum(axis=0)
        found = [best for j, bins in enumerate(histograms) if depth and (best := self._best_split(j, bins))]
        if found:
            node.split, right_bins = max(found, key=lambda best: best[0].gain)
            right = right_bins[self.codes[node.split.feature][rows] >> 2]
            sides = rows[~right], rows[right]
            smaller = self._histograms(min(sides, key=len))
            larger = [whole - part for whole, part in zip(histograms, smaller, strict=True)]
            both = (smaller, larger) if len(sides[0]) <= len(sides[1]) else (larger, smaller)
            node.children = [self.grow(side, depth - 1, own) for side, own in zip(sides, both, strict=True)]
        return node

    def _histograms(self, rows: Array) -> list[Array]:
        columns = zip(self.codes, self.sizes, strict=True)
        return [np.bincount(codes[rows], minlength=4 * size).reshape(-1, 2, 2) for codes, size in columns]

    def _best_split(self, feature: int, histogram: Array) -> tuple[Split, Array] | None:
        """A column's best split, and which of its bins go right."""
        edges, parent, missing = self.edges[feature], histogram.sum(axis=0), histogram[-1]
        order = np.flatnonzero(histogram[:-1].any(axis=(1, 2)))
        if edges is None:
            order = order[np.argsort(uplift(histogram[order]), kind="stable")]
        below = histogram[order].cumsum(axis=0)
        left = np.concatenate([below, below + missing]) if missing.any() else below
        groups = np.stack([left, parent - left]).sum(axis=-1)  # side, split, group
        roomy = (groups.sum(axis=-1) >= self.min_leaf) & (groups.min(axis=-1) >= max(1, self.min_leaf // 10))
        allowed = np.flatnonzero(roomy.all(axis=0))
        gain = gains(left[allowed], parent, self.divergence)
        if gain.max(initial=0) <= 0:
            return None
        best = allowed[gain.argmax()]
        cut = best % len(order)
        right = np.zeros(len(histogram), np.bool_)
        right[order[cut + 1 :]] = True
        # Where no value was missing, a missing one will follow the majority.
        right[-1] = best < len(order) if missing.any() else 2 * left[best].sum() < parent.sum()
        if edges is None:
            # Labels that did not occur here go with the missing ones, as unseen labels do in the engine.
            right[~histogram.any(axis=(1, 2))] = right[-1]
            return Split(feature, np.nan, np.flatnonzero(right[:-1]), bool(right[-1]), gain.max()), right
        threshold = float(edges[order[cut]]) if cut + 1 < len(order) else np.inf
        return Split(feature, threshold, None, bool(right[-1]), gain.max()), right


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


def send_down(node: Node, values: Array, cells: Array, rows: Array, part: int) -> None:
    """Count held-out rows at each node."""
    node.counts[part] = count(cells[rows])
    if node.split:
        right = node.split.goes_right(values[:, node.split.feature][rows])
        for child, side in zip(node.children, (~right, right), strict=True):
            send_down(child, values, cells, rows[side], part)


def prune(node: Node, n_candidates: int) -> float:
    """Keep the subtree whose evidence most exceeds the cost of its splits, and return that surplus.

    A split's evidence is its squared z-score on the pruning rows, plus what its squared z-score on the
    growing rows has above the best of `n_candidates` useless splits. It has none if the two disagree in sign.
    """
    surplus = 0.0
    if node.children and min(child.counts[1:].sum(axis=-1).min() for child in node.children) >= MIN_HELD_OUT:
        grown, held_out = (contrast(*(child.counts[part] for child in node.children)) for part in (0, 1))
        evidence = held_out**2 + max(0, grown**2 - 2 * np.log(n_candidates)) if grown * held_out > 0 else 0
        surplus = evidence - SPLIT_COST + sum(prune(child, n_candidates) for child in node.children)
    if surplus <= 0:
        node.split, node.children = None, []
    return max(surplus, 0)
