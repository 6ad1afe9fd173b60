"""Pickle and joblib files, old and new, against the answers of the objects in them."""

import io
import json
import pickle
import pickletools
import subprocess
import sys
from functools import partial
from pathlib import Path

import catboost
import cloudpickle
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import leaves_py
from leaves_py import ModelError
from leaves_py.readers.budget import Budget
from leaves_py.readers.detect import File
from tests.fused import assert_same_sums
from tests.sklearn_cases import assert_same_answers, data, target

FIXTURES = Path(__file__).parents[1] / "fixtures" / "pickles"
RELEASES = ["0.18", "0.19", "0.20", "0.21", "0.22", "0.24", "1.2", "1.5", "1.10"]
ANSWERS = {release: json.loads((FIXTURES / release / "answers.json").read_text()) for release in RELEASES}
FILES = [(release, name) for release in RELEASES for name in ANSWERS[release]["cases"]]


def dumped(value, **options):
    file = io.BytesIO()
    joblib.dump(value, file, **options)
    return file.getvalue()


WRITERS = {
    **{f"pickle-{n}": lambda value, n=n: pickle.dumps(value, n) for n in range(6)},
    **{f"joblib-{n}": lambda value, n=n: dumped(value, protocol=n) for n in range(6)},
    **{
        name: lambda value, name=name: dumped(value, compress=(name, 1))
        for name in ("zlib", "gzip", "bz2", "xz", "lzma", "lz4")
    },
    "zlib-9": lambda value: dumped(value, compress=9),
    "cloudpickle": cloudpickle.dumps,
    "optimized": lambda value: pickletools.optimize(pickle.dumps(value)),
}


@pytest.mark.parametrize(("release", "name"), FILES)
def test_files_of_each_release(release, name):
    expected = dict(ANSWERS[release]["cases"][name])
    rows = ANSWERS[release]["inputs"][expected.pop("input")]
    model = leaves_py.load(FIXTURES / release / name)
    X = pd.DataFrame(rows) if isinstance(rows, dict) else np.array(rows)
    through_exp = "raw" in expected or name.startswith(("isolation", "hist-poisson")) or "classifier" in name
    for method, answer in expected.items():
        calls = {"raw": partial(model.predict, raw=True), "inliers": model.as_estimator().predict}
        found = (calls.get(method) or getattr(model, method))(X)
        if through_exp and method in ("predict", "predict_proba"):
            np.testing.assert_allclose(found, answer, rtol=0, atol=8 * np.finfo(found.dtype).eps)
        else:
            assert found.tolist() == answer


@pytest.mark.parametrize("release", RELEASES[4:])
def test_xgboost_names_carry_over_unless_made_up(release):
    named = leaves_py.load(FIXTURES / release / "xgboost-booster.joblib")
    assert list(named.feature_names) == ["age", "spend", "shop", "visits"]
    assert leaves_py.load(FIXTURES / release / "xgboost-classifier.joblib").feature_names is None


def test_files_load_without_the_trainers():
    script = """if True:
        import pathlib, sys
        absent = "sklearn scipy joblib xgboost lightgbm catboost pandas"
        sys.modules.update(dict.fromkeys(absent.split()))
        import leaves_py
        files = [*pathlib.Path(sys.argv[1]).glob("*/*.pkl"), *pathlib.Path(sys.argv[1]).glob("*/*.joblib")]
        print(sum(leaves_py.load(path).n_trees > 0 for path in files))
    """
    assert int(subprocess.check_output([sys.executable, "-c", script, FIXTURES])) == len(FILES)


@pytest.fixture(scope="module")
def estimators():
    X, score = data()
    frame = pd.DataFrame(X, columns=["âge", "plan", "spend", "shop", "visits"])
    labelled = frame.assign(shop=[f"店 {code:.0f}" for code in X[:, 3]])
    hist = HistGradientBoostingClassifier(max_iter=3, categorical_features=["plan", "shop"])
    return [
        (RandomForestClassifier(3, max_depth=4, random_state=0).fit(frame, target(score, "two")), frame),
        (GradientBoostingClassifier(n_estimators=2, random_state=0).fit(X, target(score, "four")), X),
        (hist.fit(labelled, target(score, "rare")), labelled),
    ]


@pytest.mark.parametrize("writer", WRITERS)
def test_every_protocol_and_compression(estimators, writer):
    for estimator, X in estimators:
        assert_same_answers(leaves_py.load(WRITERS[writer](estimator)), estimator, X)


@pytest.mark.parametrize("writer", ["pickle-0", "pickle-2", "pickle-5", "zlib"])
def test_wrappers_keep_missing_classes_and_best_round(writer):
    X, score = data()
    X[::3, 0] = -999
    y, new = target(score, "rare"), data(1)
    stop = {"n_estimators": 50, "learning_rate": 1.0, "n_jobs": 1}
    held_out = [(new[0], target(new[1], "rare"))]
    wrapper = xgboost.XGBClassifier(missing=np.float32(-999), early_stopping_rounds=3, **stop)
    wrapper.fit(X, y, eval_set=held_out, verbose=False)
    model = leaves_py.load(WRITERS[writer](wrapper))
    assert model.n_iterations > wrapper.best_iteration + 1
    np.testing.assert_array_equal(model.predict(X, raw=True), wrapper.predict(X, output_margin=True))
    model = leaves_py.load(WRITERS[writer](wrapper.get_booster()))
    np.testing.assert_array_equal(
        model.predict(X, raw=True), wrapper.get_booster().inplace_predict(X, predict_type="margin")
    )

    y = target(score, "two")
    wrapper = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1).fit(X, y)
    model = leaves_py.load(WRITERS[writer](wrapper))
    np.testing.assert_array_equal(model.predict(X, raw=True), wrapper.predict(X, raw_score=True))
    np.testing.assert_array_equal(model.predict_class(X), wrapper.predict(X))

    wrapper = catboost.CatBoostClassifier(
        3, depth=2, verbose=False, allow_writing_files=False, thread_count=1
    )
    model = leaves_py.load(WRITERS[writer](wrapper.fit(X, y)))
    np.testing.assert_array_equal(model.predict(X, raw=True), wrapper.predict(X, "RawFormulaVal"))
    np.testing.assert_array_equal(model.predict_class(X), wrapper.predict(X))


