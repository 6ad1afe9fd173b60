"""Rows as Python objects."""

import gc
import subprocess
import sys
import weakref
from collections import OrderedDict, defaultdict
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from types import MappingProxyType

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import leaves_py
from leaves_py import InputError, loading
from tests.inputs import shop

both = pytest.mark.parametrize("trainer", shop.TRAINERS)
ROW = {"age": 30, "spend": 0, "city": "rome", "plan": "pro"}


@both
def test_one_row_gives_its_batch_score_without_a_row_axis(trainer):
    model, frame = shop.model(trainer), shop.frame()[:40]
    backwards, codes = frame[frame.columns[::-1]], shop.codes(frame)
    kinds = [
        shop.records(backwards),
        [MappingProxyType(row) for row in shop.records(backwards)],
        [OrderedDict(row) for row in backwards.to_dict("records")],
        [row for _, row in backwards.iterrows()],
        list(backwards.itertuples()),
        list(backwards.to_records()),
        list(codes),
        codes.tolist(),
        [tuple(row) for row in codes],
    ]
    for rows in kinds:
        alone = [model.predict(row, raw=True) for row in rows]
        assert np.shape(alone) == (40,)
        assert_array_equal(alone, shop.expected(trainer)[:40])
        assert_array_equal(model.predict(rows, raw=True), alone)
        assert_array_equal(model.predict(rows * 10, raw=True), alone * 10)


def test_a_request_imports_no_frame_library(tmp_path):
    shop.booster("lightgbm").save_model(tmp_path / "model")
    code = (
        f"import sys, leaves_py; model = leaves_py.load(sys.argv[1]); print(model.predict({ROW}));"
        f"model.predict([{ROW}] * 999); model.predict({ {key: [value] for key, value in ROW.items()} });"
        "assert not {'pandas', 'polars', 'pyarrow', 'scipy', 'lightgbm'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model"])
    assert float(printed) == shop.model("lightgbm").predict(pd.DataFrame([ROW]))[0]


@pytest.mark.parametrize(
    "age",
    [
        30.0,
        np.int8(30),
        np.float32(30),
        np.float16(30),
        Decimal(30),
        Fraction(30),
        np.array(30),
        pa.scalar(30),
    ],
)
def test_kinds_of_number(age):
    model = shop.model("lightgbm")
    assert model.predict(ROW | {"age": age}) == model.predict(ROW) != model.predict(ROW | {"age": 80})


@pytest.mark.parametrize(
    "city", [np.str_("rome"), b"rome", StrEnum("City", ["rome"]).rome, pa.scalar("rome")]
)
def test_kinds_of_text(city):
    model = shop.model("xgboost")
    assert model.predict(ROW | {"city": city}) == model.predict(ROW)


@both
@pytest.mark.parametrize(
    "hole", [None, np.nan, np.float32("nan"), pd.NA, pd.NaT, Decimal("NaN"), np.ma.masked]
)
def test_kinds_of_missing_value(trainer, hole):
    model = shop.model(trainer)
    assert model.predict(ROW | {"age": hole, "city": hole}) == model.predict(np.array([np.nan, 0, np.nan, 1]))


def test_an_integer_beyond_floats_is_infinite():
    model = shop.model("lightgbm")
    assert model.predict(ROW | {"age": -(10**400)}) == model.predict(ROW | {"age": -np.inf})


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({}, "lacks the features 'age', 'spend', 'city', 'plan'"),
        (
            [ROW, {"age": 1, "spend": 1, "city": None, "Plan": "pro"}],
            r"row 1 lacks .*'plan' \(but has 'Plan'",
        ),
        (defaultdict(float, age=1, spend=1, city=None), "lacks the feature 'plan'"),
        ([ROW] * 300 + [ROW | {"age": "30"}], "'age' is '30' in row 300, but the model needs a number"),
        (ROW | {"spend": 1j}, "'spend' is 1j"),
        (ROW | {"spend": np.timedelta64(1, "s")}, "'spend' is .*needs a number"),
        (ROW | {"spend": [[1]]}, r"'spend' is \[1\]"),
        (ROW | {"city": "\ud800"}, "'city' is .* not valid UTF-8"),
        ([ROW, [1, 2, 3, 1]], "row 1 is .* but the first row is a dict"),
        ([[1, 2, 3, 1], 5], "row 1 is 5"),
        ([[1, 2, 3, 1], [1, 2, 3]], "row 1 has 3 values, but the model has 4 features"),
        ([1, 2, 3], "3 values, but the model has 4"),
        ([30, 0, "rome", "pro"], "'city' is 'rome' .* category code"),
        ("rows.csv", "Pass an array"),
        (None, "Pass an array"),
        (iter([ROW]), "Pass an array"),
    ],
)
def test_faults_are_named(X, message):
    with pytest.raises(InputError, match=message):
        shop.model("lightgbm").predict(X)


def test_no_rows():
    assert shop.model("xgboost").predict([]).shape == (0,)


def test_reading_leaks_no_reference():
    model, city = shop.model("lightgbm"), "".join(["ro", "me"])
    row = ROW | {"city": city}
    before = sys.getrefcount(city), sys.getrefcount(row)
    for X in (row, [row] * 5, [row] * 500, {key: [value] for key, value in row.items()}):
        model.predict(X)
    del X
    assert (sys.getrefcount(city), sys.getrefcount(row)) == before


def test_an_encoder_frees_its_model_without_the_cycle_collector():
    ensemble = loading.read_ensemble(shop.booster("lightgbm"))
    encoder, alive = leaves_py.Model(ensemble)._encoder, weakref.ref(ensemble.schema)
    encoder.at_once(ROW)
    gc.disable()
    try:
        del encoder, ensemble
        assert alive() is None
    finally:
        gc.enable()


def test_a_row_that_is_still_held_is_not_overwritten():
    encoder = leaves_py.load(shop.booster("lightgbm"))._encoder
    rows = [encoder.at_once(ROW | {"age": age})[None] for age in (1, 2)]
    assert [row[0, 0] for row in rows] == [1, 2]
