"""The dispatcher's own choices of kernel, and when it makes plans."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from leaves_py import Model
from leaves_py.engine import dispatch
from leaves_py.engine.costs import SCANNED_CROWNS, Costs
from leaves_py.engine.crowns import crowns_of
from leaves_py.engine.layout import Abilities
from leaves_py.engine.pages import columns_of, paged, used_by
from leaves_py.engine.scan.plan import scan_plan
from tests.engine.shapes import SHAPES, case, kernels_run, scores


@pytest.mark.parametrize("shape", SHAPES)
def test_any_choice_gives_the_same_bits(instruction_set, shape):
    ensemble, ((X, raw, _), _) = case(shape)
    model = Model(ensemble)
    for n in (700, 1, 3, 20, 100, 514, 700):
        assert_array_equal(scores(model, X[:n]), raw[:n])


@pytest.mark.parametrize("threads", [1, 2])
def test_a_short_first_call_makes_no_plan(threads):
    ensemble, ((X, raw, _), _) = case("every size")
    model, out = Model(ensemble), np.empty(len(X), np.float32)
    model.predict(X, raw=True, out=out, threads=threads)
    assert kernels_run(model) == {"walk"}
    assert_array_equal(out, raw[:, 0])
    model.predict(X)
    assert kernels_run(model) != {"walk"}


@pytest.mark.parametrize(("shape", "perfect"), [("nearly perfect", True), ("double", False), ("sets", False)])
def test_only_nearly_perfect_trees_are_scanned_by_levels(shape, perfect):
    forest = case(shape)[0].forest
    abilities = Abilities(32, 1, 16, 1, 0, 64, 16)
    assert scan_plan(forest, crowns_of(forest.trees, 255, None), abilities).perfect == perfect


@pytest.mark.parametrize("most", SCANNED_CROWNS)
@pytest.mark.parametrize(
    "shape", ["every size", "sets", "vector leaves", "linear leaves", "crowded thresholds"]
)
def test_the_scan_takes_crowns_of_any_size(instruction_set, shape, most, monkeypatch):
    monkeypatch.setattr(dispatch, "forced", "scan")
    monkeypatch.setattr(Costs, "scanned_crowns", lambda *_: [most])
    ensemble, inputs = case(shape)
    model = Model(ensemble)
    for X, raw, leaves in inputs:
        assert_array_equal(scores(model, X[:103]), raw[:103])
        assert_array_equal(model.predict_leaf(X[:103]), leaves[:103])
    assert kernels_run(model) == {"scan" if "scan" in dispatch.kernels_of(instruction_set) else "walk"}


@pytest.mark.parametrize(("shape", "each"), [("NaN as a number", 1), ("double", 2)])
def test_a_page_has_a_second_column_only_if_its_splits_disagree_on_nan(shape, each):
    forest = case(shape)[0].forest
    pages = paged(used_by(forest, slice(None)), forest.trees.threshold)
    assert len(columns_of(pages, forest.trees.default_left).page) == each * len(pages.used)


@pytest.mark.parametrize("shape", ["float", "wide levels", "forest with sets"])
def test_no_call_plans_after_prepare(instruction_set, shape, monkeypatch):
    ensemble, ((X, raw, _), _) = case(shape)
    model = Model(ensemble)
    model.prepare()
    monkeypatch.delattr(dispatch.Planner, "plan")
    for n in (1, 4, 16, 17, 64, 200, 512, 700):
        assert_array_equal(scores(model, X[:n]), raw[:n])
