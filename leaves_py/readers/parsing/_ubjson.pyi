from typing import Any

from leaves_py.readers.parsing._table import Table

def parse(data: bytes, layout: dict[str, str | Table] | None = None) -> Any: ...
