"""From CatBoost's own terms to an `Ensemble`."""

from typing import Any

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array, starts_of
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.forest import Forest
from leaves_py.forest.limits import MAX_LEAVES, MAX_OBLIVIOUS_DEPTH
from leaves_py.forest.link import Link
from leaves_py.forest.reading import Reading
from leaves_py.forest.schema import Schema
from leaves_py.forest.trees import Trees, above, from_nodes
from leaves_py.readers.catboost.ctrs import to_derived
from leaves_py.readers.catboost.objectives import Objective, read_objective, section
from leaves_py.readers.catboost.saved import CatFeature, FloatFeature, Links, Saved
from leaves_py.readers.parsing.fields import damaged

MAX_DROPPED = 1 << 19


@np.errstate(all="ignore")
def to_ensemble(saved: Saved, classifies: bool | None = None) -> Ensemble:
    """`classifies` is what the class of the Python object says, if there is one."""
    n_dimensions = saved.values.shape[1]
    objective = read_objective(saved.info, n_dimensions, classifies)
    names, dropped = _names(saved)
    tables, derived = to_derived(saved)
    schema = Schema(
        n_features=len(names),
        feature_names=names if any(f.name for own in (saved.floats, saved.cats) for f in own) else None,
        dropped=dropped,
        extra_columns=bool(dropped) or _ignores_later_columns(saved, len(names)),
        categories={cat.column: "hashed" for cat in saved.cats},
        complete=tuple(cat.column for cat in saved.cats),
        labels_by_position=True,
        array_cast="float32",
    )
    if len(saved.bias) not in (0, 1, n_dimensions) or len(saved.weights) not in (0, len(saved.values)):
        raise damaged("the biases or the leaf weights do not match the leaves")
    base = np.full(objective.n_outputs, -np.inf)
    base[objective.outputs] = saved.bias if len(saved.bias) else 0
    shape, splits, leaves = _symmetric(saved) if saved.links is None else _non_symmetric(saved, saved.links)
    trees = Trees(
        **shape,
        **_tests(saved, splits, [len(names) + column for column in derived]),
        output=np.zeros(len(saved.starts) - 1, np.int32),
        value=_spread(saved.values[leaves], objective),
        leaf_cover=saved.weights[leaves] if len(saved.weights) else None,
    )
    forest = Forest(
        reading=Reading(n_features=len(names), derived=tables, precision="float32"),
        trees=trees,
        base=base,
        base_last=True,
        base_in_first_round=True,
        scale=saved.scale,
        iteration_starts=np.arange(len(trees) + 1, dtype=np.int64),
    )
    link = Link(
        forest=forest,
        transform=objective.transform,
        task=objective.task,
        classes=objective.classes,
        class_rule="score",
        class_threshold=objective.class_threshold,
        trainer="catboost",
        objective=objective.name,
    )
    return Ensemble(schema, link)


def _names(saved: Saved) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """Each column's name or else its number, and the columns that `drop_unused_features` has taken out."""
    features: list[FloatFeature | CatFeature] = [*saved.floats, *saved.cats]
    names = {feature.column: feature.name or str(feature.column) for feature in features}
    for own in (saved.floats, saved.cats):
        places = np.array([(-1, -1), *(feature[:2] for feature in own)], np.int64)
        if (np.diff(places, axis=0) < 1).any() or (places[:, 0] > places[:, 1]).any():
            raise damaged("the model's features are not numbered in the order of their columns")
    if len(names) < len(features):
        raise damaged("two of the model's features have one column")
    columns = range(max(names, default=-1) + 1)
    if len(columns) - len(names) > MAX_DROPPED:
        raise ModelError(f"the model leaves out over {MAX_DROPPED:,} columns: it is damaged or past a limit")
    dropped = tuple(column for column in columns if column not in names)
    return tuple(names.get(column) or f"unused_{column}" for column in columns), dropped


def _ignores_later_columns(saved: Saved, n_features: int) -> bool:
    options = section(section(saved.info, "params"), "data_processing_options")
    ignored = options.get("ignored_features")
    return isinstance(ignored, list) and any(isinstance(at, int) and at >= n_features for at in ignored)


