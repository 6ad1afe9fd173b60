"""The JSON that LightGBM's `dump_model` writes, in which each node is nested in its parent."""

from typing import Any

import numpy as np

from leaves_py.forest.arrays import Array, ranges, starts_of
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.forest import LinearLeaves
from leaves_py.forest.trees import Nodes, Trees, from_nodes
from leaves_py.readers.lightgbm import common
from leaves_py.readers.parsing import _json, fields
from leaves_py.readers.parsing._splits import lightgbm_splits
from leaves_py.readers.parsing._table import LINK, Table
from leaves_py.readers.parsing.fields import Field, check_numbering, damaged, member

KINDS: dict[str, str | tuple[str, ...]] = {
    **dict.fromkeys(("tree_structure", "left_child", "right_child"), LINK),
    **dict.fromkeys(("tree_index", "num_leaves", "split_feature", "leaf_index", "leaf_features"), "i4"),
    **dict.fromkeys(("threshold", "internal_count", "leaf_value", "leaf_count"), "f8"),
    **{"leaf_const": "f8", "leaf_coeff": "f8", "split_gain": "f4", "default_left": "u1"},
    "decision_type": ("<=", "=="),
    "missing_type": ("None", "Zero", "NaN"),
}


def read(data: bytes) -> Ensemble:
    document = _json.parse(data, {"tree_info": Table("tree or node", KINDS)})
    if not isinstance(document, dict):
        raise damaged("the document is not an object")
    n_features, n_outputs = common.read_sizes(document)
    names, version = fields.strings(document, "feature_names"), member(document, "version", str, "")
    # Dumps before 2.2.3 have neither of the two; later ones omit only a custom objective.
    early = "average_output" not in document and version in ("", "v2")
    header = common.Header(
        version=version,
        n_features=n_features,
        n_outputs=n_outputs,
        names=names,
        infos=_infos(document, names),
        objective=member(document, "objective", str, "unknown" if early else ""),
        average=member(document, "average_output", bool, False if early else None),
        label_lists=document.get("pandas_categorical", False),
    )
    return common.build_ensemble(header, *_read_trees(member(document, "tree_info", Table), header))


def _infos(document: dict[str, Any], names: tuple[str, ...]) -> tuple[str, ...]:
    if "feature_infos" not in document:
        return ()
    infos = member(document, "feature_infos", dict)
    return tuple(_info_text(member(infos, name, dict, {})) for name in names)


def _info_text(info: dict[str, Any]) -> str:
    if not info:
        return "none"
    codes, bounds = member(info, "values", list), [info.get("min_value"), info.get("max_value")]
    if not (set(map(type, codes)) <= {int} and set(map(type, bounds)) <= {int, float}):
        raise damaged("'feature_infos' holds something other than numbers")
    return ":".join(map(str, codes)) if codes else f"[{bounds[0]}:{bounds[1]}]"


def _follow_links(table: Table, n_outputs: int) -> tuple[Nodes, Array, Array]:
    """The shape of the trees, and the rows of their splits and leaves. A tree's row precedes its nodes'."""
    is_node = Field(table, "tree_structure").by_row(-1) < 0
    tree_rows, node_rows = np.flatnonzero(~is_node), np.flatnonzero(is_node)
    numbers = Field(table, "tree_index").by_row(-1)[tree_rows]
    first = max(int(numbers[0]), 0) if len(numbers) else 0  # `start_iteration` keeps the trees' numbers
    check_numbering(numbers, first - first % n_outputs)
    sizes = np.diff(tree_rows, append=table.n_rows) - 1
    wrong = sizes != 2 * Field(table, "num_leaves").by_row(0)[tree_rows].astype(np.int64) - 1
    if wrong.any() or sizes.sum() != len(node_rows):
        raise damaged(
            f"tree {wrong.argmax() if wrong.any() else 0} does not have the leaves that it announces"
        )
    roots = np.repeat(tree_rows + 1, sizes)
    left, right = (Field(table, side).by_row(-1)[node_rows] for side in ("left_child", "right_child"))
    left, right = (np.where(side < 0, -1, side - roots).astype(np.int32) for side in (left, right))
    found = from_nodes(starts_of(sizes), left, right)
    if len(found.splits) + len(found.leaves) != len(node_rows):
        raise damaged("a split has lost a child")
    return found, node_rows[found.splits], node_rows[found.leaves]


def _single(table: Table, name: str, rows: Array) -> Array:
    """The value of a field that each of these rows must have."""
    if (values := _optional(table, name, rows)) is None:
        raise damaged(f"the nodes lack their {name!r}")
    return values


