"""Unsupported and damaged CatBoost models."""

import contextlib
import gzip
import json

import catboost
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import leaves_py
from leaves_py import InputError, ModelError
from tests.catboost_reader.models import ROWS, TRAIN, YES, Y, fit, raw, saved, trained

SMALL = ["multiclass", "depthwise"]


def test_text_features_are_refused_by_name():
    X = TRAIN[["age"]].assign(review=np.where(YES, "good fine value", "bad poor thing"))
    with pytest.raises(ModelError, match=r"text features \('review'\)"):
        leaves_py.load(
            fit(YES, X, loss_function="Logloss", cat_features=[], text_features=["review"], iterations=2)
        )


def test_embedding_features_are_refused_by_name():
    X = TRAIN[["age"]].assign(photo=list(np.c_[Y, -Y, TRAIN.spend]))
    theirs = fit(YES, X, loss_function="Logloss", cat_features=[], embedding_features=["photo"], iterations=2)
    with pytest.raises(ModelError, match=r"embedding features \('photo'\)"):
        leaves_py.load(theirs)


def test_an_unfitted_model_is_refused():
    with pytest.raises(ModelError, match="not fitted"):
        leaves_py.load(catboost.CatBoostRegressor())


@pytest.mark.parametrize("format", ["cbm", "json"])
@pytest.mark.parametrize("name", SMALL)
def test_a_cut_file_is_refused(name, format):
    data = saved(trained(name), format).rstrip(b"\n")
    for size in [*np.linspace(1, len(data) - 1, 60).astype(int), 4, 8]:
        with pytest.raises(ModelError):
            leaves_py.load(data[:size])


def test_harmless_resavings_load():
    data = saved(trained("multiclass"), "json")
    compact = json.dumps(json.loads(data), sort_keys=True, separators=(",", ":")).encode()
    for copy in (compact, data.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + data, gzip.compress(data)):
        assert_array_equal(leaves_py.load(copy).predict(ROWS, raw=True), raw(trained("multiclass"), ROWS))


def loads_or_is_refused(data):
    with contextlib.suppress(ModelError, InputError):
        model = leaves_py.load(data)
        assert len(model.predict(ROWS.to_numpy()[:20], raw=True)) == 20


@pytest.mark.parametrize("name", SMALL)
def test_changed_bytes_raise_nothing_else(name):
    theirs = trained(name).copy()
    for key in ("params", "training", "output_options", "catboost_version_info"):  # most of a small file
        del theirs.get_metadata()[key]
    data, rng = np.frombuffer(saved(theirs, "cbm"), np.uint8), np.random.default_rng(0)
    for _ in range(400):
        copy = data.copy()
        copy[rng.integers(4, len(data), 2)] = rng.choice([0, 1, 4, 127, 128, 255], 2)
        loads_or_is_refused(copy.tobytes())


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node[:3]):
        yield node, key
        if isinstance(child, dict | list) and key not in ("training", "params"):
            yield from places(child)


@pytest.mark.parametrize("name", SMALL)
def test_changed_fields_raise_nothing_else(name):
    document, rng = json.loads(saved(trained(name), "json")), np.random.default_rng(0)
    others = [None, -1, 0, 2**31 - 1, 10**400, 1.5, float("nan"), "x", True, [], {}, [[]], [{}], ["x"]]
    every = list(places(document))
    for number in rng.integers(len(every), size=200):
        owner, key = every[number]
        kept, owner[key] = owner[key], others[rng.integers(len(others))]
        loads_or_is_refused(json.dumps(document).encode())
        owner[key] = kept


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model["features_info"]["float_features"][0]["borders"].pop(0),
        lambda model: model["features_info"]["float_features"].pop(0),
        lambda model: model["features_info"]["ctrs"].pop(0),
        lambda model: model["oblivious_trees"][1]["leaf_values"].pop(),
        lambda model: model["oblivious_trees"][1]["splits"].pop(),
        lambda model: model["ctr_data"].popitem(),
        lambda model: next(iter(model["ctr_data"].values()))["hash_map"].pop(),
        lambda model: model["model_info"]["class_params"]["class_names"].pop(),
        lambda model: model.pop("oblivious_trees"),
    ],
)
def test_lost_parts_are_noticed(damage):
    document = json.loads(saved(trained("multiclass"), "json"))
    damage(document)
    with pytest.raises(ModelError, match="damaged"):
        leaves_py.load(json.dumps(document).encode())
