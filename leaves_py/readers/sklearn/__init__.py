"""Reads scikit-learn's tree models, live or from the inert records of a pickle, without importing it."""

from collections.abc import Callable

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.ensemble import Ensemble
from leaves_py.readers.objects.parts import Part, Source
from leaves_py.readers.sklearn import boosting, forests

__all__ = ["read_estimator", "read_object"]

_READERS: dict[str, Callable[[Part], Ensemble]] = {
    "DecisionTreeClassifier": forests.read_classifier,
    "DecisionTreeRegressor": forests.read_regressor,
    "ExtraTreeClassifier": forests.read_classifier,
    "ExtraTreeRegressor": forests.read_regressor,
    "RandomForestClassifier": forests.read_classifier,
    "RandomForestRegressor": forests.read_regressor,
    "ExtraTreesClassifier": forests.read_classifier,
    "ExtraTreesRegressor": forests.read_regressor,
    "IsolationForest": forests.read_isolation,
    "GradientBoostingClassifier": boosting.read_gradient,
    "GradientBoostingRegressor": boosting.read_gradient,
    "HistGradientBoostingClassifier": boosting.read_histogram,
    "HistGradientBoostingRegressor": boosting.read_histogram,
}
_FITTED = ("tree_", "estimators_", "_predictors")

_SEARCH = "Use its `best_estimator_` instead."
_CONTAINER = "Take the model out of it, and use that alone."
_REMEDIES = {
    "Pipeline": "Use its last step alone, `pipeline[-1]`, and score the output of `pipeline[:-1].transform`.",
    "GridSearchCV": _SEARCH,
    "RandomizedSearchCV": _SEARCH,
    "HalvingGridSearchCV": _SEARCH,
    "HalvingRandomSearchCV": _SEARCH,
    "dict": _CONTAINER,
    "list": _CONTAINER,
    "tuple": _CONTAINER,
}
_SUPPORTED = (
    "Use an XGBoost, LightGBM or CatBoost model, or scikit-learn's DecisionTree, RandomForest, ExtraTrees, "
    "GradientBoosting, HistGradientBoosting or IsolationForest."
)


def read_object(estimator: object) -> Ensemble:
    """Read a fitted estimator. The `Ensemble` shares no memory with it."""
    return read_estimator(Part(estimator, Source()))


def read_estimator(model: Part) -> Ensemble:
    reader = _READERS.get(model.class_in("sklearn"))
    if reader is None:
        remedy = _REMEDIES.get(model.class_name.rpartition(".")[2], _SUPPORTED)
        raise ModelError(f"found {model.class_name}, which is not a supported model. {remedy}")
    if not any(model.get(name) for name in _FITTED):
        raise ModelError(f"the {model.path} is not fitted. Call `fit` first.")
    with np.errstate(all="ignore"):  # damaged numbers end as NaN, which `Ensemble` refuses
        return reader(model)
