"""Every kind of frame and column gives the trainer's scores for the pandas frame."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import leaves_py
from leaves_py import InputError
from tests.inputs import shop

both = pytest.mark.parametrize("trainer", shop.TRAINERS)
LABELLED = ["city", "plan"]


def pandas_as(numbers, labels):
    def convert(frame):
        frame = frame.astype(dict.fromkeys(LABELLED, object)).astype(dict.fromkeys(LABELLED, labels))
        return frame.astype({"age": numbers})

    return convert


def polars_as(numbers, labels):
    types = {"age": numbers, "city": labels or pl.Enum(shop.CITIES[::-1]), "plan": labels or pl.String}
    return lambda frame: pl.DataFrame(shop.records(frame)).cast(types)


def arrow_as(numbers, labels):
    schema = pa.schema({"age": numbers, "spend": pa.float64(), "city": labels, "plan": labels})
    return lambda frame: pa.Table.from_pylist(shop.records(frame)).cast(schema)


def in_chunks(frame):
    table = arrow_as(pa.float64(), pa.string())(frame)
    parts = [table[start:stop] for start, stop in [(0, 3), (3, 3), (3, 700), (700, len(frame))]]
    parts = [part.set_column(2, "city", part["city"].dictionary_encode()) for part in parts]
    return pa.concat_tables(parts)


FRAMES = {
    "pandas": lambda frame: frame,
    "pandas-afresh": pandas_as("Float64", "category"),
    "pandas-object": pandas_as(object, object),
    "pandas-str": pandas_as("float32", "str"),
    "pandas-python-strings": pandas_as("Int16", "string[python]"),
    "pandas-arrow": pandas_as("double[pyarrow]", pd.ArrowDtype(pa.string())),
    "pandas-sparse": pandas_as(pd.SparseDtype(float), "string"),
    "pandas-numbers-as-categories": pandas_as("category", "category"),
    "polars-string": polars_as(pl.Float64, pl.String),
    "polars-categorical": polars_as(pl.UInt8, pl.Categorical),
    "polars-enum": polars_as(pl.Int64, None),
    "polars-decimal": polars_as(pl.Decimal(9, 2), pl.Binary),
    "arrow-string": arrow_as(pa.int32(), pa.string()),
    "arrow-large": arrow_as(pa.float16(), pa.large_string()),
    "arrow-view": arrow_as(pa.uint64(), pa.string_view()),
    "arrow-dictionary": arrow_as(pa.decimal128(9, 2), pa.dictionary(pa.int8(), pa.string())),
    "arrow-batch": lambda frame: pa.RecordBatch.from_pandas(frame),
    "arrow-chunks": in_chunks,
    "records": shop.records,
    "structured": lambda frame: frame.to_records(index=False),
}


@both
@pytest.mark.parametrize("kind", FRAMES)
def test_kinds_of_frame_whole_and_sliced(trainer, kind):
    model, X = shop.model(trainer), FRAMES[kind](shop.frame())
    for part in (slice(0, 2000), slice(5, 6), slice(11, 90), slice(677, 1401), slice(9, 9)):
        assert_array_equal(model.predict(X[part], raw=True), shop.expected(trainer)[part])


@pytest.mark.parametrize("kind", FRAMES)
def test_blocks_of_a_long_frame_on_threads(kind):
    X = FRAMES[kind](pd.concat([shop.frame()] * 5, ignore_index=True))
    found = shop.model("lightgbm").predict(X, raw=True, threads=2)
    assert_array_equal(found, np.tile(shop.expected("lightgbm"), 5))


@pytest.mark.parametrize("make", [list, tuple, np.array, pd.Series, pd.array, pl.Series, pa.array])
def test_dict_of_columns(make):
    rows = shop.records(shop.frame())
    X = {name: make([row[name] for row in rows]) for name in rows[0]} | {"request": 7}
    assert_array_equal(shop.model("xgboost").predict(X, raw=True), shop.expected("xgboost"))


@both
@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist, list])
def test_columns_are_matched_by_name(trainer, make):
    frame = shop.frame()[["spend", "age", "plan", "city"]].assign(when=datetime.date(2020, 1, 1), note="x")
    model = shop.model(trainer)
    assert_array_equal(model.predict(make(shop.records(frame)), raw=True), shop.expected(trainer))
    with pytest.raises(InputError, match="lacks the feature 'plan'"):
        model.predict(make(shop.records(frame.drop(columns="plan"))))


@both
def test_a_row_cast_to_category_afresh_scores_as_in_its_batch(trainer):
    model = shop.model(trainer)
    for number, row in enumerate(shop.records(shop.frame())[:60]):
        alone = pd.DataFrame([row]).astype(dict.fromkeys(LABELLED, "category"))
        assert model.predict(alone, raw=True).tolist() == [shop.expected(trainer)[number]]


def test_strided_frames():
    assert_array_equal(
        shop.model("xgboost").predict(shop.frame()[::-3], raw=True), shop.expected("xgboost")[::-3]
    )


def test_a_repeated_column_is_refused_only_if_it_is_a_feature():
    model, frame = shop.model("xgboost"), shop.frame().assign(note=1)
    assert len(model.predict(frame[[*frame, "note"]])) == len(frame)
    with pytest.raises(InputError, match="more than one column for 'age'"):
        model.predict(frame[[*frame, "age"]])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, dict])
@pytest.mark.parametrize("value", ["31", datetime.datetime(2020, 1, 1), datetime.timedelta(3), [1.0]])
def test_a_column_that_is_no_number_is_named(make, value):
    X = make({"age": [None, value], "spend": [1, 2], "city": ["rome"] * 2, "plan": ["pro"] * 2})
    with pytest.raises(InputError, match=r"'age' is .* in row 1"):
        shop.model("lightgbm").predict(X)


def test_polars_objects_nulls_and_wide_integers():
    model = shop.model("lightgbm")
    X = pl.DataFrame({"age": pl.Series([Decimal(31)], dtype=pl.Object), "city": [None], "plan": ["pro"]})
    X = X.with_columns(spend=pl.lit(2, pl.Int128))
    assert model.predict(X)[0] == model.predict({"age": 31, "spend": 2, "city": None, "plan": "pro"})


def test_columns_of_unequal_length_and_lazy_frames_are_refused():
    model, columns = shop.model("xgboost"), {"age": [1], "spend": [1], "city": ["rome"], "plan": ["pro"]}
    with pytest.raises(InputError, match="'spend' has 2 rows, but 'age' has 1"):
        model.predict(columns | {"spend": [1, 2]})
    with pytest.raises(InputError, match="collect"):
        model.predict(pl.LazyFrame(columns))


@both
def test_frames_by_position(trainer):
    X = np.random.default_rng(0).normal(size=(300, 3))
    booster = shop.train(trainer, X, X.sum(axis=1))
    unnamed, named = leaves_py.load(booster), leaves_py.load(booster, feature_names=["a", "b", "c"])
    frame, expected = pd.DataFrame(X, columns=["c", "b", "a"]), shop.scores(booster, X)
    assert_array_equal(unnamed.predict(frame), expected)
    assert_array_equal(unnamed.predict(pl.from_pandas(frame)), expected)
    assert_array_equal(named.predict(pd.DataFrame(X)), expected)
    assert_array_equal(named.predict(frame), shop.scores(booster, X[:, ::-1].copy()))
    with pytest.raises(InputError, match=r"2 columns.* 3 features"):
        unnamed.predict(frame[["a", "b"]])
    for dicts in ({"a": 1, "b": 2, "c": 3}, [{"a": 1, "b": 2, "c": 3}], frame.to_dict("list")):
        with pytest.raises(InputError, match="feature_names="):
            unnamed.predict(dicts)


@both
@pytest.mark.parametrize("names", [["unit count", "a_b c", "d"], [2, 0, 1], [10, 20, 30]])
def test_names_as_the_trainer_stored_them(trainer, names):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=names)
    booster = shop.train(trainer, frame, shop.target(frame))
    model, expected = leaves_py.load(booster), shop.scores(booster, frame)
    for X in (frame[sorted(names)], frame.set_axis(model.feature_names, axis=1), frame):
        assert_array_equal(model.predict(X), expected)
        assert [model.predict(row) for row in shop.records(X[:3])] == list(expected[:3])


def test_tiny_values_are_flushed_as_lightgbm_does():
    frame = pd.DataFrame({"x": np.tile([-1.0, 0, 1], 50)})
    booster = shop.train("lightgbm", frame, frame["x"])
    tiny = pd.DataFrame({"x": [-float(np.float32(1e-35)), 1e-36]})
    assert booster.predict(tiny)[0] != booster.predict(pa.table(tiny))[0]
    for X in (tiny, pa.table(tiny)):
        assert_array_equal(leaves_py.load(booster).predict(X), booster.predict(X))


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", "int32", "uint32", "int64", "float32", "float64"]
)
def test_nulls_at_any_bit_offset(dtype):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((600, 1)) < 0.3, np.nan, rng.integers(2, size=(600, 1)))
    booster = shop.train("lightgbm", X, np.nan_to_num(X[:, 0], nan=3))
    model, column = leaves_py.load(booster), pa.array(X[:, 0], from_pandas=True).cast(dtype)
    for start in range(10):
        table = pa.table({"x": pa.chunked_array([column[start:20], column[20:]])})
        assert_array_equal(model.predict(table), booster.predict(X[start:]))
