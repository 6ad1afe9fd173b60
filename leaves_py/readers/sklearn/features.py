"""An estimator's features: their names, their categories and the order in which its trees see them."""

from typing import Literal

import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.forest.labels import NOT_A_TIME, Date, Label, Period
from leaves_py.forest.schema import Labels, Schema
from leaves_py.readers.objects.parts import Part

BITSET_SIZE = 256
_NAN_CRITERIA = ("gini", "entropy", "log_loss", "squared_error", "friedman_mse", "poisson")


def read_schema(model: Part, precision: Literal["float32", "float64"]) -> Schema:
    n_features = model.field("n_features_in_", "n_features_", "_n_features", "n_features").count()
    model.budget.spend(4 * n_features)
    names = model.get("feature_names_in_")
    columns = np.flatnonzero(_categorical_mask(model, n_features)).tolist()
    preprocessor = model.get("_preprocessor")
    labels: list[Labels] = ["codes"] * len(columns)  # before 1.4 the user did the encoding
    nulls: list[int] = []
    if preprocessor is not None:
        encoded = _encoder(preprocessor).field("categories_").items()
        labels = [_labels(found) for found in encoded]
        if len(labels) != len(columns):
            raise preprocessor.damaged(f"has labels for {len(labels)} features, not {len(columns)}")
        nulls = [column for column, found in zip(columns, encoded, strict=True) if _has_null(found)]
    return Schema(
        n_features=n_features,
        feature_names=None if names is None else names.texts(),
        categories=dict(zip(columns, labels, strict=True)),
        labels_by_position=preprocessor is not None,
        null_categories=tuple(nulls),
        only_text_names=True,
        complete=() if _takes_nan(model) else tuple(range(n_features)),
        array_cast=precision,
        counts_times=not columns,
    )


def _takes_nan(model: Part) -> bool:
    """Whether the estimator, in the release that saved it, predicts for a row that holds NaN."""
    name, release = model.short_name, model.release()
    if "GradientBoosting" in name:
        return name.startswith("Hist") and release >= (0, 22)
    if name == "IsolationForest":
        return release >= (1, 6)
    tree = model if model.get("tree_") else model.field("estimators_").items()[0]
    is_random = tree.field("splitter").value == "random"
    if tree.short_name.startswith("Extra") and not is_random and (1, 6) <= release < (1, 10):
        return False
    if release >= (1, 9):
        return True
    since = (1, 6) if is_random else (1, 3) if tree is model else (1, 4)
    return (
        release >= since and tree.field("criterion").value in _NAN_CRITERIA and not tree.get("monotonic_cst")
    )


def known_codes(model: Part, schema: Schema) -> dict[int, Array]:
    """For each categorical feature, the ascending codes that training saw. Any other counts as missing."""
    if schema.labels_by_position or not schema.categories:
        nulls = set(schema.null_categories)
        return {at: np.arange(len(labels) + (at in nulls)) for at, labels in schema.categories.items()}
    bins = model.field("_bin_mapper").field("bin_thresholds_")
    seen = bins.items()
    if len(seen) != schema.n_features:
        raise bins.damaged(f"describes {len(seen)} features, not {schema.n_features}")
    codes = np.arange(BITSET_SIZE)
    return {feature: codes[np.isin(codes, np.trunc(seen[feature].floats()))] for feature in schema.categories}


def categorical_first(model: Part, schema: Schema) -> Array:
    """The input column of each column that HistGradientBoosting's preprocessor hands to the trees."""
    return np.argsort(~_categorical_mask(model, schema.n_features), kind="stable")


def _categorical_mask(model: Part, n_features: int) -> Array:
    found = model.get("is_categorical_")
    if found is None:
        return np.zeros(0, np.bool_)
    mask = found.array("biu", 1) != 0
    if len(mask) != n_features:
        raise found.damaged(f"describes {len(mask)} features, not {n_features}")
    return np.asarray(mask)


def _encoder(preprocessor: Part) -> Part:
    for step in preprocessor.field("transformers_").items():
        for part in step.items():
            if part.class_in("sklearn") == "OrdinalEncoder":
                return part
    raise preprocessor.damaged("has no OrdinalEncoder")


def _labels(categories: Part) -> tuple[Label, ...]:
    """Among periods or dates with a time zone, the encoder takes NaT for a category like any other."""
    found = categories.labels_and_nulls()
    if None in found and any(isinstance(x, Period) or (isinstance(x, Date) and x.zoned) for x in found):
        n_labels = len(found) - _has_null(categories)
        return tuple(NOT_A_TIME if x is None else x for x in found[:n_labels] if x == x)
    return categories.labels(drop_missing=True)


def _has_null(categories: Part) -> bool:
    """The encoder takes only NaN for missing. None, which a Polars null becomes, is its last category."""
    return isinstance(categories.value, np.ndarray) and any(x is None for x in categories.value.ravel()[-2:])
