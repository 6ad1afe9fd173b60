"""Reading and checking the tables and settings that the methods are given."""

from collections.abc import Collection, Hashable, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array
from leaves_py.forest.schema import Label


class Table(NamedTuple):
    values: Array  # float (n, F); a column of labels holds their positions in `labels`
    names: tuple[Hashable, ...]  # 0, 1, 2, ... for an array
    labels: dict[int, tuple[Label, ...]]  # by column number


def read_table(data: Any, *, allow_nan: bool = False, allow_labels: bool = False) -> Table:
    """An array or a frame as floats, with no infinite value and no constant column."""
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    labels: dict[int, tuple[Label, ...]] = {}
    if isinstance(frame, nw.DataFrame):
        values = np.empty(frame.shape, order="F")
        for j, column in enumerate(frame.iter_columns()):
            if column.dtype.is_numeric() or column.dtype == nw.Boolean:
                values[:, j] = column.cast(nw.Float64).to_numpy()
            elif allow_labels and column.dtype in (nw.String, nw.Categorical, nw.Enum):
                labels[j] = tuple(sorted(column.drop_nulls().unique().to_list(), key=str))
                codes = {label: code for code, label in enumerate(labels[j])}
                values[:, j] = [codes.get(label, np.nan) for label in column.to_list()]
            else:
                raise InputError(f"column {column.name!r} has the type {column.dtype}; convert it to numbers")
    else:
        values = _read_array(data)
    names = tuple(frame.columns if isinstance(frame, nw.DataFrame) else range(values.shape[1]))
    check_columns(values, names, allow_nan=allow_nan)
    return Table(values, names, labels)


def _read_array(data: Any) -> Array:
    try:
        values = np.asarray(data, np.float32 if getattr(data, "dtype", None) == np.float32 else np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the data must be a frame or a dense array of numbers: {error}") from None
    if values.ndim != 2:
        raise InputError(f"the data must have rows and columns, but its shape is {values.shape}")
    return values


def check_columns(values: Array, names: Sequence[Hashable], *, allow_nan: bool = False) -> None:
    if len(values) < 2 or not values.size:
        raise InputError(f"the data needs at least 2 rows and 1 column, but its shape is {values.shape}")
    gaps = np.isnan(values).any(axis=0)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    faults = {
        "NaN in {}; drop or fill those rows": gaps & (not allow_nan),
        "infinity in {}; drop or replace those values": np.isinf(low) | np.isinf(high),
        "only a constant value in {}; drop what never varies": np.isnan(low) | ((low == high) & ~gaps),
    }
    for fault, columns in faults.items():
        if columns.any():
            raise InputError("the data has " + fault.format(name_columns(names, columns)))


def name_columns(names: Sequence[Hashable], chosen: Array) -> str:
    """The columns of a boolean mask, for a message."""
    found = [repr(names[j]) for j in np.flatnonzero(chosen).tolist()]
    more = f" and {len(found) - 10} more" if len(found) > 10 else ""
    return ("column " if len(found) == 1 else "columns ") + ", ".join(found[:10]) + more


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_count(name: str, value: Any, least: int, most: float = np.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"of at least {least}" if most == np.inf else f"from {least} to {most}"
        raise InputError(f"{name} must be an integer {span}, not {value!r}")


def check_between(name: str, value: Any, low: float, high: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        raise InputError(f"{name} must be a number above {low} and below {high}, not {value!r}")
