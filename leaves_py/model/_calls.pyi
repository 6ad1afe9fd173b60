from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, Unpack, overload

import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.forest.forest import Forest
from leaves_py.forest.head import Want
from leaves_py.forest.schema import Label
from leaves_py.inputs import Encoder
from leaves_py.model.scoring import Scorer

Form: TypeAlias = Literal["as scored", "both classes", "one class", "above", "highest", "indexed"]

class _Table(Protocol):
    """An array, a sparse matrix or a frame."""
    @property
    def shape(self) -> tuple[int, ...]: ...

class _Options(TypedDict, total=False):
    iterations: int | range | None
    base_margin: Any
    threads: int | None

class Route:
    scorer: Scorer
    want: int
    forest: Forest | None
    dtype: np.dtype[np.generic]
    converts: bool
    def __init__(
        self,
        scorer: Scorer,
        want: int,
        forest: Forest | None,
        dtype: np.dtype[np.generic],
        form: Form = ...,
        labels: tuple[Label, ...] = ...,
        threshold: float = ...,
    ) -> None: ...
    def indices(self, scores: Array) -> Array: ...
    def convert(self, scores: Any) -> Any: ...

class Calls:
    def __init__(self, encoder: Encoder, heeds_dtypes: bool) -> None: ...
    def _ask(self, want: Want, X: Any) -> Any: ...
    @overload
    def predict(self, X: object, *, raw: bool = ..., out: Array, **options: Unpack[_Options]) -> Array: ...
    @overload
    def predict(
        self,
        X: _Table | Sequence[Mapping[Any, object] | list[Any] | tuple[Any, ...]],
        *,
        raw: bool = ...,
        out: Array | None = ...,
        **options: Unpack[_Options],
    ) -> Array: ...
    @overload
    def predict(
        self, X: object, *, raw: bool = ..., out: Array | None = ..., **options: Unpack[_Options]
    ) -> float | Array: ...
    def predict_proba(self, X: object, **options: Unpack[_Options]) -> Array: ...
    def predict_class(self, X: object, **options: Unpack[_Options]) -> Any: ...
    def predict_leaf(
        self, X: object, *, iterations: int | range | None = ..., threads: int | None = ...
    ) -> Array: ...
