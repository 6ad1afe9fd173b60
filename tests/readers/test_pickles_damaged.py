"""A damaged pickle loads or raises `ModelError`, in time and memory that fit its size."""

import bz2
import copy
import gzip
import lzma
import pickle
import random
import struct
import tracemalloc
import zlib

import lz4.frame
import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor, IsolationForest, RandomForestRegressor

import leaves_py
from leaves_py import ModelError
from leaves_py.readers import budget
from leaves_py.readers.detect import File
from leaves_py.readers.objects import machine
from leaves_py.readers.objects.records import Record
from tests.fuzz.targets import loaded_in_time
from tests.readers.test_pickles import FIXTURES, WRITERS
from tests.sklearn_cases import data

pytestmark = pytest.mark.usefixtures("a_gigabyte_at_most")

PACKERS = [zlib.compress, gzip.compress, bz2.compress, lzma.compress, lz4.frame.compress]
SAMPLES = [
    "0.24/hist-poisson.joblib",
    "1.2/isolation.joblib",
    "1.2/xgboost-classifier.joblib",
    "1.5/gradient-three.joblib",
    "1.10/tree.pkl",
    "1.10/hist-strings.joblib",
    "1.10/extra-categories.joblib",
    "1.10/lightgbm-classifier.pkl",
]


def unpacked(name):
    return File((FIXTURES / name).read_bytes(), budget.Budget()).data


def peak_of_refusal(content, message):
    tracemalloc.start()
    try:
        with pytest.raises(ModelError, match=message):
            leaves_py.load(content)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def forest():
    return RandomForestRegressor(2, max_depth=3, random_state=0).fit(*data())


@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_cut_short_is_refused(forest, writer):
    content = WRITERS[writer](forest)
    for size in [*range(0, len(content), len(content) // 20), len(content) - 1]:
        assert loaded_in_time(content[:size]) is None


@pytest.mark.parametrize("name", SAMPLES)
def test_changed_bytes(name):
    rng = random.Random(name)
    for original in (unpacked(name), (FIXTURES / name).read_bytes()):
        for _ in range(60):
            content, at = bytearray(original), rng.randrange(len(original))
            content[at : at + rng.choice([1, 1, 1, 0, 9])] = rng.randbytes(1)
            assert (model := loaded_in_time(content)) is None or model.n_trees > 0


def places(value, seen):
    """Every (container, key) below a value."""
    if id(value) not in seen:
        seen.add(id(value))
        if isinstance(value, Record):
            yield from places(value.state, seen)
            yield from places(value.contents, seen)
        elif isinstance(value, dict | list | tuple):
            for key in list(value) if isinstance(value, dict) else range(len(value)):
                if not isinstance(value, tuple):
                    yield value, key
                yield from places(value[key], seen)


@pytest.mark.parametrize("name", SAMPLES)
def test_values_of_the_wrong_kind(name, monkeypatch):
    content, rng = unpacked(name), random.Random(name)
    root = machine.run(content, budget.Budget())
    monkeypatch.setattr(machine, "run", lambda *_: root)
    found = list(places(root, set()))
    odd = [None, -1, 0, 2**40, 10**100, np.nan, "", "zero", [], [[]], (), {}, root]
    refused = 0
    for _ in range(400):
        (owner, key), (other, other_key) = rng.choice(found[:60] + found), rng.choice(found)
        kept, owner[key] = owner[key], rng.choice([rng.choice(odd), other[other_key]])
        try:
            leaves_py.load(content)
        except ModelError:
            refused += 1
        owner[key] = kept
    assert refused > 0


class Reduces:
    """Pickles as any call and state."""

    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


def with_tree_state(forest, **changes):
    forest = copy.deepcopy(forest)
    make, args, state = forest.estimators_[1].tree_.__reduce__()
    forest.estimators_[1].tree_ = Reduces(make, args, {**copy.deepcopy(state), **changes})
    return pickle.dumps(forest)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("left_child", 0, "tree 1: node 0 is linked to twice"),
        ("right_child", 2**32 + 1, "tree 1 has .* nodes, but a link"),
        ("feature", 5, "tree 1 splits on feature 5"),
        ("feature", 2**32, "tree 1 splits on feature"),
        ("feature", -2, "tree 1 splits on feature -2"),
        ("threshold", np.nan, "threshold is NaN"),
    ],
)
def test_impossible_nodes(forest, field, value, message):
    nodes = forest.estimators_[1].tree_.__getstate__()["nodes"].copy()
    nodes[field][0] = value
    with pytest.raises(ModelError, match=message):
        leaves_py.load(with_tree_state(forest, nodes=nodes))


