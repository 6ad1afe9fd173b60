"""Each remedy that an error about input suggests, followed to the trainer's answer."""

import ast
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor

import leaves_py
from leaves_py import InputError
from tests.inputs import shop
from tests.inputs.test_containers import Stream
from tests.inputs.test_labels import ROW, trained, without_labels


def refused(model, rows, remedy):
    with pytest.raises(InputError, match=re.escape(remedy)) as caught:
        model.predict(rows)
    return caught.value


def test_scoring_an_unseen_label_as_missing():
    refused(shop.model("xgboost"), ROW | {"city": "zurich"}, "load with unseen='missing'")
    found = shop.model("xgboost", unseen="missing").predict(ROW | {"city": "zurich"})
    assert found == shop.model("xgboost").predict(ROW | {"city": None})


def test_naming_the_features():
    X = np.random.default_rng(0).normal(size=(100, 2))
    booster, row = shop.train("xgboost", X, X.sum(axis=1)), {"b": X[0, 1], "a": X[0, 0]}
    refused(leaves_py.load(booster), row, "feature_names=[...], or pass the values in training order")
    named = leaves_py.load(booster, feature_names=["a", "b"])
    assert named.predict(row) == leaves_py.load(booster).predict(list(X[0])) == shop.scores(booster, X)[0]


def test_renaming_two_features_of_one_name():
    booster, frame = trained(a=[0.5, 1.5], b=[2.5, 3.5])
    twins = booster.model_to_string().replace("feature_names=a b", "feature_names=a a").encode()
    refused(leaves_py.load(twins), frame, "Pass an array, or load it with feature_names=[...]")
    assert_array_equal(leaves_py.load(twins).predict(frame.to_numpy(float)), booster.predict(frame))
    assert_array_equal(leaves_py.load(twins, feature_names=["a", "b"]).predict(frame), booster.predict(frame))


@pytest.mark.parametrize("trainer", shop.TRAINERS)
def test_giving_labels_or_codes(trainer):
    data, frame = without_labels(trainer), shop.frame()
    refused(leaves_py.load(data), frame, "categories={'city': [its labels in training order], ...}")
    refused(leaves_py.load(data), frame.to_numpy(), "Labels need a frame or a dict")
    model = leaves_py.load(data, categories={"city": shop.CITIES, "plan": range(3)})
    mixed = frame.assign(plan=frame["plan"].cat.codes)
    assert_array_equal(model.predict(mixed, raw=True), shop.expected(trainer))
    assert_array_equal(leaves_py.load(data).predict(shop.codes(frame), raw=True), shop.expected(trainer))


def test_settling_lightgbms_lists_in_either_way():
    booster, frame = trained(kids=range(12), shop=pd.Categorical(range(100, 112)))
    rows = shop.records(frame)
    error = refused(leaves_py.load(booster), rows, "giving range(n) for a column of plain codes")
    for categories in (ast.literal_eval(error.remedy.partition("they are ")[2]), {"kids": range(12)}):
        assert_array_equal(
            leaves_py.load(booster, categories=categories).predict(rows), booster.predict(frame)
        )


def test_correcting_a_guess_at_string_labels():
    size = pd.Categorical(["s", "m", "l"], ["s", "m", "l"], ordered=True)
    booster, frame = trained(size=size, zone=[0, 1, 2], categorical=["zone"])
    coded = frame.assign(size=frame["size"].cat.codes)
    refused(leaves_py.load(booster), coded, "load with categories= if these are not its labels")
    model = leaves_py.load(booster, categories={"size": range(3), "zone": range(3)})
    assert_array_equal(model.predict(coded), booster.predict(frame))


def test_other_containers():
    model, frame, expected = shop.model("lightgbm"), shop.frame(), shop.expected("lightgbm")
    lazy, series = pl.from_pandas(frame).lazy(), dict(frame.items()) | {"age": frame["age"].rename(str)}
    doubled = pd.concat([frame, frame["age"]], axis=1)
    for wrong, remedy, right in (
        (lazy, "Call collect()", lazy.collect()),
        (series, "pass their to_numpy()", {name: column.to_numpy() for name, column in series.items()}),
        (doubled, "Keep one", doubled.iloc[:, :-1]),
        (iter(shop.records(frame)), "a list of rows", shop.records(frame)),
    ):
        refused(model, wrong, remedy)
        assert_array_equal(model.predict(right, raw=True), expected)


def test_a_stream_of_a_rare_type():
    model, cents = shop.model("lightgbm"), pa.chunked_array([[1, 2]], pa.decimal128(3))
    refused(model, ROW | {"spend": Stream(cents)}, "Pass a PyArrow array")
    assert_array_equal(model.predict(ROW | {"spend": cents}), model.predict(ROW | {"spend": [1, 2]}))


def test_dense_input_for_labels():
    X = np.random.default_rng(0).integers(3, size=(100, 2)) * 10
    theirs = HistGradientBoostingRegressor(max_iter=2, categorical_features=[0]).fit(X, X.sum(axis=1))
    refused(leaves_py.load(theirs), sparse.csr_array(X), "needs dense input")
    assert_array_equal(leaves_py.load(theirs).predict(X), theirs.predict(X))
