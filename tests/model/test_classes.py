"""`predict_proba` and `predict_class`, against the live wrappers of XGBoost and LightGBM."""

import numpy as np
import pytest
import scipy.special
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from xgboost import XGBClassifier

import leaves_py
from leaves_py import InputError, Model
from tests.forests import probing_rows, random_ensemble
from tests.sklearn_cases import data, target

X, SCORE = data(holes=0.05)
FRESH = data(1, 600, holes=0.05)[0]
TARGETS = {kind: target(SCORE, kind) for kind in ("two", "rare", "four", "flags")}
TARGETS |= {"0 or 1": (SCORE > 0).astype(int), "0 to 2": np.digitize(SCORE, [-1, 1]), "one": np.full(300, 7)}


def xgb(objective, **options):
    return XGBClassifier(objective=objective, n_estimators=6, max_depth=3, n_jobs=1, **options)


def lgb(objective, **options):
    return LGBMClassifier(objective=objective, n_estimators=6, num_leaves=7, n_jobs=1, verbose=-1, **options)


def logistic_loss(y, score):
    p = scipy.special.expit(score)
    return p - y, p * (1 - p)


BAGGED = {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}
CASES = {
    "logistic": (xgb("binary:logistic"), "0 or 1"),
    "logitraw": (xgb("binary:logitraw"), "0 or 1"),
    "hinge": (xgb("binary:hinge"), "0 or 1"),
    "reg:logistic": (xgb("reg:logistic"), "0 or 1"),
    "squared error": (xgb("reg:squarederror"), "0 or 1"),
    "own loss": (xgb(logistic_loss), "0 or 1"),
    "softprob": (xgb("multi:softprob"), "0 to 2"),
    "softmax": (xgb("multi:softmax"), "0 to 2"),
    "softmax of two": (xgb("multi:softmax", num_class=2), "0 or 1"),
    "vector leaves": (xgb("multi:softprob", multi_strategy="multi_output_tree"), "0 to 2"),
    "multi-label": (xgb("binary:logistic"), "flags"),
    "multi-label logitraw": (xgb("binary:logitraw"), "flags"),
    "multi-label hinge": (xgb("binary:hinge"), "flags"),
    "multi-label vectors": (xgb("binary:logistic", multi_strategy="multi_output_tree"), "flags"),
    "xgboost ensemble": (xgb("multi:softprob", num_parallel_tree=3, subsample=0.7), "0 to 2"),
    "binary": (lgb("binary"), "two"),
    "binary, steeper": (lgb("binary", sigmoid=2.5), "rare"),
    "cross_entropy": (lgb("cross_entropy"), "two"),
    "cross_entropy_lambda": (lgb("cross_entropy_lambda"), "two"),
    "regression": (lgb("regression"), "two"),
    "multiclass": (lgb("multiclass"), "four"),
    "multiclass of two": (lgb("multiclass", num_class=2), "two"),
    "multiclassova": (lgb("multiclassova", sigmoid=0.5), "four"),
    "binary ensemble": (lgb("binary", **BAGGED), "two"),
    "multiclass ensemble": (lgb("multiclass", **BAGGED), "four"),
    "one class": (lgb("binary"), "one"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_wrapper_gives_the_same_answers(name):
    wrapper, kind = CASES[name]
    model = leaves_py.load(wrapper.fit(X, TARGETS[kind]))
    first_three = {"num_iteration": 3} if model.trainer == "lightgbm" else {"iteration_range": (0, 3)}
    for ours, theirs in [({}, {}), ({"iterations": 3}, first_three)][: 1 + (model.n_iterations > 3)]:
        labels, expected = wrapper.predict(FRESH, **theirs), wrapper.predict_proba(FRESH, **theirs)
        for options in ({}, {"threads": 2}):
            for rows in (FRESH, FRESH.astype(object)):
                found = model.predict_proba(rows, **ours, **options)
                assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
                assert_allclose(found, expected, rtol=0, atol=4 * np.finfo(found.dtype).eps)  # ulps of 1
                assert_array_equal(model.predict_class(rows, **ours, **options), labels)
        for row in range(20):
            assert_array_equal(model.predict_proba(FRESH[row], **ours), found[row], strict=True)
            assert_array_equal(model.predict_class(FRESH[row], **ours), labels[row])


@pytest.mark.parametrize("name", ["logistic", "softmax", "multi-label"])
def test_a_margin_moves_the_classes_as_in_xgboost(name):
    wrapper, kind = CASES[name]
    model = leaves_py.load(wrapper.fit(X, TARGETS[kind]))
    margin = np.random.default_rng(0).normal(size=(len(FRESH), model.n_outputs)).squeeze()
    assert_array_equal(
        model.predict_class(FRESH, base_margin=margin), wrapper.predict(FRESH, base_margin=margin)
    )
    expected = wrapper.predict_proba(FRESH, base_margin=margin)
    assert_allclose(model.predict_proba(FRESH, base_margin=margin), expected, rtol=0, atol=5e-7)


def test_a_boosters_raw_logits_become_probabilities():
    booster = xgb("binary:logitraw").fit(X, TARGETS["0 or 1"]).get_booster()
    model, logits = leaves_py.load(booster), booster.inplace_predict(FRESH)
    assert_allclose(model.predict_proba(FRESH)[:, 1], scipy.special.expit(logits), rtol=5e-7)
    assert_array_equal(model.predict_class(FRESH), logits > 0)


def test_a_lightgbm_file_has_indices_for_labels():
    wrapper = lgb("multiclass").fit(X, TARGETS["four"])
    model = leaves_py.load(wrapper.booster_.model_to_string().encode())
    assert model.classes is None
    assert_array_equal(wrapper.classes_[model.predict_class(FRESH)], wrapper.predict(FRESH))


def test_lightgbms_wrapper_and_booster_each_cast_objects_their_own_way():
    wrapper, rows = lgb("multiclass").fit(X, TARGETS["four"]), FRESH.astype(object)
    theirs = [source.predict(rows, raw_score=True) for source in (wrapper, wrapper.booster_)]
    assert not np.array_equal(*theirs)
    for source, expected in zip((wrapper, wrapper.booster_), theirs, strict=True):
        assert_array_equal(leaves_py.load(source).predict(rows, raw=True), expected)


def test_a_custom_lightgbm_objective_has_classes_but_no_probabilities():
    wrapper = lgb(logistic_loss).fit(X, TARGETS["two"])
    model, scores = leaves_py.load(wrapper), wrapper.predict(FRESH, raw_score=True)
    assert_array_equal(model.predict_class(FRESH), np.where(scores > 0, "yes", "no"))
    with pytest.raises(InputError, match="custom objective"):
        model.predict_proba(FRESH)


@pytest.mark.parametrize("method", ["predict_proba", "predict_class"])
def test_a_regressor_has_no_classes(method):
    with pytest.raises(InputError, match=r"not a classifier.*Use predict"):
        getattr(Model(random_ensemble(0)), method)(np.zeros(7))


@pytest.mark.parametrize(
    ("rule", "threshold", "expected"),
    [
        ("probability", 0.0, [0, 0, 0, 1]),
        ("score", 0.0, [0, 0, 1, 1]),
        ("score", 1.0, [0, 0, 0, 0]),
        ("score", -np.inf, [1, 1, 1, 1]),
        ("nonnegative_score", 0.0, [0, 1, 1, 1]),
    ],
)
def test_each_rule_at_its_boundary(rule, threshold, expected):
    fields = {"transform": "sigmoid", "task": "binary", "class_rule": rule, "class_threshold": threshold}
    model, scores = Model(random_ensemble(0, sizes=(), **fields)), [-1, 0, 1e-300, 1]
    assert model.predict_class(np.zeros((4, 7)), base_margin=scores).tolist() == expected
    assert [model.predict_class(np.zeros(7), base_margin=score) for score in scores] == expected


@pytest.mark.parametrize("labels", [("a", "bb", ""), (1, "1", 2.5), (-1.5, 0.0, 3.0), (2**70, 0, 1)])
def test_labels_keep_their_types(labels):
    ensemble = random_ensemble(2, n_outputs=3, transform="softmax", task="multiclass")
    rows = probing_rows(ensemble, 50)
    expected = [labels[index] for index in Model(ensemble).predict_class(rows)]
    model = Model(ensemble.changed(classes=labels))
    assert repr(model.predict_class(rows).tolist()) == repr(expected)
    assert repr([model.predict_class(row) for row in rows]) == repr(expected)


def test_one_class():
    ensemble = random_ensemble(0, sizes=(), task="multiclass", classes=("only",)).changed(base=np.ones(1))
    model = Model(ensemble)
    for rows in (np.zeros((3, 7)), np.zeros((3, 7), int), np.zeros((0, 7)), np.zeros(7)):
        assert_array_equal(model.predict_proba(rows), np.ones((*rows.shape[:-1], 1)), strict=True)
        assert_array_equal(model.predict_class(rows), np.full(rows.shape[:-1], "only"), strict=True)
