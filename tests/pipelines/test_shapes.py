"""The ways in which people put columns together, each against the live object."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import ensemble
from sklearn.compose import make_column_selector
from sklearn.compose import make_column_transformer as columns
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
)

import leaves_py
from tests.pipelines.tables import HOLED, NUMBERS, assert_same, boosted, light, table

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS, TARGET = table()
TEXTS = ["city", "plan", "job"]
NARROW = ROWS.astype({"income": np.float32, "score": np.float32, "age": np.uint8})
CATEGORIES = ROWS.astype(dict.fromkeys([*TEXTS, "level"], "category"))
LARGE = (ROWS[["age", "level"]] + 2**30).set_axis([7, 3], axis=1)


def hot(**options):
    return OneHotEncoder(sparse_output=False, **options)


def rescaled():
    """The second scaler computes in float32 only if a frame lies between the two."""
    first = columns((StandardScaler(), ["income"]), ("passthrough", ["score", "debt", "member"]))
    return make_pipeline(first, columns((MinMaxScaler(), [0, 1]), remainder="passthrough"))


SHAPES = {
    "a remainder of truth values": (columns((hot(), TEXTS), remainder="passthrough"), NARROW),
    "chosen by dtype": (
        columns(
            (StandardScaler(), make_column_selector(dtype_include="number")),
            (
                make_pipeline(SimpleImputer(strategy="constant"), hot()),
                make_column_selector(dtype_include="category"),
            ),
            (MinMaxScaler(), make_column_selector(dtype_include="datetime")),
        ),
        CATEGORIES,
    ),
    "stated labels": (
        columns(
            (OrdinalEncoder(categories=[["team", "none", "pro", "free"]]), ["plan"]),
            (hot(categories=[["oslo", "rome"]], handle_unknown="ignore"), ["city"]),
            (hot(drop=[10, True]), ["level", "member"]),
        ),
        ROWS.assign(day=pd.Timestamp("2024-01-01")),
    ),
    "slices of an array": (
        columns(
            (StandardScaler(), slice(2, 4)), (hot(), slice(-4, None, -4)), (SimpleImputer(), slice(7, 8))
        ),
        ROWS.to_numpy(),
    ),
    "one column as labels and as a number": (
        columns((hot(), ["level"]), (StandardScaler(), ["level"])),
        ROWS,
    ),
    "bins of codes": (make_pipeline(columns((OrdinalEncoder(), TEXTS)), SimpleImputer(), hot()), ROWS),
    "a union that drops and passes": (
        FeatureUnion(
            [("a", "drop"), ("b", "passthrough"), ("c", SimpleImputer())], transformer_weights={"c": 3}
        ),
        ROWS[HOLED],
    ),
    "float32 through an array": (rescaled(), NARROW),
    "float32 through a frame": (rescaled().set_output(transform="pandas"), NARROW),
    "polars between": (
        columns((hot(), TEXTS[:2]), (StandardScaler(), HOLED)).set_output(transform="polars"),
        ROWS,
    ),
    "large integers": (columns(("passthrough", [0, 1])), LARGE),
    "a function of small integers": (FunctionTransformer(np.log1p), NARROW[["age", "income"]]),
    "nullable columns": (
        columns((make_pipeline(SimpleImputer(), StandardScaler()), HOLED + NUMBERS), (hot(), ["level"])),
        ROWS.convert_dtypes(),
    ),
}


@pytest.mark.parametrize("trees", [boosted, light])
@pytest.mark.parametrize("name", SHAPES)
def test_shapes(name, trees):
    step, rows = SHAPES[name]
    pipeline = make_pipeline(sklearn.clone(step), trees()).fit(rows, TARGET)
    assert_same(leaves_py.load(pickle.dumps(pipeline)), pipeline, rows)


def test_frames_by_the_global_setting():
    with sklearn.config_context(transform_output="pandas"):
        pipeline = make_pipeline(rescaled(), boosted()).fit(NARROW, TARGET)
        assert_same(leaves_py.load(pickle.dumps(pipeline)), pipeline, NARROW)


def test_wrappers_inside_and_outside():
    def prepared(*steps):
        numbers = make_pipeline(SimpleImputer(), StandardScaler())
        return make_pipeline(columns((OneHotEncoder(), TEXTS), (numbers, HOLED), sparse_threshold=1), *steps)

    scaled = make_pipeline(StandardScaler(with_mean=False), boosted())
    members = [("a", prepared(boosted())), ("b", make_pipeline(columns((hot(), ["level"])), Ridge()))]
    for model in (
        prepared(GridSearchCV(scaled, {"xgbregressor__max_depth": [2]}, cv=2)),
        prepared(ensemble.BaggingRegressor(boosted(), 3, max_features=0.5)),
        prepared(ensemble.VotingRegressor([("a", scaled), ("b", Ridge())])),
        ensemble.StackingRegressor(members, cv=2),
    ):
        expected = model.fit(ROWS, TARGET).predict(ROWS)
        np.testing.assert_allclose(leaves_py.load(model).predict(ROWS), expected, atol=1e-5)
