"""`Part` shows a value alike, whether it is alive or in a file of any kind."""

import collections
import datetime
import pickle

import dill
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.special
from sklearn.utils import Bunch

from leaves_py import ModelError
from leaves_py.readers.objects.parts import Budget, Part
from leaves_py.readers.unpack.containers import part_of
from tests.readers.test_pickles import dumped

WRITERS = {
    "live": None,
    "pickle-0": lambda value: pickle.dumps(value, 0),
    "pickle-2": lambda value: pickle.dumps(value, 2),
    "pickle-5": lambda value: pickle.dumps(value, 5),
    "joblib": dumped,
    "dill": dill.dumps,
}


@pytest.fixture(params=WRITERS)
def seen(request):
    def through(value):
        if (write := WRITERS[request.param]) is None:
            return Part(value, Budget())
        return part_of(write([value])).items()[0]

    return through


def entries(part):
    return [(key.label(), value.label()) for key, value in part.pairs()]


def test_dicts(seen):
    mixed = {1: "a", 2.5: "b", None: "c", "é" * 300: 0, np.int64(7): np.float32(0.5), np.str_("x"): True}
    for kind in (
        dict,
        collections.OrderedDict,
        collections.Counter,
        lambda d: collections.defaultdict(int, d),
    ):
        assert entries(seen(kind(mixed))) == list(mixed.items())
    assert seen(Bunch(a=1)).field("a").count() == 1


def test_sequences(seen):
    for value in ([1, 2], (1, 2), {1, 2}, frozenset([1, 2]), collections.UserList([1, 2]), np.array([1, 2])):
        assert seen(value).labels() == (1, 2)
    assert seen(slice("a", np.int64(3))).value == slice("a", 3)
    assert seen(np.array(["é".encode(), b"b"])).labels() == ("é", "b")
    assert seen(np.ma.masked_array([1.5, 2], [False, True])).labels_and_nulls() == (1.5, None)
    with pytest.raises(ModelError, match="not UTF-8"):
        seen([b"\xe9"]).labels()


def test_names_and_types(seen):
    for name in ("numpy.log1p", "numpy.sqrt", "scipy.special.expit", "numpy.float32", "builtins.float"):
        function = eval(name, {"numpy": np, "scipy": scipy, "builtins": __import__("builtins")})
        assert seen(function).global_name == name
    for given in (np.float32, float, int, bool, np.bool_, "float32", np.dtype("i2"), np.dtype("M8[D]")):
        assert seen(given).dtype() == np.dtype(given)


def test_dates(seen):
    for value in (
        datetime.date(2020, 2, 29),
        datetime.datetime(2020, 1, 2, 3, 4, 5, 6),
        np.datetime64("2020-03"),
    ):
        assert seen(value).value == value
    assert seen(pd.Timestamp("2020-01-02 03:04")).value == np.datetime64("2020-01-02T03:04")
    days = pd.date_range("2020", periods=2)
    np.testing.assert_array_equal(seen(days).value, days.to_numpy())


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_sparse_matrices(seen, form):
    dense = np.array([[0, 1.5, 0], [2, 0, 3]])
    np.testing.assert_array_equal(seen(scipy.sparse.csr_matrix(dense).asformat(form)).value, dense)


def test_pandas(seen):
    for dtype in (object, "string[python]", "string[pyarrow]", "category"):
        assert seen(pd.Series(["z", "é", None], dtype=dtype)[1:]).labels_and_nulls() == ("é", None)
    for dtype in ("Int64", "int64[pyarrow]"):
        assert seen(pd.Index([3, None], dtype=dtype)).labels_and_nulls() == (3, None)
    assert seen(pd.RangeIndex(1, 6, 2)).labels() == (1, 3, 5)
    assert entries(seen(pd.Series([0.5, 2], index=["a", "b"]))) == [("a", 0.5), ("b", 2)]
    frame = pd.DataFrame({"a": [1, 2], "b": ["x", "y"], "c": [3, 4]}, index=[5, -1])
    assert {name.text(): dict(entries(column)) for name, column in seen(frame).pairs()} == frame.to_dict()
