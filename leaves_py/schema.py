"""What a model expects of its input: features, labels and the trainer's rules for reading numbers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Label: TypeAlias = str | int | float | bool

# What a named column holds for a categorical feature: its labels in training order, plain "codes",
# or "unknown" where the file cannot tell or its labels are damaged.
Labels: TypeAlias = tuple[Label, ...] | Literal["codes", "unknown"]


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

    precision: Literal["float32", "float64"] = "float64"  # every value is rounded to this first
    array_cast: Literal["float32", "float64"] = "float64"  # for arrays that are neither of the two
    missing: float = math.nan  # a number that also means "missing", compared after rounding
    absent: float = 0.0  # the value of an entry that a sparse matrix lacks
    flush: float = 0.0  # dense values of at most this magnitude are read as 0
