"""Small seeded CatBoost models, and rows to score that they have not seen."""

import tempfile
from functools import cache
from pathlib import Path

import catboost
import numpy as np
import pandas as pd

CATS = ["city", "plan", "shop", "day"]
CITIES = ["", "köln", "東京", *("x" * size for size in (1, 3, 4, 8, 9, 16, 17, 32, 33, 64, 65, 200, 300))]


def frame(n, seed, extra=0):
    """With `extra`, some categories are new."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": np.where(rng.random(n) < 0.15, np.nan, rng.normal(size=n)),
            "city": rng.choice(CITIES + ["zurich"] * extra, n),
            "unit count": rng.poisson(3, n),
            "plan": rng.choice(["free", "pro"] + ["team"] * extra, n),
            "shop": rng.integers(-3, 4 + extra, n) * 10**15,
            "spend": rng.lognormal(size=n),
            "day": rng.choice(["mon", "tue", "wed", "thu"], n),
        }
    )


TRAIN, ROWS = frame(500, 0), frame(400, 1, extra=1)
ROWS.loc[:2, "spend"] = [np.nan, np.inf, -1e300]
_SIGN = (TRAIN.plan == "pro") ^ (TRAIN.age.fillna(1) > 0) ^ (TRAIN.shop > 0) ^ (TRAIN.day == "tue")
Y = (2.0 * _SIGN + TRAIN.city.str.len() % 3 + np.log1p(TRAIN.spend) + (TRAIN.plan == "pro")).to_numpy()
YES, THREE = np.median(Y) < Y, np.digitize(Y, np.quantile(Y, [0.3, 0.7]))
NUMERIC = {"cat_features": []}

RECIPES = {
    "numeric": (Y, NUMERIC),
    "deep": (Y, NUMERIC | {"depth": 10, "iterations": 3, "border_count": 600}),
    "nan-max": (Y, {"nan_mode": "Max", "iterations": 200, "depth": 6}),
    "one-hot": (YES, {"loss_function": "Logloss", "one_hot_max_size": 20}),
    "combinations": (YES * 7 + 3, {"loss_function": "Logloss", "iterations": 200, "depth": 6}),
    "multiclass": (np.array(["b", "c", "a"])[THREE], {"loss_function": "MultiClass"}),
    "one-vs-all": (THREE / 2, {"loss_function": "MultiClassOneVsAll"}),
    "absent-classes": (2 * THREE, {"loss_function": "MultiClass", "classes_count": 6}),
    "named-classes": (THREE, {"loss_function": "MultiClass", "class_names": [2, 1, 5, 0]}),
    "depthwise": (Y, {"grow_policy": "Depthwise", "min_data_in_leaf": 60, "one_hot_max_size": 4}),
    "lossguide": (THREE, {"loss_function": "MultiClass", "grow_policy": "Lossguide", "max_leaves": 9}),
    "cross-entropy": (THREE / 2, NUMERIC | {"loss_function": "CrossEntropy"}),
    "focal": (YES, NUMERIC | {"loss_function": "Focal:focal_alpha=0.3;focal_gamma=2"}),
    "multi-label": (np.c_[YES, THREE > 0, THREE > 1] * 1, NUMERIC | {"loss_function": "MultiLogloss"}),
    "multi-target": (np.c_[Y, THREE], {"one_hot_max_size": 20, "loss_function": "MultiRMSE"}),
    "multi-quantile": (Y, {"loss_function": "MultiQuantile:alpha=0.2,0.8"}),
    "poisson": (THREE, NUMERIC | {"loss_function": "Poisson"}),
    "tweedie": (Y, NUMERIC | {"loss_function": "Tweedie:variance_power=1.5"}),
    "uncertainty": (Y, {"loss_function": "RMSEWithUncertainty"}),
    "no-splits": (Y, NUMERIC | {"depth": 0}),
    **{
        kind: (Y, {"simple_ctr": [ctr], "combinations_ctr": [ctr], "iterations": 40})
        for kind, ctr in {
            "Borders": "Borders:TargetBorderCount=3",
            "Buckets": "Buckets:TargetBorderCount=3:Prior=0.3",
            "BinarizedTargetMeanValue": "BinarizedTargetMeanValue:TargetBorderCount=5",
            "Counter": "Counter",
        }.items()
    },
}
CLASSIFIERS = ("Logloss", "MultiClass", "CrossEntropy", "Focal", "MultiLogloss")


def fit(y, X=TRAIN, **params):
    params = {"iterations": 15, "depth": 4, "learning_rate": 0.2, "cat_features": CATS, **params}
    classifies = str(params.get("loss_function", "")).startswith(CLASSIFIERS)
    kind = catboost.CatBoostClassifier if classifies else catboost.CatBoostRegressor
    model = kind(**params, thread_count=1, logging_level="Silent", allow_writing_files=False)
    return model.fit(X if params["cat_features"] or X is not TRAIN else X.drop(columns=CATS), y)


@cache
def trained(name):
    y, params = RECIPES[name]
    return fit(y, **params)


def rows_for(model):
    return ROWS[model.feature_names_]


def saved(model, format):
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(path := Path(folder) / "model", format=format)
        return path.read_bytes()


def raw(model, X, **options):
    return catboost.CatBoost.predict(model, X, "RawFormulaVal", thread_count=1, **options)
