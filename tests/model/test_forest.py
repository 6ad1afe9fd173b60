"""A `Forest` that a kernel could read out of bounds, or loop on, cannot be made."""

from dataclasses import fields, replace

import numpy as np
import pytest

from leaves_py import ModelError
from leaves_py.forest import trees
from leaves_py.forest.forest import LinearModel
from leaves_py.forest.reading import Reading
from tests.forests import random_ensemble

ENSEMBLE = random_ensemble(1, sizes=(3, 0, 4), growth="level", n_outputs=2, set_share=0.5, linear=True)
FOREST = ENSEMBLE.forest
TREES, LINEAR = FOREST.trees, FOREST.linear_leaves


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


def one_set(*bounds, split=0):
    return {
        "set_split": np.array([split]),
        "set_starts": np.array([0, len(bounds)]),
        "set_bounds": np.array(bounds),
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"children": changed(TREES.children, (1, 0), 1)}, "tree 0: split 1 has an impossible child"),
        ({"children": changed(TREES.children, (1, 0), 0)}, "impossible child"),
        ({"children": changed(TREES.children, (0, 0), 3)}, "impossible child"),
        ({"children": changed(TREES.children, (6, 0), ~5)}, "tree 2: split 3 has an impossible child"),
        ({"children": changed(TREES.children, (6, 0), -(2**31))}, "impossible child"),
        ({"children": changed(TREES.children, (0, 0), 2)}, "shares its child"),
        ({"children": changed(TREES.children, (1, 0), TREES.children[2, 0])}, "shares its child"),
        ({"children": None}, "tree 0 has 3 splits but 4 leaves"),
        ({"leaf_starts": np.array([0, 3, 5, 10])}, "tree 0 has 3 splits but 3 leaves"),
        ({"split_starts": np.array([0, 4, 3, 7])}, "'split_starts' do not rise"),
        ({"split_starts": np.array([1, 3, 3, 7])}, "'split_starts' do not rise"),
        ({"leaf_starts": np.array([0, 4, 5, 11])}, "'leaf_starts' do not rise"),
        ({"value": changed(TREES.value, 4, np.nan)}, "tree 1 has a leaf whose value is NaN"),
        ({"value": TREES.value[:, 0]}, "'value'"),
        ({"value": TREES.value[:, :0]}, "'value'"),
        (one_set(1.0, 1.0), "do not ascend"),
        (one_set(1.0, np.nan), "do not ascend"),
        (one_set(np.nan), "do not ascend"),
        (one_set(1.0, split=7), "distinct splits"),
        (one_set(1.0, split=-1), "distinct splits"),
        ({"feature": changed(TREES.feature, 3, 7)}, "tree 2 splits on feature 7"),
        ({"feature": changed(TREES.feature, 0, -1)}, "tree 0 splits on feature -1"),
        ({"output": changed(TREES.output, 1, 2)}, "tree 1 adds to output 2"),
        ({"output": changed(TREES.output, 1, -1)}, "tree 1 adds to output -1"),
        ({"value": np.zeros((10, 3))}, "adds to output"),
        ({"value": TREES.value.astype(np.float32)}, "differ in precision"),
    ],
)
def test_faults_in_trees(change, message):
    with pytest.raises(ModelError, match=message):
        replace(FOREST, trees=replace(TREES, **change))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"base": np.zeros(0)}, "0 outputs"),
        ({"base": np.array([0, np.nan])}, "not a number"),
        ({"scale": np.inf}, "not a number"),
        ({"transform_scale": np.nan}, "not a number"),
        ({"class_threshold": np.nan}, "not a number"),
        ({"iteration_starts": np.array([0, 2])}, "'iteration_starts' do not rise"),
        ({"best_iterations": 0}, "best round"),
        ({"best_iterations": 4}, "best round"),
        ({"classes": ("a", "b", "c")}, "3 class labels for 2 classes"),
        ({"predicted_output": 1}, "must hold both classes"),
        ({"transform": "mean_and_variance", "base": np.zeros(3)}, "needs 2 outputs"),
        ({"linear_leaves": replace(LINEAR, feature=changed(LINEAR.feature, 0, 7))}, "feature beyond"),
        (
            {"linear_leaves": random_ensemble(0, linear=True).forest.linear_leaves},
            "do not match the trees' leaves",
        ),
        ({"linear_model": LinearModel(weights=np.zeros((7, 2), "f4"), bias=np.zeros(2, "f4"))}, "weights"),
        ({"reading": Reading(n_features=1)}, "the model has 1 features"),
    ],
)
def test_faults_in_a_forest(change, message):
    with pytest.raises(ModelError, match=message):
        ENSEMBLE.changed(**change)


@pytest.mark.parametrize("part", [FOREST, TREES, LINEAR], ids=lambda part: type(part).__name__)
def test_every_array_is_read_only_and_checked(part):
    arrays = {field.name: getattr(part, field.name) for field in fields(part)}
    arrays = {name: array for name, array in arrays.items() if isinstance(array, np.ndarray)}
    assert arrays
    for name, array in arrays.items():
        assert not array.flags.writeable
        assert getattr(replace(part, **{name: np.repeat(array, 2, 0)[::2]}), name).flags.c_contiguous
        swapped = array.astype(array.dtype.newbyteorder() if array.itemsize > 1 else np.uint8)
        for wrong in (swapped, array[None], np.zeros((), array.dtype)):
            with pytest.raises(ModelError):
                replace(part, **{name: wrong})


def test_limits(monkeypatch):
    with pytest.raises(ModelError, match="deeper than the limit of 16"):
        random_ensemble(0, sizes=(17,), growth="oblivious")
    monkeypatch.setattr(trees, "MAX_LEAVES", 9)
    with pytest.raises(ModelError, match="10 leaves; the limit is 9"):
        replace(TREES)
