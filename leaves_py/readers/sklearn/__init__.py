"""Reads scikit-learn's tree models, live or from the inert records of a pickle, without importing it."""

from collections.abc import Callable

from leaves_py.errors import ModelError
from leaves_py.forest.ensemble import Ensemble
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.sklearn import boosting, forests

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


def reader_of(model: Part) -> Callable[[Part], Ensemble] | None:
    return _read if _class_of(model) in _READERS else None


def _class_of(model: Part) -> str:
    # This forest differs from its base only in how it draws rows.
    balanced = model.class_in("imblearn") == "BalancedRandomForestClassifier"
    return "RandomForestClassifier" if balanced else model.class_in("sklearn")


def _read(model: Part) -> Ensemble:
    if not any(model.get(name) for name in _FITTED):
        raise ModelError(f"the {model.path} is not fitted. Call `fit` first.")
    return _READERS[_class_of(model)](model)
