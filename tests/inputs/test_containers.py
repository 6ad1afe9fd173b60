"""Less usual containers, and the names of their columns."""

import pickle
import re

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from numpy.testing import assert_array_equal
from sklearn.ensemble import RandomForestRegressor

import leaves_py
from leaves_py import InputError
from tests.inputs import shop

X = np.random.default_rng(0).normal(size=(200, 3))
Y = X @ [1, 2, 3]
ROW = {"age": 30, "spend": 0, "city": "rome", "plan": "pro"}
NAMES = {
    "positions": [0, 1, 2],
    "numbers": [2, 0, 1],
    "fractions": [0.5, 1.5, 2.0],
    "levels": pd.MultiIndex.from_tuples([("a", "x"), ("a", "y"), ("b", 1)]),
    "bytes": [b"a", b"b", b"c"],
    "days": pd.date_range("2020", periods=3),
}


class Tensor:
    """Like PyTorch's, whose items are tensors too."""

    def __init__(self, values):
        self._values, self.ndim, self.shape = values, values.ndim, values.shape

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self._values)

    def __iter__(self):
        return map(Tensor, self._values)


class Stream:
    def __init__(self, source):
        self.__arrow_c_stream__ = source.__arrow_c_stream__


def test_tensors():
    booster = shop.train("xgboost", X, Y)
    model, expected = leaves_py.load(booster), shop.scores(booster, X)
    assert_array_equal(model.predict(Tensor(X)), expected)
    assert_array_equal(model.predict(list(Tensor(X))), expected)
    assert model.predict(Tensor(X[0])) == model.predict(list(Tensor(X[0]))) == expected[0]


def test_objects_with_only_an_arrow_stream():
    model, table = shop.model("xgboost"), pa.table(shop.frame())
    columns = {name: Stream(table[name]) for name in table.column_names}
    for rows in (Stream(table), Stream(table.to_reader(300)), table.to_reader(), columns):
        assert_array_equal(model.predict(rows, raw=True), shop.expected("xgboost"))
    with pytest.raises(InputError, match="does not give a table"):
        model.predict(columns["age"])


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("n_rows", [0, 1, 5000])
def test_a_scalar_beside_columns_stands_for_every_row(make, n_rows):
    model, user = shop.model("lightgbm"), {"age": None, "plan": "pro", "note": [1, 2]}
    offers = {"spend": [0.5, 9.0] * n_rows, "city": ["rome", "oslo"] * n_rows}
    pair = model.predict([user | {"spend": 0.5, "city": "rome"}, user | {"spend": 9.0, "city": "oslo"}])
    found = model.predict(user | {name: make(values) for name, values in offers.items()})
    assert_array_equal(found, np.tile(pair, n_rows))


def test_series_with_different_indexes_are_refused():
    model, frame = shop.model("lightgbm"), shop.frame()
    series = dict(frame.items()) | {"age": frame["age"][::-1]}
    with pytest.raises(InputError, match=r"different indexes.*DataFrame"):
        model.predict(series)
    assert_array_equal(model.predict(pd.DataFrame(series).sort_index(), raw=True), shop.expected("lightgbm"))


@pytest.mark.parametrize("names", NAMES)
def test_names_that_are_not_strings(names):
    frame = pd.DataFrame(X, columns=NAMES[names])
    turned = frame.iloc[:, ::-1]
    by_name = catboost.CatBoostRegressor(5, verbose=0, thread_count=1, allow_writing_files=False)
    for theirs in (by_name.fit(frame, Y), RandomForestRegressor(3).fit(frame, Y)):
        assert_array_equal(leaves_py.load(theirs).predict(turned), theirs.predict(turned))
    theirs = xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(frame, Y)
    assert_array_equal(leaves_py.load(theirs).predict(turned), theirs.predict(frame))


@pytest.mark.filterwarnings("ignore")
def test_lightgbm_reads_objects_as_its_booster_or_wrapper_does():
    days = np.c_[20_200_000 + np.arange(400) % 100, np.arange(400)]
    wrapper = lightgbm.LGBMRegressor(verbose=-1, n_estimators=20).fit(pd.DataFrame(days), days[:, 0] % 3)
    objects = days.astype(object)
    assert (wrapper.predict(objects) != wrapper.booster_.predict(objects)).any()
    for theirs in (wrapper, wrapper.booster_):
        for model in (leaves_py.load(theirs), leaves_py.load(pickle.dumps(theirs))):
            assert_array_equal(model.predict(objects), theirs.predict(objects))
            assert model.predict(objects[1]) == theirs.predict(objects)[1]
            assert_array_equal(model.predict(days.tolist()), theirs.predict(days.astype(float)))


def test_absent_one_hot_columns_are_not_to_be_filled_with_none():
    raw = shop.frame()[["spend", "plan"]]
    expanded = pd.get_dummies(raw)
    booster = shop.train("xgboost", expanded, shop.target(raw))
    with pytest.raises(InputError, match="a one-hot column holds 0 for other labels, never a null"):
        leaves_py.load(booster).predict({"spend": 1, "plan_pro": True})
    with pytest.raises(InputError, match=re.escape("dummies=['plan']")) as caught:
        leaves_py.load(booster).predict(raw)
    assert caught.value.option == "dummies"
    assert_array_equal(leaves_py.load(booster, dummies=["plan"]).predict(raw), shop.scores(booster, expanded))


def test_an_error_says_where_it_is():
    with pytest.raises(InputError) as caught:
        shop.model("xgboost").predict([ROW, ROW | {"city": "zurich"}])
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.row, error.feature, error.option) == (1, "city", "unseen")
        assert str(error) == str(caught.value)
        assert "'zurich' in line 3, a label" in str(error.placed("line 3"))
