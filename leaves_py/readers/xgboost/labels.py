"""The names, category labels and class labels in an XGBoost document."""

from itertools import pairwise
from typing import Any

import numpy as np

from leaves_py.forest.schema import Labels, Schema
from leaves_py.forest.trees import Trees
from leaves_py.readers.parsing import fields
from leaves_py.readers.parsing.fields import damaged, member
from leaves_py.readers.xgboost.objectives import Version

UNSIGNED_BITS = {10: 8, 12: 16, 14: 32, 16: 64}  # by type code; such labels can be stored as signed


def read_schema(
    learner: dict[str, Any], model: dict[str, Any], trees: Trees, n_features: int, version: Version
) -> Schema:
    names, kinds = fields.strings(learner, "feature_names"), fields.strings(learner, "feature_types")
    cats = member(model, "cats", dict, {})
    encodings = member(cats, "enc", list, [])
    for key, found in (("feature_names", names), ("feature_types", kinds), ("enc", encodings)):
        if len(found) not in (0, n_features):
            raise damaged(f"{key!r} has {len(found)} entries for {n_features} features")

    categorical = {i for i, kind in enumerate(kinds) if kind == "c"}
    categorical |= fields.features_among(trees.feature[trees.set_split], n_features)
    # No labels do not mean codes: a model of 3.0 that is saved again has none, nor has a slice up to 3.4.0.
    categories: dict[int, Labels] = dict.fromkeys(sorted(categorical), "unknown")
    if encodings:
        segments = member(cats, "feature_segments", np.ndarray)
        if len(segments) != n_features + 1:
            raise damaged(f"'feature_segments' has {len(segments)} entries for {n_features} features")
        sizes = np.diff(segments.astype(np.int64))
        # A category column is recoded even if its feature is typed, and split, as a number.
        labelled = sorted(categorical.union(np.flatnonzero(sizes).tolist()))
        categories = {at: _read_labels(encodings[at], int(sizes[at]), at, version) for at in labelled}
    return Schema(
        n_features=n_features,
        feature_names=names or None,
        categories=categories,
        unseen="error",
        array_cast="float32",
    )


def _read_labels(encoding: object, size: int, feature: int, version: Version) -> Labels:
    fault = damaged(f"the category labels of feature {feature} are inconsistent")
    if not isinstance(encoding, dict):
        raise fault
    values = member(encoding, "utf8_bytes" if "utf8_bytes" in encoding else "values", list)
    if not set(map(type, values)) <= {int}:
        raise fault
    if "offsets" not in encoding:
        bits = UNSIGNED_BITS.get(member(encoding, "type", int))
        if len(values) != size:
            raise fault
        return tuple(value % (1 << bits) for value in values) if bits else tuple(values)

    offsets = member(encoding, "offsets", np.ndarray).tolist() or [0]
    if len(offsets) != size + 1 or offsets[0] or offsets[-1] != len(values) or offsets != sorted(offsets):
        raise fault
    if not size:
        return "codes"
    text = bytes([value & 255 for value in values])
    if version < (3, 4) and not text.isascii():
        return "unknown"  # these releases count characters for bytes, and lose the last labels
    try:
        return tuple(text[first:end].decode() for first, end in pairwise(offsets))
    except UnicodeDecodeError:
        return "unknown"