@pytest.mark.parametrize(
    ("shape", "dtype", "content"),
    [
        ((2**30, 1, 1), np.dtype("f8"), bytes(8)),
        ((2**62, 4, 1), np.dtype("f8"), b""),
        ((-1, 1, 1), np.dtype("f8"), bytes(8)),
        ((2**30, 1, 1), np.dtype("U"), b""),
        ((2**30, 1, 1), np.dtype("O"), [1.0]),
        ((1, 1, 1), np.dtype("O"), bytes(8)),
        ((1, 1, 1), np.dtype("O,f8"), bytes(16)),
        ((1,), np.dtype("U1"), b"\xff" * 4),
        ((1, 1, 1), "f8", bytes(8)),
        ((1, 1, 1), np.dtype("f8"), Reduces(bytearray, (2**33,))),
    ],
)
def test_arrays_that_are_not_what_they_declare(forest, shape, dtype, content):
    make, args, _ = np.zeros(1).__reduce__()
    damaged = with_tree_state(forest, values=Reduces(make, args, (1, shape, dtype, False, content)))
    assert peak_of_refusal(damaged, "an array in the pickle") < 5 << 20


def test_bitsets_and_feature_subsets_are_checked():
    X, score = data()
    hist = HistGradientBoostingRegressor(max_iter=1, categorical_features=[1, 3]).fit(X, score)
    hist._predictors[0][0].nodes["bitset_idx"] = 99
    with pytest.raises(ModelError, match=r"_predictors\[0\]\[0\] lacks the bitset"):
        leaves_py.load(pickle.dumps(hist))
    isolation = IsolationForest(n_estimators=2, max_features=3, random_state=0).fit(X)
    isolation.estimators_features_[0] = np.array([1])
    with pytest.raises(ModelError, match="tree 0 splits on feature"):
        leaves_py.load(pickle.dumps(isolation))


HUGE = struct.pack("<Q", 2**33)
DOUBLING = b"2\x86" * 200  # a tuple of 2**200 leaves, each level holding the last twice


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"]r\xff\xff\xff\x7f.", "not numbered in order"),
        (b"]h\x05.", "has not stored"),
        (b"]\x8e" + HUGE, "ends too soon"),
        (b"]\x96" + HUGE, "ends too soon"),
        (b"]\x8d" + HUGE, "damaged"),
        (b"]\x8b\xff\xff\xff\x7f", "damaged"),
        (b"\x95" + HUGE + b"].", "found list"),
        (b"})" + DOUBLING + b"Ns.", "found dict"),
        (b"\x8f()" + DOUBLING + b"\x90.", "nested deeper"),
        (b"]00.", "stack is empty"),
        (b"]\x82\x01.", "outside the file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_numbers_in_a_file_do_not_size_memory(body, message):
    assert peak_of_refusal(b"\x80\x05" + body, message) < 5 << 20


@pytest.mark.parametrize(
    "body", [b"})" + b"\x85" * 200_000 + b"Ns.", b"]" * 100_000 + b"a" * 99_999 + b"."], ids=["key", "list"]
)
def test_deep_nesting(body):
    with pytest.raises(ModelError, match=r"not a supported model|nested deeper"):
        leaves_py.load(b"\x80\x04" + body)


def test_references_cannot_multiply_a_tree():
    forest = RandomForestRegressor(1, random_state=0).fit(*data())
    forest.estimators_ *= 3
    assert leaves_py.load(pickle.dumps(forest)).n_trees == 3
    forest.estimators_ *= 10_000
    assert peak_of_refusal(pickle.dumps(forest), "repeats its trees") < 50 << 20


@pytest.mark.parametrize("pack", PACKERS, ids=lambda pack: pack.__module__)
def test_compression_cannot_multiply_bytes_or_objects(pack, monkeypatch):
    monkeypatch.setattr(budget, "FREE_UNPACKED", 1 << 20)
    monkeypatch.setattr(budget, "MAX_RATIO", 10)
    monkeypatch.setattr(budget, "FREE_STEPS", 1000)
    with pytest.raises(ModelError, match="unpack to more than the limit"):
        leaves_py.load(pack(pickle.dumps(bytes(3 << 20))))
    with pytest.raises(ModelError, match="more objects than the limit"):
        leaves_py.load(pack(b"\x80\x04" + b"]" * 1_000_000 + b"."))


def test_codecs_inside_codecs(forest):
    with pytest.raises(ModelError, match=r"not a model.*x,y"):
        leaves_py.load(bz2.compress(b"x,y\n1,2\n"))
    twice = gzip.compress(zlib.compress(pickle.dumps(forest)))
    assert leaves_py.load(twice).n_trees == 2
    with pytest.raises(ModelError, match="3 times over"):
        leaves_py.load(gzip.compress(gzip.compress(twice)))
