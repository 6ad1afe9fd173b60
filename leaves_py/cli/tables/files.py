"""Turns the ROWS of a command line into files: names, patterns, and folders with Hive partitions."""

import glob
import os
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from leaves_py.cli.tables.request import Partitions
from leaves_py.errors import InputError

HIDDEN = ("_", ".")
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# Such a folder also holds files of rows that have since been changed or deleted.
TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


class RowFile(NamedTuple):
    path: Path | None  # None is standard input
    partitions: Partitions


def find_files(arguments: Sequence[str]) -> list[RowFile]:
    """In the order of the arguments, and sorted within each."""
    files = []
    for argument in arguments or ["-"]:
        if argument == "-":
            files.append(RowFile(None, {}))
            continue
        paths = dict.fromkeys(path for match in _matches(argument) for path in _within(match))
        if not paths:
            raise InputError(f"{argument} gives no file, once names that start with _ or . are left out")
        alone = len(arguments) == 1 and Path(argument) in paths
        files += [RowFile(path, {} if alone else _partitions(path)) for path in paths]
    return files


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


def _partitions(path: Path) -> Partitions:
    pairs = (part.partition("=") for part in path.parent.parts)
    return {
        unquote(key): None if text == HIVE_NULL else unquote(text)
        for key, sign, text in pairs
        if key and sign
    }
