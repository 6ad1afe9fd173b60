"""CatBoost's categories: their hashes, and the columns that are looked up from them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.forest.derived import MULTIPLIER, Derived, PartKind
from leaves_py.forest.reading import Reading
from leaves_py.inputs.values import BadValue
from leaves_py.runtime import cpu
from leaves_py.runtime.extras import needs

if TYPE_CHECKING:
    from leaves_py.inputs.derived._kernels import Deriver

with needs("catboost"):
    from clickhouse_cityhash.cityhash import CityHash64  # version 1.0; later ones give other hashes


def hash_of(label: str | float, row: int = 0) -> float:
    """The low 32 bits, signed, of the hash of the text. An integer stands for its decimal text."""
    if isinstance(label, str):
        text = str.encode(label)
    elif abs(label) < 1e300 and label == int(label):
        text = b"%d" % int(label)
    else:
        raise BadValue("fraction", label, row)
    return float((CityHash64(text) + 2**31) % 2**32 - 2**31)


class KnownLabels:
    """The texts in the tables of one feature alone: none, if the model holds it only in combinations."""

    def __init__(self, readers: Iterable[tuple[Derived, Array]], feature: int) -> None:
        """`readers` has each forest's tables, and the model's feature behind each of the forest's own."""
        self._keys: set[int] = set()
        for derived, sources in readers:
            firsts = derived.part_starts[:-1]
            alone = (np.diff(derived.part_starts) == 1) & (derived.part_kind[firsts] == PartKind.HASH)
            own = alone & (sources[derived.part_feature[firsts]] == feature)
            self._keys.update(derived.keys[np.repeat(own, np.diff(derived.key_starts))].tolist())

    def __contains__(self, text: str) -> bool:
        return MULTIPLIER**2 * int(hash_of(text)) % 2**64 in self._keys

    def __len__(self) -> int:
        return len(self._keys)


def deriver(reading: Reading, derived: Derived, used: Array, places: Array) -> "Deriver":
    """From the features at `places` of a matrix to a matrix of the forest's used columns."""
    n_own = int(np.searchsorted(used, reading.n_features))
    targets = np.full(derived.n_columns, -1, np.int32)
    targets[used[n_own:] - reading.n_features] = np.arange(n_own, len(used))
    # Many combinations share a part, which is then worked out once.
    parts = np.column_stack([derived.part_kind, places[derived.part_feature], derived.part_operand])
    distinct, part_numbers = np.unique(parts, axis=0, return_inverse=True)
    with np.errstate(over="ignore"):
        missing, values = np.float32(reading.missing), derived.values
    if (values == missing).any():  # a statistic is not missing because it happens to equal `missing`
        values = np.where(values == missing, np.nextafter(missing, np.float32(np.inf)), values)
    found: Deriver = cpu.compiled("leaves_py.inputs.derived._kernels").Deriver(
        derived,
        values,
        distinct,
        part_numbers.ravel().astype(np.int32),
        places[used[:n_own]],
        targets,
        missing,
    )
    return found
