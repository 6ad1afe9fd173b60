"""The other engines, each set up to be at its fastest. ``python -m bench.peers`` fills the cache.

What a peer compiles or converts is built in a child process, under a limit of CPU time, and kept.
"""

import os
import pickle
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from bench import zoo
from bench.timing import batches
from bench.trainers import TRAINERS, with_strings
from bench.zoo import Entry

CPU_SECONDS = 300
LLEAVES_MOST_LEAVES = 100_000  # more take it longer than CPU_SECONDS
BOOSTERS = ("XGBoost", "LightGBM")

Predict = Callable[[Any], Any]


class Unfit(Exception):
    """A peer cannot score a model. The message says why, in words for the docs."""


def plain_inputs(entry: Entry, rows: Any, size: int) -> list[Any]:
    """The inputs of successive calls. CatBoost's labels are strings: in a frame, or for one row in a list."""
    labelled = entry.booster().get_cat_feature_indices() if entry.trainer == "CatBoost" else ()
    if not labelled:
        return batches(rows, size)
    frame = with_strings(rows, labelled)
    return frame.to_numpy().tolist() if size == 1 else batches(frame, size)


def _pools(entry: Entry, rows: Any, size: int) -> list[Any]:
    import catboost

    labelled = entry.booster().get_cat_feature_indices()
    inputs = ([each] if isinstance(each, list) else each for each in plain_inputs(entry, rows, size)[:500])
    return [catboost.Pool(each, cat_features=labelled, thread_count=1) for each in inputs]


@dataclass(frozen=True)
class Peer:
    """An engine. It is handed C-order rows of its favourite `dtype`, made into `inputs` outside the clock."""

    name: str
    module: str
    distribution: str
    dtype: type[np.floating[Any]]
    start: Callable[[Entry, Path], Predict]
    build: Callable[[Entry, Path], None] | None = None
    trainers: tuple[str, ...] = BOOSTERS
    inputs: Callable[[Entry, Any, int], list[Any]] = plain_inputs

    def product(self, entry: Entry) -> Path:
        return entry.folder / f"{self.name.replace(' ', '_')}-{version(self.distribution)}.bin"

    def prepare(self, entry: Entry) -> Path:
        """Build what the peer needs, unless the cache holds it or the reason why it failed."""
        if not find_spec(self.module):
            raise Unfit("is not installed")
        product = self.product(entry)
        excuse = product.with_suffix(".failed")
        if self.build and not product.exists() and not excuse.exists():
            command = [sys.executable, "-m", "bench.peers", entry.name, self.name]
            settings = os.environ | {"LEAVES_PY_BENCH_CACHE": str(zoo.CACHE)}
            status = subprocess.call(command, cwd=Path(__file__).parent.parent, env=settings)
            if status == -signal.SIGXCPU:
                excuse.write_text(f"did not compile in {CPU_SECONDS // 60} CPU-minutes")
            elif status:
                raise RuntimeError(f"{self.name} failed to build {entry.name}, with status {status}")
        if excuse.exists():
            raise Unfit(excuse.read_text())
        return product

    def load(self, entry: Entry) -> Predict:
        return self.start(entry, self.prepare(entry))


def trainer(entry: Entry, threads: int = 1) -> Predict:
    return TRAINERS[entry.trainer].predictor(entry.booster(threads), threads)


def _start_trainer(entry: Entry, _: Path) -> Predict:
    return trainer(entry)


def _check_no_categories(entry: Entry) -> None:
    if entry.table().categorical:
        raise Unfit("has no categorical splits")


def _build_onedal(entry: Entry, product: Path) -> None:
    import daal4py
    import treelite

    _check_no_categories(entry)
    model = entry.booster()
    if entry.trainer == "scikit-learn":
        model = treelite.sklearn.import_model(model)
    product.write_bytes(pickle.dumps(daal4py.mb.convert_model(model)))


