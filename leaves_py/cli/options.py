"""The options of `load`, declared once for every subcommand that takes a model."""

import json
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any, Literal

import click

from leaves_py.cli.messages import naming
from leaves_py.errors import InputError
from leaves_py.loading import load
from leaves_py.model import Model

PATH = click.Path(path_type=Path, readable=False)  # whoever opens it says what is wrong

_DECLARED = (
    click.option("--feature-names", metavar="A,B,...", help="Names for a model trained without any."),
    click.option(
        "--categories",
        type=PATH,
        metavar="FILE.json",
        help="Each feature's labels in training order, or a count of plain codes.",
    ),
    click.option(
        "--unseen", type=click.Choice(["missing", "error"]), help="What a label not seen in training is."
    ),
    click.option("--missing", type=float, help="A number that also means missing."),
)


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    """As they were typed. The files that they name are read at each `load`."""

    feature_names: str | None = None
    categories: Path | None = None
    unseen: Literal["missing", "error"] | None = None
    missing: float | None = None

    def files(self) -> list[Path]:
        """The files that the options name."""
        return [] if self.categories is None else [self.categories]

    def load(self, path: Path) -> Model:
        """Errors name the file."""
        names = self.feature_names
        with naming(path):
            return load(
                path,
                feature_names=None if names is None else [name.strip() for name in names.split(",")],
                categories=None if self.categories is None else _read_categories(self.categories),
                unseen=self.unseen,
                missing=self.missing,
            )


def with_load_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, which gets them as its argument `options`."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        options = LoadOptions(**{field.name: arguments.pop(field.name) for field in fields(LoadOptions)})
        command(**arguments, options=options)

    for declare in reversed(_DECLARED):
        declare(run)
    return run


def _read_categories(path: Path) -> dict[str, Any]:
    form = 'it should look like {"city": ["oslo", "rome"], "zone": 12}'
    try:
        found = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}); {form}") from None
    if not isinstance(found, dict) or not all(type(labels) in (list, int) for labels in found.values()):
        raise InputError(f"{path} does not give labels by feature; {form}")
    return {name: range(labels) if isinstance(labels, int) else labels for name, labels in found.items()}
