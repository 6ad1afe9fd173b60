"""SHAP values and feature importance against the trainers and the shap package."""

from functools import cache, partial

import catboost
import lightgbm
import numpy as np
import pytest
import shap
import xgboost
from sklearn import ensemble

import leaves_py
from leaves_py import loading
from tests import corpus
from tests.shapley import assert_close, by_enumeration, expected_score

N_FEATURES = 7


@cache
def table(n_classes=0, *, holes=True):
    """Column 0 holds 12 codes, and the last is constant."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, N_FEATURES)).astype(np.float32).astype(np.float64)
    X[:, 0], X[:, -1] = rng.integers(12, size=len(X)), 0
    y = X[:, 1] * X[:, 2] + np.sin(3 * X[:, 0]) * X[:, 3] + X[:, 4] + 0.3 * rng.normal(size=len(X))
    if holes:
        X[rng.random(X.shape) < 0.08] = np.nan
    return X, np.digitize(y, np.linspace(-1, 1, n_classes + 1)[1:-1]) if n_classes else y


def with_base(explanation):
    """(n, K, F + 1), the layout of XGBoost, LightGBM and CatBoost."""
    values = np.atleast_3d(explanation.values)
    return np.concatenate([values, explanation.base_values.reshape(len(values), 1, -1)], axis=1).swapaxes(
        1, 2
    )


def assert_same(explanation, contribs):
    found = with_base(explanation)
    scale = np.abs(np.reshape(contribs, found.shape)).sum(axis=2)
    assert_close(found, contribs, scale, found.dtype)


DEEP_CHAIN = "lightgbm/4.7.0-deep-chain"


def test_values_sum_to_the_score_where_lightgbm_loses_precision(instruction_set):
    case = corpus.named(DEEP_CHAIN)
    raw = case.expected["raw"][:20]
    assert np.abs(case.expected["contribs"].sum(axis=1) - raw).max() > 1
    assert_close(with_base(case.load().explain(case.rows[:20])).sum(axis=2), raw, raw, np.float64)


@pytest.mark.parametrize("case", [c for c in corpus.having("contribs") if c.name != DEEP_CHAIN], ids=str)
def test_golden_contributions(instruction_set, case):
    model, contribs = case.load(), case.expected["contribs"]
    rounds = model.n_iterations if "best_iteration" in case.info else None
    for n_rows in (2, len(contribs)):
        assert_same(model.explain(case.rows[:n_rows], iterations=rounds), contribs[:n_rows])


def xgboost_matrix(X, y=None):
    return xgboost.DMatrix(X, y, feature_types=["c"] + ["q"] * (N_FEATURES - 1), enable_categorical=True)


@cache
def xgboost_booster(n_classes):
    params = (
        {"objective": "multi:softprob", "num_class": n_classes} if n_classes else {"num_parallel_tree": 2}
    )
    return xgboost.train({"max_depth": 7, "nthread": 1, **params}, xgboost_matrix(*table(n_classes)), 8)


@cache
def lightgbm_booster(n_classes, categorical=True):
    params = {"objective": "multiclass", "num_class": n_classes} if n_classes else {"boosting": "dart"}
    dataset = lightgbm.Dataset(*table(n_classes), categorical_feature=[0] * categorical)
    common = {"num_leaves": 90, "min_data_in_leaf": 3, "verbose": -1, "num_threads": 1}
    return lightgbm.train(common | params, dataset, 8)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_live_xgboost(n_classes):
    booster, X = xgboost_booster(n_classes), table()[0][:300]
    model = leaves_py.load(booster)
    assert_same(model.explain(X), booster.predict(xgboost_matrix(X), pred_contribs=True))
    first_three = booster.predict(xgboost_matrix(X), pred_contribs=True, iteration_range=(0, 3))
    assert_same(model.explain(X, iterations=3), first_three)
    pairs = booster.predict(xgboost_matrix(X[:40]), pred_interactions=True)[..., :-1, :-1]
    pairs = np.moveaxis(pairs, 1, -1) if n_classes else pairs
    assert_close(
        model.explain(X[:40], interactions=True).values, pairs, model.predict(X, raw=True), np.float32
    )


@pytest.mark.parametrize("n_classes", [0, 3])
def test_live_lightgbm(n_classes):
    booster, X = lightgbm_booster(n_classes), table()[0][:300]
    model = leaves_py.load(booster)
    assert_same(model.explain(X), booster.predict(X, pred_contrib=True))
    middle = booster.predict(X, pred_contrib=True, start_iteration=2, num_iteration=3)
    assert_same(model.explain(X, iterations=range(2, 5)), middle)


def catboost_model(rows, y, cat_features, **params):
    common = {"iterations": 30, "thread_count": 1, "allow_writing_files": False}
    return catboost.CatBoost(common | params).fit(rows, y, cat_features=cat_features, verbose=False)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_live_catboost(n_classes):
    X, y = table(n_classes)
    rows = X.astype(object)
    rows[:, 0] = np.nan_to_num(X[:, 0]).astype(int).astype(str)
    loss = "MultiClass" if n_classes else "RMSE"
    booster = catboost_model(rows, y, [0], depth=8, max_ctr_complexity=1, loss_function=loss)
    found = leaves_py.load(booster).explain(rows[:50].tolist())
    theirs = booster.get_feature_importance(catboost.Pool(rows[:50], cat_features=[0]), type="ShapValues")
    assert found.values[:, 0].any()
    assert_same(found, theirs)


def test_catboost_lossguide_against_enumeration():
    """For such trees CatBoost's own values do not sum to its score, so only its base is an oracle."""
    X, y = table()
    booster, X = catboost_model(X, y, [], iterations=3, grow_policy="Lossguide"), X[:20]
    found, raw = leaves_py.load(booster).explain(X), booster.predict(X)
    values = by_enumeration(partial(expected_score, loading.read_ensemble(booster), X), N_FEATURES)[0]
    theirs = booster.get_feature_importance(catboost.Pool(X), type="ShapValues")
    assert_close(found.values, values, raw, np.float64)
    assert_close(found.base_values, theirs[:, -1], raw, np.float64)
    assert_close(found.values.sum(axis=1) + found.base_values, raw, raw, np.float64)


