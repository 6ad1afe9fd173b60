from collections.abc import Callable, Iterable

from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array
from leaves_py.forest.schema import Label
from leaves_py.inputs.values import BadValue

class Coder:
    """How one feature is read: as a number, through its labels and their codes, or through `hash_of`."""

    kind: str
    labels: tuple[Label, ...]
    def __init__(
        self,
        kind: str,
        labels: tuple[Label, ...] = (),
        codes: Iterable[float] = (),
        *,
        unseen_code: float | None = None,
        null_code: float = ...,
        complete: bool = False,
        missing: float = ...,
        hash_of: Callable[[str | float, int], float] | None = None,
        refuses_categories: bool = False,
        joins_words: bool = False,
    ) -> None:
        """Without an `unseen_code` an unseen label is refused; if `complete`, all that would give NaN."""

class Layout:
    """For each feature, its coder (None to ignore it) and its place among `width` columns of the result.

    A feature whose place is -1 is checked but not kept. `places` is int32. `defaults` has the values of
    features that named input may lack.
    """

    coders: list[Coder | None]
    width: int
    describe: Callable[[BadValue, int, Coder], InputError]
    def __init__(
        self,
        coders: list[Coder | None],
        places: Array,
        width: int,
        defaults: dict[int, float],
        describe: Callable[[BadValue, int, Coder], InputError],
    ) -> None: ...