def squared_error(y, predicted):
    return predicted - y, np.ones_like(y)


@pytest.mark.parametrize(
    "wrapper",
    [
        xgboost.XGBRegressor(n_estimators=2, objective=squared_error),
        xgboost.XGBRegressor(n_estimators=2, booster="gblinear"),
        xgboost.XGBRFRegressor(n_estimators=2),
        lightgbm.LGBMRegressor(n_estimators=2, objective=squared_error, verbose=-1),
    ],
    ids=["xgboost-custom", "xgboost-linear", "xgboost-forest", "lightgbm-custom"],
)
def test_other_wrappers(wrapper):
    X, score = data()
    wrapper.set_params(n_jobs=1).fit(X, score)
    linear = wrapper.get_params().get("booster") == "gblinear"
    assert_same_sums(leaves_py.load(pickle.dumps(wrapper)).predict(X), wrapper.predict(X), linear)


@pytest.mark.parametrize("writer", ["pickle-2", "pickle-5", "joblib-4"])
def test_whatever_else_hangs_on_a_model_is_passed_over(estimators, writer):
    estimator, X = pickle.loads(pickle.dumps(estimators[0]))
    estimator.notes = {
        "rows": X.assign(day=pd.Timestamp("2024-01-01"), text="a"),
        ("odd", "key"): [{1, 2}, frozenset("ab"), 10**200, 1j, range(3), np.float16(1), estimator],
        "arrays": [
            np.zeros((2, 0)),
            np.zeros(2, "i4,O"),
            np.zeros(2, [("a", "i4,f8")]),
            np.zeros(2, "M8[D]"),
        ],
    }
    assert_same_answers(leaves_py.load(WRITERS[writer](estimator)), estimator, X)


class CreatesFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("writer", WRITERS)
def test_a_pickle_that_would_create_a_file_does_not(estimators, tmp_path, writer):
    trap = CreatesFile(tmp_path / "created")
    with pytest.raises(ModelError, match=r"found _?io\.open"):
        leaves_py.load(WRITERS[writer](trap))
    estimator, X = pickle.loads(pickle.dumps(estimators[0]))
    estimator.extra = np.array([trap])  # joblib writes an object array as a pickle of its own
    assert_same_answers(leaves_py.load(WRITERS[writer](estimator)), estimator, X)
    assert not trap.path.exists()
    pickle.loads(pickle.dumps(trap)).close()
    assert trap.path.exists()


def test_a_named_module_is_not_imported(tmp_path, monkeypatch):
    (tmp_path / "never_imported.py").write_text("def run(): pass")
    monkeypatch.syspath_prepend(tmp_path)
    for content in (b"cnever_imported\nrun\n(tR.", b"(inever_imported\nrun\n.", b"(cnever_imported\nrun\no."):
        with pytest.raises(ModelError, match=r"never_imported\.run"):
            leaves_py.load(content)
    assert "never_imported" not in sys.modules


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (make_pipeline(StandardScaler(), RandomForestClassifier()), "Pipeline|not fitted|never fitted"),
        ({"size": 1}, "found dict"),
        ([[1], "a"], "found list"),
        (np.zeros(3), "found numpy.ndarray"),
        (pd.DataFrame({"a": [1]}), "DataFrame"),
        (RandomForestClassifier, "bare name.*RandomForestClassifier"),
        (RandomForestClassifier(), "not fitted"),
        (xgboost.XGBClassifier(), "XGBClassifier is not fitted"),
        (lightgbm.LGBMRanker(), "LGBMRanker is not fitted"),
        (catboost.CatBoostRegressor(), "CatBoostRegressor is not fitted"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_is_refused_by_name(value, message):
    for content in (pickle.dumps(value), pickle.dumps(value, 0), dumped(value, compress=3)):
        with pytest.raises(ModelError, match=message):
            leaves_py.load(content)


def test_buffers_kept_outside_the_file_are_refused(estimators):
    with pytest.raises(ModelError, match="outside the file"):
        leaves_py.load(pickle.dumps(estimators[0][0], 5, buffer_callback=lambda buffer: None))


def test_other_formats_are_not_taken_for_pickles():
    for start in (
        b"",
        b"\x80",
        b"tree\nversion=v4\n",
        b'{"learner"',
        b"{L\0\0",
        b"CBM1",
        b"binf",
        b"x,y\n1,2",
    ):
        assert File(start, Budget()).name != "pickle"
    for base_score in (b"\x78\x9c\x00\x3f", b"\x78\x01\x07\x3f", b"\x80\x04\x00\x3f", b"\x5d\x00\x00\x3f"):
        old = base_score + bytes(132) + b"\x0a" + bytes(7) + b"reg:linear"
        assert File(old, Budget()).name == "XGBoost model"
