"""The options of `load`, declared once for every subcommand that takes a model."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from leaves_py.errors import InputError, LeavesError, ModelError
from leaves_py.loading import load
from leaves_py.model import Model


def option(panel: str, text: str, *names: str, **settings: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **settings)


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    """As they were typed. The files that they name are read at each `load`."""

    feature_names: Annotated[
        str | None, option("Model", "Names for a model trained without any.", metavar="A,B,...")
    ] = None
    categories: Annotated[
        Path | None,
        option("Model", "A JSON file of each feature's labels in training order, or a count of plain codes."),
    ] = None
    unseen: Annotated[
        Literal["missing", "error"] | None, option("Model", "What a label not seen in training is.")
    ] = None
    missing: Annotated[float | None, option("Model", "A number that also means missing.")] = None

    def load(self, path: Path) -> Model:
        """Errors name the file."""
        names = self.feature_names
        try:
            return load(
                path,
                feature_names=None if names is None else [name.strip() for name in names.split(",")],
                categories=None if self.categories is None else _read_categories(self.categories),
                unseen=self.unseen,
                missing=self.missing,
            )
        except LeavesError as error:
            raise ModelError(f"{path}: {error}") from None


def with_load_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of `LoadOptions` in place of the command's keyword `options`."""
    fields = inspect.signature(LoadOptions).parameters
    own = [field for field in inspect.signature(command).parameters.values() if field.name != "options"]

    @wraps(command)
    def run(**arguments: Any) -> None:
        options = LoadOptions(**{name: arguments.pop(name) for name in fields})
        command(**arguments, options=options)

    run.__signature__ = inspect.Signature([*own, *fields.values()])  # type: ignore[attr-defined]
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
