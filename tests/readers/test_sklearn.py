"""Live scikit-learn estimators against their own answers."""

import pickle
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LinearRegression
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

import leaves_py
from leaves_py import InputError, ModelError
from leaves_py.loading import read_ensemble
from tests.fused import assert_same_sums
from tests.sklearn_cases import assert_same_answers, data, target

FEW = {"n_estimators": 7, "random_state": 0}
HIST = {"max_iter": 7, "min_samples_leaf": 3, "random_state": 0}
NAMES = ["age", "plan", "spend", "shop", "visits"]

CASES = [
    (DecisionTreeClassifier(random_state=0), "two"),
    (DecisionTreeClassifier(max_depth=4, class_weight="balanced"), "four"),
    (DecisionTreeRegressor(max_leaf_nodes=20), "score"),
    (DecisionTreeRegressor(min_samples_split=1000), "score"),
    (ExtraTreeClassifier(random_state=0), "four"),
    (ExtraTreeRegressor(random_state=0), "scores"),
    (RandomForestClassifier(**FEW), "rare"),
    (RandomForestClassifier(n_estimators=4, random_state=0), "two"),  # has ties
    (RandomForestClassifier(min_samples_leaf=7, class_weight="balanced_subsample", **FEW), "four"),
    (RandomForestRegressor(ccp_alpha=0.01, **FEW), "score"),
    (RandomForestRegressor(**FEW), "scores"),
    (ExtraTreesClassifier(min_samples_leaf=3, **FEW), "two"),
    (ExtraTreesRegressor(**FEW), "score"),
    (IsolationForest(**FEW), "score"),
    (IsolationForest(max_features=3, bootstrap=True, max_samples=50, **FEW), "score"),
    (IsolationForest(max_samples=1, **FEW), "score"),
    (GradientBoostingRegressor(subsample=0.5, **FEW), "score"),
    (GradientBoostingRegressor(loss="huber", init="zero", **FEW), "score"),
    (GradientBoostingRegressor(loss="quantile", learning_rate=0.37, **FEW), "score"),
    (GradientBoostingClassifier(**FEW), "two"),
    (GradientBoostingClassifier(**FEW), "rare"),
    (GradientBoostingClassifier(loss="exponential", **FEW), "two"),
    (GradientBoostingClassifier(init="zero", learning_rate=0.0, **FEW), "two"),  # every score is 0
    (GradientBoostingClassifier(n_iter_no_change=1, learning_rate=1.0, **FEW), "four"),
    (HistGradientBoostingRegressor(**HIST), "score"),
    (HistGradientBoostingRegressor(loss="poisson", **HIST), "positive"),
    (HistGradientBoostingRegressor(loss="gamma", **HIST), "positive"),
    (HistGradientBoostingRegressor(loss="quantile", quantile=0.2, **HIST), "score"),
    (HistGradientBoostingClassifier(**HIST), "two"),
    (HistGradientBoostingClassifier(early_stopping=True, **HIST), "four"),
]
# Trees and forests take categories from scikit-learn 1.10.
CATEGORICAL = [
    (clone(estimator).set_params(categorical_features=[1, 3]), kind)
    for estimator, kind in CASES
    if "categorical_features" in estimator.get_params()
    and (kind in ("score", "two") or "Hist" in type(estimator).__name__)
]


def name_of(value):
    return value if isinstance(value, str) else type(value).__name__


def edge_rows(estimator, X):
    """Rows that put a value on thresholds, and on the floats of both precisions beside them."""
    trees, random = read_ensemble(estimator).forest.trees, np.random.default_rng(0)
    rows = [X]
    splits = random.permutation(np.flatnonzero(np.abs(trees.threshold) < 1e30))[:200]
    at = np.nextafter(trees.threshold[splits], -np.inf)
    for values in (at, at.astype(np.float32)):
        for moved in (values, np.nextafter(values, np.inf), np.nextafter(values, -np.inf)):
            block = X[random.integers(len(X), size=len(splits))]
            block[np.arange(len(splits)), trees.feature[splits]] = moved
            rows.append(block)
    return np.concatenate(rows)


