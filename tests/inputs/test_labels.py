"""Category labels, and the options of `load` that concern them."""

import itertools
import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor

import leaves_py
from leaves_py import InputError
from leaves_py.inputs.labels.matching import Choice, narrow
from tests import corpus
from tests.inputs import shop

both = pytest.mark.parametrize("trainer", shop.TRAINERS)
named_kinds = pytest.mark.parametrize("make", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
ROW = {"age": 30, "spend": 0, "city": "rome", "plan": "pro"}


def trained(trainer="lightgbm", categorical="auto", **columns):
    """A booster and its frame. Each column draws from the given values, and keeps their type."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {name: pd.array(v).take(rng.integers(len(v), size=400)) for name, v in columns.items()}
    )
    return shop.train(trainer, frame, shop.target(frame), categorical=categorical), frame


@both
def test_the_model_shows_its_labels(trainer):
    model = shop.model(trainer)
    assert model.categories == {"city": tuple(shop.CITIES), "plan": tuple(shop.PLANS)}
    assert model.feature_types == ("numeric", "numeric", "str", "str")


@both
@named_kinds
def test_integer_labels_are_not_codes(trainer, make):
    booster, frame = trained(trainer, shop=pd.Categorical([10, 20, 30]))
    model, expected = leaves_py.load(booster), shop.scores(booster, frame)
    assert_array_equal(model.predict(make(shop.records(frame))), expected)
    assert_array_equal(model.predict(make(shop.records(frame.astype(float)))), expected)
    assert model.predict({"shop": 20}) == model.predict(np.array([1])) != model.predict({"shop": 10})
    with pytest.raises(InputError, match="'shop' is '20' in row 0, but its labels are numbers"):
        model.predict(make([{"shop": "20"}]))


@both
@named_kinds
def test_unseen_labels(trainer, make):
    rows = [ROW, ROW | {"city": "zurich"}]
    forgiving = shop.model(trainer, unseen="missing" if trainer == "xgboost" else None)
    assert forgiving.predict(make(rows))[1] == forgiving.predict(ROW | {"city": None})
    with pytest.raises(InputError, match="'city' is 'zurich' in row 1, a label not seen in training"):
        shop.model(trainer, unseen="error" if trainer == "lightgbm" else None).predict(make(rows))
    with pytest.raises(InputError, match="'city' is 3 in row 0, but its labels are strings"):
        forgiving.predict(make([ROW | {"city": 3}]))


def test_a_category_that_no_row_uses_may_be_unseen():
    frame = shop.frame()
    frame["city"] = frame["city"].cat.set_categories(["zurich", *shop.CITIES[::-1]])
    assert_array_equal(shop.model("xgboost").predict(frame, raw=True), shop.expected("xgboost"))


@named_kinds
@pytest.mark.parametrize(
    "labels",
    [
        ["", " ", "a", "a\0", "\0a", "A", "köln", "東京", "😀", *("x" * n for n in range(7, 50))],
        [f"{'-' * 20}{n}{'-' * 20}" for n in range(40)],
        [0, -1, 2**53, 2**53 + 1, 2**63 - 1, 2**63 - 2, -(2**63), 1 - 2**63],
        [0.1, -0.0, 2.0, 1e300, float("inf")],
        [True, False],
    ],
    ids=["text", "long", "int", "float", "bool"],
)
def test_close_labels_stay_apart(make, labels):
    codes = np.tile(np.arange(len(labels), dtype=float), 20)[:, None]
    booster = shop.train("lightgbm", codes, codes[:, 0], num_leaves=64, rounds=2)
    model = leaves_py.load(booster, feature_names=["x"], categories={"x": labels}, unseen="error")
    assert len(set(booster.predict(codes))) == len(labels)
    assert_array_equal(model.predict(make([{"x": label} for label in labels * 20])), booster.predict(codes))


def test_unsigned_labels_beyond_int64():
    booster, _ = trained(x=[0.0, 1.0, 2.0])
    labels = [2**64 - 1, 2**64 - 2, 5]
    model = leaves_py.load(booster, categories={"x": labels}, unseen="error")
    assert_array_equal(model.predict({"x": np.array(labels, np.uint64)}), booster.predict(np.c_[[0.0, 1, 2]]))


def test_damaged_labels_are_never_mapped():
    case = corpus.named("xgboost/3.2.0-squarederror-frame-unicode-codes-json")
    model = case.load()
    assert_array_equal(model.predict(case.rows, raw=True), case.expected["raw"])
    with pytest.raises(InputError, match="categories="):
        model.predict(dict.fromkeys(model.feature_names, 1.0) | {"x1": "0é", "x4": "0é"})


def without_labels(trainer):
    if trainer == "lightgbm":
        return re.sub("pandas_categorical:.*", "", shop.booster(trainer).model_to_string()).encode()
    document = json.loads(shop.booster(trainer).save_raw("json"))
    del document["learner"]["gradient_booster"]["model"]["cats"]
    return json.dumps(document | {"version": [3, 0, 5]}).encode()


@both
def test_a_file_without_labels_asks_for_them(trainer):
    data, frame, expected = without_labels(trainer), shop.frame(), shop.expected(trainer)
    codes = pd.DataFrame(shop.codes(frame), columns=frame.columns)
    for named in (frame, frame[:1], ROW, codes):
        with pytest.raises(InputError, match=r"'city', 'plan'.*categories="):
            leaves_py.load(data).predict(named)
    assert_array_equal(leaves_py.load(data).predict(codes.to_numpy(), raw=True), expected)
    labelled = leaves_py.load(
        data, categories={"city": frame["city"].cat.categories, "plan": np.array(shop.PLANS)}
    )
    assert_array_equal(labelled.predict(frame, raw=True), expected)
    coded = leaves_py.load(data, categories={"city": range(6), "plan": range(3)})
    assert_array_equal(coded.predict(codes, raw=True), expected)
    assert_array_equal(
        coded.predict(codes[codes.plan > 0].astype("category"), raw=True), expected[codes.plan > 0]
    )
    with pytest.raises(InputError, match=r"'city' is 'rome' .* category code"):
        coded.predict(ROW)


@named_kinds
def test_string_columns_settle_lightgbms_lists(make):
    size = pd.Categorical(["s", "m", "l"], ["s", "m", "l"], ordered=True)
    booster, frame = trained(
        member=[0, 1], size=size, kids=[0, 1, 2], zone=[0, 1, 2], city=pd.Categorical(["a", "b", "c", None]),
        categorical=["zone", "city"],
    )  # fmt: skip
    model, rows, expected = leaves_py.load(booster), shop.records(frame), booster.predict(frame)
    assert_array_equal(model.predict(make(rows)), expected)
    assert [model.predict(make([row]))[0] for row in rows[:30]] == list(expected[:30])


def test_a_flag_beside_string_labels_hides_nothing():
    booster, _ = trained(member=[0, 1], city=pd.Categorical(["a", "b", "c"]))
    model = leaves_py.load(booster)
    assert (model.categories, model.feature_types) == ({"city": ("a", "b", "c")}, ("numeric", "str"))
    with pytest.raises(InputError, match="'city' holds numbers, but its labels are strings"):
        model.predict({"member": 1, "city": 2})


def test_lists_that_fit_two_ways_are_not_guessed():
    booster, frame = trained(kids=[0, 1, 2], shop=pd.Categorical([10, 20, 30]))
    model, rows = leaves_py.load(booster), shop.records(frame)
    assert_array_equal(model.predict(frame), booster.predict(frame))
    with pytest.raises(InputError, match=r"categories=.*\{'shop': \[10, 20, 30\]\}"):
        model.predict(rows[0])
    told = leaves_py.load(booster, categories={"shop": [10, 20, 30]})
    assert_array_equal(told.predict(rows), booster.predict(frame))


def test_narrowing_agrees_with_trying_every_match():
    rng = np.random.default_rng(0)
    for _ in range(500):
        n_lists = int(rng.integers(1, 4))
        choices = [Choice(int(rng.integers(1 << n_lists)), bool(rng.random() < 0.8)) for _ in range(6)]
        left = [Choice(0, False)] * 6
        for owners in itertools.combinations(range(6), n_lists):
            match = [
                Choice(1 << owners.index(i), False) if i in owners else Choice(0, True) for i in range(6)
            ]
            if all(a.lists & b.lists or (a.none and b.none) for a, b in zip(match, choices, strict=True)):
                left = [Choice(a.lists | b.lists, a.none or b.none) for a, b in zip(match, left, strict=True)]
        assert narrow(choices, n_lists) == (left if any(left[0]) else None)


def test_a_missing_number_does_not_hide_the_label_with_that_code():
    plain, model = shop.model("lightgbm"), shop.model("lightgbm", missing=0)
    first = ROW | {"spend": 1, "city": shop.CITIES[0], "plan": shop.PLANS[0]}
    assert model.predict(first) == plain.predict(first)
    assert model.predict(first | {"age": 0, "city": 0}) == plain.predict(first | {"age": None, "city": None})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature_names": ["a"]}, "1 names, but the model has 4"),
        ({"feature_names": "abcd"}, "must be a list"),
        ({"feature_names": ["a", "a", "b", "c"]}, "'a' more than once"),
        ({"feature_names": [1, 2, 3, 4]}, "must be strings"),
        ({"feature_names": ["spend", "age", "city", "plan"]}, "another order"),
        ({"categories": {"town": ["a"]}}, "'town', which is no feature"),
        ({"categories": {"city": {"a", "b"}}}, "training order"),
        ({"categories": {"city": ["a", "a"]}}, "'a' more than once"),
        ({"categories": {"city": ["a", None]}}, "has None"),
        ({"categories": [["a"]]}, "must map"),
        ({"unseen": "ignore"}, "'missing' or 'error'"),
        ({"missing": "NA"}, "must be a number"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        shop.model("xgboost", **options)


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_none_and_nan_stay_apart_for_scikit_learn(dtype):
    frame = pd.DataFrame({"x": pd.Series(["a", "b", "b", None] * 50, dtype=object)})
    theirs = HistGradientBoostingRegressor(categorical_features=[0], max_iter=3).fit(frame, [1, 2, 2, 9] * 50)
    assert_array_equal(
        leaves_py.load(theirs).predict(frame.astype(dtype)), theirs.predict(frame.astype(dtype))
    )
