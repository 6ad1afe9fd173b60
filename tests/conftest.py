"""Fixtures that run a test on every instruction set, and on every kernel of each."""

import pytest

from leaves_py.engine import dispatch
from leaves_py.runtime import cpu

ROUTES = [(name, method) for name in cpu.SUPPORTED for method in dispatch.methods(name)]


@pytest.fixture(params=cpu.SUPPORTED)
def kernel(request, monkeypatch):
    """Models made during the test use this instruction set."""
    monkeypatch.setattr(cpu, "active", request.param)
    return request.param


@pytest.fixture(params=ROUTES, ids="-".join)
def route(request, monkeypatch):
    """Models made during the test use this instruction set and this kernel, at any call size."""
    monkeypatch.setattr(cpu, "active", request.param[0])
    monkeypatch.setattr(dispatch, "forced", request.param[1])
    return request.param
