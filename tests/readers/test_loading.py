"""The sources that `load` takes, the forms in which files arrive, and the limits."""

import gzip
import io
import json
import struct
import tempfile

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_array_equal

import leaves_py
from leaves_py import LeavesError, ModelError
from leaves_py.forest import limits
from leaves_py.readers import budget
from tests import corpus

FORMATS = [
    corpus.named(name)
    for name in (
        *("xgboost/3.1.3-softprob-json", "xgboost/3.2.0-ndcg-ubj", "xgboost/0.90-poisson-bin"),
        *("lightgbm/4.7.0-categorical", "lightgbm/4.7.0-json-categorical"),
    )
]


def assert_scores(source, case):
    assert_array_equal(leaves_py.load(source).predict(case.rows, raw=True), case.expected["raw"])


class Trickle(io.RawIOBase):
    """A stream that gives less than it is asked for, as a socket does."""

    def __init__(self, data):
        self.rest = io.BytesIO(data)

    def readinto(self, buffer):
        return self.rest.readinto(memoryview(buffer)[:1000])


@pytest.mark.parametrize("case", FORMATS, ids=repr)
def test_every_source(case, tmp_path):
    data = case.path.read_bytes()
    (path := tmp_path / "model.bin").write_bytes(data)
    with path.open("rb") as file, tempfile.NamedTemporaryFile() as temporary:
        temporary.write(data)
        temporary.seek(0)
        for source in (path, str(path), data, bytearray(data), memoryview(data), gzip.compress(data)):
            assert_scores(source, case)
        for source in (file, temporary, Trickle(data)):
            assert_scores(source, case)


def test_wrong_sources(tmp_path):
    with pytest.raises(FileNotFoundError):
        leaves_py.load(tmp_path / "absent.json")
    with FORMATS[0].path.open() as file, pytest.raises(ModelError, match="'rb'"):
        leaves_py.load(file)
    with pytest.raises(ModelError, match="encode"):
        leaves_py.load(FORMATS[3].path.read_text())
    for source in (None, 3, {}):
        with pytest.raises(ModelError, match="not a supported model"):
            leaves_py.load(source)


@pytest.mark.parametrize("case", [FORMATS[0], FORMATS[3]], ids=repr)
def test_text_redirected_by_powershell(case):
    assert_scores(case.path.read_text().replace("\n", "\r\n").encode("utf-16"), case)


def test_lines_that_end_in_a_carriage_return_alone():
    assert_scores(FORMATS[3].path.read_bytes().replace(b"\n", b"\r"), FORMATS[3])


def test_json_whose_nan_became_null():
    case = corpus.named("xgboost/1.7.6-logistic-cat-json")
    assert b"NaN," in case.path.read_bytes()
    assert_scores(case.path.read_bytes().replace(b"NaN,", b"null,"), case)


def test_memory_snapshots():
    case = corpus.named("xgboost/3.2.0-ndcg-ubj")
    assert_scores(xgboost.Booster(model_file=case.path).__getstate__()["handle"], case)
    case = FORMATS[0]
    assert_scores(b'{"Config":{"learner":{}},"Model":%b}' % case.path.read_bytes(), case)
    case = corpus.named("xgboost/1.2.1-aft-bin")
    data = case.path.read_bytes()
    assert_scores(b"CONFIG-offset:" + struct.pack("<q", len(data)) + data + b'{"learner":{}}', case)


def test_an_old_wrapper_saves_its_classes_and_missing_value():
    case = corpus.named("xgboost/1.7.6-logistic-earlystop-json")
    data = case.path.read_bytes().replace(rb"missing\": NaN", rb"missing\": -9")
    model = leaves_py.load(data.replace(rb"classes_\": [0, 1]", rb"classes_\": [\"no\", \"yes\"]"))
    assert list(model.classes) == ["no", "yes"]
    assert_array_equal(model.predict(np.nan_to_num(case.rows, nan=-9), raw=True), case.expected["raw_best"])


def test_an_old_wrapper_uses_every_parallel_tree_of_its_best_round():
    case = corpus.named("xgboost/1.5.2-softprob-forest-ranges-json")
    document = json.loads(case.path.read_bytes())
    assert {"best_iteration", "best_ntree_limit"} <= set(document["learner"]["attributes"])
    document["learner"]["attributes"]["scikit_learn"] = "{}"
    assert_scores(json.dumps(document).encode(), case)


