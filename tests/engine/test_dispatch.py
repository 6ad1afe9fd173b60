"""The dispatcher's own choices of kernel, and when it makes plans."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from leaves_py import Model
from leaves_py.engine.crowns import crowns_of
from leaves_py.engine.layout import Abilities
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
    abilities = Abilities(32, 1, 16, 1, 64, 16, 128)
    assert scan_plan(forest, crowns_of(forest.trees, 255, None), abilities).perfect == perfect
