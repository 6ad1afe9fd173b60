"""Scores, leaves and classes against live CatBoost."""

import pickle

import catboost
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import leaves_py
from leaves_py import InputError, ModelError
from leaves_py.forest.derived import PartKind
from leaves_py.loading import read_ensemble
from tests.catboost_reader.models import RECIPES, ROWS, TRAIN, YES, Y, fit, raw, rows_for, saved, trained
from tests.fused import assert_same_sums

formats = pytest.mark.parametrize("format", ["cbm", "json"])


@formats
@pytest.mark.parametrize("name", RECIPES)
def test_models(name, format):
    theirs = trained(name)
    ours, X = leaves_py.load(saved(theirs, format)), rows_for(theirs)
    assert_array_equal(ours.predict(X, raw=True), raw(theirs, X))
    assert_array_equal(ours.predict(X.iloc[5].to_dict(), raw=True), raw(theirs, X)[5])
    assert_array_equal(ours.predict_leaf(X), theirs.calc_leaf_indexes(X, thread_count=1))
    assert list(ours.feature_names) == theirs.feature_names_
    # CatBoost's own exp is an approximation.
    if isinstance(theirs, catboost.CatBoostRegressor):
        assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-9)
    elif name == "multi-label":
        assert_allclose(ours.predict(X), theirs.predict_proba(X), rtol=1e-9)
    else:
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), rtol=1e-9, atol=1e-300)
        assert_array_equal(ours.predict_class(X), theirs.predict(X).ravel())


@pytest.mark.parametrize("name", ["deep", "combinations", "one-hot", "multiclass", "lossguide"])
def test_every_kernel(name, route):
    theirs = trained(name)
    X = rows_for(theirs)
    assert_array_equal(leaves_py.load(theirs).predict(X, raw=True), raw(theirs, X))


def test_the_recipes_use_every_kind_of_part():
    readings = [read_ensemble(trained(name)).forest.reading for name in ("combinations", "nan-max")]
    assert {kind for reading in readings for kind in reading.derived.part_kind} == set(PartKind)


@pytest.mark.parametrize("name", ["combinations", "nan-max", "one-hot"])
def test_any_number_of_rows_and_of_distinct_labels(name, instruction_set):
    theirs = trained(name)
    ours, few = (
        leaves_py.load(saved(theirs, "cbm")),
        rows_for(theirs).sample(4500, replace=True, random_state=0),
    )
    column = few.columns[theirs.get_cat_feature_indices()[0]]
    many = few.assign(**{column: np.where(np.arange(4500) % 3, np.arange(4500).astype(str), few[column])})
    for X in (few, many):
        expected = raw(theirs, X)
        for n_rows in (0, 1, 2, 7, 250, 2049, 4500):
            assert_array_equal(ours.predict(X[:n_rows], raw=True, threads=1), expected[:n_rows])
        assert_array_equal(ours.predict(X[:250].to_dict("records"), raw=True), expected[:250])


def test_values_at_the_borders():
    theirs = trained("numeric")
    X = np.zeros((600, 3))
    for feature, borders in theirs.get_borders().items():
        near = [
            np.nextafter(np.array(borders, t), t(way))
            for t in (np.float32, np.float64)
            for way in (-9e9, 9e9)
        ]
        X[:, feature] = np.resize(np.concatenate([borders, *near, [np.nan]]), len(X))
    assert_array_equal(leaves_py.load(theirs).predict(X), raw(theirs, X))
    assert_array_equal(
        leaves_py.load(theirs).predict(sparse.csr_array(X * (X > 1))), raw(theirs, X * (X > 1))
    )


def test_kinds_of_input():
    theirs = trained("combinations")
    ours, expected = leaves_py.load(theirs), raw(theirs, ROWS)
    as_categories = ROWS.astype(dict.fromkeys(["city", "shop", "day"], "category"))
    for X in (
        ROWS[ROWS.columns[::-1]],
        ROWS.astype({"shop": str}),
        ROWS.astype({"shop": float}),
        as_categories,
        pa.table(as_categories),
        pl.from_pandas(ROWS),
        ROWS.to_dict("records"),
        ROWS.to_dict("list"),
        ROWS.to_numpy(),
        ROWS.to_numpy().tolist(),
    ):
        assert_array_equal(ours.predict(X, raw=True, threads=2), expected)
    assert_array_equal(ours.predict(ROWS.to_dict("records")[:150], raw=True), expected[:150])
    assert (
        ours.predict(ROWS.to_numpy()[3], raw=True)
        == ours.predict(list(ROWS.iloc[3]), raw=True)
        == expected[3]
    )
    assert ours.predict(ROWS[:0]).shape == ours.predict(np.empty((0, 7))).shape == (0,)
    assert ours.feature_types[:2] == ("numeric", "str")


