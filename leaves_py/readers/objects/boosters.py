"""The Python objects of XGBoost, LightGBM and CatBoost, each of which holds its model as a file would."""

from typing import Any

from leaves_py.errors import ModelError
from leaves_py.forest.ensemble import Ensemble
from leaves_py.readers import catboost, xgboost
from leaves_py.readers.lightgbm import text_format
from leaves_py.readers.objects.classes import with_wrapper_classes
from leaves_py.readers.objects.parts import Part

_MAY_STOP_EARLY = ("binary", "multiclass", "multiclassova", "lambdarank", "rank_xendcg")


def read_xgboost(model: Part) -> Ensemble:
    booster, wrapper = _booster(model), dict[str, Any]()
    if booster is not model:
        wrapper = {name: _value(model, name) for name in ("missing", "best_ntree_limit")}
        wrapper["classes_"] = _labels(model, "classes_")
        if model.class_name.endswith("Classifier"):
            wrapper["_estimator_type"] = "classifier"
    ensemble = xgboost.read(bytes(booster.fitted("handle").bytes()), wrapper)
    # Before 1.4 only the Python object knows the names, and it makes up f0, f1, ... for an array.
    if ensemble.schema.feature_names is None and (found := booster.get("feature_names")):
        names = found.texts()
        if any(name != f"f{i}" for i, name in enumerate(names)) and not all(map(str.isdigit, names)):
            ensemble = ensemble.changed(feature_names=names)
    return ensemble


def read_lightgbm(model: Part) -> Ensemble:
    booster = _booster(model)
    ensemble = text_format.read(booster.fitted("_handle", "handle").text().encode(errors="replace"))
    best = _value(booster, "best_iteration")
    if isinstance(best, int) and 0 < best <= (n_rounds := ensemble.forest.n_iterations):
        ensemble = ensemble.changed(**{"best_iterations" if best < n_rounds else "noted_iterations": best})
    if booster is model:
        return ensemble
    if "_handle" in booster.state:  # from 4.0, whose wrappers pass their parameters on to `predict`
        _refuse_early_stop(model, ensemble)
    # The wrapper's input check makes float64 of an array of objects, where the Booster makes float32.
    return with_wrapper_classes(ensemble.changed(exact_objects=True), _labels(model, "_classes"))


def _refuse_early_stop(model: Part, ensemble: Ensemble) -> None:
    """LightGBM then leaves out the later trees for a row whose score is already far from zero."""
    given = model.get("_other_params")
    if not given or str(_value(given, "pred_early_stop")).lower() not in ("true", "+"):
        return
    period, forest = _value(given, "pred_early_stop_freq") or 10, ensemble.forest
    in_time = not isinstance(period, int) or period < (forest.best_iterations or forest.n_iterations)
    if in_time and ensemble.head.objective.partition(" ")[0] in _MAY_STOP_EARLY:
        # Inside a pipeline or wrapper, the Booster alone would be another model.
        alone = f", or load its Booster: `model = leaves_py.load(leaves_py.unpack({model.key})['_Booster'])`"
        raise ModelError(
            f"the {model.path} has pred_early_stop, so it scores each row with only some of its trees",
            option=None if model.parent else "unpack",
            remedy="To use them all, call `set_params(pred_early_stop=False)` on it"
            f"{'' if model.parent else alone}.",
        )


def read_catboost(model: Part) -> Ensemble:
    classifies = {"CatBoostClassifier": True, "CatBoostRegressor": False}.get(model.short_name)
    ensemble = catboost.read(bytes(model.fitted("__model").bytes()), classifies)
    # Only these importances show the last columns of training once `drop_unused_features` has cut them off.
    weighed = model.state.get("_prediction_values_change")
    was_wider = isinstance(weighed, list) and len(weighed) > ensemble.schema.n_features
    return ensemble.changed(extra_columns=True) if was_wider else ensemble


def _booster(model: Part) -> Part:
    """A wrapper's Booster, which must be the trainer's own, or the Booster itself."""
    booster = model if model.short_name == "Booster" else model.fitted("_Booster")
    if booster.class_in(model.class_name.partition(".")[0]) != "Booster":
        raise ModelError(f"the {model.path} holds a {booster.class_name} in place of its Booster")
    return booster


def _value(model: Part, name: str) -> object:
    found = model.get(name)
    return found and found.value


def _labels(model: Part, name: str) -> object:
    found = model.get(name)
    return found and found.labels()
