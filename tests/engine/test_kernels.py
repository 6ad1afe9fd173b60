"""Every kernel, on every instruction set, gives the bits of the plain NumPy walk."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from leaves_py import Model
from leaves_py.engine.dispatch import Planner
from leaves_py.engine.sweep import plan
from tests import reference
from tests.forests import probing_rows, random_ensemble

f32 = np.float32
SHAPES = {
    "double": {},
    "float": {"dtype": f32},
    "float rows, double sums": {"precision": "float32"},
    "no trees": {"sizes": ()},
    "stumps only": {"sizes": (0, 0)},
    "every size": {"sizes": tuple(range(0, 256, 15)), "dtype": f32},
    "every size, double": {"sizes": tuple(range(0, 256, 15))},
    "level-wise": {"sizes": (3, 7, 15, 13, 31, 63, 55, 127, 100, 255, 200), "growth": "level", "dtype": f32},
    "chains": {"sizes": (40, 255, 300), "growth": "chain"},
    "larger than a crown": {"sizes": (256, 5, 700, 30, 400), "dtype": f32},
    "many trees": {"sizes": (3, 1, 5) * 200},
    "many thresholds": {"sizes": (200,) * 10, "n_features": 3, "n_thresholds": 900},
    "100 features": {"sizes": (60,) * 6, "n_features": 60},
    "200 columns": {"sizes": (60,) * 10, "n_features": 120},
    "NaN by masks": {"sizes": (100,) * 10, "n_features": 200},
    "NaN by masks, and sets": {"sizes": (100,) * 10, "n_features": 200, "set_share": 0.1},
    "too wide to scan": {"sizes": (100,) * 10, "n_features": 400},
    "outputs": {"sizes": (9, 30, 0) * 14, "n_outputs": 3, "dtype": f32},
    "outputs, large trees": {"sizes": (300, 9, 9) * 3, "n_outputs": 2},
    "vector leaves": {"n_outputs": 5, "width": 5, "dtype": f32},
    "overlapping vector leaves": {"sizes": (300, 5, 9, 4), "n_outputs": 4, "width": 2},
    "linear leaves": {"linear": True, "n_outputs": 2},
    "linear leaves, large trees": {"linear": True, "sizes": (300, 4)},
    "sets": {"set_share": 0.4},
    "sets only": {"set_share": 1.0, "dtype": f32, "n_categories": 3},
    "large sets": {"set_share": 0.3, "n_categories": 700, "sizes": (20, 300)},
    "oblivious": {"growth": "oblivious", "sizes": (0, 1, 6, 6, 8, 9, 3, 12), "n_outputs": 2},
    "oblivious vectors": {
        "growth": "oblivious",
        "sizes": (4, 10),
        "n_outputs": 3,
        "width": 3,
        "set_share": 0.2,
    },
    "base last": {"base_last": True, "scale": 0.3, "n_outputs": 2},
    "averaged": {"average": "raw"},
    "missing and flush": {"missing": 2.0, "flush": float(f32(1e-35)), "set_share": 0.2},
    "missing that float32 lacks": {"missing": 1e-35},
}


@cache
def case(shape):
    ensemble = random_ensemble(list(SHAPES).index(shape), **SHAPES[shape])
    X = probing_rows(ensemble, 700)
    with np.errstate(over="ignore"):
        rows = [X, X.astype(f32)]
    return ensemble, [
        (X, reference.raw_scores(ensemble, X), reference.leaf_numbers(ensemble, X)) for X in rows
    ]


def scores(model, X, **options):
    return model.predict(X, raw=True, **options).reshape(len(X), model.n_outputs)


@pytest.mark.parametrize("shape", SHAPES)
def test_scores_and_leaves_at_ragged_sizes(route, shape):
    ensemble, inputs = case(shape)
    model = Model(ensemble)
    for X, raw, leaves in inputs:
        for n in (0, 1, 2, 5, 33, 64, 65, 128, 129, 257, 512, 513, 700):
            assert_array_equal(scores(model, X[:n]), raw[:n], strict=True)
            assert_array_equal(model.predict_leaf(X[:n]), leaves[:n], strict=True)
        for row in range(40):
            assert_array_equal(model.predict(X[row], raw=True), raw[row].squeeze())


@pytest.mark.parametrize("shape", ["double", "float", "sets", "linear leaves", "larger than a crown"])
def test_any_order_and_stride(route, shape):
    ensemble, inputs = case(shape)
    model = Model(ensemble)
    for X, raw, _ in inputs:
        assert_array_equal(scores(model, np.asfortranarray(X)), raw)
        assert_array_equal(scores(model, X[::-1]), raw[::-1])
        assert_array_equal(scores(model, np.repeat(X, 3, axis=1)[::2, ::3]), raw[::2])
        assert_array_equal(scores(model, X[:, ::-1].copy()[:, ::-1]), raw)
        assert_array_equal(scores(model, np.broadcast_to(X[3], X.shape)), np.broadcast_to(raw[3], raw.shape))


@pytest.mark.parametrize("shape", ["outputs", "outputs, large trees", "oblivious", "averaged", "level-wise"])
def test_ranges_of_rounds(route, shape):
    ensemble, ((X, _, leaves), _) = case(shape)
    model, n = Model(ensemble), ensemble.forest.n_iterations
    for rounds in (range(1), range(n // 2), range(1, 3), range(n // 2, n), range(n - 1, n)):
        assert_array_equal(scores(model, X, iterations=rounds), reference.raw_scores(ensemble, X, rounds))
        assert_array_equal(model.predict_leaf(X, iterations=rounds), leaves[:, rounds])


@pytest.mark.parametrize("route", [("portable", "sweep")], indirect=True)
@pytest.mark.parametrize("shape", ["outputs", "sets", "many thresholds", "larger than a crown"])
def test_a_sweep_in_stages(route, shape, monkeypatch):
    monkeypatch.setattr(plan, "STAGE_PLANES", plan.FIRST_TEST_PLANE + 60)
    ensemble, ((X, raw, _), _) = case(shape)
    assert len(plan.sweep_plan(ensemble.forest, byte_tables=False)) > 2
    model = Model(ensemble)
    assert_array_equal(scores(model, X), raw)
    assert_array_equal(
        scores(model, X, iterations=range(2, 4)), reference.raw_scores(ensemble, X, range(2, 4))
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_the_dispatchers_own_choices(kernel, shape):
    ensemble, ((X, raw, _), _) = case(shape)
    model = Model(ensemble)
    for n in (700, 1, 3, 20, 100, 514, 700):
        assert_array_equal(scores(model, X[:n]), raw[:n])


@pytest.mark.parametrize("threads", [1, 2])
def test_a_short_first_call_makes_no_plan(threads, monkeypatch):
    ensemble, ((X, raw, _), _) = case("every size")
    planned, plan = [], Planner.plan
    monkeypatch.setattr(Planner, "plan", lambda self, method: planned.append(method) or plan(self, method))
    model, out = Model(ensemble), np.empty(len(X), f32)
    model.predict(X, raw=True, out=out, threads=threads)
    assert not planned
    assert_array_equal(out, raw[:, 0])
    model.predict(X)
    assert planned
