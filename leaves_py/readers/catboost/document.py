"""The JSON that CatBoost's ``save_model(format="json")`` writes."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array, starts_of
from leaves_py.readers.catboost.ctrs import EMPTY_KEY, TOTALS
from leaves_py.readers.catboost.objectives import loss_name, section
from leaves_py.readers.catboost.saved import (
    CatFeature,
    Combination,
    Counts,
    Ctr,
    FloatFeature,
    Links,
    Saved,
    unsupported,
)
from leaves_py.readers.parsing import _json
from leaves_py.readers.parsing.fields import count, damaged, member

Object = dict[str, Any]
LARGEST = 2**31 - 1
SEVERAL_TARGETS = re.compile("Multi(?!Class|Quantile)|SurvivalAft")


def parse(data: bytes) -> Saved:
    document = _json.parse(data, {"leaf_values": "f8", "leaf_weights": "f8", "borders": "f4", "values": "i4"})
    if not isinstance(document, dict):
        raise damaged("the document is not an object")
    features, info = member(document, "features_info", dict), member(document, "model_info", dict, {})
    for kind in ("text", "embedding", "estimated"):
        if found := _objects(features, f"{kind}_features"):
            raise unsupported(kind, [member(feature, "feature_id", str, "") for feature in found])
    cats, ctrs = _objects(features, "categorical_features"), list(map(_ctr, _objects(features, "ctrs")))
    if _may_have_lost_counts(info, ctrs):
        raise ModelError(
            "CatBoost's JSON loses CTR counts of a model with several targets or target binnings, "
            "and of a sum of models; save it as .cbm"
        )
    scale, bias = _scale_and_bias(document)
    saved = Saved(
        floats=list(map(_float_feature, _objects(features, "float_features"))),
        cats=[CatFeature(*_place(cat)) for cat in cats],
        one_hots=[(_place(cat)[0], _array(cat, "values")) for cat in cats if "values" in cat],
        ctrs=ctrs,
        counts=_tables(member(document, "ctr_data", dict, {})),
        scale=scale,
        bias=bias,
        info=info,
        **(_nested_trees(document) if "trees" in document else _oblivious_trees(document, len(bias))),
    )
    _check_tests(saved, document)
    return saved


def _objects(owner: Object, key: str) -> list[Object]:
    """An optional list of objects. CatBoost writes null for an empty one."""
    found = [] if owner.get(key) is None else member(owner, key, list)
    if not all(isinstance(item, dict) for item in found):
        raise damaged(f"the field {key!r} holds something other than objects")
    return found


def _array(owner: Object, key: str) -> Array:
    return np.zeros(0, np.float32) if owner.get(key) is None else member(owner, key, np.ndarray)


def _numbers(values: Any, what: str) -> Array:
    if not isinstance(values, list) or not set(map(type, values)) <= {int, float}:
        raise damaged(f"{what} is missing or holds something other than numbers")
    try:
        return np.array(values, np.float64)
    except OverflowError:
        raise damaged(f"{what} holds a number that is too large") from None


def _number(owner: Object, key: str) -> float:
    return float(_numbers([owner.get(key)], f"the field {key!r}")[0])


def _place(feature: Object) -> tuple[int, int, str]:
    number, column = count(feature, "feature_index", LARGEST), count(feature, "flat_feature_index", LARGEST)
    return number, column, member(feature, "feature_id", str, "")


def _float_feature(feature: Object) -> FloatFeature:
    rule = member(feature, "nan_value_treatment", str)
    if rule not in ("AsIs", "AsFalse", "AsTrue"):
        raise damaged(f"the 'nan_value_treatment' {rule[:40]!r} is unknown")
    nan_is_above = member(feature, "has_nans", bool) and rule == "AsTrue"
    return FloatFeature(*_place(feature), _array(feature, "borders"), nan_is_above)


def _combination(elements: list[Object]) -> Combination:
    cats, borders, values = [], [], []
    for element in elements:
        kind = member(element, "combination_element", str)
        if kind == "cat_feature_value":
            cats.append(count(element, "cat_feature_index", LARGEST))
        elif kind == "float_feature":
            borders.append((count(element, "float_feature_index", LARGEST), _number(element, "border")))
        elif kind == "cat_feature_exact_value" and -LARGEST - 1 <= member(element, "value", int) <= LARGEST:
            values.append((count(element, "cat_feature_index", LARGEST), element["value"]))
        else:
            raise damaged(f"a combination has the unknown element {kind[:40]!r}")
    return Combination(tuple(cats), tuple(borders), tuple(values))


def _ctr(ctr: Object) -> Ctr:
    return Ctr(
        table=member(ctr, "identifier", str),
        combination=_combination(_objects(ctr, "elements")),
        kind=member(ctr, "ctr_type", str),
        target_border=count(ctr, "target_border_idx", LARGEST),
        prior_numerator=_number(ctr, "prior_numerator"),
        prior_denominator=_number(ctr, "prior_denomerator"),
        shift=_number(ctr, "shift"),
        scale=_number(ctr, "scale"),
        borders=_array(ctr, "borders"),
    )


def _may_have_lost_counts(info: Object, ctrs: list[Ctr]) -> bool:
    """JSON keeps one table for each combination and kind of CTR, though a model can have several."""
    if ctrs and any(key.startswith("model0:") for key in info):  # a sum of models
        return True
    kinds, params = {ctr.kind for ctr in ctrs} - set(TOTALS), section(info, "params")
    if kinds and SEVERAL_TARGETS.search(loss_name(info)):
        return True
    options = member(params, "cat_feature_params", dict, {})
    lists = [_objects(options, key) for key in ("simple_ctrs", "combinations_ctrs")]
    if isinstance(per_feature := options.get("per_feature_ctrs"), dict):
        lists += [_objects(per_feature, key) for key in per_feature]
    binnings = (
        [ctr.get("target_binarization") for ctr in settings if ctr.get("ctr_type") == kind]
        for settings in lists
        for kind in kinds
    )
    return any(binning != own[0] for own in binnings for binning in own)


def _tables(tables: Object) -> dict[Hashable, Counts]:
    found: dict[Hashable, Counts] = {}
    for identifier in tables:
        table = member(tables, identifier, dict)
        items = member(table, "hash_map", list)
        stride = count(table, "hash_stride", len(items))
        keys = items[:: max(stride, 1)]
        if stride < 2 or len(items) % stride or not all(map(_is_key, keys)):
            raise damaged("a 'hash_map' does not hold whole rows that each begin with a key")
        del items[::stride]
        hashes, rows = np.array(list(map(int, keys)), np.uint64), _numbers(items, "a 'hash_map'")
        used = hashes != EMPTY_KEY
        denominator = count(table, "counter_denominator", LARGEST)
        found[identifier] = Counts(hashes[used], rows.reshape(-1, stride - 1)[used], denominator)
    return found


def _is_key(key: object) -> bool:
    return isinstance(key, str) and len(key) <= 20 and key.isdecimal() and int(key) < 1 << 64


def _scale_and_bias(document: Object) -> tuple[float, Array]:
    pair = member(document, "scale_and_bias", list, [1, []])
    if len(pair) != 2:
        raise damaged("'scale_and_bias' is not a pair")
    numbers = _numbers([pair[0], *(pair[1] if isinstance(pair[1], list) else pair[1:])], "'scale_and_bias'")
    return float(numbers[0]), numbers[1:]


def _indices(splits: list[Object | None]) -> Array:
    return np.array(
        [0 if split is None else count(split, "split_index", LARGEST) for split in splits], np.int64
    )


def _oblivious_trees(document: Object, n_biases: int) -> Object:
    if "oblivious_trees" not in document:
        raise damaged("the model has no 'oblivious_trees' and no 'trees'")
    trees = _objects(document, "oblivious_trees")
    splits = [_objects(tree, "splits") for tree in trees]
    values = [member(tree, "leaf_values", np.ndarray) for tree in trees]
    n_outputs = max(len(values[0]) >> len(splits[0]) if trees else n_biases, 1)
    for number, (levels, leaves) in enumerate(zip(splits, values, strict=True)):
        if len(leaves) != n_outputs << len(levels):
            raise damaged(f"tree {number} has {len(levels)} splits but {len(leaves)} leaf values")
    return {
        "starts": starts_of(np.array(list(map(len, splits)), np.int64)),
        "splits": _indices([split for levels in splits for split in levels]),
        "links": None,
        "values": np.concatenate([np.zeros(0), *values]).reshape(-1, n_outputs),
        "weights": np.concatenate([np.zeros(0), *(_array(tree, "leaf_weights") for tree in trees)]),
    }


def _nodes(root: Object) -> tuple[list[Object], list[list[int]]]:
    """A tree's nodes and their children, in the order in which CatBoost numbers leaves."""
    nodes: list[Object] = []
    children: list[list[int]] = []
    pending = [(root, [0], 0)]
    while pending:
        node, parent, side = pending.pop()
        parent[side], own = len(nodes), [-1, -1]
        nodes.append(node)
        children.append(own)
        if "value" not in node:
            left, right = (member(node, "left", dict), own, 0), (member(node, "right", dict), own, 1)
            pending += [left, right] if "value" in right[0] and "value" not in left[0] else [right, left]
    return nodes, children