@pytest.mark.parametrize(("estimator", "kind"), CASES + CATEGORICAL, ids=name_of)
def test_answers_equal_the_estimators(estimator, kind):
    takes_nan = not type(estimator).__name__.startswith("Gradient")
    for seed, holes in enumerate([0.0, 0.1 * takes_nan]):
        X, score = data(seed, holes=holes)
        fitted = clone(estimator).fit(X, target(score, kind))
        model = leaves_py.load(fitted)
        assert_same_answers(model, fitted, X)
        assert_same_answers(model, fitted, edge_rows(fitted, data(9, holes=0.1 * takes_nan)[0]))


@pytest.mark.parametrize(("estimator", "kind"), [CASES[8], CASES[23], CATEGORICAL[-1]], ids=name_of)
def test_every_kernel_agrees(route, estimator, kind):
    X, score = data()
    fitted = clone(estimator).fit(X, target(score, kind))
    assert_same_answers(leaves_py.load(fitted), fitted, edge_rows(fitted, X))


def test_infinite_values_and_a_split_of_nan_from_all_else():
    X = np.array([[np.nan], [np.inf], [-np.inf], [0.0], [1.0]] * 5)
    for y in (np.isnan(X), np.inf == X, -np.inf == X):
        fitted = HistGradientBoostingRegressor(**HIST).fit(X, y.ravel())
        assert_same_answers(leaves_py.load(fitted), fitted, np.r_[X, [[1e308], [-1e308]]])


@pytest.mark.filterwarnings("ignore")
def test_thresholds_that_infinite_data_made_nan():
    random, n = np.random.default_rng(2), 3000
    top, bottom = random.poisson(3, n) * random.exponential(size=n), random.poisson(2, n)
    X = np.c_[top / bottom, random.normal(size=n)]
    fitted = HistGradientBoostingRegressor().fit(X, (bottom == 0) + (top > 9) * 3 + random.normal(size=n))
    assert any(np.isnan(tree.nodes["num_threshold"]).any() for (tree,) in fitted._predictors)
    assert_same_answers(leaves_py.load(fitted), fitted, np.r_[X, -X])


@pytest.mark.parametrize(
    "estimator",
    [
        GradientBoostingRegressor(**FEW),
        ExtraTreeRegressor(splitter="best"),
        ExtraTreesRegressor(**FEW),
        DecisionTreeRegressor(criterion="absolute_error", max_depth=3),
        RandomForestRegressor(monotonic_cst=[1, 0, 0, 0, 0], **FEW),
        IsolationForest(**FEW),
    ],
    ids=name_of,
)
def test_nan_is_refused_where_the_estimator_refuses_it(estimator):
    X, score = data()
    model = leaves_py.load(estimator.fit(X, score)).as_estimator()
    X[7, 2] = np.nan
    try:
        expected = estimator.predict(X)
    except ValueError:
        frames = pd.DataFrame(X), pl.DataFrame(X).fill_nan(None)
        for rows in (X, X[:8], X.astype("f4", order="F"), X.tolist(), scipy.sparse.csr_array(X), *frames):
            with pytest.raises(InputError, match=r"feature 2 is (nan|None) in row 7, .* missing value"):
                model.predict(rows)
    else:
        np.testing.assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize(
    ("release", "name", "takes_nan"),
    [("1.2", "tree.pkl", False), ("1.5", "tree.pkl", True), ("1.5", "extra.pkl", False),
     ("1.5", "forest.joblib", True), ("1.5", "isolation.joblib", False), ("1.10", "extra.pkl", True)],
)  # fmt: skip
def test_nan_follows_the_release_that_saved_the_estimator(release, name, takes_nan):
    model = leaves_py.load(Path(__file__).parents[1] / "fixtures" / "pickles" / release / name)
    with nullcontext() if takes_nan else pytest.raises(InputError, match="missing value"):
        assert np.isfinite(model.predict(np.full(model.n_features, np.nan))).all()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_nan_is_found_in_any_place_and_layout(dtype):
    X, score = data()
    model, X = leaves_py.load(GradientBoostingRegressor(**FEW).fit(X, score)), X[:21].astype(dtype)
    X[:8, 0] = np.inf * np.array([1, -1]).repeat(4)
    layouts = (
        np.array,
        np.asfortranarray,
        lambda X: X.repeat(2, 1)[::-1, ::2],
        lambda X: X.T.repeat(2, 1).T[:41],
    )
    for layout in layouts:
        assert np.isfinite(model.predict(layout(X))).all()
        for place in range(X.size):
            holed = X.copy()
            holed.flat[place] = np.nan
            with pytest.raises(InputError, match=f"feature {place % X.shape[1]} is nan"):
                model.predict(layout(holed))


