"""scikit-learn's models beside scikit-learn, oneDAL and ONNX Runtime, on one thread.

``python -m bench.sklearn_models`` only fills the cache.
"""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import sklearn
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from threadpoolctl import threadpool_limits

import leaves_py
from bench import datasets, peers, zoo
from bench.datasets import Table
from bench.peers import Predict
from bench.report import Publish, duration, ratio, table
from bench.timing import Race, batches
from leaves_py.forest.arrays import owners
from leaves_py.readers.sklearn import read_object

PAGE = "docs/scikit-learn.md"
SIZES = (1, 1_000)
PEERS = ("scikit-learn", "oneDAL", "ONNX Runtime")


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    untrained: Any
    table: Callable[[], Table]

    def cached(self, name: str, make: Callable[[], bytes]) -> Path:
        path = zoo.CACHE / f"scikit-learn-{sklearn.__version__}" / f"{self.name}.{name}"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            (draft := path.with_suffix(".draft")).write_bytes(make())
            draft.rename(path)
        return path

    def kept(self, name: str, make: Callable[[], Any]) -> Any:
        return pickle.loads(self.cached(name, lambda: pickle.dumps(make(), 5)).read_bytes())

    @cached_property
    def data(self) -> Any:
        """The training rows, their targets and the held-out rows."""

        def split() -> Any:
            found = self.table()
            order = np.random.default_rng(0).permutation(len(found.rows))
            held_out, training = np.split(order, [zoo.HELD_OUT])
            rows = found.rows.astype(np.float32)
            target = found.target.astype(int if is_classifier(self.untrained) else float)
            return rows[training], target[training], rows[held_out]

        return self.kept("rows", split)

    @property
    def path(self) -> Path:
        estimator = clone(self.untrained).set_params(random_state=0)
        return self.cached("pkl", lambda: pickle.dumps(estimator.fit(*self.data[:2]), 5))


def _onedal(case: Case, estimator: Any) -> Path:
    def convert() -> bytes:
        import daal4py
        import treelite

        return pickle.dumps(daal4py.mb.convert_model(treelite.sklearn.import_model(estimator)))

    return case.cached("onedal", convert)


def _onedal_forest(case: Case) -> Predict:
    """oneDAL has another engine for the forests that it trains itself: the same rows and settings."""
    import daal4py

    rows, target, _ = case.data
    kind, options = "regression", {"fptype": "float"}
    settings = {"nTrees": 100, "minObservationsInLeafNode": 1, "featuresPerNode": rows.shape[1]}
    results, field = {}, "prediction"
    if is_classifier(case.untrained):
        kind, options["nClasses"], field = "classification", len(set(target)), "probabilities"
        settings["featuresPerNode"] = int(rows.shape[1] ** 0.5)
        results = {"resultsToEvaluate": "computeClassProbabilities"}
    train, predict = (
        getattr(daal4py, f"decision_forest_{kind}_{step}") for step in ("training", "prediction")
    )
    target = target[:, None].astype(np.float32)
    model = case.kept("forest", lambda: train(**options, **settings).compute(rows, target).model)
    algorithm = cache(lambda _: predict(**options, **results))
    return lambda rows: getattr(algorithm(len(rows)).compute(rows, model), field)


def _to_onnx(estimator: Any, takes_nan: bool) -> bytes:
    """One tree operator with one target. skl2onnx does not import with scikit-learn 1.10."""
    from onnx import TensorProto, helper

    head = read_object(estimator).link.predicted()
    forest = head.forest
    trees = forest.trees
    split_tree, leaf_tree = owners(trees.split_starts), owners(trees.leaf_starts)
    n_splits = np.diff(trees.split_starts)
    split_id = np.arange(len(split_tree)) - trees.split_starts[split_tree]
    leaf_id = np.arange(len(leaf_tree)) - trees.leaf_starts[leaf_tree] + n_splits[leaf_tree]
    child = np.where(trees.children < 0, ~trees.children + n_splits[split_tree, None], trees.children)
    order = np.argsort(np.r_[split_tree, leaf_tree], kind="stable")
    limit = np.nextafter(np.nan_to_num(trees.threshold, nan=np.inf), -np.inf).clip(-3e38, 3e38)
    nearest = limit.astype(np.float32)

    def nodes(splits: Any, leaves: Any = 0) -> Any:
        return np.r_[splits, np.broadcast_to(leaves, leaf_id.shape)][order].tolist()

    operator = helper.make_node(
        "TreeEnsembleRegressor",
        ["rows"],
        ["raw"],
        domain="ai.onnx.ml",
        n_targets=1,
        aggregate_function="AVERAGE" if forest.average == "raw" else "SUM",
        base_values=forest.base.tolist(),
        nodes_treeids=nodes(split_tree, leaf_tree),
        nodes_nodeids=nodes(split_id, leaf_id),
        nodes_modes=["BRANCH_LEQ" if is_split else "LEAF" for is_split in order < len(split_id)],
        nodes_featureids=nodes(trees.feature),
        nodes_values=nodes(np.where(nearest > limit, np.nextafter(nearest, -np.inf), nearest)),
        nodes_truenodeids=nodes(child[:, 0]),
        nodes_falsenodeids=nodes(child[:, 1]),
        nodes_missing_value_tracks_true=nodes(trees.default_left & takes_nan),
        target_treeids=leaf_tree.tolist(),
        target_nodeids=leaf_id.tolist(),
        target_ids=[0] * len(leaf_id),
        target_weights=trees.value[:, 0].tolist(),
    )
    link = helper.make_node("Sigmoid" if head.transform == "sigmoid" else "Identity", ["raw"], ["scores"])
    rows = helper.make_tensor_value_info("rows", TensorProto.FLOAT, [None, estimator.n_features_in_])
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, [None, 1])
    graph = helper.make_graph([operator, link], "trees", [rows], [scores])
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString()


