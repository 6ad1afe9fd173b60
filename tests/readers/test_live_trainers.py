"""Small models from the installed XGBoost and LightGBM, probed at every boundary."""

import json
from functools import cache

import lightgbm
import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import leaves_py
from leaves_py import ModelError, loading
from tests.fused import assert_same_sums, fused

CATEGORICAL = 4  # the last of five features
SPECIAL = [
    np.nan,
    np.inf,
    -np.inf,
    0.0,
    -0.0,
    1e-35,
    -1e-35,
    1e-40,
    5e-324,
    -0.5,
    -1,
    2.999999999,
    2**24,
    2**31,
]
XGBOOST = {
    "plain": {},
    "logistic": {
        "objective": "binary:logistic",
        "grow_policy": "lossguide",
        "max_depth": 0,
        "max_leaves": 40,
    },
    "forest": {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2, "subsample": 0.7},
    "vector": {"objective": "multi:softprob", "num_class": 3, "multi_strategy": "multi_output_tree"},
    "dart": {"objective": "count:poisson", "booster": "dart", "rate_drop": 0.5},
    "one-hot": {"max_cat_to_onehot": 100},
    "pruned": {"tree_method": "exact", "gamma": 3},
    "linear": {"booster": "gblinear"},
}
LIGHTGBM = {
    "plain": {},
    "binary": {"objective": "binary", "sigmoid": 1.14, "num_leaves": 70},
    "multiclass": {"objective": "multiclass", "num_class": 3},
    "zero-as-missing": {"zero_as_missing": True},
    "no-missing": {"use_missing": False},
    "forest": {"objective": "binary", "boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7},
    "dart": {"objective": "poisson", "boosting": "dart", "drop_rate": 0.5},
    "linear": {"linear_tree": True},
}


def training_data(seed, n_classes=2):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(600, 5))
    X[:, 1] *= rng.random(600) < 0.6
    X[:, 2] = np.round(2 * X[:, 2])
    X[:, CATEGORICAL] = rng.choice([0, 1, 2, 3, 7, 31, 32, 33, 64, 70], 600)
    score = (
        np.sin(X @ rng.normal(size=5)) + (X[:, 1] == 0) + X[:, 0] + rng.normal(size=71)[X[:, -1].astype(int)]
    )
    X[:, [0, 3, 4]] = np.where(rng.random((600, 3)) < 0.1, np.nan, X[:, [0, 3, 4]])
    return X, np.searchsorted(np.quantile(score, np.arange(1, n_classes) / n_classes), score)


def probes(X, thresholds, seed):
    """Training rows with edge values put in: one value a row, and then many."""
    rng, rows, pools = np.random.default_rng(seed), [], []
    for feature in range(X.shape[1]):
        near = [np.array(SPECIAL), np.arange(-2.0, 100) * (feature == CATEGORICAL)]
        for dtype in (np.float32, np.float64):
            with np.errstate(over="ignore"):
                exact = np.array([value for at, value in thresholds if at == feature], dtype)
                near += [exact, np.nextafter(exact, dtype(np.inf)), np.nextafter(exact, dtype(-np.inf))]
        pools.append(np.concatenate([SPECIAL, np.unique(np.concatenate(near))]))
        rows.append(X[rng.integers(len(X), size=len(pools[-1]))])
        rows[-1][:, feature] = pools[-1]
    return np.concatenate([*rows, np.column_stack([rng.choice(pool, 601) for pool in pools])])


@cache
def xgboost_case(name, seed):
    params = {"seed": seed, "max_depth": 5, "verbosity": 0, **XGBOOST[name]}
    X, y = training_data(seed, params.get("num_class", 2))
    kinds = None if name in ("vector", "pruned", "linear") else [*"qqqqc"]
    booster = xgboost.train(params, xgboost.DMatrix(X, y, feature_types=kinds, enable_categorical=True), 5)
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    trees = model.get("gbtree", model)["model"].get("trees", [])
    pairs = [
        pair for tree in trees for pair in zip(tree["split_indices"], tree["split_conditions"], strict=True)
    ]
    rows = probes(X, pairs, seed)
    finite = rows[~np.isinf(rows).any(axis=1)]  # a DMatrix refuses infinities
    matrix = xgboost.DMatrix(finite, feature_types=kinds, enable_categorical=True)
    if name in ("dart", "linear"):
        rows, raw, pred = finite, booster.predict(matrix, output_margin=True), booster.predict(matrix)
    else:
        raw, pred = booster.inplace_predict(rows, predict_type="margin"), booster.inplace_predict(rows)
    leaves = None if name == "linear" else (finite, booster.predict(matrix, pred_leaf=True))
    return [bytes(booster.save_raw(kind)) for kind in ("json", "ubj")], rows, raw, pred, leaves


