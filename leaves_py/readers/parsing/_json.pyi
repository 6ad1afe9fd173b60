from collections.abc import Mapping
from typing import Any

from leaves_py.errors import ModelError
from leaves_py.readers.parsing._table import Table

class BadJson(ModelError):
    fault: str

class ListReader: ...

def parse(
    data: bytes, layout: Mapping[str, str | Table | ListReader] | None = None, max_values: int = ...
) -> Any: ...