def _forest_step(entry: Entry, step: str, **options: Any) -> Any:
    import daal4py

    if entry.params["estimator"].endswith("Classifier"):
        return getattr(daal4py, f"decision_forest_classification_{step}")(2, fptype="float", **options)
    return getattr(daal4py, f"decision_forest_regression_{step}")(fptype="float", **options)


def _build_onedal_forest(entry: Entry, product: Path) -> None:
    """oneDAL has another engine for the forests that it trains itself: the same rows and settings."""
    table, estimator = entry.training_table(), entry.params["estimator"]
    n_features = table.rows.shape[1]
    settings = {
        "nTrees": entry.rounds,
        "minObservationsInLeafNode": 1,
        "featuresPerNode": int(n_features**0.5) if estimator.endswith("Classifier") else n_features,
    }
    if estimator.startswith("Extra"):
        settings |= {"splitter": "random", "bootstrap": False}
    rows, target = table.rows.astype(np.float32), table.target[:, None].astype(np.float32)
    product.write_bytes(pickle.dumps(_forest_step(entry, "training", **settings).compute(rows, target).model))


def _start_onedal_forest(entry: Entry, product: Path) -> Predict:
    import daal4py

    daal4py.daalinit(1)
    model, options, field = pickle.loads(product.read_bytes()), {}, "prediction"
    if entry.params["estimator"].endswith("Classifier"):
        options, field = {"resultsToEvaluate": "computeClassProbabilities"}, "probabilities"
    algorithm = cache(lambda _: _forest_step(entry, "prediction", **options))
    return lambda rows: getattr(algorithm(len(rows)).compute(rows, model), field)


def onedal_predictor(product: Path) -> Predict:
    """Keeps an algorithm object for each call size, where the model's own `predict` makes one a call."""
    import daal4py

    daal4py.daalinit(1)
    converted = pickle.loads(product.read_bytes())
    model = converted.daal_model_
    if converted.is_regressor_:
        regressor = cache(lambda _: daal4py.gbt_regression_prediction(fptype="float"))
        return lambda rows: regressor(len(rows)).compute(rows, model).prediction
    options = {"fptype": "float", "resultsToEvaluate": "computeClassProbabilities"}
    classifier = cache(lambda _: daal4py.gbt_classification_prediction(converted.n_classes_, **options))
    return lambda rows: classifier(len(rows)).compute(rows, model).probabilities


def _load_lignum(entry: Entry, compiled: Path | None = None) -> Any:
    import lignum

    if entry.trainer == "CatBoost" and "grow_policy" in entry.params:
        raise Unfit("takes only CatBoost's symmetric trees")
    path = entry.path.with_suffix(".json") if entry.trainer == "CatBoost" else entry.path
    return lignum.load(str(path), compiled=compiled)


def _build_lignum(entry: Entry, product: Path) -> None:
    """With GCC, -O1 gives faster trees than lignum's default of -O2, or than -O3 -march=native."""
    with tempfile.TemporaryDirectory() as scratch:
        _load_lignum(entry).compile(flags="-O1", work_dir=scratch, jobs=1, library=product)


def _start_lignum(entry: Entry, product: Path) -> Predict:
    predict = _load_lignum(entry, product if product.exists() else None).predict
    return lambda rows: predict(rows, False, 1, "serial")


def _compile_lleaves(entry: Entry, product: Path) -> Any:
    import lleaves

    if entry.rounds * entry.params.get("num_leaves", 31) > LLEAVES_MOST_LEAVES:
        raise Unfit(f"needs over {CPU_SECONDS // 60} CPU-minutes for {LLEAVES_MOST_LEAVES:,} leaves")
    model = lleaves.Model(str(entry.path))
    model.compile(cache=str(product), fcodemodel="small")
    return model


def _start_lleaves(entry: Entry, product: Path) -> Predict:
    predict = _compile_lleaves(entry, product).predict
    return lambda rows: predict(rows, 1)


