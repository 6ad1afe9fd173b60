"""Dicts, lists, archives and directories round a model, and `unpack`."""

import bz2
import functools
import gzip
import io
import json
import lzma
import pickle
import re
import shutil
import types
import zlib
from pathlib import Path
from typing import NamedTuple

import cloudpickle
import dill
import joblib
import lightgbm
import lz4.frame
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor, VotingClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import LabelEncoder, Normalizer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import leaves_py
from leaves_py import InputError, ModelError
from leaves_py.forest import limits
from leaves_py.readers import NotAModel, budget
from leaves_py.readers.unpack.directories import is_model_directory
from tests.archives import ARCHIVERS, tarred
from tests.readers.test_pickles import dumped

DIRECTORIES = Path(__file__).parents[1] / "fixtures" / "directories"
SAVED = json.loads((DIRECTORIES / "answers.json").read_text())

X = np.random.default_rng(0).normal(5, 3, size=(100, 3))
Y = X[:, 0] * X[:, 1]
SCALER = StandardScaler().fit(X)
FOREST = RandomForestRegressor(2, max_depth=3, random_state=0).fit(X, Y)
BOOSTER = xgboost.train({"nthread": 1}, xgboost.DMatrix(X, Y), 2)


WRITERS = {"live": lambda value: value, "pickle": pickle.dumps, "joblib": dumped, "skops": skops.io.dumps}


def followed(source, **options):
    """The model that the remedy in the refusal of `source` gives."""
    with pytest.raises(ModelError) as refusal:
        leaves_py.load(source, **options)
    exec(
        re.search(r"`([^`]*model = [^`]*)`", str(refusal.value))[1], scope := {**globals(), "source": source}
    )
    return scope["model"]


def assert_is_the_forest(source):
    assert_array_equal(leaves_py.load(source).predict(X), FOREST.predict(X))


@pytest.mark.parametrize("pack", [gzip, zlib, bz2, lzma, lz4.frame], ids=lambda module: module.__name__)
def test_every_codec_for_every_format(pack):
    for data in (BOOSTER.save_raw("json"), BOOSTER.save_raw("ubj"), pickle.dumps(BOOSTER)):
        halves = pack.compress(data[:900]) + pack.compress(data[900:]) + bytes(8)
        for packed in (pack.compress(data), halves):
            assert_array_equal(leaves_py.load(packed).predict(X), BOOSTER.inplace_predict(X))


@pytest.mark.parametrize("writer", WRITERS)
def test_a_model_among_data(writer):
    notes = {"features": ["a", "b", "c"], "auc": np.float32(0.9), 7: None, "cv": KFold(), "type": float}
    notes |= {"template": StandardScaler(), "scores": [[0.5] * 9] * 9, "rows": X}
    for bundle in ({"model": FOREST, "again": FOREST, **notes}, [notes, FOREST], ("v2", {"all": [FOREST]})):
        assert_is_the_forest(WRITERS[writer](bundle))


def test_other_holders():
    assert_is_the_forest(pickle.dumps(types.SimpleNamespace(model=FOREST, rows=pd.DataFrame(X))))
    assert_is_the_forest(pickle.dumps({"model": pickle.dumps(FOREST), "hash": b"\xff\0"}))
    assert_is_the_forest(pickle.dumps({"model": leaves_py.load(FOREST)}))
    assert_is_the_forest(pickle.dumps({"model": FOREST, "scores": [0.5] * 200_000}, 2))


class Predictor:
    def __init__(self, model):
        self.model = model


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    "other",
    [SCALER, Normalizer(), BOOSTER, np.expm1, Predictor(None)],
    ids=lambda beside: type(beside).__name__,
)
def test_anything_that_may_change_the_answers_is_refused(writer, other):
    source = WRITERS[writer]({"model": FOREST, "extras": {"other": other}})
    with pytest.raises(ModelError, match=r"'model' \(RandomForestRegressor\), \['extras'\]\['other'\]"):
        leaves_py.load(source)
    assert_is_the_forest(leaves_py.unpack(source)["model"])


@pytest.mark.parametrize("writer", WRITERS)
def test_the_remedy_for_a_crowded_container(writer):
    on_scaled = RandomForestRegressor(2, max_depth=3, random_state=0).fit(SCALER.transform(X), Y)
    model = followed(WRITERS[writer]([SCALER, {"model": on_scaled}]))
    assert_array_equal(model.predict(X), on_scaled.predict(SCALER.transform(X)))
    assert_array_equal(followed(WRITERS[writer]((FOREST, BOOSTER))).predict(X), FOREST.predict(X))


