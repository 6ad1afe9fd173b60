"""Small tables, members from every trainer, and the comparison with a live estimator."""

import pickle
from functools import cache

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, linear_model, tree
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import leaves_py

N_TRAINING = 240


@cache
def table(labelled=False):
    """Rows, of which the first `N_TRAINING` are to train on, and a target of each kind for those."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(N_TRAINING + 150, 4)).round(2), columns=["a", "b", "c", "d"])
    z = (X.a * X.b + X.c + 0.3 * rng.normal(size=len(X))).to_numpy()
    if labelled:
        X = X.assign(b=X.b.mask(rng.random(len(X)) < 0.1), town=rng.choice(["oslo", "rome", "lima"], len(X)))
        z = z + (X.town == "rome").to_numpy()
    z = z[:N_TRAINING]
    return X, {
        "amount": np.exp(z / 3),
        "amounts": np.c_[z, z**2],
        "two": np.where(z > 0, "yes", "no"),
        "codes": (z > 0).astype(int),
        "three": np.array([7, 3, 5])[np.digitize(z, [-0.5, 0.5])],
        "three codes": np.digitize(z, [-0.5, 0.5]),
        "labels": np.c_[z > 0, np.abs(z) > 1, z > 1].astype(int),
        "mixed": np.c_[z > 0, np.digitize(z, [-0.5, 0.5])],
    }


def member(name, classifies=True):
    kind = "Classifier" if classifies else "Regressor"
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    library, prefix, options = {
        "xgboost": (xgboost, "XGB", {"n_estimators": 4, "max_depth": 3, "n_jobs": 1}),
        "lightgbm": (lightgbm, "LGBM", {"n_estimators": 4, "num_leaves": 6, "verbose": -1, "n_jobs": 1}),
        "catboost": (catboost, "CatBoost", {"iterations": 4, "depth": 3, **quiet}),
        "forest": (ensemble, "RandomForest", {"n_estimators": 4, "max_depth": 4, "random_state": 0}),
        "gradient": (ensemble, "GradientBoosting", {"n_estimators": 3, "random_state": 0}),
        "histogram": (ensemble, "HistGradientBoosting", {"max_iter": 3, "max_leaf_nodes": 6}),
        "tree": (tree, "DecisionTree", {"max_depth": 3, "random_state": 0}),
        "ridge": (linear_model, "Ridge", {}),
        "linear": (
            linear_model,
            "LogisticRegression" if classifies else "Lasso",
            {} if classifies else {"alpha": 0.01},
        ),
    }[name]
    plain = name == "linear" or (name == "ridge" and not classifies)
    return getattr(library, prefix if plain else prefix + kind)(**options)


def encoded(estimator):
    """The estimator behind the usual steps for the labelled table."""
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["town"]), remainder=numbers)
    return make_pipeline(columns, estimator)


def fit(estimator, target, labelled=False):
    X, targets = table(labelled)
    return estimator.fit(X[:N_TRAINING], targets[target]), X


def assert_stands_in(estimator, X):
    """Live, pickled and saved, the model answers as the estimator does, in batches and by the row."""
    model = leaves_py.load(estimator)
    for loaded in model, leaves_py.load(pickle.dumps(estimator)), pickle.loads(pickle.dumps(model)):
        ours = loaded.as_estimator()
        for method in ("predict", "predict_proba", "decision_function"):
            if not hasattr(estimator, method):
                continue
            want, found = getattr(estimator, method)(X), getattr(ours, method)(X)
            if isinstance(want, list):
                want, found = np.hstack(want), np.hstack(found)
            if method == "predict" and is_classifier(estimator):
                assert_array_equal(found, np.reshape(want, found.shape))
            else:
                assert_allclose(found, want, rtol=2e-6, atol=2e-6, err_msg=method)
    rows = X.to_dict("records") if isinstance(X, pd.DataFrame) else X.tolist()
    methods = [model.predict, model.predict_leaf] if model.n_trees else [model.predict]
    for method in methods + [model.predict_class] * is_classifier(estimator):
        whole = method(X)
        assert_array_equal(method(rows[:5]), whole[:5])
        assert_array_equal(method(rows[7]), whole[7])
        assert_array_equal(method(X[:0]), whole[:0], strict=True)
    assert model.predict_leaf(X).shape[1] == model.n_trees if model.n_trees else True
    return model
