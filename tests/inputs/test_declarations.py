"""Every trainer, every way to declare a feature, and every type of column: the trainer's answer or a remedy.

The feature holds the months 1 to 12, whose codes are 0 to 11, so taking one for the other changes answers.
"""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from numpy.testing import assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor

import leaves_py
from leaves_py import InputError
from tests.inputs import shop

MONTHS = list(range(1, 13))
_random = np.random.default_rng(0)
PLAIN = pd.DataFrame({"size": _random.choice([-1, 40], 400), "month": _random.choice(MONTHS, 400)})
LABELLED = PLAIN.astype({"month": "category"})
ORDERED = PLAIN.astype({"month": pd.CategoricalDtype(MONTHS, ordered=True)})
Y = (PLAIN["size"] > 0) + 3 * np.sin(2.0 * PLAIN["month"])


def by_xgboost(frame, types=None, rounds=slice(None)):
    rows = xgboost.DMatrix(frame, Y, feature_types=types, enable_categorical=True)
    booster = xgboost.train({"nthread": 1}, rows, 6)
    booster = booster if rounds == slice(None) else booster[rounds]
    return booster, booster.predict(rows)


def by_lightgbm(frame, categorical="auto"):
    booster = shop.train("lightgbm", frame, Y, 6, categorical)
    return booster, booster.predict(frame)


def by_lightgbm_from_a_binary_dataset(folder):
    lightgbm.Dataset(LABELLED, Y, params={"verbose": -1}).save_binary(folder / "rows.bin")
    settings = {"verbose": -1, "min_data_per_group": 5}
    booster = lightgbm.train(settings, lightgbm.Dataset(folder / "rows.bin"), 6)
    return booster, booster.predict(LABELLED)


def by_estimator(estimator, frame):
    return estimator.fit(frame, Y), estimator.predict(frame)


def by_catboost(frame, categorical):
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return by_estimator(catboost.CatBoostRegressor(10, cat_features=categorical, **quiet), frame)


def by_histograms(frame, categorical):
    return by_estimator(HistGradientBoostingRegressor(max_iter=4, categorical_features=categorical), frame)


# How to train; and what `categories=` must say, where the file cannot.
DECLARATIONS = {
    "xgboost-number": (lambda _: by_xgboost(PLAIN), None),
    "xgboost-category": (lambda _: by_xgboost(LABELLED), None),
    "xgboost-category-typed-q": (lambda _: by_xgboost(LABELLED, ["q", "q"]), None),
    "xgboost-codes": (lambda _: by_xgboost(PLAIN, ["q", "c"]), range(13)),
    "xgboost-slice": (lambda _: by_xgboost(LABELLED, rounds=slice(4)), MONTHS),
    "lightgbm-number": (lambda _: by_lightgbm(PLAIN), None),
    "lightgbm-category": (lambda _: by_lightgbm(LABELLED), None),
    "lightgbm-ordered": (lambda _: by_lightgbm(ORDERED), None),
    "lightgbm-codes": (lambda _: by_lightgbm(PLAIN, ["month"]), None),
    "lightgbm-array-of-codes": (lambda _: by_lightgbm(PLAIN.to_numpy(), [1]), range(13)),
    "lightgbm-binary-dataset": (by_lightgbm_from_a_binary_dataset, MONTHS),
    "catboost-number": (lambda _: by_catboost(PLAIN, None), None),
    "catboost-integers": (lambda _: by_catboost(PLAIN, ["month"]), None),
    "catboost-category": (lambda _: by_catboost(LABELLED, ["month"]), None),
    "histograms-number": (lambda _: by_histograms(PLAIN, None), None),
    "histograms-integers": (lambda _: by_histograms(PLAIN, ["month"]), None),
    "histograms-category": (lambda _: by_histograms(LABELLED, "from_dtype"), None),
    "forest-category": (lambda _: by_estimator(RandomForestRegressor(3), LABELLED), None),
}
NUMBERS = {
    "int": PLAIN,
    "float": PLAIN.astype("float32"),
    "nullable": PLAIN.astype("Int8"),
    "object": PLAIN.astype(object),
    "polars": pl.from_pandas(PLAIN),
    "arrow": pa.table(PLAIN),
    "dicts": PLAIN.to_dict("records"),
    "lists": PLAIN.to_dict("list"),
}
CATEGORIES = {
    "category": LABELLED,
    "ordered": ORDERED,
    "reversed": PLAIN.astype({"month": pd.CategoricalDtype([99, *MONTHS[::-1]])}),
    "both": PLAIN.astype("category"),
    "series": dict(LABELLED.items()),
    "dictionary": pa.table({"size": PLAIN["size"], "month": pa.array(PLAIN["month"]).dictionary_encode()}),
}


@pytest.mark.parametrize("declaration", DECLARATIONS)
def test_a_column_is_read_as_in_training_or_refused_with_a_remedy(declaration, tmp_path):
    train, labels = DECLARATIONS[declaration]
    trainer, expected = train(tmp_path)
    model = leaves_py.load(trainer, feature_names=list(PLAIN))
    told = leaves_py.load(trainer, feature_names=list(PLAIN), categories=labels and {"month": labels})
    for kind, rows in (NUMBERS | CATEGORIES).items():
        assert_array_equal(told.predict(rows), expected, kind)
        if labels is None or "month" in model.categories:
            assert_array_equal(model.predict(rows), expected, kind)
        elif declaration.startswith("lightgbm") and kind in NUMBERS:  # they stay codes, as in LightGBM
            assert_array_equal(model.predict(rows), trainer.predict(PLAIN.to_numpy()), kind)
        else:
            with pytest.raises(InputError, match=r"categories=\{'month'") as caught:
                model.predict(rows)
            assert (caught.value.feature, caught.value.option) == ("month", "categories")


def test_a_category_column_whose_labels_are_its_codes_needs_no_labels():
    frame = (PLAIN - [0, 1]).astype({"month": "category"})
    booster, expected = by_lightgbm(frame.to_numpy(), [1])
    assert_array_equal(leaves_py.load(booster).predict(frame), expected)


def test_labels_that_equal_their_codes_need_no_owner():
    frame = pd.DataFrame({"flag": 1 * (PLAIN["size"] > 0), "half": pd.Categorical(PLAIN["month"] // 7)})
    booster, expected = by_lightgbm(frame)
    assert_array_equal(leaves_py.load(booster).predict(frame.to_dict("records")), expected)


def test_integer_labels_beside_a_flag_are_settled_for_the_model():
    frame = LABELLED.assign(size=1 * (PLAIN["size"] > 0))
    booster, expected = by_lightgbm(frame)
    model = leaves_py.load(booster)
    assert (model.categories, model.feature_types) == ({"month": tuple(MONTHS)}, ("numeric", "int"))
    assert [model.predict(row) for row in frame.to_dict("records")] == list(expected)
    assert_array_equal(model.predict(frame.astype("category")), expected)
