"""The options of `load`, declared once for every subcommand that takes a model."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any, Literal

import click

from leaves_py.cli.messages import naming
from leaves_py.cli.tables.files import is_integer
from leaves_py.errors import InputError, brief_list
from leaves_py.loading import load, unpack
from leaves_py.model import Model

PATH = click.Path(path_type=Path, readable=False)  # whoever opens it says what is wrong
PART = "::"  # bundle.pkl::scaler is a part of that file
_FILE_NAME = re.compile(r"[^,]*\.(txt|csv|json|pkl|pickle|joblib|skops|npy)")

_DECLARED = (
    click.option(
        "--preprocess",
        multiple=True,
        metavar="[COLUMN=]FILE",
        help="A fitted transformer to apply first, to all its columns or to one. Repeat it, in order.",
    ),
    click.option("--dummies", multiple=True, metavar="A,B,...", help="Columns that get_dummies expanded."),
    click.option("--feature-names", metavar="A,B,...|FILE", help="Names for a model trained without any."),
    click.option("--target", metavar="log|log1p|FILE", help="What was done to the target in training."),
    click.option(
        "--class-labels", metavar="A,B,...|FILE", help="A classifier's labels, or its LabelEncoder."
    ),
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

    preprocess: tuple[str, ...] = ()
    dummies: tuple[str, ...] = ()
    feature_names: str | None = None
    target: str | None = None
    class_labels: str | None = None
    categories: Path | None = None
    unseen: Literal["missing", "error"] | None = None
    missing: float | None = None

    def files(self) -> list[Path]:
        """The files that the options name."""
        named = [_column_and_file(step)[1] for step in self.preprocess]
        named += [
            text for text in (self.feature_names, self.target, self.class_labels) if text and _is_file(text)
        ]
        return [*map(file_of, named), *filter(None, [self.categories])]

    def load(self, path: Path) -> Model:
        """Errors name the file."""
        steps = [_column_and_file(step) for step in self.preprocess]
        classes = _list_or_file(self.class_labels)
        if isinstance(classes, list) and all(map(is_integer, classes)):
            classes = list(map(int, classes))
        options: dict[str, Any] = {
            "preprocess": [{column: opened(file)} if column else opened(file) for column, file in steps]
            or None,
            "dummies": [name for names in self.dummies for name in _split(names)] or None,
            "feature_names": _list_or_file(self.feature_names),
            "target": opened(self.target) if self.target and PART in self.target else self.target,
            "classes": classes,
            "unseen": self.unseen,
            "missing": self.missing,
        }
        labels = None if self.categories is None else _read_categories(self.categories)
        with naming(path):
            source = opened(str(path))
            if (
                labels
                and any(map(str.isdecimal, labels))
                and not self.feature_names
                and not load(source).feature_names
            ):
                labels = {int(key) if key.isdecimal() else key: found for key, found in labels.items()}
            return load(source, categories=labels, **options)


def file_of(typed: str | Path) -> Path:
    """The file or directory that holds what was typed, which may be a part of it."""
    return Path(typed if os.path.exists(typed) else str(typed).partition(PART)[0])


def opened(typed: str) -> object:
    """The path, or the part of a container, that was typed."""
    source: object = file_of(typed)
    for name in [] if os.path.exists(typed) else typed.split(PART)[1:]:
        parts = {str(key): part for key, part in unpack(source).items()}
        if name not in parts:
            raise InputError(
                f"there is no part {name!r} for {typed}; there are {brief_list(list(parts), 20)}"
            )
        source = parts[name]
    return source


def _is_file(text: str) -> bool:
    return bool(_FILE_NAME.fullmatch(text)) or (
        os.path.exists(text.partition(PART)[0]) and not os.path.isdir(text)
    )


def _column_and_file(text: str) -> tuple[str | None, str]:
    column, sign, file = text.partition("=")
    return (column, file) if sign and not os.path.exists(text.partition(PART)[0]) else (None, text)


def _split(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _list_or_file(text: str | None) -> object:
    return None if text is None else opened(text) if _is_file(text) else _split(text)


def with_load_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, which gets them as its argument `options`."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        options = LoadOptions(**{field.name: arguments.pop(field.name) for field in fields(LoadOptions)})
        command(**arguments, options=options)

    for declare in reversed(_DECLARED):
        declare(run)
    return run


def _read_categories(path: Path) -> dict[Any, Any]:
    form = 'it should look like {"city": ["oslo", "rome"], "zone": 12}'
    try:
        found = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}); {form}") from None
    if not isinstance(found, dict) or not all(type(labels) in (list, int) for labels in found.values()):
        raise InputError(f"{path} does not give labels by feature; {form}")
    return {name: range(labels) if isinstance(labels, int) else labels for name, labels in found.items()}
