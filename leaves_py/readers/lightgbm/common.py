"""What LightGBM's text files and JSON dumps share: the header, the objective and the labels."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.forest import Forest, LinearLeaves
from leaves_py.forest.head import Task
from leaves_py.forest.limits import MAX_FEATURES, MAX_OUTPUTS
from leaves_py.forest.link import Link, Transform
from leaves_py.forest.reading import Reading
from leaves_py.forest.schema import Labels, Schema
from leaves_py.forest.trees import Trees, run_of
from leaves_py.readers.parsing import fields
from leaves_py.readers.parsing._splits import LIGHTGBM_ZERO
from leaves_py.readers.parsing.fields import count, damaged, even_rounds

ROOTED = (  # these can be trained on the square root of the target
    *("regression", "regression_l2", "l2", "mean_squared_error", "mse", "l2_root", "root_mean_squared_error"),
    *("rmse", "regression_l1", "l1", "mean_absolute_error", "mae", "fair", "quantile", "mape"),
    "mean_absolute_percentage_error",
)
CUSTOM = ("custom", "none", "null", "na")
RANKING = ("lambdarank", "rank_xendcg", "xendcg", "xe_ndcg", "xe_ndcg_mart", "xendcg_mart")
ONE_VERSUS_ALL = ("multiclassova", "multiclass_ova", "ova", "ovr")
OBJECTIVES: dict[str, tuple[Transform, Task]] = {
    **dict.fromkeys((*ROOTED, *CUSTOM, *RANKING, "huber"), ("identity", "regression")),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), ("exp", "regression")),
    **dict.fromkeys(("binary", "cross_entropy", "xentropy"), ("sigmoid", "binary")),
    **dict.fromkeys(("cross_entropy_lambda", "xentlambda"), ("softplus", "regression")),
    **dict.fromkeys(("multiclass", "softmax"), ("softmax", "multiclass")),
    **dict.fromkeys(ONE_VERSUS_ALL, ("sigmoid", "multiclass")),
    "unknown": ("unknown", "regression"),
}


class Header(NamedTuple):
    version: str
    n_features: int
    n_outputs: int
    names: tuple[str, ...]
    infos: tuple[str, ...]  # as the text format writes them; none in early dumps
    objective: str  # the whole line, such as "binary sigmoid:1"
    average: bool
    label_lists: object  # `pandas_categorical`, or False if the file has none
    # Whether the leaves have been through this transform already, as in an early random forest.
    holds_predictions: Callable[[Transform], bool] = lambda _: False


def read_sizes(header: dict[str, Any]) -> tuple[int, int]:
    """The numbers of features and of outputs."""
    n_classes = count(header, "num_class", MAX_OUTPUTS)
    per_round = count(header, "num_tree_per_iteration", MAX_OUTPUTS, n_classes)
    if per_round != n_classes or not n_classes:
        raise damaged(f"'num_class' is {n_classes} and 'num_tree_per_iteration' is {per_round}")
    return count(header, "max_feature_idx", MAX_FEATURES - 1) + 1, n_classes


def tree_outputs(n_trees: int, n_outputs: int) -> Array:
    return np.arange(n_trees, dtype=np.int32) % np.int32(n_outputs)


def check_splits(decision: Array, threshold: Array, split_starts: Array) -> None:
    for wrong, fault in (
        (decision > 11, "an unknown decision type"),
        (np.isnan(threshold), "a NaN threshold"),
    ):
        if wrong.any():
            raise damaged(f"tree {run_of(split_starts, int(wrong.argmax()))} has {fault}")


def build_ensemble(header: Header, trees: Trees, linear: LinearLeaves | None, categorical: Array) -> Ensemble:
    """`categorical` holds the feature of each categorical split."""
    if linear is not None and (np.isnan(linear.constant).any() or np.isnan(linear.coefficient).any()):
        raise ModelError("a linear leaf holds NaN: it was fitted to infinite values, or the file is damaged")
    name, *words = header.objective.split() or ["custom"]
    if name not in OBJECTIVES:
        raise ModelError(f"the LightGBM objective {name[:60]!r} is not supported")
    transform, task = OBJECTIVES[name]
    settings = {key: value for key, _, value in (word.partition(":") for word in words)}
    expected = count(settings, "num_class", MAX_OUTPUTS) if task == "multiclass" else 1
    if expected != header.n_outputs and name not in (*CUSTOM, "unknown"):
        raise damaged(f"the objective {name!r} has {expected} outputs, but the model has {header.n_outputs}")
    if name in ROOTED and "sqrt" in settings:
        transform = "signed_square"
    if transform != "identity" and header.holds_predictions(transform):
        transform = "identity"
    scaled = transform == "sigmoid" and name in ("binary", *ONE_VERSUS_ALL)
    schema = _schema(header, categorical)
    forest = Forest(
        reading=Reading(n_features=header.n_features, flush=LIGHTGBM_ZERO),
        trees=trees,
        linear_leaves=linear,
        base=np.zeros(header.n_outputs),
        average="prediction" if header.average else "never",
        iteration_starts=even_rounds(len(trees), header.n_outputs),
        counts_idle_splits=False,
    )
    link = Link(
        forest=forest,
        transform=transform,
        transform_scale=_slope(settings.get("sigmoid", "")) if scaled else 1.0,
        task=task,
        trainer="lightgbm",
        objective=name,
    )
    return Ensemble(schema, link)


def _slope(text: str) -> float:
    """Read the sigmoid's parameter in LightGBM's steps, which can end one ulp from the nearest double."""
    parts = re.fullmatch(r"(\d{1,15})(?:\.(\d{0,20}))?(?:e([+-]?)(\d\d?))?", text)
    if parts is None:
        raise damaged("the objective has no valid 'sigmoid' parameter")
    whole, fraction, sign, exponent = parts.groups("")
    value = float(whole) + float(fraction or 0) / 10.0 ** len(fraction)
    power = 10.0 ** int(exponent or 0)
    return value / power if sign == "-" else value * power


def _schema(header: Header, categorical: Array) -> Schema:
    names, infos, lists = header.names, header.infos, header.label_lists
    if len(names) != header.n_features or len(infos) not in (0, len(names)):
        raise damaged(
            f"the model has {header.n_features} features, {len(names)} names and {len(infos)} ranges"
        )
    if lists and not isinstance(lists, list):
        raise damaged("'pandas_categorical' is not a list")
    labels = (
        tuple(fields.labels(one, "'pandas_categorical'") for one in lists) if isinstance(lists, list) else ()
    )
    features = {i for i, info in enumerate(infos) if info[:1] not in "[n"}
    features |= fields.features_among(categorical, header.n_features)
    # null is also written after training on a binary dataset, which may have been made from category columns.
    meaning: Labels = "unknown" if labels or lists is False else "bare codes" if lists is None else "codes"
    unnamed = all(name == f"Column_{i}" for i, name in enumerate(names))
    return Schema(
        n_features=header.n_features,
        feature_names=None if unnamed else names,
        joins_words=True,
        categories=dict.fromkeys(sorted(features), meaning),
        unnamed_labels=labels,
        feature_infos=infos,
        array_cast="float32",
    )
