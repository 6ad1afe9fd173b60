"""Each transform is within 4 ulp of NumPy's over the whole range, with the same bits on every build."""

from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from leaves_py import Model
from leaves_py.forest.link import Transform
from leaves_py.runtime import cpu
from tests.forests import random_ensemble

SCALE = 1.7


def exp(z):
    """Rounded from a wider type, because NumPy's own float32 routine can be 2 ulp off."""
    return np.exp(z.astype(np.longdouble if z.dtype == np.float32 else z.dtype)).astype(z.dtype)


def softplus(z):
    return np.log1p(exp(z).astype(np.float64)).astype(z.dtype)


def softmax(z):
    terms = exp(z - z.max(1, keepdims=True))
    return terms / terms.sum(1, np.float64, keepdims=True).astype(z.dtype)


def expectiles(z):
    rises = np.where(z > 0, z + softplus(-z), softplus(z)) + z.dtype.type(1e-6)
    return np.cumsum(np.c_[z[:, :1], rises[:, 1:]], axis=1)


DEFINITIONS = {
    "identity": lambda z: z,
    "sigmoid": lambda z: 1 / (1 + exp(-SCALE * z)),
    "capped_sigmoid": lambda z: 1 / (1 + exp(np.minimum(-z, 88.7))),
    "exp": exp,
    "softmax": softmax,
    "argmax": lambda z: z.argmax(1).astype(z.dtype),
    "step": lambda z: (z > 0).astype(z.dtype),
    "signed_square": lambda z: z * abs(z),
    "softplus": softplus,
    "sort": np.sort,
    "expectiles": expectiles,
    "isolation": lambda z: -(2 ** (-z / SCALE).astype(np.float64)).astype(z.dtype),
    "mean_and_variance": lambda z: np.c_[z[:, 0], exp(2 * z[:, 1])],
}


def scores(dtype, width):
    """Every magnitude, and a close look at where `exp` overflows and where it leaves the normal numbers."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    limits = np.array([info.max, info.tiny, info.smallest_subnormal], np.float64)
    sizes = [
        2.0 ** rng.uniform(np.log2(limits[2]), info.maxexp - 1, 4200),
        rng.uniform(0, 2, 4200),
        rng.uniform(0, 40, 4200),
        rng.uniform(0, -1.1 * np.log(limits[2]), 4200),
        (abs(np.log(limits)) + rng.normal(size=(1000, 3)) * rng.choice([1, 1e-5], (1000, 1))).ravel(),
        np.tile([0, 88.7, np.inf, *limits], 30),
    ]
    z = np.concatenate(sizes).astype(dtype)
    z = np.r_[z, -z]
    # Neighbours are of like size in the first half, and of any size in the second.
    return np.r_[z, rng.permutation(z)].reshape(-1, width)


def test_every_transform_has_a_definition():
    assert {*DEFINITIONS, "unknown"} == set(get_args(Transform))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", DEFINITIONS)
def test_accuracy_and_sameness(monkeypatch, name, dtype):
    z = scores(dtype, 2 if name == "mean_and_variance" else 3)
    if name == "expectiles":  # a negative start would cancel the rises, and magnify their rounding
        z[:, 0] = abs(z[:, 0])
    scale = SCALE if name in ("sigmoid", "isolation") else 1.0
    ensemble = random_ensemble(
        0, sizes=(), n_outputs=z.shape[1], dtype=dtype, transform=name, transform_scale=scale
    )
    rows, results = np.zeros((len(z), 7)), []
    for instruction_set in cpu.SUPPORTED:
        monkeypatch.setattr(cpu, "active", instruction_set)
        model = Model(ensemble)
        results.append(model.predict(rows, base_margin=z))
        assert_array_equal(results[-1], results[0], strict=True)
        for row in range(0, len(z), 197):
            assert_array_equal(model.predict(rows[row], base_margin=z[row]), results[0][row])

    with np.errstate(all="ignore"):
        expected = DEFINITIONS[name](z)
    finite = np.isfinite(expected)
    assert_array_equal(results[0][~finite], expected[~finite], strict=True)
    np.testing.assert_array_max_ulp(results[0][finite], expected[finite], 4)