@pytest.mark.parametrize("writer", WRITERS)
def test_the_remedy_for_a_bundle_with_an_encoder_for_each_column(writer):
    rows = pd.DataFrame({"size": X[:, 0], "plan": np.where(X[:, 1] > 5, "pro", "free")})
    coded = rows.assign(plan=(encoder := LabelEncoder()).fit_transform(rows["plan"]))
    scaled = (scaler := StandardScaler()).fit_transform(coded)
    forest = RandomForestRegressor(2, random_state=0).fit(scaled, Y)
    model = followed(WRITERS[writer]({"model": forest, "scaler": scaler, "encoders": {"plan": encoder}}))
    assert_array_equal(model.predict(rows), forest.predict(scaled))


@pytest.mark.parametrize("write", [lambda value: value, pickle.dumps, dumped, dill.dumps])
def test_a_transformer_is_found_wherever_it_is_kept(write):
    hidden = [pd.Series({"a": SCALER}), np.array([SCALER]), {SCALER}, SCALER.transform]
    for other in (*hidden, functools.partial(np.add, 1)):
        with pytest.raises(ModelError, match="nothing says how they go together"):
            leaves_py.load(write({"model": FOREST, "other": other}))
    days = pd.Series(pd.date_range("2020", periods=3).date)
    assert_is_the_forest(write([FOREST, days, pd.Series(["a", None]), {1, 2}, range(3), np.zeros(2, "i4,O")]))


@pytest.mark.parametrize("write", [pickle.dumps, dumped, functools.partial(dumped, compress=3)])
def test_several_pickles_in_one_file(write):
    assert_is_the_forest(write(["a", "b", "c"]) + write(FOREST))
    with pytest.raises(ModelError, match=r"0 \(RandomForestRegressor\), 1 \(StandardScaler\)"):
        leaves_py.load(write(FOREST) + write(SCALER))
    assert_is_the_forest(pickle.dumps(FOREST) + b"\r\n")


class Pair(NamedTuple):
    version: int
    model: object


@pytest.mark.parametrize("write", [pickle.dumps, dill.dumps, cloudpickle.dumps])
def test_the_remedy_for_a_class_of_ones_own(write):
    class Local:
        def __init__(self):
            self.models = [FOREST]

    for holder in (Predictor(FOREST), Pair(1, FOREST), {"in": Predictor(FOREST)}):
        assert_array_equal(followed(write(holder)).predict(X), FOREST.predict(X))
    assert_array_equal(followed(cloudpickle.dumps(Local())).predict(X), FOREST.predict(X))


def test_a_part_can_be_loaded_any_number_of_times(monkeypatch):
    monkeypatch.setattr(budget, "FREE_BYTES", 20_000)
    part = leaves_py.unpack(pickle.dumps([FOREST]))[0]
    for _ in range(10):
        assert_is_the_forest(part)


