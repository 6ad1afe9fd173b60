"""CSV, as SageMaker sends it and asks for it."""

import csv
import io
from email.message import Message

import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.runtime.threads import check_stop
from leaves_py.serving.columns import MARGIN, Columns, Matched, as_margin
from leaves_py.serving.served import Served
from leaves_py.serving.wire import PIECE_VALUES, Reply, invalid


def is_csv(media_type: bytes) -> bool:
    return media_type.lower().startswith(b"text/csv")


def read(columns: Columns, body: bytes, content_type: bytes) -> tuple[Matched, Array | None]:
    """The rows and any offset. Columns are in training order, unless the first line names every feature."""
    cells = _cells(_text(body, content_type), one_column=len(columns.keys) == 1)
    if not len(cells):
        raise invalid("the CSV is empty")
    header = [name if columns.is_feature(name) else name.strip() for name in cells[0]]
    if (positions := columns.in_header(header)) is None:
        return columns.by_position(cells), None
    named = {header[position]: cells[1:, position] for position in positions if position >= 0}
    has_margin = MARGIN in header and not columns.is_feature(MARGIN)
    return columns.by_name(named), as_margin(cells[1:, header.index(MARGIN)]) if has_margin else None


def _text(body: bytes, content_type: bytes) -> str:
    header = Message()
    header["content-type"] = content_type.decode("latin-1")
    try:
        return body.decode(header.get_content_charset("utf-8")).removeprefix("\ufeff")
    except (ValueError, LookupError) as error:
        raise invalid(f"{error}. Send UTF-8, or name the charset in Content-Type") from None


def _cells(text: str, one_column: bool) -> Array:
    """A blank line is no row, except where it is how a missing value looks."""
    reader = csv.reader(io.StringIO(text, newline=""), strict=True)
    lines = (line or [""] for line in reader if len(line) > 1 or one_column or "".join(line).strip())
    cells: list[str] = []
    width = 0
    try:
        for line in lines:
            if len(line) != (width := width or len(line)):
                raise invalid(f"line {reader.line_num} has {len(line)} cells, but the first has {width}")
            cells += line
    except csv.Error as error:
        raise invalid(f"line {reader.line_num} of the CSV: {error}") from None
    return np.array(cells, object).reshape(-1, width or 1)


def write(served: Served, result: Array) -> Reply:
    """A line for each row, and no header."""
    text = io.StringIO()
    writer, step = csv.writer(text, lineterminator="\n"), PIECE_VALUES
    for start in range(0, len(result), step):
        check_stop()
        piece = result[start : start + step]
        writer.writerows(piece.reshape(len(piece), -1).tolist())
    return Reply(text.getvalue().encode(), [(b"content-type", b"text/csv; charset=utf-8")])
