"""Finds a delimited file's separator and header from what the model expects of its columns."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from leaves_py.cli.tables.chunks import MAX_RECORD_BYTES, decoded
from leaves_py.cli.tables.files import Partitions
from leaves_py.cli.tables.labels import MISSING
from leaves_py.cli.tables.request import Layout, Request, fold
from leaves_py.errors import InputError, brief_list

SEPARATORS = ",;\t|"
SEARCHED_ROWS = 50  # a title or notes may come before the header
MIN_COUNTED_ROWS = 5  # a column that counts this many rows is taken for an index
_INDEX_NAME = re.compile(r"Unnamed: \d+|index|level_\d+|__index_level_\d+__")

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


def find_header(head: bytes, partitions: Partitions, request: Request) -> Header:
    """`head` is the start of the file, without the lines that the user skips."""
    text = decoded(head, request.skip_lines + 1)
    rows = [row for separator in SEPARATORS for row in islice(_rows(text, separator), SEARCHED_ROWS)]
    if not rows:
        raise InputError("the table is empty: it has no header and no rows")
    if request.model.feature_names is None or request.header is False:
        return _by_position(rows, partitions, request)
    wanted = set(map(fold, request.names))

    def n_found(row: _Row) -> int:
        return len(wanted.intersection(fold(cell.strip(' "')) for cell in row.cells))

    row = max(rows, key=lambda row: (n_found(row), -row.n_lines))
    if not n_found(row):
        raise InputError(
            f"no line at the top of the table names the model's features, {brief_list(request.names)}; "
            "if it has no header and its columns are in that order, pass --no-header"
        )
    later = row.cells[1:]
    padded = (
        bool(later) and all(cell.startswith(" ") for cell in later) and set(later).isdisjoint(request.names)
    )
    columns = [cell.strip(' "') for cell in row.cells] if padded else row.cells
    layout = request.layout(columns, partitions)
    above = [other for other in rows if other.separator == row.separator and other.n_lines < row.n_lines]
    if data := [other for other in above if _may_be_data(other.cells, len(columns), layout, request)]:
        skipped = request.skip_lines
        raise InputError(
            f"line {skipped + data[0].n_lines:,} looks like a row, but the header is on line "
            f"{skipped + row.n_lines:,}; move the header to the top, or pass --skip-lines "
            f"{skipped + above[-1].n_lines} to leave out what is above it"
        )
    return Header(row.separator, padded, columns, layout, row.n_lines)


def _rows(text: str, separator: str) -> Iterator[_Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    return (
        _Row(separator, cells, reader.line_num)
        for cells in reader
        if len(cells) > 1 or "".join(cells).strip()
    )


def _may_be_data(cells: list[str], width: int, layout: Layout, request: Request) -> bool:
    """Whether a line above the header is more than a title, which a spreadsheet pads with separators."""
    filled = [cell for cell in cells if cell.strip()]
    if len(cells) != width:
        return sum(map(_is_number, filled)) >= 2 and 2 * len(filled) >= width
    own = [(request.cells[feature], cells[n]) for feature, n in layout.features.items() if n < width]
    if any(map(_is_number, filled)) or any(cell and reader.knows(cell) for reader, cell in own):
        return True
    return len(filled) == width and all(reader.takes_text for reader, _ in own)


def _by_position(rows: list[_Row], partitions: Partitions, request: Request) -> Header:
    """With no names to look for, the table must start at once, and a header is a row without numbers."""
    first = min(row.n_lines for row in rows)
    n_features = request.model.n_features
    row = max(
        (row for row in rows if row.n_lines == first),
        key=lambda row: (
            len(row.cells) == n_features,
            len(row.cells),
            request.decimal_comma and row.separator == ";",
        ),
    )
    named = _is_header(row.cells, request) if request.header is None else request.header
    columns = row.cells if named else [str(number + 1) for number in range(len(row.cells))]
    layout = request.layout(columns, partitions, named=named)
    body = [other.cells for other in rows if other.separator == row.separator][named:]
    if request.header is None and layout.features[0] == 0 and _is_index(columns[0], body):
        raise InputError(
            "the model takes columns by position, and the first looks like an exported index, which would "
            f"move them all; if it is a feature, pass {'--header' if named else '--no-header'}"
        )
    return Header(row.separator, False, columns, layout, row.n_lines if named else 0)


def _is_index(name: str, body: list[list[str]]) -> bool:
    cells = [row[0].strip() for row in body[:-1]]  # the last may be cut short
    counts = any(cells == [str(start + number) for number in range(len(cells))] for start in (0, 1))
    return bool(_INDEX_NAME.fullmatch(name)) or (counts and len(body) >= MIN_COUNTED_ROWS)


def _is_header(cells: list[str], request: Request) -> bool:
    numbers = [_is_number(cell) for cell in cells if cell.strip().lower() not in MISSING]
    # pandas calls unnamed columns 0, 1, 2, ..., after any index.
    names = [cell.strip() for cell in cells[cells[0] == "" or bool(_INDEX_NAME.fullmatch(cells[0])) :]]
    counts = bool(names) and names == [str(number) for number in range(len(names))]
    all_text = bool(numbers) and not any(numbers)
    if (counts and len(names) <= 3) or (all_text and all(reader.takes_text for reader in request.cells)):
        raise InputError(
            f"the first line, {brief_list(cells)}, may be names or data; pass --header or --no-header"
        )
    return counts or all_text


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return cell.strip().lower() in ("true", "false")
    return True