def test_an_isolation_forest_keeps_its_offset():
    X, _ = data()
    fitted = IsolationForest(contamination=0.1, **FEW).fit(X)
    np.testing.assert_array_equal(leaves_py.load(fitted).as_estimator().predict(X), fitted.predict(X))


def test_one_class():
    X, _ = data()
    fitted = RandomForestClassifier(**FEW).fit(X, ["only"] * len(X))
    assert_same_answers(leaves_py.load(fitted), fitted, X)


def test_several_yes_or_no_targets():
    X, score = data()
    fitted = RandomForestClassifier(**FEW).fit(X, target(score, "flags"))
    model, X = leaves_py.load(fitted), data(1)[0]
    np.testing.assert_array_equal(model.predict(X), np.stack(fitted.predict_proba(X))[:, :, 1].T)
    np.testing.assert_array_equal(model.predict_class(X), fitted.predict(X))


def test_a_tiny_prior_is_clipped_as_the_estimator_clips_it():
    X, score = data()
    y = target(score, "rare")
    fitted = GradientBoostingClassifier(**FEW).fit(X, y, sample_weight=np.where(y, 1e-10, 1))
    assert_same_answers(leaves_py.load(fitted), fitted, X)


def test_names_classes_and_string_categories_carry_over():
    X, score = data(holes=0.05)
    frame = pd.DataFrame(X, columns=NAMES)
    frame["shop"] = frame["shop"].map("shop {:.0f}".format, na_action="ignore").astype("category")
    frame["plan"] = frame["plan"].astype("category")
    fitted = HistGradientBoostingClassifier(categorical_features="from_dtype", **HIST)
    model = leaves_py.load(fitted.fit(frame, target(score, "two")))
    assert list(model.feature_names) == NAMES
    assert list(model.classes) == ["no", "yes"]
    assert list(model.categories["shop"]) == sorted(frame["shop"].cat.categories)
    frame["shop"] = frame["shop"].cat.rename_categories({"shop 3": "new"})
    assert_same_answers(model, fitted, frame)
    np.testing.assert_array_equal(model.predict(frame[NAMES[::-1]]), model.predict(frame))
    assert [model.predict(row) for row in frame[:50].to_dict("records")] == list(model.predict(frame[:50]))
    with pytest.raises(InputError, match="new"):
        leaves_py.load(fitted, unseen="error").predict(frame)


@pytest.mark.parametrize("kind", ["polars", "object"])
def test_null_is_a_category_of_its_own_if_training_saw_it(kind):
    X, score = data()
    shops = [None if i % 7 == 0 else "abc"[i % 3] for i in range(len(X))]
    score += [5 * (shop is None) for shop in shops]

    def rows(shops):
        if kind == "polars":
            return pl.DataFrame({"age": X[:, 0], "shop": pl.Series(shops, dtype=pl.Categorical)})
        return np.array([X[:, 0], shops], object).T

    fitted = HistGradientBoostingRegressor(categorical_features=[1], **HIST).fit(rows(shops), score)
    shops[1:3] = ["new", "new" if kind == "polars" else np.nan]
    assert_same_answers(leaves_py.load(fitted), fitted, rows(shops))
    assert_same_answers(
        pickle.loads(pickle.dumps(leaves_py.load(pickle.dumps(fitted)))), fitted, rows(shops)[:4]
    )


def test_an_object_array_holds_labels():
    X, score = data()
    X = X.astype(object)
    X[:, 3] = [f"shop {code:.0f}" for code in X[:, 3]]
    fitted = HistGradientBoostingRegressor(categorical_features=[1, 3], **HIST).fit(X, score)
    X[:5, 3] = "new"
    model = leaves_py.load(fitted)
    assert_same_answers(model, fitted, X)
    np.testing.assert_array_equal(model.predict(X.tolist()), fitted.predict(X))


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_numeric_labels_in_other_dtypes(dtype):
    X, score = data()
    X = X.astype(dtype)
    fitted = HistGradientBoostingRegressor(categorical_features=[1, 3], **HIST).fit(X, score)
    model = leaves_py.load(fitted)
    assert_same_answers(model, fitted, X)
    assert model.predict(X[0]) == fitted.predict(X[:1])[0]


