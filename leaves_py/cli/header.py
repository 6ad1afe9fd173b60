"""Finds a delimited file's separator and header from what the model expects of its columns."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from leaves_py.cli.batches import Layout, Reading, fold, listed
from leaves_py.cli.cells import MISSING
from leaves_py.cli.chunks import MAX_RECORD_BYTES, decoded
from leaves_py.errors import InputError

SEPARATORS = ",;\t|"
SEARCHED_ROWS = 50  # a title or notes may come before the header

csv.field_size_limit(MAX_RECORD_BYTES)


class Header(NamedTuple):
    separator: str
    padded: bool  # whether a space follows each separator
    columns: list[str]
    layout: Layout
    n_lines: int  # before the first row of data


class _Row(NamedTuple):
    separator: str
    cells: list[str]
    n_lines: int  # up to its end


def find_header(head: bytes, reading: Reading) -> Header:
    text = decoded(head, 1)
    rows = [row for separator in SEPARATORS for row in islice(_rows(text, separator), SEARCHED_ROWS)]
    if not rows:
        raise InputError("the table is empty: it has no header and no rows")
    if reading.model.feature_names is None or reading.header is False:
        return _by_position(rows, reading)
    wanted = set(map(fold, reading.names))

    def n_found(row: _Row) -> int:
        return len(wanted.intersection(fold(cell.strip(' "')) for cell in row.cells))

    row = max(rows, key=lambda row: (n_found(row), -row.n_lines))
    if not n_found(row):
        raise InputError(
            f"no line at the top of the table names the model's features, {listed(reading.names)}; "
            "if it has no header and its columns are in that order, pass --no-header"
        )
    later = row.cells[1:]
    padded = (
        bool(later) and all(cell.startswith(" ") for cell in later) and set(later).isdisjoint(reading.names)
    )
    columns = [cell.strip(' "') for cell in row.cells] if padded else row.cells
    return Header(row.separator, padded, columns, reading.layout(columns), row.n_lines)


def _rows(text: str, separator: str) -> Iterator[_Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    return (
        _Row(separator, cells, reader.line_num)
        for cells in reader
        if len(cells) > 1 or "".join(cells).strip()
    )


def _by_position(rows: list[_Row], reading: Reading) -> Header:
    """With no names to look for, the table must start at once, and a header is a row without numbers."""
    first = min(row.n_lines for row in rows)
    n_features = reading.model.n_features
    row = max(
        (row for row in rows if row.n_lines == first),
        key=lambda row: (
            len(row.cells) == n_features,
            len(row.cells),
            reading.decimal_comma and row.separator == ";",
        ),
    )
    named = _is_header(row.cells, reading) if reading.header is None else reading.header
    columns = row.cells if named else [str(number + 1) for number in range(len(row.cells))]
    layout = reading.layout(columns, by_position=True)
    return Header(row.separator, False, columns, layout, row.n_lines if named else 0)


def _is_header(cells: list[str], reading: Reading) -> bool:
    numbers = [_is_number(cell) for cell in cells if cell.strip().lower() not in MISSING]
    counts = [cell.strip() for cell in cells] == [str(number) for number in range(len(cells))]
    all_text = bool(numbers) and not any(numbers)
    numeric = not {"numeric", "codes", "int", "float"}.isdisjoint(reading.model.feature_types)
    if (counts and len(cells) <= 3) or (all_text and not numeric):
        raise InputError(
            f"the first line, {listed(cells)}, may be names or data; pass --header or --no-header"
        )
    return counts or all_text  # pandas calls unnamed columns 0, 1, 2, ...


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return cell.strip().lower() in ("true", "false")
    return True