def _optional(table: Table, name: str, rows: Array) -> Array | None:
    """Like `_single`, but None if no row has the field."""
    field = Field(table, name)
    if len(rows) and not len(field.rows):
        return None
    if (field.sizes[rows] != 1).any():
        raise damaged(f"a node lacks its {name!r}")
    values: Array = field.by_row(0)[rows]
    return values


def _firsts(field: Field) -> Array:
    """Where each row's values begin."""
    firsts = np.zeros(len(field.sizes), np.int64)
    firsts[field.rows] = starts_of(field.sizes[field.rows])[:-1]
    return firsts


def _read_trees(table: Table, header: common.Header) -> tuple[Trees, LinearLeaves | None, Array]:
    found, splits, leaves = _follow_links(table, header.n_outputs)
    n_leaves = np.diff(found.leaf_starts)
    leaf_id = Field(table, "leaf_index").by_row(0)[leaves]
    position = leaf_id + np.repeat(found.leaf_starts[:-1], n_leaves)
    inside = ((leaf_id >= 0) & (leaf_id < np.repeat(n_leaves, n_leaves))).all()
    if not inside or np.bincount(position).max(initial=0) > 1:
        raise damaged("the leaves of a tree do not each have their own 'leaf_index'")

    is_set = _single(table, "decision_type", splits)
    decision = is_set | (_single(table, "default_left", splits) != 0).astype(np.uint8) << 1
    decision |= _single(table, "missing_type", splits) << 2
    feature, value = _single(table, "split_feature", splits), _single(table, "leaf_value", leaves)
    counts = Field(table, "leaf_count")  # older dumps give none for a tree's only leaf, where any serves
    if len(counts.rows) and not ((counts.sizes[leaves] > 0) | np.repeat(n_leaves == 1, n_leaves)).all():
        raise damaged("a node lacks its 'leaf_count'")
    trees = Trees(
        split_starts=found.split_starts,
        leaf_starts=found.leaf_starts,
        output=common.tree_outputs(len(n_leaves), header.n_outputs),
        feature=feature,
        children=found.children,
        value=value[:, None],
        leaf_id=leaf_id,
        split_cover=_optional(table, "internal_count", splits),
        leaf_cover=counts.by_row(1)[leaves] if len(counts.rows) or not len(splits) else None,
        gain=_optional(table, "split_gain", splits),
        **_routing(Field(table, "threshold"), decision, splits, found.split_starts, header.version),
    )
    return trees, _read_linear(table, leaves, value), feature[is_set != 0]


def _routing(field: Field, decision: Array, splits: Array, starts: Array, version: str) -> dict[str, Array]:
    """A threshold is one number, or the members of a category set."""
    is_set, firsts, sizes = decision & 1 != 0, _firsts(field)[splits], field.sizes[splits]
    if (sizes[~is_set] != 1).any() or len(field.rows) != len(splits):
        raise damaged("a node lacks its 'threshold'")
    threshold = np.zeros(len(splits))
    threshold[~is_set] = field.values[firsts[~is_set]]
    if version not in ("", "v2"):  # later dumps clamp infinity; these releases split at 1e300 itself
        threshold[np.abs(threshold) == 1e300] *= np.inf
    common.check_splits(decision, threshold, starts)
    members = field.values[ranges(firsts[is_set], sizes[is_set])]
    if not ((members >= 0) & (members < 2**31) & (members == np.floor(members))).all():
        raise damaged("a category set holds something other than codes")
    sets = starts_of(sizes[is_set])[:-1], sizes[is_set], members.astype(np.uint32)
    return lightgbm_splits(decision, threshold, *sets, packed=False)


def _read_linear(table: Table, leaves: Array, value: Array) -> LinearLeaves | None:
    constants, features = Field(table, "leaf_const"), Field(table, "leaf_features")
    coefficients = Field(table, "leaf_coeff")
    coefficients.sized(features.sizes)
    if not np.array_equal(constants.rows, features.rows):
        raise damaged("a linear leaf lacks its 'leaf_const' or 'leaf_features'")
    if not len(constants.rows):
        return None
    sizes = features.sizes[leaves]
    return LinearLeaves(
        constant=np.where(constants.sizes[leaves] > 0, constants.by_row(0)[leaves], value),
        starts=starts_of(sizes),
        feature=features.values[ranges(_firsts(features)[leaves], sizes)],
        coefficient=coefficients.values[ranges(_firsts(coefficients)[leaves], sizes)],
    )
