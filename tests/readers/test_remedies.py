"""What a refusal to load advises does load."""

import copy
import functools
import gzip
import io
import pickle
import re

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from numpy.testing import assert_array_equal
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import leaves_py
from leaves_py import ModelError
from leaves_py.forest import limits
from leaves_py.readers import budget
from tests.archives import tarred
from tests.readers.test_containers import BOOSTER, FOREST, SCALER, WRITERS, X, Y, followed

PICKLED = pickle.dumps(FOREST)
BOOSTERS = [
    xgboost.XGBRegressor(n_estimators=2, n_jobs=1),
    lightgbm.LGBMRegressor(n_estimators=2, n_jobs=1, verbose=-1),
    catboost.CatBoostRegressor(2, depth=2, thread_count=1, verbose=0, allow_writing_files=False),
]


def assert_advises(source, advice, mended, expected=None):
    with pytest.raises(ModelError, match=re.escape(advice)):
        leaves_py.load(source)
    assert_array_equal(leaves_py.load(mended).predict(X), FOREST.predict(X) if expected is None else expected)


def test_a_model_given_in_the_wrong_form():
    text, answers = BOOSTER.save_raw("json").decode(), BOOSTER.inplace_predict(X)
    assert_advises(text, "text.encode()", text.encode(), answers)
    assert_advises(io.StringIO(text), "'rb'", io.BytesIO(text.encode()), answers)
    assert_advises(BOOSTER.get_dump()[0].encode(), "save_model('model.json')", text.encode(), answers)
    assert_advises(pickle.dumps(FOREST, 5, buffer_callback=lambda _: None), "plain `pickle.dump`", PICKLED)


def test_a_file_past_a_limit(monkeypatch):
    thrice = gzip.compress(gzip.compress(gzip.compress(PICKLED)))
    assert_advises(gzip.compress(thrice), "extract it first", thrice)
    monkeypatch.setattr(limits, "MAX_FILES", 1)
    assert_advises(tarred({"a": b"", "b": PICKLED}), "the model's own file", PICKLED)
    monkeypatch.setattr(budget, "FREE_UNPACKED", 100)
    monkeypatch.setattr(budget, "MAX_RATIO", 1)
    assert_advises(gzip.compress(PICKLED), "extract it first", PICKLED)
    monkeypatch.setattr(budget, "FREE_BYTES", 100)
    (repeated := copy.deepcopy(FOREST)).estimators_ *= 50
    repeated.n_estimators *= 50
    assert_advises(
        pickle.dumps(repeated), "unpickle it and load the estimator", repeated, repeated.predict(X)
    )


@pytest.mark.parametrize(
    "estimator", [*BOOSTERS, RandomForestRegressor(2)], ids=lambda one: type(one).__name__
)
def test_an_estimator_that_is_not_fitted_or_predicts_in_its_own_way(estimator):
    fitted = copy.deepcopy(estimator).fit(X, Y)
    assert_advises(pickle.dumps(estimator), "Call `fit` first", fitted, fitted.predict(X))

    class Doubled(type(fitted)):
        def predict(self, X):
            return 2 * super().predict(X)

    (doubled := copy.deepcopy(fitted)).__class__ = Doubled
    with pytest.raises(ModelError, match=r"Doubled.*in its own way"):
        leaves_py.load(doubled)
    fitted.predict = functools.partial(np.add, 1)
    with pytest.raises(ModelError, match="its own `predict`"):
        leaves_py.load(fitted)


def test_a_transformer_given_as_the_model():
    with pytest.raises(ModelError, match=r"is a transformer.*preprocess=, or as classes= or target="):
        leaves_py.load(pickle.dumps(SCALER))
    model = leaves_py.load(FOREST, preprocess=pickle.dumps(SCALER))
    assert_array_equal(model.predict(X), FOREST.predict(SCALER.transform(X)))


def test_what_has_no_parts():
    with pytest.raises(ModelError, match="give it to `load` as it is"):
        leaves_py.unpack(BOOSTER.save_raw())
    assert_array_equal(leaves_py.load(BOOSTER.save_raw()).predict(X), BOOSTER.inplace_predict(X))


@pytest.mark.parametrize("writer", WRITERS)
def test_a_step_that_cannot_be_read(writer):
    pipeline = make_pipeline(StandardScaler(), PCA(2), MinMaxScaler(), RandomForestRegressor(2))
    several = MultiOutputRegressor(pipeline).fit(X, np.c_[Y, -Y])
    pipeline = several.estimators_[0]
    for holder in (pipeline, {"version": 2, "models": [pipeline]}, several):
        model = followed(WRITERS[writer](holder))
        assert_array_equal(model.predict(pipeline[:2].transform(X)), pipeline.predict(X))
