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
from bench.zoo import Entry

CPU_SECONDS = 300

Predict = Callable[[Any], Any]


class Unfit(Exception):
    """A peer cannot score a model. The message says why, in words for the docs."""


@dataclass(frozen=True)
class Peer:
    """An engine. It is handed C-order rows of its favourite `dtype`, converted outside the clock."""

    name: str
    module: str
    distribution: str
    dtype: type[np.floating[Any]]
    start: Callable[[Entry, Path], Predict]
    build: Callable[[Entry, Path], None] | None = None
    trainers: tuple[str, ...] = ("XGBoost", "LightGBM")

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
    booster = entry.booster(threads)
    if entry.trainer == "XGBoost":
        return lambda rows: booster.inplace_predict(rows, validate_features=False)
    return lambda rows: booster.predict(rows, num_threads=threads)


def _build_onedal(entry: Entry, product: Path) -> None:
    import daal4py

    if entry.table().categorical:
        raise Unfit("has no categorical splits")
    product.write_bytes(pickle.dumps(daal4py.mb.convert_model(entry.booster())))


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


def _build_lignum(entry: Entry, product: Path) -> None:
    """With GCC, -O1 gives faster trees than lignum's default of -O2, or than -O3 -march=native."""
    import lignum

    with tempfile.TemporaryDirectory() as scratch:
        lignum.load(str(entry.path)).compile(flags="-O1", work_dir=scratch, jobs=1, library=product)


def _start_lignum(entry: Entry, product: Path) -> Predict:
    import lignum

    predict = lignum.load(str(entry.path), compiled=product if product.exists() else None).predict
    return lambda rows: predict(rows, False, 1, "serial")


def _compile_lleaves(entry: Entry, product: Path) -> Any:
    import lleaves

    model = lleaves.Model(str(entry.path))
    model.compile(cache=str(product), fcodemodel="small")
    return model


def _start_lleaves(entry: Entry, product: Path) -> Predict:
    predict = _compile_lleaves(entry, product).predict
    return lambda rows: predict(rows, 1)


def _build_onnx(entry: Entry, product: Path) -> None:
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    types = [("rows", FloatTensorType([None, entry.rows().shape[1]]))]
    if entry.trainer == "XGBoost":
        model = onnxmltools.convert_xgboost(entry.booster(), initial_types=types)
    else:
        model = onnxmltools.convert_lightgbm(entry.booster(), initial_types=types, zipmap=False)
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
PEERS = [
    Peer("XGBoost", "xgboost", "xgboost-cpu", np.float32, lambda e, _: trainer(e), trainers=("XGBoost",)),
    Peer("LightGBM", "lightgbm", "lightgbm", np.float64, lambda e, _: trainer(e), trainers=("LightGBM",)),
    Peer("oneDAL", "daal4py", "scikit-learn-intelex", np.float32, lambda _, file: onedal_predictor(file),
         _build_onedal),
    Peer("lignum", "lignum", "pylignum", np.float64, _start_lignum),
    Peer("lignum compiled", "lignum", "pylignum", np.float64, _start_lignum, _build_lignum),
    Peer("ONNX Runtime", "onnxruntime", "onnxruntime", np.float32, lambda _, file: onnx_predictor(file),
         _build_onnx),
    Peer("lleaves", "lleaves", "lleaves", np.float64, _start_lleaves, _compile_lleaves, ("LightGBM",)),
]
# fmt: on


def for_model(entry: Entry) -> list[Peer]:
    return [peer for peer in PEERS if entry.trainer in peer.trainers]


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
    for entry in sorted(zoo.MODELS.values(), key=lambda entry: entry.path.stat().st_size):
        for peer in for_model(entry) if entry.name in zoo.GRID else ():
            if peer.build:
                try:
                    print(peer.prepare(entry), flush=True)
                except Unfit as excuse:
                    print(f"{peer.name}, {entry.name}: {excuse}", flush=True)


if __name__ == "__main__":
    _build(*sys.argv[1:]) if sys.argv[1:] else _fill_cache()
