"""Decision trees as flat arrays, in the one form that every reader produces.

A row goes *right* at a split when an odd number of the split's boundaries are at or below its value.
Most splits have one boundary, the threshold, so they send ``x >= threshold`` right; a NaN threshold
sends every number left. A *set* split has a sorted list of boundaries, which covers category sets and
zero-as-missing; a first boundary of -inf makes it start on the right. NaN follows ``default_left``.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest import _trees
from leaves_py.forest.arrays import Array, owners, starts_of
from leaves_py.forest.limits import MAX_LEAVES, MAX_OBLIVIOUS_DEPTH

FLOATS = (np.float32, np.float64)


@dataclass(frozen=True, eq=False, kw_only=True)
class Trees:
    """T trees with S splits and L leaves in all. Checked on creation, so that kernels need no checks.

    Tree t owns the splits from ``split_starts[t]`` and the leaves from ``leaf_starts[t]``. Its root is
    its first split, or its only leaf. An *oblivious* tree has one split per level and no children:
    split i gives bit i of the leaf's number.
    """

    split_starts: Array  # int64 (T + 1,)
    leaf_starts: Array  # int64 (T + 1,)
    output: Array  # int32 (T,): the first output that the tree adds to

    feature: Array  # int32 (S,)
    threshold: Array  # float64 (S,); unused at a set split
    default_left: Array  # bool (S,)
    # int32 (S, 2), left then right: a later split of the same tree, or ~leaf. None if oblivious.
    children: Array | None

    # Set j has the boundaries set_bounds[set_starts[j]:set_starts[j + 1]], strictly ascending.
    set_split: Array = field(default_factory=partial(np.zeros, 0, np.int64))  # its split; ascending
    set_starts: Array = field(default_factory=partial(np.zeros, 1, np.int64))
    set_bounds: Array = field(default_factory=partial(np.zeros, 0, np.float64))

    value: Array  # (L, width) in the dtype of the sums; width > 1 for vector leaves
    leaf_id: Array | None = None  # int32 (L,): the trainer's number, if it is not the position in the tree

    split_cover: Array | None = None  # float32 or float64 (S,)
    leaf_cover: Array | None = None  # float32 or float64 (L,)
    gain: Array | None = None  # float32 or float64 (S,)

    def __post_init__(self) -> None:
        if self.value.ndim != 2 or not self.value.shape[1]:
            raise ModelError(f"the array 'value' has the shape {self.value.shape}, not a row for each leaf")
        n_trees, n_splits, n_leaves = self.output.size, self.feature.size, len(self.value)
        if n_leaves > MAX_LEAVES:
            raise ModelError(f"the model has {n_leaves:,} leaves; the limit is {MAX_LEAVES:,}")
        seal(self, (n_trees,), output=np.int32)
        seal(self, (n_splits,), feature=np.int32, threshold=np.float64, default_left=np.bool_)
        seal(self, (n_splits,), split_cover=FLOATS, gain=FLOATS)
        seal(self, (n_splits, 2), children=np.int32)
        seal(self, (n_leaves,), leaf_id=np.int32, leaf_cover=FLOATS)
        seal(self, self.value.shape, value=FLOATS)
        seal_starts(self, "split_starts", n_trees, n_splits)
        seal_starts(self, "leaf_starts", n_trees, n_leaves)
        self._check_shapes()
        self._check_sets()
        if np.isnan(self.value).any():
            leaf = int(np.isnan(self.value).any(axis=1).argmax())
            raise ModelError(f"tree {run_of(self.leaf_starts, leaf)} has a leaf whose value is NaN")

    def __len__(self) -> int:
        return len(self.output)

    def _check_shapes(self) -> None:
        n_splits, n_leaves = np.diff(self.split_starts), np.diff(self.leaf_starts)
        if self.children is None and n_splits.max(initial=0) > MAX_OBLIVIOUS_DEPTH:
            raise ModelError(f"an oblivious tree is deeper than the limit of {MAX_OBLIVIOUS_DEPTH}")
        wrong = n_leaves != (1 << n_splits if self.children is None else n_splits + 1)
        if wrong.any():
            tree = wrong.argmax()
            raise ModelError(f"tree {tree} has {n_splits[tree]} splits but {n_leaves[tree]} leaves")
        if self.children is not None:
            _trees.check_links(self.split_starts, self.children)

    def _check_sets(self) -> None:
        seal(self, (self.set_split.size,), set_split=np.int64)
        seal(self, (self.set_bounds.size,), set_bounds=np.float64)
        seal_starts(self, "set_starts", len(self.set_split), len(self.set_bounds))
        if (np.diff(self.set_split, prepend=-1, append=len(self.feature)) <= 0).any():
            raise ModelError("the category sets do not belong to distinct splits of the model")
        _trees.check_sets(self.set_starts, self.set_bounds)


def no_trees(dtype: Any) -> Trees:
    none, start = np.zeros(0, np.int32), np.zeros(1, np.int64)
    return Trees(
        split_starts=start,
        leaf_starts=start,
        output=none,
        feature=none,
        threshold=np.zeros(0),
        default_left=np.zeros(0, np.bool_),
        children=none.reshape(0, 2),
        value=np.zeros((0, 1), dtype),
    )


def joined(parts: list[Trees], n_outputs: int) -> Trees:
    """The linked trees of several forests, each with `n_outputs` of its own, without cover and gain."""

    def each(name: str) -> Array:
        return np.concatenate([getattr(part, name) for part in parts])

    def starts(name: str) -> Array:
        return starts_of(np.concatenate([np.diff(getattr(part, name)) for part in parts]))

    first_splits = starts_of([len(part.feature) for part in parts])
    return Trees(
        **{name: starts(name) for name in ("split_starts", "leaf_starts", "set_starts")},
        **{
            name: each(name)
            for name in ("feature", "threshold", "default_left", "children", "set_bounds", "value")
        },
        output=np.concatenate([part.output + np.int32(i * n_outputs) for i, part in enumerate(parts)]),
        set_split=np.concatenate([part.set_split + first_splits[i] for i, part in enumerate(parts)]),
        leaf_id=each("leaf_id"),
    )


def seal(owner: object, shape: tuple[int, ...], **dtypes: Any) -> None:
    """Check the shape and dtype of array fields of a frozen dataclass, and make them read-only."""
    for name, dtype in dtypes.items():
        array = getattr(owner, name)
        if array is None:
            continue
        if array.shape != shape or array.dtype not in (dtype if isinstance(dtype, tuple) else (dtype,)):
            raise ModelError(f"the array {name!r} is {array.dtype} {array.shape}, which does not fit {shape}")
        array = np.require(array, requirements=["C", "A", "E"]).view()
        array.flags.writeable = False
        object.__setattr__(owner, name, array)


def seal_starts(owner: object, name: str, n_runs: int, total: int) -> None:
    """Like `seal`, for offsets that must cut `total` items into `n_runs` consecutive runs."""
    seal(owner, (n_runs + 1,), **{name: np.int64})
    starts = getattr(owner, name)
    if starts[0] != 0 or starts[-1] != total or (starts[1:] < starts[:-1]).any():
        raise ModelError(f"the offsets {name!r} do not rise from 0 to {total}")


def run_of(starts: Array, item: int) -> int:
    """The number of the run (a tree, say) that holds an item."""
    return int(np.searchsorted(starts, item, side="right")) - 1


def above(threshold: Array) -> Array:
    """The float64 boundary that sends ``x <= threshold`` left. For +inf it is NaN."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.where(threshold == np.inf, np.nan, np.nextafter(threshold.astype(np.float64), np.inf))


