"""XGBoost's lists of nodes to `Trees`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array, starts_of
from leaves_py.forest.trees import Nodes, Trees, from_nodes, run_of
from leaves_py.readers.parsing._memory import gather
from leaves_py.readers.parsing._splits import xgboost_sets
from leaves_py.readers.parsing._table import Table
from leaves_py.readers.parsing.fields import Field, check_numbering, damaged
from leaves_py.readers.xgboost.objectives import Version
from leaves_py.runtime._pages import paged_in

DELETED = 2**31 - 1  # the feature of a pruned node


class CategorySets(NamedTuple):
    nodes: Array  # ascending, counted over all trees
    sizes: Array
    members: Array


class NodeLists:
    """The nodes of all trees, end to end. Each list is given up once used, to keep the peak memory low."""

    def __init__(self, starts: Array, lists: dict[str, Array], sets: CategorySets | None = None) -> None:
        self.starts, self.sets = starts, sets
        # left, right, feature, condition, default_left, and where they apply cover, gain and vector_row
        self.lists = lists
        self.leaf_vectors: Array | None = None  # (rows, K)


def new_table() -> Table:
    integers = ("id", "num_nodes", "size_leaf_vector", "left_children", "right_children", "split_indices")
    sets = ("categories", "categories_nodes", "categories_segments", "categories_sizes")
    floats = ("split_conditions", "sum_hessian", "loss_changes", "leaf_weights")
    kinds = dict.fromkeys(integers + sets, "i4") | dict.fromkeys(floats, "f4")
    return Table("tree", {**kinds, "default_left": "u1", "split_type": "u1"})


def read_table(table: Table, n_outputs: int, reread: Callable[[Table], object]) -> NodeLists:
    """Check the trees of a JSON or UBJSON document. `reread` fills another table from the same document."""
    check_numbering(Field(table, "id").sized(1))
    sizes = Field(table, "num_nodes").sized(1).astype(np.int64)
    required = {
        "left": "left_children",
        "right": "right_children",
        "feature": "split_indices",
        "condition": "split_conditions",
        "default_left": "default_left",
    }
    lists = {ours: Field(table, theirs).sized(sizes) for ours, theirs in required.items()}
    for ours, theirs in (("cover", "sum_hessian"), ("gain", "loss_changes")):
        if (values := Field(table, theirs).optional(sizes)) is not None:
            lists[ours] = values
    starts = starts_of(sizes)
    nodes = NodeLists(starts=starts, lists=lists, sets=_read_sets(table, starts))

    widths = Field(table, "size_leaf_vector").by_row(0)
    if widths.min(initial=0) < 0 or widths.max(initial=0) > 1:
        if (widths != n_outputs).any():
            tree = (widths != n_outputs).argmax()
            raise ModelError(
                f"tree {tree} has leaves of size {widths[tree]} in a model with {n_outputs} outputs: the "
                "file is damaged, or mixes vector and scalar leaves, which is not supported"
            )
        _read_vectors(nodes, Field(table, "leaf_weights"), n_outputs, reread)
    return nodes


def _read_sets(table: Table, starts: Array) -> CategorySets | None:
    kinds = Field(table, "split_type").optional(np.diff(starts))
    owned, members = Field(table, "categories_nodes"), Field(table, "categories")
    sizes = Field(table, "categories_sizes").sized(owned.sizes)
    segments = Field(table, "categories_segments").sized(owned.sizes)
    if not (len(sizes) or len(members.values) or (kinds is not None and kinds.any())):
        return None
    nodes = owned.values + np.repeat(starts[:-1], owned.sizes)
    if kinds is None or kinds.max(initial=0) > 1 or not np.array_equal(np.flatnonzero(kinds), nodes):
        raise damaged("'split_type' and 'categories_nodes' disagree on which splits are categorical")
    firsts = starts_of(sizes)
    tree_firsts = firsts[starts_of(owned.sizes)]
    members.sized(np.diff(tree_firsts))
    if (sizes < 0).any() or (segments != firsts[:-1] - np.repeat(tree_firsts[:-1], owned.sizes)).any():
        raise damaged("'categories_segments' does not agree with 'categories_sizes'")
    return CategorySets(nodes, sizes.astype(np.int64), members.values)


def _read_vectors(nodes: NodeLists, weights: Field, width: int, reread: Callable[[Table], object]) -> None:
    sizes = np.diff(nodes.starts)
    if not len(
        weights.rows
    ):  # up to 3.1 each node has a row of `base_weights`, which other models do not need
        table = Table("tree", {"base_weights": "f4"})
        reread(table)
        nodes.leaf_vectors = Field(table, "base_weights").sized(sizes * width).reshape(-1, width)
        nodes.lists["vector_row"] = np.arange(nodes.starts[-1])
        return
    n_leaves = (sizes + 1) // 2
    nodes.leaf_vectors = weights.sized(n_leaves * width).reshape(-1, width)
    nodes.lists["vector_row"] = nodes.lists["right"] + np.repeat(starts_of(n_leaves)[:-1], sizes)
    is_leaf = nodes.lists["left"] == -1
    rows = nodes.lists["right"][is_leaf]
    inside = ((rows >= 0) & (rows < np.repeat(n_leaves, sizes)[is_leaf])).all()
    if not inside or np.bincount(nodes.lists["vector_row"][is_leaf]).max(initial=0) > 1:
        raise damaged("the leaves do not each have their own row of 'leaf_weights'")


def build_trees(nodes: NodeLists, output: Array, weights: Array | None, version: Version) -> Trees:
    """`weights` are dart's, one for each tree."""
    lists = nodes.lists
    found = from_nodes(nodes.starts, lists.pop("left"), lists.pop("right"))
    lost = nodes.starts[-1] - len(found.splits) - len(found.leaves)
    if lost and lost > np.count_nonzero(lists["feature"] == DELETED):
        raise damaged("a tree has nodes that were not pruned, yet cannot be reached")

    splits, leaves = found.splits, found.leaves
    feature = gather(lists.pop("feature"), splits)
    default_left = gather(lists.pop("default_left"), splits) != 0
    gain = gather(lists.pop("gain"), splits) if "gain" in lists else None
    split_cover = gather(lists["cover"], splits) if "cover" in lists else None
    leaf_cover = gather(lists.pop("cover"), leaves) if "cover" in lists else None
    threshold = paged_in(np.empty(len(splits)))
    threshold[:] = gather(lists["condition"], splits)
    if nodes.leaf_vectors is None:
        value = gather(lists.pop("condition"), leaves)[:, None]
    else:
        value = nodes.leaf_vectors.take(lists.pop("vector_row")[leaves], axis=0)

    sets = {} if nodes.sets is None else _set_fields(nodes, nodes.sets, found, default_left, version)
    if sets:
        threshold[sets["set_split"]] = 0
    if np.isnan(threshold).any():
        split = int(np.isnan(threshold).argmax())
        raise damaged(f"tree {run_of(found.split_starts, split)} has a threshold that is NaN")
    if weights is not None:
        with np.errstate(all="ignore"):
            value *= np.repeat(weights, np.diff(found.leaf_starts))[:, None]
    return Trees(
        split_starts=found.split_starts,
        leaf_starts=found.leaf_starts,
        output=output,
        feature=feature,
        threshold=threshold,
        default_left=default_left,
        children=found.children,
        value=value,
        leaf_id=found.leaf_id,
        split_cover=split_cover,
        leaf_cover=leaf_cover,
        gain=gain,
        **sets,
    )


def _set_fields(
    nodes: NodeLists, sets: CategorySets, found: Nodes, default_left: Array, version: Version
) -> dict[str, Array]:
    set_of_node = np.full(nodes.starts[-1], -1, np.int32)
    set_of_node[sets.nodes] = np.arange(len(sets.nodes))
    set_of_split = gather(set_of_node, found.splits)
    splits = np.flatnonzero(set_of_split >= 0)
    used = set_of_split[splits]
    # Up to 1.7.2, a value outside the words of the set's bitset takes the default side.
    outside_right = ~default_left[splits] & (version < (1, 7, 3))
    firsts = starts_of(sets.sizes)[used]
    return xgboost_sets(splits, firsts, sets.sizes[used], sets.members, outside_right.view(np.uint8))
