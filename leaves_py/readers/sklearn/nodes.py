"""From scikit-learn's two kinds of node table to `Trees`."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array, owners, starts_of
from leaves_py.forest.trees import Nodes, Trees, above, from_nodes, run_of
from leaves_py.readers.objects.parts import Budget, Part
from leaves_py.readers.sklearn.categories import category_sets
from leaves_py.readers.sklearn.features import BITSET_SIZE
from leaves_py.runtime._pages import paged_in

_NUMERIC, _BITSET, _HASHED = 0, 1, 2  # a node's `split_kind`
_WORDS = BITSET_SIZE // 32
RUN_NODES = 1 << 14  # converted at once: fresh memory for a whole column costs more than the work


class NodeRecords:
    """The record arrays of all trees, read a field at a time."""

    def __init__(self, tables: list[Part]) -> None:
        self._first = tables[0]
        self._arrays = [table.array("V", 1) for table in tables]
        self._dtype = self._arrays[0].dtype
        for table, array in zip(tables, self._arrays, strict=True):
            if array.dtype != self._dtype:
                raise table.damaged("is laid out differently from the first tree's")
        self.starts = starts_of([len(array) for array in self._arrays])
        self._runs = [*np.unique(self.starts[:-1] // RUN_NODES, return_index=True)[1].tolist(), len(tables)]

    def __contains__(self, name: str) -> bool:
        return name in (self._dtype.names or ())

    def column(self, name: str, dtype: Any, shape: tuple[int, ...] = ()) -> Array:
        kinds = "iuf" if dtype is np.float64 else "biu"
        if name not in self or self._dtype[name].base.kind not in kinds or self._dtype[name].shape != shape:
            raise self._first.damaged(f"has no usable field {name!r}")
        found: Array = paged_in(np.empty((self.starts[-1], *shape), dtype))
        for first, end in pairwise(self._runs):
            values = np.concatenate([array[name] for array in self._arrays[first:end]])
            if dtype is np.int32:  # a damaged index must stay out of range, not wrap into it
                values = values.astype(np.int64, copy=False).clip(-2, (1 << 31) - 1)
            found[self.starts[first] : self.starts[end]] = values
        return found


@dataclass(kw_only=True)
class NodeList:
    """Splits and leaves of all trees in one list, with children numbered within their tree."""

    tables: NodeRecords
    links: Nodes
    budget: Budget
    # One item for each split:
    feature: Array
    boundary: Array  # numbers below it go left
    missing_left: Array
    kind: Array
    gain: Array | None
    # One row for each categorical split: the bitset of codes that go left, or the seed of a hash.
    words: Array
    # One item for each node:
    cover: Array

    def tree_of_splits(self) -> Array:
        return owners(self.links.split_starts)

    def map_features(self, columns: Array, starts: Array, ends: Array) -> None:
        """Let feature i of tree t stand for ``columns[starts[t] + i]``."""
        tree = self.tree_of_splits()
        places = starts[tree] + self.feature
        if (wrong := (self.feature < 0) | (places >= ends[tree])).any():
            split = wrong.argmax()
            raise ModelError(f"tree {tree[split]} splits on feature {self.feature[split]}, which it lacks")
        self.feature = columns[places].astype(np.int32)

    def trees(self, value: Array, known: Mapping[int, Array], per_round: int = 1) -> Trees:
        """`value` has a row for each leaf, and `known` the codes of each categorical feature."""
        links, sets = self.links, np.flatnonzero(self.kind)
        if (stray := ~np.isin(self.feature[sets], list(known))).any():
            tree = run_of(links.split_starts, int(sets[stray.argmax()]))
            raise ModelError(f"tree {tree} has a categorical split on a feature without categories")
        set_starts, set_bounds = category_sets(
            feature=self.feature[sets],
            words=self.words,
            hashed=self.kind[sets] == _HASHED,
            missing_left=self.missing_left[sets],
            known=known,
            budget=self.budget,
        )
        # Unknown codes go with the missing values. Making that the left side keeps every set finite.
        turned = sets[~self.missing_left[sets]]
        links.children[turned] = links.children[turned, ::-1]
        return Trees(
            split_starts=links.split_starts,
            leaf_starts=links.leaf_starts,
            output=np.arange(len(links.split_starts) - 1, dtype=np.int32) % per_round,
            feature=self.feature,
            threshold=np.where(self.kind == _NUMERIC, self.boundary, 0.0),
            default_left=self.missing_left | (self.kind != _NUMERIC),
            children=links.children,
            set_split=sets,
            set_starts=set_starts,
            set_bounds=set_bounds,
            value=value,
            leaf_id=links.leaf_id,
            split_cover=self.cover[links.splits],
            leaf_cover=self.cover[links.leaves],
            gain=self.gain,
        )


def read_trees(estimators: list[Part], budget: Budget) -> tuple[NodeList, Array]:
    """The nodes of decision trees, and their leaves' values: (leaves, targets, classes)."""
    trees = [estimator.field("tree_") for estimator in estimators]
    tables = NodeRecords([tree.field("nodes") for tree in trees])
    left, right = tables.column("left_child", np.int32), tables.column("right_child", np.int32)
    links = from_nodes(tables.starts, left, right)
    splits = links.splits
    first = np.repeat(tables.starts[:-1].astype(np.int32), np.diff(links.split_starts))
    left, right = first + left[splits], first + right[splits]

    cover = tables.column("weighted_n_node_samples", np.float64)
    impurity = tables.column("impurity", np.float64)
    impurity *= cover
    if "missing_go_to_left" in tables:
        missing_left = tables.column("missing_go_to_left", np.bool_)[splits]
    else:  # Releases before 1.3 refuse NaN. Later ones send a NaN that training never met this way.
        n_samples = tables.column("n_node_samples", np.int32)
        missing_left = n_samples[left] > n_samples[right]

    kind, words = np.zeros(len(splits), np.int32), np.zeros((0, _WORDS), np.uint32)
    if "split_kind" in tables:
        kind = tables.column("split_kind", np.int32)[splits]
        if (unknown := (kind < _NUMERIC) | (kind > _HASHED)).any():
            raise trees[run_of(links.split_starts, int(unknown.argmax()))].damaged("has an unknown split")
        if kind.any():
            words = tables.column("left_cat_bitset", np.uint32, (_WORDS,))[splits[kind != _NUMERIC]]
    threshold = tables.column("threshold", np.float64)[splits]
    if (np.isnan(threshold) & (kind == _NUMERIC)).any():
        raise ModelError("a split's threshold is NaN: the model is damaged")
    nodes = NodeList(
        tables=tables,
        links=links,
        budget=budget,
        feature=tables.column("feature", np.int32)[splits],
        boundary=above(threshold),
        missing_left=missing_left,
        kind=kind,
        gain=impurity[splits] - impurity[left] - impurity[right],
        words=words,
        cover=cover,
    )
    return nodes, _leaf_values(trees, nodes)


