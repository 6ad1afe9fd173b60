from typing import NamedTuple

import pytest

from leaves_py.cli import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capfd):
    """Runs `leaves-py` in this process."""

    def run(*arguments):
        capfd.readouterr()
        return Ran(main(list(map(str, arguments))), *capfd.readouterr())

    return run


@pytest.fixture
def refused(command):
    """Runs `leaves-py`, checks that it fails with one line and no output, and gives the line."""

    def run(*arguments):
        ran = command(*arguments)
        assert ran.status != 0
        assert ran.out == ""
        assert ran.err.count("\n") == 1
        assert "TRACEBACK" not in ran.err
        return ran.err

    return run
