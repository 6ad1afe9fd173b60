"""What a model expects of its input: features, labels and the trainer's rules for reading numbers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array
from leaves_py.forest.derived import Lookups

Label: TypeAlias = str | int | float | bool

# What a named column holds for a categorical feature: its labels in training order, plain "codes",
# any text, to be "hashed" as CatBoost does, or "unknown" where the file cannot tell or is damaged.
Labels: TypeAlias = tuple[Label, ...] | Literal["codes", "hashed", "unknown"]


def _is_utf8(texts: list[str]) -> bool:
    joined = "".join(texts)
    return joined.isascii() or joined.encode(errors="replace").decode() == joined


@dataclass(frozen=True, eq=False, kw_only=True)
class Schema:
    n_features: int
    feature_names: tuple[str, ...] | None = None
    categories: Mapping[int, Labels] = field(default_factory=dict)  # by feature number
    # LightGBM's `pandas_categorical` (label lists in column order, without names) and its
    # `feature_infos`, as in the file. `categories` then says "unknown" for each categorical feature.
    unnamed_labels: tuple[tuple[Label, ...], ...] = ()
    feature_infos: tuple[str, ...] = ()
    unseen: Literal["missing", "error"] = "missing"
    labels_by_position: bool = False  # whether arrays and lists hold labels too, rather than codes
    null_categories: tuple[int, ...] = ()  # features whose code after the last label is that of None, not NaN
    lookups: Lookups | None = None  # the columns that follow the features

    precision: Literal["float32", "float64"] = "float64"  # every value is rounded to this first
    array_cast: Literal["float32", "float64"] = "float64"  # for arrays that are neither of the two
    exact_objects: bool = False  # an array of Python objects is read as float64 all the same
    missing: float = math.nan  # a number that also means "missing", compared after rounding
    absent: float = 0.0  # the value of an entry that a sparse matrix lacks
    flush: float = 0.0  # dense values of at most this magnitude are read as 0

    def __post_init__(self) -> None:
        if self.feature_names is not None and len(self.feature_names) != self.n_features:
            raise ModelError(f"the model has {len(self.feature_names)} names for {self.n_features} features")
        if self.feature_infos and len(self.feature_infos) != self.n_features:
            raise ModelError(f"the model describes {len(self.feature_infos)} of {self.n_features} features")
        for labels in (*self.categories.values(), *self.unnamed_labels):
            if isinstance(labels, tuple) and not _is_utf8(
                [label for label in labels if isinstance(label, str)]
            ):
                raise ModelError("a category label of the model is not valid Unicode text")
        if not all(isinstance(self.categories.get(feature), tuple) for feature in self.null_categories):
            raise ModelError("the model has a null category for a feature without labels")
        parts = [] if self.lookups is None else self.lookups.part_feature.tolist()
        if not all(0 <= feature < self.n_features for feature in (*self.categories, *parts)):
            raise ModelError(f"the model has categories for a feature beyond its {self.n_features}")

    @property
    def n_columns(self) -> int:
        """The number of columns that splits can refer to: the features, then those of `lookups`."""
        return self.n_features + (0 if self.lookups is None else self.lookups.n_columns)

    @property
    def source_features(self) -> Array:
        """int32, for each column: the feature that it stands for, or -1 if it combines several."""
        own = np.arange(self.n_features, dtype=np.int32)
        return own if self.lookups is None else np.concatenate([own, self.lookups.source_features])
