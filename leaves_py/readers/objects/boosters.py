"""Live Boosters and scikit-learn wrappers of XGBoost and LightGBM, read through their own serialisers."""

from typing import Any

from leaves_py.errors import ModelError
from leaves_py.forest.ensemble import Ensemble
from leaves_py.readers import xgboost
from leaves_py.readers.lightgbm import text_format
from leaves_py.readers.objects import wrappers


def read_xgboost(obj: Any) -> Ensemble:
    booster = _booster_of(obj, "save_raw")
    try:
        data = booster.save_raw("ubj")
    except TypeError:  # before 1.6 there is no choice of format
        data = booster.save_raw()
    except ValueError as error:
        raise ModelError(f"XGBoost cannot save this model; is it trained? It says: {error}") from error
    return xgboost.read(bytes(data), {} if booster is obj else vars(obj))


def read_lightgbm(obj: Any) -> Ensemble:
    booster = _booster_of(obj, "model_to_string")
    ensemble = text_format.read(booster.model_to_string(num_iteration=-1).encode())
    ensemble = wrappers.with_lightgbm_booster(ensemble, vars(booster))
    return ensemble if booster is obj else wrappers.with_lightgbm_wrapper(ensemble, vars(obj))


def _booster_of(obj: object, method: str) -> Any:
    name = type(obj).__name__
    if "boosters" in getattr(obj, "__dict__", ()):
        raise ModelError(f"a {name} holds one model for each fold; load one of its `boosters`")
    if hasattr(obj, "fit") and (obj := getattr(obj, "_Booster", None)) is None:
        raise ModelError(f"this {name} is not fitted; call its fit method first")
    if not hasattr(obj, method):
        raise ModelError(f"a {name} is not a model; pass a Booster or a fitted estimator")
    return obj
