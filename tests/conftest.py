"""Fixtures that run a test on every instruction set, and on every kernel of each."""

import pytest

from leaves_py.engine import dispatch
from leaves_py.runtime import cpu

INSTRUCTION_SETS = ("avx512", "avx2", "neon", "portable")
ROUTES = [(name, kernel) for name in cpu.SUPPORTED for kernel in dispatch.kernels_of(name)]


def pytest_terminal_summary(terminalreporter):
    absent = ", ".join(name for name in INSTRUCTION_SETS if name not in cpu.SUPPORTED)
    terminalreporter.write_line(f"Instruction sets not run: {absent}. `make test-simd` emulates them.")


@pytest.fixture(params=cpu.SUPPORTED)
def instruction_set(request, monkeypatch):
    """Models made during the test use this instruction set."""
    monkeypatch.setattr(cpu, "active", request.param)
    return request.param


@pytest.fixture(params=ROUTES, ids="-".join)
def route(request, monkeypatch):
    """Models made during the test use this instruction set and this kernel, at any call size."""
    monkeypatch.setattr(cpu, "active", request.param[0])
    monkeypatch.setattr(dispatch, "forced", request.param[1])
    return request.param
