"""Dates, durations, periods and intervals, and Arrow's extension types."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor

import leaves_py
from leaves_py import InputError
from tests.inputs import shop

STEP = np.random.default_rng(0).integers(6, size=300)
Y = np.sin(2.0 * STEP)
SPANS = pd.to_timedelta(400 * STEP, "D")
DAYS = pd.Timestamp("1967-01-01") + SPANS
COLUMNS = {
    "bins": pd.cut(STEP, 4),
    "left-closed bins": pd.cut(STEP, [0, 2, 3, np.inf], right=False),
    "bins of days": pd.cut(DAYS, 3),
    "days": DAYS,
    "dates": DAYS.date,
    "moments": DAYS + pd.Timedelta(1, "ns"),
    "zoned": DAYS.tz_localize("Europe/Rome"),
    "durations": SPANS,
    **{unit: DAYS.to_period(unit) for unit in ("Y", "Q-MAR", "M", "W", "W-TUE", "D", "2h", "min")},
}


@pytest.mark.parametrize("name", COLUMNS)
def test_as_labels(name):
    frame = pd.DataFrame({"when": pd.Categorical(COLUMNS[name])})
    theirs = HistGradientBoostingRegressor(max_iter=3).fit(frame, Y)
    stored = pickle.dumps(leaves_py.load(pickle.dumps(theirs), unseen="error"))
    plain = frame.astype(frame["when"].cat.categories.dtype)
    inputs = [frame, plain, frame.astype(object), frame.to_dict("records"), pa.table(frame), pa.table(plain)]
    if name != "moments":  # Python's dates, which Polars gives, end at microseconds
        inputs += [pl.from_arrow(pa.table(plain)), {"when": list(map(str, frame["when"]))}]
    for model in (leaves_py.load(theirs), pickle.loads(stored)):
        for rows in inputs:
            assert_array_equal(model.predict(rows), theirs.predict(frame))
        with pytest.raises(InputError, match="'when' is 3 in row 0, but its labels are"):
            model.predict({"when": 3})


@pytest.mark.parametrize("name", ["bins", "days", "zoned", "durations", "M"])
def test_as_labels_with_holes(name):
    frame = pd.DataFrame({"when": pd.Categorical(COLUMNS[name])})[STEP != 2].reindex(range(len(Y)))
    theirs = HistGradientBoostingRegressor(max_iter=3).fit(frame, Y + 9 * (STEP == 2))
    model = pickle.loads(pickle.dumps(leaves_py.load(pickle.dumps(theirs))))
    for rows in (frame, frame.to_dict("records"), pa.table(frame)):
        assert_array_equal(model.predict(rows), theirs.predict(frame))


@pytest.mark.parametrize("name", ["bins", "days", "M"])
def test_as_labels_that_the_user_gives(name):
    column = pd.Categorical(COLUMNS[name])
    booster = shop.train("lightgbm", column.codes[:, None], Y, categorical=[0])
    model = leaves_py.load(booster, feature_names=["when"], categories={"when": column.categories})
    assert_array_equal(model.predict({"when": column}), booster.predict(column.codes[:, None]))


@pytest.mark.parametrize("name", ["days", "zoned", "durations"])
def test_scikit_learn_counts_times_that_are_its_only_features(name):
    frame = pd.DataFrame({"when": COLUMNS[name]})
    theirs = RandomForestRegressor(3).fit(frame, Y)
    for rows in (frame, frame.assign(other="ignored"), np.asarray(pa.array(frame["when"]))[:, None]):
        assert_array_equal(leaves_py.load(theirs).predict(rows), theirs.predict(frame))


def unregistered(name, storage, settings=""):
    """As a table is read from a file in a process that does not know the type."""
    metadata = {"ARROW:extension:name": name, "ARROW:extension:metadata": settings}
    return pa.table([storage], pa.schema([pa.field("x", storage.type, metadata=metadata)]))


def test_an_extension_type_is_not_its_storage():
    model = shop.one_tree("lightgbm", [0, 1, 5], [1, 2, 3])
    periods = pa.table(pd.DataFrame({"x": COLUMNS["M"]}))
    money = unregistered("money.cents", pa.array([5]))
    tables = [periods, pa.table(periods.to_pandas().astype("category")), money, pl.from_arrow(money)]
    for rows in (*tables, periods.to_batches()[0], periods.to_pandas(types_mapper=pd.ArrowDtype)):
        with pytest.raises(InputError, match=r"is (19..-..|of the Arrow type 'money.cents') in row 0"):
            model.predict(rows)
    flags = unregistered("arrow.bool8", pa.array([0, 5], pa.int8()))
    assert_array_equal(model.predict(flags), model.predict([[0], [1]]))