def _spread(values: Array, objective: Objective) -> Array:
    if objective.outputs == list(range(objective.n_outputs)):
        return values
    if len(values) * objective.n_outputs > MAX_LEAVES // 4:
        raise ModelError(f"{len(values):,} leaves of {objective.n_outputs:,} classes are past the limit")
    spread = np.zeros((len(values), objective.n_outputs))
    spread[:, objective.outputs] = values
    return spread


def _symmetric(saved: Saved) -> tuple[dict[str, Any], Array, Array]:
    """The fields of `Trees` that give the shape, the splits in order, and the rows of the leaves."""
    leaf_starts = starts_of(1 << np.minimum(np.diff(saved.starts), MAX_OBLIVIOUS_DEPTH + 1))
    if leaf_starts[-1] != len(saved.values):
        raise damaged(f"the trees need {leaf_starts[-1]:,} leaves, but there are {len(saved.values):,}")
    shape = {"split_starts": saved.starts, "leaf_starts": leaf_starts, "children": None}
    return shape, saved.splits, np.arange(len(saved.values))


def _non_symmetric(saved: Saved, links: Links) -> tuple[dict[str, Any], Array, Array]:
    found = from_nodes(saved.starts, links.left, links.right)
    leaves, n_leaves = links.leaf[found.leaves], np.diff(found.leaf_starts)
    leaf_id = leaves - np.repeat(found.leaf_starts[:-1], n_leaves)
    inside = (leaf_id >= 0) & (leaf_id < np.repeat(n_leaves, n_leaves))
    if len(leaves) != len(saved.values) or not inside.all() or np.bincount(leaves).max(initial=0) > 1:
        raise damaged("the leaves of a tree do not each have their own value")
    shape = {name: getattr(found, name) for name in ("split_starts", "leaf_starts", "children")}
    shape["leaf_id"] = leaf_id.astype(np.int32)
    if len(saved.weights):
        shape["split_cover"] = _split_cover(**shape, leaf_cover=saved.weights[leaves])
    return shape, saved.splits[found.splits], leaves


def _split_cover(
    split_starts: Array, leaf_starts: Array, children: Array, leaf_cover: Array, **_: Any
) -> Array:
    n_splits = np.diff(split_starts)
    first_split, first_leaf = (np.repeat(s[:-1], n_splits)[:, None] for s in (split_starts, leaf_starts))
    pairs = np.where(children < 0, len(children) + first_leaf + ~children, first_split + children).tolist()
    cover = [0.0] * len(children) + leaf_cover.tolist()
    for split in reversed(range(len(children))):
        cover[split] = cover[pairs[split][0]] + cover[pairs[split][1]]
    return np.array(cover[: len(children)], np.float64)


def _tests(saved: Saved, splits: Array, derived: list[int]) -> dict[str, Array]:
    """The fields of `Trees` that say what each split tests. A one-hot column holds its value's position."""
    positions = [np.arange(len(hashes), dtype=np.float64) for _, hashes in saved.one_hots]
    lists = [above(f.borders) for f in saved.floats] + positions + [above(ctr.borders) for ctr in saved.ctrs]
    starts = starts_of(list(map(len, lists)))
    if ((splits < 0) | (splits >= starts[-1])).any():
        raise damaged(f"a split uses a border beyond the model's {starts[-1]}")
    owner = np.searchsorted(starts, splits, side="right") - 1
    threshold = np.concatenate([np.zeros(0), *lists])[splits]
    is_one_hot = (owner >= len(saved.floats)) & (owner < len(saved.floats) + len(positions))
    sets = np.flatnonzero(is_one_hot & (splits + 1 < starts[owner + 1]))  # the last needs no upper boundary
    return {
        "feature": np.array([f.column for f in saved.floats] + derived, np.int32)[owner],
        "threshold": threshold,
        "default_left": ~np.array([f.nan_is_above for f in saved.floats] + [False] * len(derived), bool)[
            owner
        ],
        "set_split": sets.astype(np.int64),
        "set_starts": np.arange(0, 2 * len(sets) + 1, 2, dtype=np.int64),
        "set_bounds": (threshold[sets, None] + [0, 1]).ravel(),
    }
