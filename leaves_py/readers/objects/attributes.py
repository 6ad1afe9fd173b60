"""What the Python objects of XGBoost and LightGBM add to a model: classes and `missing`."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.ensemble import Ensemble
from leaves_py.readers.parsing import fields


def with_xgboost_wrapper(ensemble: Ensemble, state: Mapping[str, Any]) -> Ensemble:
    """`xgboost.read` calls this, and finds the best round itself."""
    missing = state.get("missing")
    if missing is not None:
        if not isinstance(missing, Real):
            raise ModelError("the XGBoost wrapper's 'missing' is not a number")
        if missing == missing:
            ensemble = ensemble.changed(missing=float(missing))
    if ensemble.head.task == "regression" and (
        "n_classes_" in state or state.get("_estimator_type") == "classifier"
    ):
        ensemble = ensemble.changed(task="binary")
    # The wrapper compares whatever the objective gives with 0.5, even a raw score.
    return with_classes(ensemble.changed(class_rule="probability"), state.get("classes_"))


def with_classes(ensemble: Ensemble, classes: object) -> Ensemble:
    if classes is None or (ensemble.head.task == "binary" and ensemble.head.n_outputs > 1):
        return ensemble
    if isinstance(classes, np.ndarray):
        classes = [label.item() if isinstance(label, np.generic) else label for label in classes.tolist()]
    labels = fields.labels(classes, "the list of classes")
    if len(labels) == 1:  # fitted on one class, which is then both answers
        labels *= 2
    if len(labels) != max(ensemble.head.n_outputs, 2):
        raise ModelError(f"the classifier has {len(labels)} classes, but {ensemble.head.n_outputs} outputs")
    if ensemble.head.task == "regression":
        return ensemble.changed(
            classes=labels,
            task="binary" if ensemble.head.n_outputs == 1 else "multiclass",
            class_rule="score" if ensemble.head.objective == "custom" else "probability",
        )
    return ensemble.changed(classes=labels)
