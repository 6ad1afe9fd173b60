"""What the Python objects of XGBoost and LightGBM add to a model: classes, `missing` and the best round.

Each function takes an object's attributes, from ``vars(obj)`` or from a pickle.
"""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.forest import Forest
from leaves_py.readers.parsing import fields


def with_xgboost_wrapper(forest: Forest, state: Mapping[str, Any]) -> Forest:
    """`xgboost.read` calls this, and finds the best round itself."""
    missing = state.get("missing")
    if missing is not None:
        if not isinstance(missing, Real):
            raise ModelError("the XGBoost wrapper's 'missing' is not a number")
        if missing == missing:
            forest = replace(forest, schema=replace(forest.schema, missing=float(missing)))
    if forest.task == "regression" and (
        "n_classes_" in state or state.get("_estimator_type") == "classifier"
    ):
        forest = replace(forest, task="binary")
    # The wrapper compares whatever the objective gives with 0.5, even a raw score.
    return _with_classes(replace(forest, class_rule="probability"), state.get("classes_"))


def with_lightgbm_booster(forest: Forest, state: Mapping[str, Any]) -> Forest:
    best = state.get("best_iteration")
    if isinstance(best, int) and 0 < best < forest.n_iterations:
        return replace(forest, best_iterations=best)
    return forest


def with_lightgbm_wrapper(forest: Forest, state: Mapping[str, Any]) -> Forest:
    """`forest` is that of ``state["_Booster"]``."""
    # The wrapper's input check makes float64 of an array of objects, where the Booster makes float32.
    forest = replace(forest, schema=replace(forest.schema, exact_objects=True))
    return _with_classes(forest, state.get("_classes"))


def _with_classes(forest: Forest, classes: object) -> Forest:
    if classes is None or (forest.task == "binary" and forest.n_outputs > 1):
        return forest
    if isinstance(classes, np.ndarray):
        classes = [label.item() if isinstance(label, np.generic) else label for label in classes.tolist()]
    labels = fields.labels(classes, "the list of classes")
    if len(labels) == 1:  # fitted on one class, which is then both answers
        labels *= 2
    if len(labels) != max(forest.n_outputs, 2):
        raise ModelError(f"the classifier has {len(labels)} classes, but {forest.n_outputs} outputs")
    if forest.task == "regression":
        return replace(
            forest,
            classes=labels,
            task="binary" if forest.n_outputs == 1 else "multiclass",
            class_rule="score" if forest.objective == "custom" else "probability",
        )
    return replace(forest, classes=labels)