def test_an_early_dump_gives_raw_scores_only():
    case = corpus.named("lightgbm/2.2.3-json-multiclass")
    document = json.loads(case.path.read_bytes())
    del document["objective"], document["average_output"]
    assert_scores(data := json.dumps(document).encode(), case)
    with pytest.raises(LeavesError, match="raw"):
        leaves_py.load(data).predict(case.rows)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (bytes(10_000), "zero bytes"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html>\n<html>404</html>", "HTML page"),
        (b'<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>', "XML"),
        (b'{"message": "Not Found"}', "not a model.*Not Found"),
        (b"age,spend\n1,2\n", "not a model.*age,spend"),
        (gzip.compress(b"tree\n" * 100)[:-9], "gzip"),
        (json.dumps(["0:[f0<1] yes=1,no=2,missing=1\n"]).encode(), "dump"),
        (json.dumps(['  { "nodeid": 0, "leaf": 1 }']).encode(), "dump"),
        (
            b'{"learner": {"generic_param": {}, "learner_train_param": {}}, "version": [3, 0, 0]}',
            "save_config",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_model_is_named(content, cause):
    with pytest.raises(ModelError, match=cause):
        leaves_py.load(content)


def test_size_limits(monkeypatch):
    monkeypatch.setattr(budget, "FREE_UNPACKED", 1 << 20)
    with pytest.raises(ModelError, match="unpack to more than"):
        leaves_py.load(gzip.compress(b" " * (4 << 20)))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 5_000)
    data = FORMATS[0].path.read_bytes()
    for source in (FORMATS[0].path, data, io.BytesIO(data), gzip.compress(data)):
        with pytest.raises(ModelError, match="limit of 5,000"):
            leaves_py.load(source)


DEPTH = 10_000  # of a chain whose split i sends x <= i to leaf i, which is worth i


def chain_as_text():
    lists = {
        "split_feature": [0] * DEPTH,
        "threshold": range(DEPTH),
        "decision_type": [2] * DEPTH,
        "left_child": [~i for i in range(DEPTH)],
        "right_child": [*range(1, DEPTH), ~DEPTH],
        "leaf_value": range(DEPTH + 1),
    }
    header = "tree\nnum_class=1\nmax_feature_idx=0\nfeature_names=x\nfeature_infos=[0:1]\n"
    lines = "".join(f"{key}={' '.join(map(str, values))}\n" for key, values in lists.items())
    return f"{header}\nTree=0\nnum_leaves={DEPTH + 1}\nnum_cat=0\n{lines}\nend of trees\n"


def chain_as_lightgbm_json():
    leaf = '{{"leaf_index":{0},"leaf_value":{0}}}'.format
    split = '{"split_feature":0,"decision_type":"<=","default_left":true,"missing_type":"None","threshold":'
    nodes = "".join(f'{split}{i},"left_child":{leaf(i)},"right_child":' for i in range(DEPTH))
    tree = f'{{"tree_index":0,"num_leaves":{DEPTH + 1},"tree_structure":{nodes}{leaf(DEPTH)}{"}" * DEPTH}}}'
    return f'{{"num_class":1,"max_feature_idx":0,"feature_names":["x"],"tree_info":[{tree}]}}'


def chain_as_xgboost_json():
    n = 2 * DEPTH + 1  # split i is node 2i, and its leaf the next
    is_split = [node % 2 == 0 and node < n - 1 for node in range(n)]
    tree = {
        "id": 0,
        "tree_param": {"num_nodes": str(n)},
        "left_children": [node + 1 if is_split[node] else -1 for node in range(n)],
        "right_children": [node + 2 if is_split[node] else -1 for node in range(n)],
        "split_conditions": [node // 2 + is_split[node] / 2 for node in range(n)],
        "split_indices": [0] * n,
        "default_left": [0] * n,
    }
    model = {"gbtree_model_param": {"num_trees": "1"}, "tree_info": [0], "trees": [tree]}
    learner = {
        "learner_model_param": {"base_score": "0", "num_class": "0", "num_feature": "1"},
        "objective": {"name": "reg:squarederror"},
        "gradient_booster": {"name": "gbtree", "model": model},
    }
    return json.dumps({"learner": learner, "version": [2, 0, 0]})


@pytest.mark.parametrize("chain", [chain_as_text, chain_as_lightgbm_json, chain_as_xgboost_json])
def test_a_very_deep_tree(chain):
    x = np.array([0.0, 1, 5_000, DEPTH - 1, DEPTH])
    assert_array_equal(leaves_py.load(chain().encode()).predict(x[:, None], raw=True), x)
