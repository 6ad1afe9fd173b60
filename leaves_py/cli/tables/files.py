"""Turns the ROWS of a command line into files: names, patterns, and folders with Hive partitions."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from leaves_py.errors import InputError

if TYPE_CHECKING:
    import polars as pl

HIDDEN = ("_", ".")
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# Such a folder also holds files of rows that have since been changed or deleted.
TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


class Partition(NamedTuple):
    """The value that a folder such as city=rome gives to each row below it."""

    text: str | None
    integer: bool  # whether every folder with its key holds one

    def column(self, n_rows: int, *, typed: bool = False) -> "pl.Series":
        import polars as pl

        cell = pl.Series([self.text], dtype=pl.String)
        return (cell.cast(pl.Int64) if typed and self.integer else cell).new_from_index(0, n_rows)


Partitions = Mapping[str, Partition]


class RowFile(NamedTuple):
    path: Path | None  # None is standard input
    partitions: Partitions


def find_files(arguments: Sequence[str]) -> list[RowFile]:
    """In the order of the arguments, and sorted within each."""
    files: list[tuple[Path | None, dict[str, str | None]]] = []
    for argument in arguments or ["-"]:
        if argument == "-":
            files.append((None, {}))
            continue
        paths = dict.fromkeys(path for match in _matches(argument) for path in _within(match))
        if not paths:
            raise InputError(f"{argument} gives no file, once names that start with _ or . are left out")
        alone = len(arguments) == 1 and Path(argument) in paths
        files += [(path, {} if alone else _folder_values(path)) for path in paths]
    pairs = (pair for _, values in files for pair in values.items())
    texts = {key for key, text in pairs if text is not None and not is_integer(text)}
    return [
        RowFile(path, {key: Partition(text, key not in texts) for key, text in values.items()})
        for path, values in files
    ]


def is_integer(text: str) -> bool:
    """Whether the text is how an int64 is printed, so that nothing is lost by reading it as one."""
    return bool(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text))


def _is_pattern(text: str) -> bool:
    return glob.escape(text) != text


def _matches(argument: str) -> list[Path]:
    if os.path.lexists(argument) or not _is_pattern(argument):
        return [Path(argument)]
    n_fixed = len(list(takewhile(lambda part: not _is_pattern(part), Path(argument).parts)))
    found = sorted(map(Path, glob.glob(argument, recursive=True)))
    return [path for path in found if not any(part.startswith(HIDDEN) for part in path.parts[n_fixed:])]


def _within(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        path.stat()  # an absent file is named before any other is scored
        yield path
        return
    for entry in sorted(path.iterdir()):
        if entry.name in TABLE_LOGS:
            raise InputError(
                f"{path} is a {TABLE_LOGS[entry.name]} table, whose files include deleted rows; "
                "export it as plain Parquet"
            )
        if not entry.name.startswith(HIDDEN):
            yield from _within(entry)


def _folder_values(path: Path) -> dict[str, str | None]:
    pairs = (part.partition("=") for part in path.parent.parts)
    return {
        unquote(key): None if text == HIVE_NULL else unquote(text)
        for key, sign, text in pairs
        if key and sign
    }
