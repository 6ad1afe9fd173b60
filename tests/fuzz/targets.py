"""What is fuzzed: the seeds of each reader, and the calls made on every input."""

import contextlib
import io
import pickle
import time

import numpy as np

import leaves_py
from leaves_py import loading
from leaves_py.engine import dispatch
from leaves_py.forest import storage
from leaves_py.readers.budget import Budget
from leaves_py.readers.detect import File
from leaves_py.runtime import cpu
from tests.archives import ARCHIVERS
from tests.corpus import GOLDEN

ROUTES = [(name, kernel) for name in cpu.SUPPORTED for kernel in dispatch.kernels_of(name)]
FIXTURES = GOLDEN.parent / "fixtures"
LARGEST_SEED = 50_000
VALUES = np.array([0, 1, -1, 2.5, 31, 32, 1e5, 2**31, 1e300, np.nan, np.inf, -np.inf])
MAX_SECONDS = 1  # to load or refuse


def files(pattern, root=GOLDEN):
    return [path.read_bytes() for path in sorted(root.glob(pattern)) if path.stat().st_size <= LARGEST_SEED]


def unpacked(path):
    return File(path.read_bytes(), Budget()).data


def pickles(pattern):
    """Unpacked, so that their mutations get past the decompressor."""
    paths = sorted(path for path in FIXTURES.glob(pattern) if path.suffix in (".pkl", ".joblib"))
    return [data for data in map(unpacked, paths) if len(data) <= LARGEST_SEED and load_and_score(data)]


def trained(kind):
    from tests.fuzz import estimators

    return [data for data in map(pickle.dumps, getattr(estimators, kind)()) if len(data) <= LARGEST_SEED]


def leaves_files():
    sources = files("*/*-linear*/model.*") + files("*/*-cat*/model.*") + files("*/*-vector*/model.*")
    sources += trained("pipelines") + trained("wrappers")
    return [storage.dumps(loading.read_ensemble(data)) for data in sources]


def catboost_files(format):
    from tests.catboost_reader.models import saved, trained

    return [saved(trained(name), format) for name in ("numeric", "one-hot", "lossguide", "Counter")]


def archives():
    """Every codec and kind of archive, round the directories of MLflow and Spark."""
    folders = [FIXTURES / "directories" / name for name in ("mlflow-xgboost-booster", "spark-classifier")]
    contents = [
        {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}
        for folder in folders
    ]
    np.save(names := io.BytesIO(), ["a", "b"])
    contents.append({"names.npy": names.getvalue(), "model.pkl": files("pickles/1.5/tree.pkl", FIXTURES)[0]})
    return [pack(content) for content in contents for pack in ARCHIVERS.values()]


SEEDS = {
    "xgboost-json": lambda: files("xgboost/*/model.json"),
    "xgboost-ubjson": lambda: files("xgboost/*/model.ubj"),
    "xgboost-binary": lambda: files("xgboost/*/model.bin"),
    "lightgbm-text": lambda: files("lightgbm/*/model.txt"),
    "lightgbm-json": lambda: files("lightgbm/*/model.json"),
    "catboost-binary": lambda: catboost_files("cbm"),
    "catboost-json": lambda: catboost_files("json"),
    "pickle": lambda: pickles("pickles/*/*"),
    "pipelines": lambda: trained("pipelines") + pickles("pipelines/1.10/*"),
    "wrappers": lambda: trained("wrappers"),
    "leaves": leaves_files,
    "skops": lambda: files("directories/*/*.skops", FIXTURES),
    "archives": archives,
}


def load_and_score(data):
    """Whether the data loads. If it does, it is used on one of the kernels, which its length picks."""
    before = cpu.active, dispatch.forced
    cpu.active, dispatch.forced = ROUTES[len(data) % len(ROUTES)]
    try:
        if model := loaded_in_time(data):
            use(model, len(data))
        return model is not None
    finally:
        cpu.active, dispatch.forced = before


def loaded_in_time(data):
    """The time is this thread's own, which a busy machine does not stretch."""
    start, model = time.thread_time(), None
    with contextlib.suppress(leaves_py.ModelError):
        model = leaves_py.load(data)
    assert time.thread_time() - start < MAX_SECONDS
    return model


def use(model, choice):
    if model.n_features * model.n_outputs > 100_000:
        return
    rows = VALUES[np.random.default_rng(0).integers(len(VALUES), size=(67, model.n_features))]
    plain = np.abs(np.nan_to_num(rows)) % 2 // 1  # which every estimator and encoder takes
    rows = plain if choice % 5 < 2 else rows
    labels = model.categories
    named = {name: (labels.get(name) or [1])[-1] for name in model.feature_names or ()}
    for call in (
        lambda: model.predict(named),
        lambda: (model.predict(rows), model.predict(rows[0])),
        lambda: (model.predict_leaf(rows), model.predict_leaf(rows[0])),
        lambda: model.predict_class(plain.astype(np.float32)),
        lambda: model.explain(rows[: 1 + choice % 2 * 20], background=None if choice % 3 else rows[:3]),
    ):
        with contextlib.suppress(leaves_py.LeavesError):
            call()
