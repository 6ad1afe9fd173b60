"""What a model expects of its input: features, their names and their labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from leaves_py.errors import ModelError
from leaves_py.forest.labels import Label as Label

# What a named column holds for a categorical feature: its labels in training order; any text, to be "hashed"
# as CatBoost does; "codes"; "bare codes", where the file cannot tell what the labels of a category column
# would stand for; or "unknown", where it cannot tell what any value stands for.
Labels: TypeAlias = tuple[Label, ...] | Literal["hashed", "codes", "bare codes", "unknown"]
UNSEEN_CODE = -1.0


def _is_utf8(texts: list[str]) -> bool:
    joined = "".join(texts)
    return joined.isascii() or joined.encode(errors="replace").decode() == joined


@dataclass(frozen=True, eq=False, kw_only=True)
class Schema:
    n_features: int
    feature_names: tuple[str, ...] | None = None
    joins_words: bool = False  # whether a column "a b" is the feature "a_b", as in LightGBM
    only_text_names: bool = False  # whether columns named by numbers go by position, as in scikit-learn
    dropped: tuple[int, ...] = ()  # features that are never read: they may hold anything, and need no name
    defaults: Mapping[int, float] = field(default_factory=dict)  # the value or code if named input has none
    complete: tuple[int, ...] = ()  # features for which a missing value is an error
    categories: Mapping[int, Labels] = field(default_factory=dict)  # by feature number
    # LightGBM's `pandas_categorical` (label lists in column order, without names) and its
    # `feature_infos`, as in the file. `categories` then says "unknown" for each categorical feature.
    unnamed_labels: tuple[tuple[Label, ...], ...] = ()
    feature_infos: tuple[str, ...] = ()
    unseen: Literal["missing", "error"] = "missing"
    coded_unseen: tuple[int, ...] = ()  # features whose unseen labels get `UNSEEN_CODE` instead
    joined_labels: tuple[int, ...] = ()  # features for which the text "a b" is the label "a_b"
    labels_by_position: bool = False  # whether arrays and lists hold labels too, rather than codes
    null_categories: tuple[int, ...] = ()  # features whose code after the last label is that of None, not NaN

    array_cast: Literal["float32", "float64"] = "float64"  # for arrays that are neither of the two
    counts_times: bool = False  # an input of nothing but dates or durations is read as counts of their unit
    extra_columns: bool = False  # input by position may go on past the last feature
    exact_objects: bool = False  # an array of Python objects is read as float64 all the same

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
        ruled = self.dropped, self.defaults, self.complete, self.coded_unseen, self.joined_labels
        for features in (self.categories, *ruled):
            if not 0 <= min(features, default=0) <= max(features, default=0) < max(self.n_features, 1):
                raise ModelError(
                    f"the model has categories or rules for a feature beyond its {self.n_features}"
                )
