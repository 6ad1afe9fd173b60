"""Every golden case gives its trainer's answers, on every kernel."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import leaves_py
from leaves_py import ModelError
from tests import corpus

CHECKED_ELSEWHERE = {"contribs"}
INPUTS = {"X", "X_int", "X_inf", "base_margin"}


def answer(case, model, name):
    """The call that gives the expected array of this name."""
    X, expected, info = case.rows, case.expected, case.info
    everything = {"iterations": model.n_iterations} if "best_iteration" in info else {}
    match name:
        case "raw" | "pred":
            return model.predict(X, raw=name == "raw", **everything)
        case "leaf":
            return model.predict_leaf(X, **everything)
        case "raw_best":
            return model.predict(X, raw=True)
        case "raw_f32":
            with np.errstate(over="ignore"):
                return model.predict(X.astype(np.float32), raw=True)
        case "raw_csr":
            return model.predict(scipy.sparse.csr_matrix(X), raw=True)
        case "raw_int" | "raw_inf":
            return model.predict(expected[name.replace("raw", "X")], raw=True)
        case "raw_slice" | "pred_slice":
            first, count = info["slice"]["start_iteration"], info["slice"]["num_iteration"]
            rounds = range(first, min(first + count, model.n_iterations))
            return model.predict(X, raw=name == "raw_slice", iterations=rounds)
        case "raw_range":
            return model.predict(X, raw=True, iterations=range(*info["iteration_range"]))
        case "raw_base_margin":
            return model.predict(X, raw=True, base_margin=expected["base_margin"])
        case "raw_missing_zero":
            return case.load(missing=0).predict(X, raw=True)
    raise LookupError(f"no test knows the array {name!r}")


def assert_within_ulps(found, expected, ulps, name):
    finite = np.isfinite(expected)
    assert_array_equal(found[~finite], expected[~finite], name)
    assert (np.abs(found[finite] - expected[finite]) <= ulps * np.spacing(np.abs(expected[finite]))).all(), (
        name
    )


@pytest.mark.parametrize("case", corpus.CASES, ids=repr)
def test_every_array(case, route):
    model = case.load()
    for name in sorted(set(case.expected) - INPUTS - CHECKED_ELSEWHERE):
        found, expected = answer(case, model, name), case.expected[name]
        if name == "leaf":
            assert_array_equal(found, expected.reshape(len(found), -1), name)
        elif "tolerance" in case.info and name in case.info.get("published", case.expected):
            tolerance = case.info["tolerance"]  # these were printed as decimals
            assert_allclose(found, expected, rtol=tolerance, atol=tolerance, err_msg=name)
        elif name.startswith("pred"):
            assert (found.dtype, found.shape) == (expected.dtype, expected.shape), name
            assert_within_ulps(found, expected, 4, name)  # the trainers use the platform's exp
        else:
            assert_array_equal(found, expected, name, strict=True)


@pytest.mark.parametrize("case", [case for case in corpus.CASES if "dumps" in case.info], ids=repr)
def test_a_dump_is_refused_with_the_way_to_save(case):
    for dump in ("dump.json", "dump.txt"):
        with pytest.raises(ModelError, match=r"dump.*save_model"):
            leaves_py.load(case.folder / dump)
