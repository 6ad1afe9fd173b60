"""A damaged file is refused or predicts as the original, and a re-saved one always loads."""

import json
import random
import re
import struct

import pytest
from numpy.testing import assert_array_equal

import leaves_py
from leaves_py import ModelError
from tests import corpus, damage
from tests.fuzz import mutations, targets

pytestmark = pytest.mark.usefixtures("a_gigabyte_at_most")

SELF_CHECKING = [
    corpus.named(name)
    for name in (
        *(
            "xgboost/1.0.2-logistic-base-json",
            "xgboost/1.2.1-dart-softmax-json",
            "xgboost/3.1.3-softprob-json",
        ),
        *("xgboost/1.7.6-logistic-cat-json", "xgboost/1.7.6-logistic-earlystop-json"),
        *(
            "xgboost/3.2.0-squarederror-multi-vector-reduced-json",
            "xgboost/3.4.1-logistic-frame-unicode-json",
        ),
        *("lightgbm/2.2.3-categorical", "lightgbm/3.3.5-rf-regression", "lightgbm/4.7.0-linear-multiclass"),
        *("lightgbm/4.7.0-frame-strings", "lightgbm/4.7.0-binary-nan"),
    )
]
# Here a lost line or a changed byte can leave a valid model, but a cut cannot.
OTHERS = [
    corpus.named(name)
    for name in (
        *("xgboost/3.5.0-dart-logistic-cat-inputs-ubj", "xgboost/3.4.1-dart-softprob-vector-cat-ubj"),
        *("xgboost/0.90-dart-logistic-base-bin", "xgboost/2.1.4-softmax-forest-ranges-bin"),
        *("lightgbm/4.7.0-json-categorical", "lightgbm/4.7.0-json-linear", "lightgbm/2.1.2-rf-binary"),
        "lightgbm/2.0.10-multiclass-categorical",
    )
]


def assert_refused_or_harmless(case, copies):
    expected = case.load().predict(case.rows)
    for name, content in copies:
        if model := targets.loaded_in_time(content):
            assert_array_equal(model.predict(case.rows), expected, name)


@pytest.mark.parametrize("case", SELF_CHECKING, ids=repr)
def test_damaged_copies(case):
    copies = list(damage.damaged(case.path))
    assert len(copies) > 100
    assert_refused_or_harmless(case, copies)


@pytest.mark.parametrize("case", SELF_CHECKING, ids=repr)
def test_resaved_copies(case):
    expected = case.load().predict(case.rows)
    for name, content in damage.resaved(case.path):
        assert_array_equal(leaves_py.load(content).predict(case.rows), expected, name)


@pytest.mark.parametrize("case", OTHERS, ids=repr)
def test_cuts_in_other_formats(case):
    copies = list(damage.file_faults(case.path.read_bytes(), random.Random(0)))
    assert_refused_or_harmless(case, [copy for copy in copies if "zeroed" not in copy[0]])
    for _, content in copies:
        targets.load_and_score(content)


@pytest.mark.parametrize(
    "name", ["lightgbm/4.7.0-linear", "lightgbm/3.3.5-rf-regression", "lightgbm/4.7.0-crlf"]
)
def test_any_lost_line_of_the_header_or_a_tree(name):
    case = corpus.named(name)
    lines = case.path.read_bytes().splitlines(keepends=True)
    assert_refused_or_harmless(case, ((lines[i], b"".join(lines[:i] + lines[i + 1 :])) for i in range(70)))


def test_a_cut_trailer_never_loses_the_labels_silently():
    case = corpus.named("lightgbm/4.7.0-frame-strings")
    data = case.path.read_bytes()
    for mark in (b"feature_importances", b"parameters:", b"[boosting", b"end of par", b"pandas_cat", b"Oslo"):
        with pytest.raises(ModelError, match="cut short"):
            leaves_py.load(data[: data.index(mark) + 3])


@pytest.mark.parametrize("name", ["4.7.0-json-categorical", "4.7.0-json-linear"])
def test_any_lost_field_of_a_lightgbm_dump(name):
    case = corpus.named(f"lightgbm/{name}")
    text = json.dumps(json.loads(case.path.read_bytes()))
    fields = [
        field for field in re.finditer(r'"(\w+)": ([^{[,}]+|\[[^{\]]*\]), ', text) if field[1] != "objective"
    ]
    copies = ((field[0], (text[: field.start()] + text[field.end() :]).encode()) for field in fields[:150])
    assert_refused_or_harmless(case, copies)


@pytest.mark.parametrize("count", [-1, 10**9, 2**62])
def test_any_wild_length_in_ubjson(count):
    data = OTHERS[0].path.read_bytes()
    for length in list(re.finditer(rb"[#S{]L(\0{7}.)", data, re.DOTALL))[:80]:
        with pytest.raises(ModelError):
            leaves_py.load(data[: length.start(1)] + struct.pack(">q", count) + data[length.end(1) :])


@pytest.mark.parametrize("value", [-7, 10**9])
def test_wild_counts_and_links_in_the_legacy_binary(value):
    data = corpus.named("xgboost/2.1.4-softmax-forest-ranges-bin").path.read_bytes()
    forest = data.index(b"gbtree") + 6
    root = forest + 160 + 148
    for offset in (8, 12, 140, forest, forest + 164, root + 4, root + 8, root + 12):
        with pytest.raises(ModelError):
            leaves_py.load(data[:offset] + struct.pack("<i", value) + data[offset + 4 :])


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("xgboost/3.1.3-softprob-json", b'"multi:softprob"', b'"my:plugin"', "objective 'my:plugin'"),
        ("xgboost/3.1.3-softprob-json", b'"left_children":[1,', b'"left_children":[-1,', "cannot be reached"),
        (
            "xgboost/3.1.3-softprob-json",
            b'"left_children":[1,',
            b'"left_children":[',
            "tree 0.*'left_children'",
        ),
        (
            "xgboost/3.1.3-softprob-json",
            b'"iteration_indptr":[0,3,6,',
            b'"iteration_indptr":[0,3,',
            "lost an entry",
        ),
        ("xgboost/3.1.3-softprob-json", b'"id":0,', b'"id":0,"id":0,', "tree 0 has 'id' twice"),
        ("lightgbm/4.7.0-binary-nan", b" sigmoid:1", b"", "'sigmoid'"),
        ("lightgbm/4.7.0-binary-nan", b"\nleaf_value=", b"\nleaf_value=0,", "tree 0: 'leaf_value'"),
        ("lightgbm/4.7.0-binary-nan", b"\nobjective=binary", b"\nobjective=mine", "objective 'mine'"),
    ],
)
def test_the_message_names_the_fault(name, old, new, message):
    with pytest.raises(ModelError, match=message):
        leaves_py.load(corpus.named(name).path.read_bytes().replace(old, new, 1))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("target", targets.SEEDS)
def test_seeded_mutations(target):
    """The quick form of `make fuzz`: any exception but the package's own fails."""
    rng, seeds = random.Random(0), targets.SEEDS[target]()
    assert all(targets.load_and_score(seed) for seed in seeds)
    mutants = (mutations.repaired(mutations.mutate(rng.choice(seeds), rng)) for _ in range(300))
    loaded = [targets.load_and_score(mutant) for mutant in mutants]
    assert not all(loaded)
