"""The options and fixtures that every benchmark module shares."""

from pathlib import Path
from typing import Any

import pytest

from bench import zoo
from bench.earlier import RELEASE
from bench.report import Publish
from bench.timing import Race


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _sizes(text: str) -> list[int]:
    return sorted({int(size) for size in text.split(",")})


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("bench").addoption
    add("--write", action="store_true", help="put the figures in the docs")
    add("--models", type=_names, help=f"only these, with commas between: {', '.join(zoo.MODELS)}")
    add("--sizes", type=_sizes, help="the grid's rows a call, with commas between")
    add("--earlier", type=Path, help=f"a folder that holds a build of leaves_py {RELEASE}, to race too")
    add("--patience", type=float, default=1.0, help="multiplies the time spent on each figure")


def pytest_configure(config: pytest.Config) -> None:
    option = config.option
    if unknown := set(option.models or ()) - set(zoo.MODELS):
        raise pytest.UsageError(f"no model {', '.join(sorted(unknown))}; there are: {', '.join(zoo.MODELS)}")
    if not all(1 <= size <= zoo.HELD_OUT for size in option.sizes or ()):
        raise pytest.UsageError(f"--sizes must be from 1 to {zoo.HELD_OUT}")
    if option.earlier and not (option.earlier / "leaves_py").is_dir():
        raise pytest.UsageError(f"--earlier must name a folder with leaves_py in it, not {option.earlier}")
    if option.write and (option.models or option.sizes):
        raise pytest.UsageError("the docs hold whole tables: --write cannot go with --models or --sizes")


@pytest.fixture
def race(benchmark: Any, pytestconfig: pytest.Config) -> Race:
    return Race(benchmark, pytestconfig.option.patience)


@pytest.fixture
def publish(request: pytest.FixtureRequest) -> Publish:
    return Publish(request.path, write=request.config.option.write)


@pytest.fixture
def pick(pytestconfig: pytest.Config) -> zoo.Pick:
    """``pick(*names)``: those of the zoo's models, by default the grid's, that ``--models`` allows."""
    allowed = pytestconfig.option.models or zoo.MODELS

    def entries(*names: str) -> list[zoo.Entry]:
        chosen = [zoo.MODELS[name] for name in names or zoo.GRID if name in allowed]
        return chosen or pytest.skip("--models names none of its models")

    return entries