def read_predictors(predictors: list[Part], budget: Budget) -> tuple[NodeList, Array]:
    """The nodes of HistGradientBoosting's trees, and their leaves' values: (leaves, 1)."""
    tables = NodeRecords([predictor.field("nodes") for predictor in predictors])
    left = np.where(tables.column("is_leaf", np.bool_), np.int32(-1), tables.column("left", np.int32))
    links = from_nodes(tables.starts, left, tables.column("right", np.int32))
    splits = links.splits

    kind, words = np.zeros(len(splits), np.int32), np.zeros((0, _WORDS), np.uint32)
    if "is_categorical" in tables:  # from 0.24
        kind[tables.column("is_categorical", np.bool_)[splits]] = _BITSET
    if (sets := np.flatnonzero(kind)).size:
        rows = tables.column("bitset_idx", np.int32)[splits[sets]]
        words = _bitsets(predictors, owners(links.split_starts)[sets], rows)
    threshold = tables.column("num_threshold" if "num_threshold" in tables else "threshold", np.float64)
    # Infinite data make some thresholds NaN. No number is at or below that, so all go right.
    boundary = np.where(np.isnan(threshold[splits]), -np.inf, above(threshold[splits]))
    missing_left = np.zeros(len(splits), np.bool_)
    if "missing_go_to_left" in tables:  # from 0.22
        missing_left = tables.column("missing_go_to_left", np.bool_)[splits]
    nodes = NodeList(
        tables=tables,
        links=links,
        budget=budget,
        feature=tables.column("feature_idx", np.int32)[splits],
        boundary=boundary,
        missing_left=missing_left,
        kind=kind,
        gain=tables.column("gain", np.float64)[splits],
        words=words,
        cover=tables.column("count", np.float64),
    )
    return nodes, tables.column("value", np.float64)[links.leaves, None]


def _leaf_values(trees: list[Part], nodes: NodeList) -> Array:
    links, sizes = nodes.links, np.diff(nodes.tables.starts)
    values: list[Array] = []
    for t, tree in enumerate(trees):
        found = tree.field("values")
        array = found.array("f", 3)
        if len(array) != sizes[t] or not array.size or (values and array.shape[1:] != values[0].shape[1:]):
            raise found.damaged(f"has the shape {array.shape}, which does not fit the nodes")
        values.append(array.take(links.leaf_id[links.leaf_starts[t] : links.leaf_starts[t + 1]], axis=0))
    return np.concatenate(values, dtype=np.float64)


def _bitsets(predictors: list[Part], tree: Array, row: Array) -> Array:
    """Row ``row[j]`` of the bitsets of tree ``tree[j]``, for each j."""
    bitsets = [predictor.field("raw_left_cat_bitsets").array("u", 2) for predictor in predictors]
    sizes = np.array([len(found) if found.shape[1] == _WORDS else 0 for found in bitsets])
    if (wrong := (row < 0) | (row >= sizes[tree])).any():
        raise predictors[tree[wrong.argmax()]].damaged("lacks the bitset of a categorical split")
    words = np.concatenate([found for found, size in zip(bitsets, sizes, strict=True) if size])
    return np.asarray(words[starts_of(sizes)[tree] + row], np.uint32)
