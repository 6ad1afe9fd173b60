"""Unusual models that the trainers write, which must not be taken for damaged or misread."""

import json
import pickle
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier

import leaves_py
from leaves_py import InputError, ModelError
from tests import corpus
from tests.catboost_reader.models import saved

FORESTS = Path(__file__).parents[1] / "fixtures" / "forests"
CATBOOST = {"iterations": 15, "depth": 3, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
X = np.random.default_rng(0).normal(size=(200, 4))
Y = X.sum(axis=1)


def assert_predicts_as_its_release(name, text):
    answers = json.loads((FORESTS / f"{name}.json").read_text())
    assert_allclose(
        leaves_py.load(text.encode()).predict(answers["rows"]), answers["predictions"], rtol=1e-14
    )


@pytest.mark.parametrize("objective", ["binary", "poisson", "regression"])
@pytest.mark.parametrize("release", ["2.1.2", "2.2.2", "2.2.3"])
def test_early_lightgbm_forests(release, objective):
    name = f"{release}-{objective}"
    text = (FORESTS / f"{name}.txt").read_text()
    if name == "2.2.2-regression":  # any leaf could be a square root
        with pytest.raises(ModelError, match="for an earlier one, delete that line"):
            leaves_py.load(text.encode())
        text = text.replace("version=v2\n", "")
    assert_predicts_as_its_release(name, text)


def test_a_forest_from_a_build_between_two_releases():
    trees = (FORESTS / "2.1.2-binary.txt").read_text().partition("feature importances")[0]
    trailer = "".join((FORESTS / "2.2.2-binary.txt").read_text().partition("end of trees")[1:])
    assert_predicts_as_its_release("2.1.2-binary", trees + trailer.replace("[refit_decay_rate: 0.9]\n", ""))


def test_an_early_forest_with_a_penalty_is_not_guessed():
    text = (FORESTS / "2.2.3-poisson.txt").read_text().replace("[lambda_l2: 0]", "[lambda_l2: 1]")
    with pytest.raises(ModelError, match="change its line 'version=v2' to 'version=v3'"):
        leaves_py.load(text.encode())
    assert_predicts_as_its_release("2.2.3-poisson", text.replace("version=v2", "version=v3"))


@pytest.mark.parametrize(
    "settings",
    [{}, {"objective": "multiclass", "num_class": 3}, {"boosting": "rf", "feature_fraction": 0.5}],
    ids=["plain", "classes", "forest"],
)
def test_lightgbms_later_rounds(settings):
    booster = lightgbm.train({"verbose": -1, **settings}, lightgbm.Dataset(X, np.digitize(Y, [-1, 1])), 9)
    rounds = {"start_iteration": 3, "num_iteration": 4}
    for text in (json.dumps(booster.dump_model(**rounds)), booster.model_to_string(**rounds)):
        assert_allclose(leaves_py.load(text.encode()).predict(X), booster.predict(X, **rounds), rtol=1e-15)


@pytest.mark.parametrize("attributes", [{"best_score": "0.5"}, {"best_iteration": "None"}])
def test_the_attributes_of_an_xgboost_booster_are_the_users(attributes):
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(X, Y), 3)
    booster.set_attr(**attributes)
    assert_array_equal(leaves_py.load(booster.save_raw()).predict(X), booster.inplace_predict(X))


@pytest.mark.parametrize("ignored", [[1], [0, 3], [3]])
def test_catboost_without_its_unused_features(ignored):
    theirs = catboost.CatBoostRegressor(ignored_features=ignored, **CATBOOST).fit(X, Y)
    theirs.drop_unused_features()
    for source in (theirs, saved(theirs, "cbm"), saved(theirs, "json")):
        model = pickle.loads(pickle.dumps(leaves_py.load(source)))
        for rows in (X, X.tolist(), X.astype(object), pd.DataFrame(X), sparse.csr_array(X)):
            assert_array_equal(model.predict(rows), theirs.predict(X))
        assert model.predict(X[0]) == theirs.predict(X[0])
        with pytest.raises(InputError, match="2 columns"):
            model.predict(X[:, :2])


def test_catboost_without_a_last_feature_that_was_constant():
    rows = np.c_[X, np.ones(len(X))]
    theirs = catboost.CatBoostRegressor(**CATBOOST).fit(rows, Y)
    theirs.drop_unused_features()
    assert_array_equal(leaves_py.load(pickle.dumps(theirs)).predict(rows), theirs.predict(rows))