@cache
def lightgbm_case(name, seed):
    params = {"seed": seed, "verbose": -1, "min_data_in_leaf": 3, "min_data_per_group": 5, **LIGHTGBM[name]}
    X, y = training_data(seed, params.get("num_class", 2))
    booster = lightgbm.train(params, lightgbm.Dataset(X, y, categorical_feature=[CATEGORICAL]), 5)
    splits = booster.trees_to_dataframe().query("decision_type == '<='")
    rows = probes(X, list(zip(splits.split_feature.str[-1].astype(int), splits.threshold, strict=True)), seed)
    files = [
        booster.model_to_string().encode(),
        json.dumps(booster.dump_model(), sort_keys=bool(seed)).encode(),
    ]
    leaves = rows, booster.predict(rows, pred_leaf=True)
    return files, rows, booster.predict(rows, raw_score=True), booster.predict(rows), leaves


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("case", "name"),
    [(xgboost_case, name) for name in XGBOOST] + [(lightgbm_case, name) for name in LIGHTGBM],
)
def test_edges_score_as_in_the_trainer(case, name, seed, route):
    files, rows, raw, pred, leaves = case(name, seed)
    of_products = name == "linear" or (case is xgboost_case and name == "dart")
    for content in files:
        model = leaves_py.load(content)
        for size in (len(rows), 1, 63, 513):
            assert_same_sums(model.predict(rows[-size:], raw=True), raw[-size:], of_products)
        limits = np.finfo(pred.dtype)
        slack = fused(pred.dtype, of_products)
        assert_allclose(model.predict(rows), pred, rtol=4 * limits.eps + slack, atol=limits.tiny + slack)
        if leaves is not None:
            assert_array_equal(model.predict_leaf(leaves[0]), leaves[1])


def test_cover_and_gain_are_the_trainers():
    def totals(trees, values):
        return np.bincount(trees.feature, values, minlength=5)

    for content in (files := xgboost_case("pruned", 0)[0]):
        booster, trees = (
            xgboost.Booster(model_file=bytearray(files[1])),
            loading.read_ensemble(content).forest.trees,
        )
        for kind, values in (("total_gain", trees.gain), ("total_cover", trees.split_cover)):
            scores = booster.get_score(importance_type=kind)
            assert_allclose(totals(trees, values), [scores.get(f"f{i}", 0) for i in range(5)], rtol=1e-5)
        assert trees.leaf_cover.sum() == 5 * 600
    for content in (files := lightgbm_case("plain", 0)[0]):
        booster, trees = (
            lightgbm.Booster(model_str=files[0].decode()),
            loading.read_ensemble(content).forest.trees,
        )
        assert_allclose(totals(trees, trees.gain), booster.feature_importance("gain"))
        assert trees.leaf_cover.sum() == trees.split_cover[trees.split_starts[:-1]].sum() == 5 * 600


def test_the_best_round_belongs_to_the_xgboost_wrapper(tmp_path):
    X, y = training_data(0, 3)
    wrapper = xgboost.XGBClassifier(n_estimators=50, learning_rate=1, early_stopping_rounds=3, missing=2.0)
    wrapper.fit(X[:400], y[:400], eval_set=[(X[400:], y[400:])], verbose=False)
    booster = wrapper.get_booster()
    best, everything = (
        wrapper.predict(X, output_margin=True),
        booster.inplace_predict(X, predict_type="margin"),
    )
    wrapper.save_model(tmp_path / "wrapper.json")
    booster.save_model(tmp_path / "booster.ubj")

    model = leaves_py.load(wrapper)
    assert wrapper.best_iteration + 1 < model.n_iterations
    assert_array_equal(model.predict(X, raw=True), best)
    assert_array_equal(model.predict_class(X), wrapper.predict(X))
    assert_array_equal(leaves_py.load(tmp_path / "wrapper.json", missing=2).predict(X, raw=True), best)
    for source in (booster, tmp_path / "booster.ubj", xgboost.Booster(model_file=tmp_path / "wrapper.json")):
        assert_array_equal(leaves_py.load(source).predict(X, raw=True), everything)


def squared_error(y, score):
    return score - y, np.ones_like(score)


@pytest.mark.parametrize(
    "wrapper",
    [
        xgboost.XGBRegressor(n_estimators=3, missing=0),
        xgboost.XGBRegressor(n_estimators=3, objective=squared_error),
        xgboost.XGBRFClassifier(n_estimators=3),
        xgboost.XGBClassifier(n_estimators=3, objective="reg:logistic"),
        xgboost.XGBClassifier(n_estimators=3, objective="binary:hinge"),
        xgboost.XGBClassifier(n_estimators=3, objective="binary:logitraw"),
        lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, objective=squared_error),
        lightgbm.LGBMClassifier(n_estimators=3, verbose=-1),
        lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, objective="regression"),
    ],
    ids=lambda wrapper: (
        f"{type(wrapper).__name__}-{getattr(wrapper.objective, '__name__', wrapper.objective)}"
    ),
)
def test_a_wrapper_predicts_the_same(wrapper):
    X, y = training_data(1)
    with pytest.raises(ModelError, match="not fitted"):
        leaves_py.load(wrapper)
    model = leaves_py.load(wrapper.fit(X, y))
    call = model.predict_class if hasattr(wrapper, "predict_proba") else model.predict
    assert_array_equal(call(X), wrapper.predict(X))


def test_lightgbm_objects_keep_labels_and_the_best_round():
    X, y = training_data(2, 3)
    y = np.array(["low", "middle", "high"])[y]
    wrapper = lightgbm.LGBMClassifier(learning_rate=1, verbose=-1).fit(X, y)
    assert_array_equal(leaves_py.load(wrapper).predict_class(X), wrapper.predict(X))

    booster = wrapper.booster_
    booster.best_iteration = 2
    model = leaves_py.load(booster)
    assert model.n_iterations == booster.current_iteration() > 2
    assert_array_equal(model.predict(X, raw=True), booster.predict(X, raw_score=True))


@pytest.mark.parametrize("other", [xgboost.Booster, lambda: lightgbm.Dataset(np.eye(2))])
def test_objects_without_a_model_are_refused(other):
    with pytest.raises(ModelError, match=r"trained|not a supported model"):
        leaves_py.load(other())
