"""Wrappers that other releases of scikit-learn wrote, whose attributes and rules differ."""

import json
from pathlib import Path

import numpy as np
import pytest

import leaves_py

FIXTURES = Path(__file__).parents[1] / "fixtures" / "wrappers"


@pytest.mark.parametrize("release", ["0.24", "1.0", "1.3", "1.6", "1.10"])
def test_wrappers_answer_as_their_release_did(release):
    case = json.loads((FIXTURES / f"{release}.json").read_text())
    parts = leaves_py.unpack(FIXTURES / f"{release}.pkl.gz")
    for name, answers in case["answers"].items():
        estimator = leaves_py.load(parts[name]).as_estimator()
        for method, want in answers.items():
            found = getattr(estimator, method)(case["rows"])
            found = np.hstack(found) if isinstance(found, list) else found
            if found.dtype.kind == "f":
                np.testing.assert_allclose(found, want, atol=1e-12, err_msg=f"{name}: {method}")
            else:
                assert found.tolist() == want, name