@pytest.mark.parametrize("format", ["cbm", "json"])
def test_named_input_may_lack_what_catboost_dropped(format):
    band = np.digitize(X[:, 1], [-1, 0, 1]).astype(str)
    frame = pd.DataFrame(
        {"a": 0.0, "b": X[:, 0], "c": "k", "band": band, "side": np.where(X[:, 2] > 0, "p", "q")}
    )
    theirs = catboost.CatBoostRegressor(cat_features=[2, 3, 4], **CATBOOST).fit(frame, Y)
    expected = theirs.predict(frame)
    theirs.drop_unused_features()
    model = leaves_py.load(saved(theirs, format))
    assert model.feature_names == ("unused_0", "b", "unused_2", "band", "side")
    for rows in (frame, frame.to_numpy(), frame[["side", "band", "b"]].to_dict("records")):
        assert_array_equal(model.predict(rows), expected)
    assert_allclose((why := model.explain(frame)).values.sum(axis=1) + why.base_values, expected, atol=1e-12)


class OwnBinaryLoss:
    def calc_ders_range(self, scores, targets, weights):
        p = 1 / (1 + np.exp(-np.array(list(scores))))
        return list(zip(np.array(list(targets)) - p, p * (p - 1), strict=True))


class OwnClassLoss:
    def calc_ders_multi(self, scores, target, weight):
        p = np.exp(list(scores)) / np.exp(list(scores)).sum()
        return list(np.eye(len(p))[int(target)] - p), (np.outer(p, p) - np.diag(p)).tolist()


@pytest.mark.filterwarnings("ignore")
def test_catboost_with_a_loss_of_the_users_own(monkeypatch):
    monkeypatch.setattr(catboost._catboost, "_try_jit_method", lambda *_: None, raising=False)
    yes, bands = np.where(Y > 0, "yes", "no"), np.digitize(Y, [-1, 1]) + 4
    for loss, metric, y in ((OwnBinaryLoss(), "Logloss", yes), (OwnClassLoss(), "MultiClass", bands)):
        theirs = catboost.CatBoostClassifier(loss_function=loss, eval_metric=metric, **CATBOOST).fit(X, y)
        for source in (theirs, saved(theirs, "cbm"), saved(theirs, "json")):
            assert_allclose(leaves_py.load(source).predict_proba(X), theirs.predict_proba(X), rtol=1e-9)
            assert_array_equal(leaves_py.load(source).predict_class(X), theirs.predict(X).ravel())

    # Under these metrics the file has no classes for a classifier, and has some for a regressor.
    own = {"loss_function": OwnBinaryLoss(), **CATBOOST}
    theirs = catboost.CatBoostClassifier(eval_metric="AUC", **own).fit(X, 1 * (Y > 0))
    assert_allclose(leaves_py.load(theirs).predict_proba(X), theirs.predict_proba(X), rtol=1e-9)
    theirs = catboost.CatBoostRegressor(eval_metric="Logloss", **own).fit(X, 1 * (Y > 0))
    assert_array_equal(leaves_py.load(theirs).predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    "name", ["3.0.5-softprob-vector-ubj", "3.2.0-softprob-cat-dump-ubj", "3.5.0-softmax-earlystop-ubj"]
)
def test_a_large_ubjson_file_is_read_in_pieces(name, tmp_path):
    case, path = corpus.named(f"xgboost/{name}"), tmp_path / "model.ubj"
    size = (5 << 20).to_bytes(8)
    data = b"{L" + (4).to_bytes(8) + b"noteSL" + size + b"x" * (5 << 20) + case.path.read_bytes()[1:]
    path.write_bytes(data)
    assert_array_equal(leaves_py.load(path).predict(case.rows), case.load().predict(case.rows))
    for damaged, fault in ((data[:-90], "cut short"), (data + b"}", f"damaged at byte {len(data)}")):
        path.write_bytes(damaged)
        with pytest.raises(ModelError, match=fault):
            leaves_py.load(path)


def test_classes_that_are_dates():
    y = np.array(["2020-01-01", "2021-02-03"], "M8[D]")[1 * (Y > 0)]
    theirs = RandomForestClassifier(3).fit(X, y)
    ours = pickle.loads(pickle.dumps(leaves_py.load(theirs))).as_estimator()
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_array_equal(ours.classes_, theirs.classes_)
    assert ours.predict(X[0]) == theirs.predict(X)[0]