def test_absent_sparse_entries_are_zero():
    X, score = data()
    X = scipy.sparse.csr_matrix(np.where(X > 0, X, 0))
    fitted = RandomForestRegressor(**FEW).fit(X, score)
    assert_same_answers(leaves_py.load(fitted), fitted, X)


def test_leaf_numbers_and_rounds():
    X, score = data()
    forest = RandomForestRegressor(**FEW).fit(X, score)
    model = leaves_py.load(forest)
    np.testing.assert_array_equal(model.predict_leaf(X), forest.apply(X))
    first_two = sum(tree.predict(X) for tree in forest.estimators_[:2]) / 2
    np.testing.assert_array_equal(model.predict(X, iterations=2), first_two)

    booster = GradientBoostingClassifier(**FEW).fit(X, target(score, "four"))
    model = leaves_py.load(booster)
    np.testing.assert_array_equal(model.predict_leaf(X), booster.apply(X).reshape(len(X), -1))
    for n, staged in enumerate(booster.staged_decision_function(X), 1):
        assert_same_sums(model.predict(X, raw=True, iterations=n), staged, of_products=True)


@pytest.mark.parametrize(
    "estimator", [DecisionTreeRegressor(), GradientBoostingRegressor(**FEW)], ids=name_of
)
def test_gain_is_the_decrease_in_impurity(estimator):
    fitted = estimator.fit(*data())
    gain = leaves_py.load(fitted).feature_importance("gain")
    np.testing.assert_allclose(gain / gain.sum(), fitted.feature_importances_)


@pytest.mark.parametrize(("estimator", "kind"), [CASES[i] for i in (8, 9, 13, 16, 24, 29)], ids=name_of)
def test_explanations_equal_those_of_shap(estimator, kind):
    import shap

    X, score = data()
    X = X.astype(np.float32)
    fitted = clone(estimator).fit(X, target(score, kind))
    expected = shap.TreeExplainer(fitted).shap_values(X[:20])
    np.testing.assert_allclose(leaves_py.load(fitted).explain(X[:20]).values, expected, atol=1e-5)


def test_training_on_does_not_change_a_loaded_model():
    X, score = data()
    fitted = HistGradientBoostingRegressor(**HIST).fit(X, score)
    model, before = leaves_py.load(fitted), fitted.predict(X)
    fitted._baseline_prediction += 1
    fitted._predictors[0][0].nodes["value"] += 1
    np.testing.assert_array_equal(model.predict(X), before)


def test_a_subclass_loads_unless_it_predicts_in_its_own_way():
    class Named(RandomForestRegressor):
        def describe(self):
            return "a forest"

    class Doubled(RandomForestRegressor):
        def predict(self, X):
            return 2 * super().predict(X)

    X, score = data()
    fitted = Named(**FEW).fit(X, score)
    assert_same_answers(leaves_py.load(fitted), fitted, X)
    with pytest.raises(ModelError, match="Doubled"):
        leaves_py.load(Doubled(**FEW).fit(X, score))


@pytest.mark.parametrize(
    ("estimator", "kind", "message"),
    [
        (GradientBoostingRegressor(init=LinearRegression(), **FEW), "score", "LinearRegression.*init"),
        (
            GradientBoostingClassifier(init=DummyClassifier(strategy="stratified"), **FEW),
            "two",
            "Dummy.*init",
        ),
        (RandomForestRegressor(), None, "RandomForestRegressor is not fitted"),
    ],
    ids=name_of,
)
def test_refusals_name_the_cause(estimator, kind, message):
    X, score = data()
    with pytest.raises(ModelError, match=message):
        leaves_py.load(estimator.fit(X, target(score, kind)) if kind else estimator)


def test_targets_with_more_than_two_classes_are_refused():
    X, score = data()
    fitted = DecisionTreeClassifier().fit(X, np.c_[target(score, "four"), target(score, "rare")])
    with pytest.raises(ModelError, match="several targets"):
        leaves_py.load(fitted)
