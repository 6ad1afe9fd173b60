"""CatBoost's categories: their hashes, and the columns that are looked up from them."""

from collections.abc import Sequence

import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.forest.derived import MULTIPLIER, Derived, PartKind
from leaves_py.forest.reading import Reading
from leaves_py.inputs.derived._derive import Deriver
from leaves_py.inputs.values import BadValue
from leaves_py.runtime.extras import needs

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


def knows(derived: Derived, feature: int, texts: Sequence[str]) -> list[bool] | None:
    """Whether each text is in a table of this feature alone. None if the model has no such table."""
    firsts = derived.part_starts[:-1]
    alone = (np.diff(derived.part_starts) == 1) & (derived.part_kind[firsts] == PartKind.HASH)
    if not len(tables := np.flatnonzero(alone & (derived.part_feature[firsts] == feature))):
        return None
    known = np.concatenate([derived.keys[derived.key_starts[t] : derived.key_starts[t + 1]] for t in tables])
    hashes = np.array([hash_of(text) for text in texts], np.int64)
    found: list[bool] = np.isin(hashes.view(np.uint64) * np.uint64(MULTIPLIER**2 % 2**64), known).tolist()
    return found


def deriver(reading: Reading, derived: Derived, used: Array, places: Array) -> Deriver:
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
    return Deriver(
        derived,
        values,
        distinct,
        part_numbers.ravel().astype(np.int32),
        places[used[:n_own]],
        targets,
        missing,
    )