def _nested_trees(document: Object) -> Object:
    trees = [_nodes(root) for root in _objects(document, "trees")]
    nodes = [node for tree, _ in trees for node in tree]
    left, right = np.array([pair for _, pairs in trees for pair in pairs], np.int32).reshape(-1, 2).T.copy()
    leaves = [node for node in nodes if "value" in node]
    values = [leaf["value"] if isinstance(leaf["value"], list) else [leaf["value"]] for leaf in leaves]
    if len(widths := set(map(len, values))) != 1 or widths == {0}:
        raise damaged("the leaves do not all have the same number of values")
    return {
        "starts": starts_of([len(tree) for tree, _ in trees]),
        "splits": _indices([None if "value" in node else member(node, "split", dict) for node in nodes]),
        "links": Links(left, right, np.cumsum(left < 0) - 1),
        "values": _numbers([x for value in values for x in value], "a leaf").reshape(len(leaves), -1),
        "weights": _numbers([leaf["weight"] for leaf in leaves if "weight" in leaf], "a leaf's weight"),
    }


def _check_tests(saved: Saved, document: Object) -> None:
    """Each split repeats the border or value that its index stands for, which shows if one is lost."""
    lists = (
        [f.borders for f in saved.floats] + [v for _, v in saved.one_hots] + [c.borders for c in saved.ctrs]
    )
    tests = np.concatenate([np.zeros(0), *lists])
    if saved.links is None:
        splits = [
            split for tree in _objects(document, "oblivious_trees") for split in _objects(tree, "splits")
        ]
        indices = saved.splits
    else:
        splits = [
            node["split"] for root in document["trees"] for node in _nodes(root)[0] if "value" not in node
        ]
        indices = saved.splits[saved.links.left >= 0]
    stated = _numbers([split.get("border", split.get("value")) for split in splits], "a split's border")
    with np.errstate(over="ignore"):
        if (indices >= len(tests)).any() or (tests[indices].astype("f4") != stated.astype("f4")).any():
            raise damaged("a split does not match the borders of the features")