@pytest.mark.parametrize("archiver", ARCHIVERS)
def test_archives(archiver):
    files = {
        "./run/model.joblib": dumped(FOREST, compress=3),
        "__MACOSX/run/._model.joblib": b"\0\5\26\7",
        "code/__init__.py": b"",
        "rows.csv.gz": gzip.compress(b"a,b\n1,2\n"),
        "config.json": BOOSTER.save_config().encode(),
        "features.pkl": pickle.dumps(["a", "b", "c"]),
    }
    assert_is_the_forest(ARCHIVERS[archiver](files))
    for name, content, cause in (
        ("scaler.bin", pickle.dumps(SCALER), "StandardScaler"),
        ("scaler.pkl", pickle.dumps(SCALER)[:-9], "damaged"),
        ("scaler.pkl", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("second", bytes(BOOSTER.save_raw()), "XGBoost model"),
    ):
        with pytest.raises(ModelError, match=f"'{name}'.*{cause}"):
            leaves_py.load(ARCHIVERS[archiver]({**files, name: content}))
    with pytest.raises(NotAModel, match="holds none"):
        leaves_py.load(ARCHIVERS[archiver]({"notes.txt": b"a"}))


@pytest.mark.parametrize("archiver", ARCHIVERS)
def test_a_cut_never_loses_a_file_in_silence(archiver):
    data = ARCHIVERS[archiver]({"model.pkl": pickle.dumps(FOREST), "scaler.pkl": pickle.dumps(SCALER)})
    for size in range(0, len(data), 128):
        with pytest.raises(ModelError):
            leaves_py.load(data[:size])


def test_the_limits_hold_for_an_archive_as_a_whole(monkeypatch):
    monkeypatch.setattr(budget, "FREE_UNPACKED", 1 << 20)
    monkeypatch.setattr(budget, "MAX_RATIO", 10)
    files = {f"{number}.gz": gzip.compress(b" " * 300_000) for number in range(5)}
    for archiver in ARCHIVERS.values():
        with pytest.raises(ModelError, match="unpack to more than"):
            leaves_py.load(archiver(files))
    monkeypatch.setattr(limits, "MAX_FILES", 4)
    with pytest.raises(ModelError, match="limit of 4 files"):
        leaves_py.load(tarred(files))


@pytest.mark.parametrize("name", SAVED["answers"])
def test_directories_of_mlflow_and_spark(name, tmp_path):
    rows, path = pd.DataFrame(SAVED["rows"]), DIRECTORIES / name
    assert is_model_directory(path)
    for source in (path, shutil.make_archive(tmp_path / "model", "gztar", DIRECTORIES, name)):
        assert_allclose(leaves_py.load(source).predict(rows), SAVED["answers"][name], rtol=3e-7)


def test_directories_that_hold_more_than_trees():
    assert not is_model_directory(DIRECTORIES)
    rows = pd.DataFrame(SAVED["rows"])
    for name, cause, model in (
        ("mlflow-own-code", "flavour", "mlflow-lightgbm-booster"),
        ("spark-pipeline", "VectorAssembler", "spark-classifier"),
    ):
        with pytest.raises(ModelError, match=cause):
            leaves_py.load(DIRECTORIES / name)
        assert_allclose(followed(DIRECTORIES / name).predict(rows), SAVED["answers"][model], rtol=3e-7)


def test_names_from_a_file_or_a_part(tmp_path):
    names = ["a", "b c", "é"]
    np.save(text := io.BytesIO(), names)
    np.save(objects := io.BytesIO(), np.array(names, object))
    for content in (
        *(pickle.dumps(names, 0), pickle.dumps(tuple(names), 0), dumped(pd.Index(names))),
        *(text.getvalue(), objects.getvalue(), json.dumps(names).encode()),
        *("a\r\nb c\r\né\r\n\r\n".encode("utf-8-sig"), 'a, "b c",é\n'.encode(), "a;b c;é".encode()),
    ):
        (path := tmp_path / "names").write_bytes(content)
        for given in (path, str(path), leaves_py.unpack(tmp_path)["names"]):
            assert list(leaves_py.load(FOREST, feature_names=given).feature_names) == names
    for given in ("a,b,c", pickle.dumps(set(names)), b'{"a": 1}', b"[1,"):
        with pytest.raises(InputError, match="list"):
            leaves_py.load(FOREST, feature_names=given)


def test_classes_have_an_order():
    forest = RandomForestClassifier(2).fit(X, (Y > 20) * 1)
    for given in ({"yes": 1, "no": 0}, {"no", "yes"}, frozenset("ab")):
        with pytest.raises(InputError, match="list in training order"):
            leaves_py.load(forest, classes=given)


@pytest.mark.parametrize("writer", WRITERS)
def test_the_parts_of_a_wrapper_are_its_members(writer):
    tree, two = DecisionTreeClassifier(max_depth=2), (Y > 20) * 1
    voting = VotingClassifier([("a", tree), ("b", tree)]).fit(X, two)
    calibrated = CalibratedClassifierCV(tree, cv=2).fit(X, two)
    search = GridSearchCV(tree, {"max_depth": [3]}, cv=2).fit(X, two)
    for wrapper, members in (
        (voting, voting.named_estimators_),
        (calibrated, {at: fold.estimator for at, fold in enumerate(calibrated.calibrated_classifiers_)}),
        (search, {"best_estimator": search.best_estimator_}),
    ):
        parts = leaves_py.unpack(WRITERS[writer](wrapper))
        assert list(parts) == list(members)
        for name, member in members.items():
            assert_array_equal(leaves_py.load(parts[name]).predict_proba(X), member.predict_proba(X))


def test_the_remedies_for_a_wrapper_that_stops_predicting_early(tmp_path):
    stop = {"pred_early_stop": True, "pred_early_stop_margin": 0.1, "verbose": -1, "n_jobs": 1}
    for harmless in (
        lightgbm.LGBMRegressor(n_estimators=15, **stop),
        lightgbm.LGBMClassifier(n_estimators=10, **stop),
    ):
        harmless.fit(X, Y > 20)
        assert_array_equal(leaves_py.load(harmless).predict(X, raw=True), harmless.predict(X, raw_score=True))
    wrapper = lightgbm.LGBMClassifier(n_estimators=15, **stop).fit(X, Y > 20)
    joblib.dump(wrapper, path := tmp_path / "model")
    models = [
        followed(path),
        followed({"in": wrapper}),
        leaves_py.load(wrapper.set_params(pred_early_stop=False)),
    ]
    for model in models:
        assert_array_equal(model.predict(X, raw=True), wrapper.predict(X, raw_score=True))
