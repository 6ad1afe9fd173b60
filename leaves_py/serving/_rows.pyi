from collections.abc import Callable
from typing import Any

from leaves_py.inputs.blocks import Encoded
from leaves_py.inputs.encoder import Encoder
from leaves_py.inputs.labels._coder import Coder
from leaves_py.readers.parsing._json import ListReader

class JsonRows:
    encoded: Encoded
    n_rows: int
    unseen: list[int]

class RowReader(ListReader):
    def __init__(self, encoder: Encoder, inspect: Callable[[Any], list[int]]) -> None: ...
    def zeros(self, n_rows: int) -> Encoded: ...

def is_unseen_label(coder: Coder, value: object) -> bool: ...