def _build_onnx(entry: Entry, product: Path) -> None:
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    from bench.onnx_export import from_sklearn

    types = [("rows", FloatTensorType([None, entry.rows().shape[1]]))]
    if entry.trainer == "XGBoost":
        model = onnxmltools.convert_xgboost(entry.booster(), initial_types=types)
    elif entry.trainer == "LightGBM":
        model = onnxmltools.convert_lightgbm(entry.booster(), initial_types=types, zipmap=False)
    else:
        _check_no_categories(entry)
        model = from_sklearn(entry.booster(), bool(np.isnan(entry.rows()).any()))  # faster without NaN
    product.write_bytes(model.SerializeToString())


def onnx_predictor(product: Path) -> Predict:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(product, options, providers=["CPUExecutionProvider"])
    scores = [session.get_outputs()[-1].name]
    return lambda rows: session.run(scores, {"rows": rows})[0]


# fmt: off
OWN_FOREST = "oneDAL's own forest"
PEERS = [
    Peer("XGBoost", "xgboost", "xgboost-cpu", np.float32, _start_trainer, trainers=("XGBoost",)),
    Peer("LightGBM", "lightgbm", "lightgbm", np.float64, _start_trainer, trainers=("LightGBM",)),
    Peer("scikit-learn", "sklearn", "scikit-learn", np.float32, _start_trainer, trainers=("scikit-learn",)),
    Peer("CatBoost", "catboost", "catboost", np.float32, _start_trainer, trainers=("CatBoost",)),
    Peer("A ready Pool", "catboost", "catboost", np.float32, _start_trainer, None, ("CatBoost",), _pools),
    Peer("oneDAL", "daal4py", "scikit-learn-intelex", np.float32, lambda _, file: onedal_predictor(file),
         _build_onedal, tuple(TRAINERS)),
    Peer(OWN_FOREST, "daal4py", "scikit-learn-intelex", np.float32, _start_onedal_forest,
         _build_onedal_forest, ("scikit-learn",)),
    Peer("lignum", "lignum", "pylignum", np.float64, _start_lignum, None, (*BOOSTERS, "CatBoost")),
    Peer("lignum compiled", "lignum", "pylignum", np.float64, _start_lignum, _build_lignum),
    Peer("ONNX Runtime", "onnxruntime", "onnxruntime", np.float32, lambda _, file: onnx_predictor(file),
         _build_onnx, (*BOOSTERS, "scikit-learn")),
    Peer("lleaves", "lleaves", "lleaves", np.float64, _start_lleaves, _compile_lleaves, ("LightGBM",)),
]
# fmt: on


def for_model(entry: Entry) -> list[Peer]:
    is_forest = entry in zoo.GROUPS[zoo.FORESTS]
    return [
        peer for peer in PEERS if entry.trainer in peer.trainers and (is_forest or peer.name != OWN_FOREST)
    ]


def _build(model: str, name: str) -> None:
    entry, peer = zoo.MODELS[model], next(peer for peer in PEERS if peer.name == name)
    product = peer.product(entry)
    draft = product.with_suffix(".draft")
    draft.unlink(missing_ok=True)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS + 5))
    try:
        if peer.build:
            peer.build(entry, draft)
            draft.rename(product)
    except Unfit as excuse:
        product.with_suffix(".failed").write_text(str(excuse))


def _fill_cache() -> None:
    entries = sorted(zoo.MODELS.values(), key=lambda entry: entry.path.stat().st_size)
    for peer in (peer for peer in PEERS if peer.build):
        for entry in (entry for entry in entries if entry.name in zoo.GRID and peer in for_model(entry)):
            try:
                print(peer.prepare(entry), flush=True)
            except Unfit as excuse:
                print(f"{peer.name}, {entry.name}: {excuse}", flush=True)


if __name__ == "__main__":
    _build(*sys.argv[1:]) if sys.argv[1:] else _fill_cache()
