from typing import Any

from leaves_py.engine._kernels import Scorer
from leaves_py.forest.arrays import Array
from leaves_py.inputs import Encoder

class Front:
    def __init__(self, scorer: Scorer, encoder: Encoder) -> None: ...
    def predict(
        self,
        X: Any,
        *,
        raw: bool = False,
        iterations: int | range | None = None,
        base_margin: Any = None,
        threads: int | None = None,
        out: Array | None = None,
    ) -> Any: ...
