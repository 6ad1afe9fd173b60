from leaves_py.forest.arrays import Array

LINK: str

class Table:
    n_rows: int
    noun: str
    def __init__(self, noun: str, kinds: dict[str, str | tuple[str, ...]]) -> None: ...
    def pop(self, name: str) -> tuple[Array, Array, Array]: ...