@pytest.mark.parametrize("loss", ["RMSE", "Logloss", "MultiClass"])
def test_catboost_combinations_share_their_credit(loss):
    rng = np.random.default_rng(0)
    codes = np.c_[rng.integers(6, size=(1000, 3)), rng.integers(2, size=1000), rng.integers(50, size=1000)]
    y = (codes[:, :2].sum(axis=1) + codes[:, 2] * codes[:, 3] + (codes[:, 4] > 20)) % (
        2 + (loss != "Logloss")
    )
    booster = catboost_model(codes, y, [0, 1, 2, 3], iterations=40, max_ctr_complexity=4, loss_function=loss)
    model, rows = leaves_py.load(booster), np.r_[codes[:30], [[9, 9, 1, 7, 3]]]
    assert np.diff(model._ensemble.forest.reading.derived.part_starts).max() > 2
    theirs = booster.get_feature_importance(catboost.Pool(rows, cat_features=[0, 1, 2, 3]), type="ShapValues")
    assert_same(model.explain(rows), theirs)
    assert_same(model.explain(rows[:2]), theirs[:2])
    raw = model.predict(rows, raw=True)
    for background in None, codes[50:60]:
        plain, pairs = (
            model.explain(rows, interactions=both, background=background) for both in (False, True)
        )
        assert_close(pairs.values.sum(axis=2), plain.values, raw, np.float64)
        assert_close(plain.values.sum(axis=1) + plain.base_values, raw, raw, np.float64)
    splits = model.feature_importance("split")
    assert splits.sum() == pytest.approx(len(model._ensemble.forest.trees.feature))
    assert splits.all()
    assert model.feature_importance("cover").sum() == pytest.approx(len(codes) * splits.sum())
    with pytest.raises(leaves_py.ModelError, match="kind='split'"):
        model.feature_importance("gain")