def _rivals(case: Case) -> dict[str, Predict]:
    estimator = pickle.loads(case.path.read_bytes())
    rivals = {"scikit-learn": estimator.predict_proba if is_classifier(estimator) else estimator.predict}
    if getattr(estimator, "is_categorical_", None) is None:  # neither converter takes categorical splits
        takes_nan = bool(np.isnan(case.data[0]).any())  # its loop is faster without
        rivals["ONNX Runtime"] = peers.onnx_predictor(
            case.cached("onnx", lambda: _to_onnx(estimator, takes_nan))
        )
        if find_spec("daal4py"):
            rivals["oneDAL"] = peers.onedal_predictor(_onedal(case, estimator))
            if case.name.startswith("forest"):
                rivals["oneDAL's own forest"] = _onedal_forest(case)
    return rivals


# fmt: off
CASES = [
    Case("hist_classifier", "HistGradientBoostingClassifier, flights",
         ensemble.HistGradientBoostingClassifier(), datasets.late_flights),
    Case("hist_regressor", "HistGradientBoostingRegressor, diamonds",
         ensemble.HistGradientBoostingRegressor(), datasets.diamond_prices),
    Case("hist_categorical", "HistGradientBoostingRegressor with categories, diamonds",
         ensemble.HistGradientBoostingRegressor(categorical_features=[1, 2, 3]), datasets.diamond_prices),
    Case("gradient_classifier", "GradientBoostingClassifier, synthetic",
         ensemble.GradientBoostingClassifier(), partial(datasets.synthetic, 30_000, 28, classes=True)),
    Case("gradient_regressor", "GradientBoostingRegressor, diamonds",
         ensemble.GradientBoostingRegressor(), datasets.diamond_prices),
    Case("forest_classifier", "RandomForestClassifier, 100,000 synthetic rows",
         ensemble.RandomForestClassifier(), partial(datasets.synthetic, 120_000, 20, classes=True)),
    Case("forest_regressor", "RandomForestRegressor, 33,940 diamonds",
         ensemble.RandomForestRegressor(), datasets.diamond_prices),
]
# fmt: on


def _race(case: Case, race: Race) -> list[list[str | None]]:
    rivals, rows = _rivals(case), case.data[2]
    ours = partial(leaves_py.load(case.path).predict, threads=1)
    answers = ours(rows[:1000])
    for name in PEERS:
        if name in rivals:
            theirs = rivals[name](rows[:1000]).reshape(len(answers), -1)[:, -1]
            if name == "scikit-learn":
                np.testing.assert_array_max_ulp(answers, theirs, 4)
            elif name == "oneDAL":  # its converted models are close, but not exact
                assert np.corrcoef(answers, theirs)[0, 1] > 0.999
            else:
                np.testing.assert_allclose(answers, theirs, rtol=1e-3, atol=1e-5)
    # Each engine gets the dtype that it computes in.
    exact = rows.astype(np.float64) if case.name.startswith("hist") else rows
    inputs = dict.fromkeys(rivals, rows) | {"ours": exact, "scikit-learn": exact}
    lines = []
    for size in SIZES:
        calls = {name: (call, batches(inputs[name], size)) for name, call in {"ours": ours, **rivals}.items()}
        seconds = race(f"{case.name}, {size} rows", calls)
        if "oneDAL's own forest" in seconds:
            seconds["oneDAL"] = min(seconds["oneDAL"], seconds["oneDAL's own forest"])
        ratios = [ratio(seconds[name] / seconds["ours"]) if name in seconds else None for name in PEERS]
        lines.append([case.title, f"{size:,}", duration(seconds["ours"]), *ratios])
    return lines


def test_scoring(race: Race, publish: Publish, pytestconfig: pytest.Config) -> None:
    if pytestconfig.option.models:
        pytest.skip("--models names none of its models")
    with threadpool_limits(1):
        lines = [line for case in CASES for line in _race(case, race)]
    header = ["Model", "Rows a call", "leaves-py", *(f"Against {name}" for name in PEERS)]
    publish(PAGE, "scikit-learn", table(header, sorted(lines, key=lambda line: line[1] == "1")))


if __name__ == "__main__":
    for case in CASES:
        print(case.name, *_rivals(case), flush=True)