def set_boundaries(starts: Array, members: Array) -> tuple[Array, Array]:
    """``set_starts`` and ``set_bounds`` for sets of integers in which each member c is [c, c + 1).

    Set j is ``members[starts[j]:starts[j + 1]]``, strictly ascending. Members go right.
    """
    owner = owners(starts)
    apart = (np.diff(members) != 1) | (np.diff(owner) != 0)
    edges = np.ones((len(members), 2), np.bool_)
    edges[1:, 0] = edges[:-1, 1] = apart
    kept = np.flatnonzero(edges)
    return np.searchsorted(kept, 2 * starts), (members[kept >> 1] + (kept & 1)).astype(np.float64)


class Nodes(NamedTuple):
    """Where the splits and leaves of `Trees` lie in a format that keeps both in one list of nodes."""

    split_starts: Array
    leaf_starts: Array
    children: Array
    splits: Array  # int32 (S,): index into the concatenated nodes
    leaves: Array  # int32 (L,): likewise
    leaf_id: Array  # int32 (L,): node number within the tree


def from_nodes(node_starts: Array, left: Array, right: Array) -> Nodes:
    """Follow int32 child links from each tree's node 0, dropping nodes that cannot be reached.

    Children are numbered within their tree, and a left child of -1 marks a leaf.
    """
    return Nodes(*_trees.from_nodes(node_starts, left, right))