def test_an_offset_takes_the_place_of_the_base_score():
    X, y = table()
    rows = xgboost.DMatrix(X, np.abs(y), base_margin=(margin := np.linspace(-1, 1, len(X))))
    booster = xgboost.train({"objective": "count:poisson", "nthread": 1}, rows, 5)
    model = leaves_py.load(booster)
    assert_same(model.explain(X, base_margin=margin), booster.predict(rows, pred_contribs=True))
    one = model.explain(X[3], base_margin=0.5)
    assert one.values.sum() + one.base_values == pytest.approx(
        model.predict(X[3], raw=True, base_margin=0.5), abs=1e-5
    )


@pytest.mark.parametrize(
    ("estimator", "n_classes"),
    [
        (ensemble.RandomForestRegressor(3, random_state=0), 0),
        (ensemble.RandomForestClassifier(3, random_state=0), 2),
        (ensemble.ExtraTreesClassifier(2, random_state=0), 3),
        (ensemble.GradientBoostingRegressor(n_estimators=5, random_state=0), 0),
        (ensemble.HistGradientBoostingClassifier(max_iter=5), 2),
    ],
    ids=lambda value: type(value).__name__,
)
def test_scikit_learn_against_shap(estimator, n_classes):
    X, y = table(n_classes, holes=False)
    model, explainer, X = leaves_py.load(estimator.fit(X, y)), shap.TreeExplainer(estimator), X[:12]
    pair = isinstance(estimator, ensemble.RandomForestClassifier)
    theirs, pairs, raw = explainer(X), explainer.shap_interaction_values(X), model.predict(X, raw=True)
    found = model.explain(X)
    assert_close(found.values, theirs.values[..., 1] if pair else theirs.values, raw, np.float64)
    assert_close(found.values.sum(axis=1) + found.base_values, raw, raw, np.float64)
    assert_close(
        model.explain(X, interactions=True).values, pairs[..., 1] if pair else pairs, raw, np.float64
    )


@pytest.mark.parametrize("n_classes", [0, 3])
def test_background_against_shap(n_classes):
    X, y = table(n_classes, holes=not n_classes)
    forest = ensemble.ExtraTreesClassifier(2, random_state=0)
    booster = forest.fit(X, y) if n_classes else lightgbm_booster(0, categorical=False)
    model, theirs = leaves_py.load(booster), shap.TreeExplainer(booster, X[-80:])(X[:30])
    found, raw = model.explain(X[:30], background=X[-80:]), model.predict(X, raw=True)
    # shap keeps the weights of this method in float32.
    assert_close(found.values, theirs.values, raw, np.float32)
    assert_close(found.base_values[0], raw[-80:].mean(axis=0), raw, np.float64)


@pytest.mark.parametrize(
    ("kind", "theirs"), [("gain", "total_gain"), ("split", "weight"), ("cover", "total_cover")]
)
def test_xgboost_importance(kind, theirs):
    booster = xgboost_booster(3)
    scores = booster.get_score(importance_type=theirs)
    expected = [scores.get(f"f{feature}", 0) for feature in range(N_FEATURES)]
    # XGBoost adds in float32.
    np.testing.assert_allclose(leaves_py.load(booster).feature_importance(kind), expected, rtol=1e-5)


@pytest.mark.parametrize("kind", ["gain", "split"])
def test_lightgbm_importance(kind):
    text = lightgbm_booster(3).model_to_string()
    expected = lightgbm.Booster(model_str=text).feature_importance(kind)
    np.testing.assert_allclose(leaves_py.load(text.encode()).feature_importance(kind), expected, rtol=1e-7)


def test_scikit_learn_importance():
    estimator = ensemble.GradientBoostingRegressor(n_estimators=5, random_state=0).fit(*table(holes=False))
    gain = leaves_py.load(estimator).feature_importance()
    np.testing.assert_allclose(gain / gain.sum(), estimator.feature_importances_, rtol=1e-9)
