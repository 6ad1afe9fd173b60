from typing import Any, BinaryIO

from leaves_py.readers.parsing._table import Table

def parse(
    source: bytes | BinaryIO, layout: dict[str, str | Table] | None = None, piece: int = ...
) -> Any: ...
