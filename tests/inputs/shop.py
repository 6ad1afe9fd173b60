"""Small models of the two trainers for the input tests."""

from functools import cache

import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb

import leaves_py

TRAINERS = ["xgboost", "lightgbm"]
CITIES = ["bern", "lima", "oslo", "rome", "san cristobal de las casas", "tokyo and so on"]
PLANS = ["free", "pro", "team"]


def train(trainer, X, y, rounds=20, categorical="auto", **params):
    if trainer == "xgboost":
        params = {"max_depth": 4, "nthread": 1, "min_child_weight": 0, **params}
        return xgb.train(params, xgb.DMatrix(X, y, enable_categorical=True), rounds)
    sizes = dict.fromkeys(["min_data_in_leaf", "min_data_in_bin", "min_data_per_group"], 1)
    params = {"num_leaves": 12, "num_threads": 1, "verbose": -1, "cat_smooth": 0, **sizes, **params}
    return lgb.train(params, lgb.Dataset(X, y, categorical_feature=categorical), rounds)


def one_tree(trainer, x, y, **params):
    """A tree that fits the listed rows exactly."""
    X, y = np.tile(np.array(x, float), 50)[:, None], np.tile(y, 50)
    exact = {"lambda": 0, "base_score": 0} if trainer == "xgboost" else {"cat_l2": 0}
    return leaves_py.load(train(trainer, X, y, rounds=1, learning_rate=1, **exact, **params))


def scores(booster, X):
    """The trainer's raw scores."""
    if isinstance(booster, xgb.Booster):
        return booster.inplace_predict(X, predict_type="margin")
    return booster.predict(X, raw_score=True)


def target(frame, seed=0):
    """Depends on every column."""
    rng = np.random.default_rng(seed)
    total = np.zeros(len(frame))
    for _, column in frame.items():
        codes, levels = pd.factorize(
            pd.qcut(column, 4, duplicates="drop") if column.nunique() > 50 else column
        )
        total += rng.normal(size=len(levels) + 1)[codes]
    return total


@cache
def _frame():
    rng, n = np.random.default_rng(0), 2000
    return pd.DataFrame(
        {
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.integers(18, 90, n)),
            "spend": np.where(rng.random(n) < 0.3, 0, rng.lognormal(size=n)),
            "city": pd.Categorical.from_codes(
                np.where(rng.random(n) < 0.05, -1, rng.integers(6, size=n)), CITIES
            ),
            "plan": pd.Categorical.from_codes(rng.integers(3, size=n), PLANS),
        }
    )


def frame():
    return _frame().copy()


@cache
def booster(trainer):
    y = target(_frame())
    objective = "binary:logistic" if trainer == "xgboost" else "binary"
    return train(trainer, _frame(), y > np.median(y), objective=objective)


def model(trainer, **options):
    return leaves_py.load(booster(trainer), **options)


@cache
def expected(trainer):
    return scores(booster(trainer), _frame())


def codes(frame):
    """A frame as an array of numbers and category codes."""
    as_codes = lambda column: column.cat.codes.replace(-1, np.nan) if column.dtype == "category" else column  # noqa: E731
    return frame.apply(as_codes).to_numpy(float, copy=True)


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
