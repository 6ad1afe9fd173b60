"""The sweep's choices change no bit: its stages, the size of its crowns, and spans of many blocks."""

import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from leaves_py import Model
from leaves_py.engine import dispatch
from leaves_py.engine.costs import Costs
from leaves_py.engine.sweep import plan
from tests import reference
from tests.engine.shapes import case, kernels_run, scores

LARGE = ["forest", "forest of one output", "forest with sets", "large trees, double", "chains"]
LARGE += ["linear leaves, large trees", "outputs, large trees", "long vector leaves"]


@pytest.fixture
def sweeps(instruction_set, monkeypatch):
    """Forces the sweep, and collects its plans."""
    plans = []
    monkeypatch.setattr(dispatch, "forced", "sweep")
    monkeypatch.setattr(
        dispatch, "sweep_plan", lambda *given: plans.append(plan.sweep_plan(*given)) or plans[-1]
    )
    return plans


@pytest.mark.parametrize("shape", ["outputs", "sets", "many thresholds", "larger than a crown", "forest"])
def test_stages(sweeps, shape, monkeypatch):
    monkeypatch.setattr(plan, "STAGE_PLANES", 30)
    ensemble, ((X, raw, _), _) = case(shape)
    model, rounds = Model(ensemble), range(2, 4)
    assert_array_equal(scores(model, X), raw)
    assert_array_equal(scores(model, X, iterations=rounds), reference.raw_scores(ensemble, X, rounds))
    assert len(sweeps[0].stages) > 2
    assert kernels_run(model) == {"sweep"}


@pytest.mark.parametrize("most", [255, 511, 2047])
@pytest.mark.parametrize("shape", LARGE)
def test_crowns_of_any_size_over_long_spans(sweeps, shape, most, monkeypatch):
    ensemble, inputs = case(shape)
    monkeypatch.setattr(Costs, "swept_crown", lambda *_: most)
    model, order = Model(ensemble), np.random.default_rng(0).integers(700, size=4500)
    for X, raw, leaves in inputs:
        assert_array_equal(scores(model, X[order], threads=1), raw[order])
        assert_array_equal(model.predict_leaf(X[order], threads=1), leaves[order])
    assert sweeps[0].descends == (np.diff(ensemble.forest.trees.split_starts).max() > most)
    assert kernels_run(model) == {"sweep"}


def test_tiny_values_are_flushed_only_where_the_trainer_does(sweeps):
    ensemble, ((X, flushed, _), _) = case("missing and flush")
    model, exact = Model(ensemble), reference.raw_scores(ensemble.changed(flush=0.0), X)
    table = pa.table({f"x{k}": X[:, k] for k in range(X.shape[1])})
    assert (exact != flushed).any()
    assert_array_equal(model.predict(table, raw=True), exact[:, 0])
    assert_array_equal(scores(model, X), flushed)
    assert kernels_run(model) == {"sweep"}


def test_scratch_memory_does_not_grow_with_the_rows(sweeps, monkeypatch):
    monkeypatch.setattr(Costs, "swept_crown", lambda *_: 255)
    ensemble, ((X, _, _), _) = case("forest of one output")
    model, X = Model(ensemble), np.tile(X, (100, 1))
    out = np.empty(len(X))
    model.predict(X[:5000], threads=1)
    tracemalloc.start()
    model.predict(X, threads=1, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sweeps[0].descends
    assert peak < len(X)