def test_more_labels_than_are_remembered():
    theirs, X = trained("one-hot"), ROWS.sample(80_000, replace=True, random_state=0)
    X["city"] = np.where(np.arange(len(X)) % 10, np.arange(len(X)).astype(str), X["city"])
    assert_array_equal(leaves_py.load(theirs).predict(X, raw=True, threads=2), raw(theirs, X))


def test_integer_categories_in_an_array_without_names():
    X = np.random.default_rng(0).integers(-2, 9, (len(Y), 3))
    theirs = fit(X[:, 0] % 3 + X[:, 1] % 2 + X[:, 2], X, cat_features=[0, 1])
    ours = leaves_py.load(theirs)
    assert ours.feature_names is None
    assert_array_equal(ours.predict(X), raw(theirs, X))
    assert ours.predict([True, 0, 2]) == raw(theirs, [True, 0, 2])


@pytest.mark.parametrize(("value", "message"), [(None, "no missing category"), (1.5, "strings or integers")])
def test_categories_that_catboost_refuses(value, message):
    rows = [ROWS.iloc[0].to_dict() | {"shop": shop} for shop in (1, value)]
    for X in (rows, pa.Table.from_pylist(rows)):
        with pytest.raises(InputError, match=f"'shop' is .* in row 1, .*{message}"):
            leaves_py.load(trained("one-hot")).predict(X)


@pytest.mark.parametrize("missing", [0, -1])
def test_a_missing_number_touches_only_numeric_features(missing):
    theirs, X = trained("combinations"), ROWS.assign(age=ROWS.age.fillna(missing))
    holes = X.assign(**{"age": ROWS.age, "unit count": X["unit count"].replace(missing, np.nan)})
    assert_array_equal(leaves_py.load(theirs, missing=missing).predict(X, raw=True), raw(theirs, holes))


def test_scale_bias_and_sums_of_models():
    theirs = catboost.sum_models([trained("Buckets"), trained("Counter")], weights=[0.3, 0.7])
    theirs.set_scale_and_bias(1.7, [0.1])
    ours = leaves_py.load(theirs)
    for rounds, options in {
        None: {},
        50: {"ntree_end": 50},
        range(9, 50): {"ntree_start": 9, "ntree_end": 50},
    }.items():
        assert_same_sums(
            ours.predict(ROWS, iterations=rounds), raw(theirs, ROWS, **options), of_products=True
        )


@formats
def test_a_probability_threshold_picks_the_class(format):
    theirs = fit(YES, loss_function="Logloss")
    theirs.set_probability_threshold(0.3)
    assert_array_equal(leaves_py.load(saved(theirs, format)).predict_class(ROWS), theirs.predict(ROWS))


def test_a_ranker():
    X = TRAIN[["age", "spend"]]
    theirs = catboost.CatBoostRanker(iterations=5, thread_count=1, verbose=0, allow_writing_files=False)
    theirs.fit(X, YES * 1, group_id=np.arange(len(X)) // 10)
    assert_array_equal(leaves_py.load(theirs).predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    "make",
    [
        lambda: fit(Y, simple_ctr=["Borders:TargetBorderCount=1", "Borders:TargetBorderCount=4"]),
        lambda: fit(np.c_[Y, -Y % 1], loss_function="MultiRMSE"),
        lambda: catboost.sum_models([trained("Borders"), trained("Counter")]),
    ],
)
def test_several_tables_for_one_combination_need_cbm(make):
    theirs = make()
    assert_array_equal(leaves_py.load(theirs).predict(ROWS), raw(theirs, ROWS))
    with pytest.raises(ModelError, match=r"save it as \.cbm"):
        leaves_py.load(saved(theirs, "json"))


def test_pickles_and_saved_copies(tmp_path):
    theirs = trained("multiclass")
    ours = leaves_py.load(pickle.dumps(theirs))
    ours.save(tmp_path / "model")
    for copy in (ours, pickle.loads(pickle.dumps(ours)), leaves_py.load(tmp_path / "model")):
        assert_array_equal(copy.predict(ROWS, raw=True), raw(theirs, ROWS))
        assert list(copy.classes) == ["a", "b", "c"]
