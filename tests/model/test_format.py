"""The `.leaves` file: round trips, old files, and damage."""

import importlib
import inspect
import json
import os
import pickle
import pkgutil
import random
import struct
import zlib
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pytest

import leaves_py
from leaves_py import ModelError, forest
from leaves_py.forest import storage
from leaves_py.forest.header import KINDS, kind_named
from leaves_py.forest.steps import Step
from leaves_py.runtime.atomic import replacing
from tests import corpus
from tests.fixtures.leaves import make
from tests.shipping.samples import CHURN, ROW

FIXTURES = Path(__file__).parents[1] / "fixtures" / "leaves"
FORGED = [
    *("v1_categories", "v1_vector_leaves", "v1_linear_model", "v1_linear_leaves", "v1_averaged_pair"),
    *("v1_oblivious_ctrs", "v2_steps", "v2_classifiers", "v2_regressors"),
]
STORED = sorted([*FIXTURES.glob("*.leaves"), *FIXTURES.glob("*.pkl")])


def fixture(kind):
    path = FIXTURES / f"{kind}.leaves"
    return path.read_bytes(), json.loads(path.with_suffix(".json").read_text())


def unpack(data):
    """The header and the arrays' bytes, by the documented layout."""
    end = 32 + struct.unpack_from("<Q", data, 16)[0]
    return json.loads(data[32:end]), data[end:]


def pack(header, body, version=1):
    text = json.dumps(header).encode()
    text += b" " * (-(32 + len(text)) % 64)
    rest = struct.pack("<QQ", len(text), 32 + len(text) + len(body)) + text + body
    return storage.MAGIC + struct.pack("<II", version, zlib.crc32(rest)) + rest


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.name)
def test_what_any_release_stored_opens_whole(path):
    case = json.loads(path.with_suffix(".json").read_text())
    model = pickle.loads(path.read_bytes()) if path.suffix == ".pkl" else leaves_py.load(path)
    for copy in model, pickle.loads(pickle.dumps(model)):
        scores = copy.predict(case["rows"], raw="raw" in case)
        np.testing.assert_allclose(scores, case.get("raw") or case["predictions"], rtol=1e-12)
        found = make.answers(copy, case["rows"])
        for name, want in case["answers"].items():
            if name == "explain":  # the order of its sums depends on the instruction set
                np.testing.assert_allclose(found[name], want, atol=1e-6)
            elif "raw" not in case and name in ("predict", "predict_proba"):  # by the platform's `exp`
                np.testing.assert_allclose(found[name], want, rtol=1e-12)
            else:
                assert found[name] == want, name


def test_the_header_lists_every_field_of_every_kind():
    """If this fails, see "Changing the format" in docs/leaves-format.md."""
    found = {}
    for module in pkgutil.walk_packages(forest.__path__, "leaves_py.forest."):
        for name, kind in vars(importlib.import_module(module.name)).items():
            if is_dataclass(kind) and not inspect.isabstract(kind) and kind is not Step:
                found[name] = kind, [field.name for field in fields(kind) if field.init]
    assert found == {name: (kind_named(name)[0], list(kind_named(name)[1])) for name in KINDS}


def test_every_golden_model_survives_unchanged():
    for case in corpus.having("raw"):
        model = case.load()
        copy = pickle.loads(pickle.dumps(model))
        assert pickle.dumps(copy) == pickle.dumps(model), case
        np.testing.assert_array_equal(copy.predict(case.rows, raw=True), model.predict(case.rows, raw=True))


def test_labels_and_options_are_kept_and_a_pickle_holds_the_same_bytes(tmp_path):
    categories = {"city": [2**62, 1, 2, 3, 4, 5], "plan": [0.5, 1.0, float("inf")]}
    model = leaves_py.load(CHURN, categories=categories, unseen="missing", missing=-1)
    model.save(path := tmp_path / "churn.leaves")
    copy = leaves_py.load(path)
    assert repr(copy.categories) == repr(model.categories)
    row = ROW | {"plan": 0.5}
    assert copy.predict(row | {"age": -1, "city": 9}) == model.predict(row | {"age": None, "city": None})
    assert path.read_bytes() in pickle.dumps(model)


def test_a_newer_version_is_refused():
    with pytest.raises(ModelError, match=r"version 3.*upgrade"):
        leaves_py.load(pack(*unpack(fixture("v1_categories")[0]), version=3))


def test_every_cut_and_changed_byte_is_noticed():
    data = fixture("v1_categories")[0]
    for at in range(len(data)):
        for damaged in data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]:
            with pytest.raises(ModelError):
                storage.read(damaged)


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@pytest.mark.parametrize("kind", FORGED)
def test_a_valid_checksum_is_not_trusted(kind):
    """Whatever the header and the arrays hold, the model is refused or can be scored."""
    (data, answers), chance = fixture(kind), random.Random(0)
    values = [None, True, -1, 0, 1, 64, 2**70, 0.5, float("nan"), "", "int32", "bool", [], [0], [[1, 2]], {}]
    refusals = 0
    for trial in range(400):
        header, body = unpack(data)
        if trial % 3:
            node, key = chance.choice(list(places(header)))
            node[key] = chance.choice(values)
        else:
            at = chance.randrange(len(body))
            body = body[:at] + chance.randbytes(1) + body[at + 1 :]
        try:
            leaves_py.load(pack(header, body, int(kind[1]))).predict(answers["rows"], raw="raw" in answers)
        except leaves_py.LeavesError:
            refusals += 1
    assert refusals > 100


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    (path := tmp_path / "model.leaves").write_text("old")

    def full(_):
        raise OSError("No space left")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        leaves_py.load(CHURN).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_replaced_file_keeps_its_mode_and_its_links(tmp_path):
    (path := tmp_path / "file").touch(0o600)
    (link := tmp_path / "link").symlink_to(path)
    with replacing(link) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777, link.is_symlink()) == (b"new", 0o600, True)
