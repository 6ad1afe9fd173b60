"""Reading and checking the tables and settings that the methods are given."""

from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from sklearn.utils import check_array

from leaves_py.errors import InputError, brief, brief_list
from leaves_py.forest.arrays import Array
from leaves_py.forest.schema import Label
from leaves_py.inputs.values import BadValue, as_label, sort_of


class Dataset(NamedTuple):
    values: Array  # float (n, F); a column of labels holds their positions in `labels`
    names: tuple[Hashable, ...]  # 0, 1, 2, ... for an array
    labels: dict[int, tuple[Label, ...]]  # by column number
    ignored: tuple[int, ...]  # constant columns that hold no numbers, read as 0

    def part(self, columns: list[int]) -> tuple[Array, list[Hashable]]:
        """These columns' values, in one precision and layout so that sums round alike, and their names."""
        return self.values[:, columns].astype(np.float64, order="C"), [self.names[j] for j in columns]


def read_dataset(
    data: Any,
    *,
    allow_nan: bool = False,
    allow_labels: bool = False,
    gap: str = "",
    ignored: tuple[int, ...] | None = None,
) -> Dataset:
    """An array or a frame as floats, none of them infinite. `gap` is a further remedy for NaN.

    Rows to predict need the `ignored` of the fit, since any column may be constant among a few rows.
    """
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    labels: dict[int, tuple[Label, ...]] = {}
    if isinstance(frame, nw.DataFrame):
        names: tuple[Hashable, ...] = tuple(frame.columns)
        values = np.zeros(frame.shape, order="F")
        if ignored is None:
            ignored = tuple(j for j, column in enumerate(frame.iter_columns()) if _says_nothing(column))
        for j, column in enumerate(frame.iter_columns()):
            if j in ignored:
                continue
            if allow_labels and column.dtype in (nw.String, nw.Categorical, nw.Enum):
                values[:, j], labels[j] = _read_labels(column)
            else:
                values[:, j] = _read_numbers(column)
    else:
        values = _read_array(data)
        names = tuple(range(values.shape[1]))
    if not values.size:
        raise InputError(f"the data needs at least 1 row and 1 column, but its shape is {values.shape}")
    if not allow_nan:
        refuse_columns(names, np.isnan(values).any(axis=0), "the data has NaN in {}; drop or fill it" + gap)
    refuse_columns(names, np.isinf(values).any(axis=0), "the data has infinity in {}; drop or replace it")
    return Dataset(values, names, labels, ignored or ())


def _says_nothing(column: nw.Series[Any]) -> bool:
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return column.null_count() == len(column)
    return len(set(map(repr, column.head(100).to_list()))) == 1 and len(set(map(repr, column.to_list()))) == 1


def _read_labels(column: nw.Series[Any]) -> tuple[list[float], tuple[Label, ...]]:
    """The codes, and the labels in the engine's own types."""
    try:
        plain: dict[Any, Any] = {cell: as_label(cell) for cell in column.drop_nulls().unique().to_list()}
    except BadValue as error:
        message = f"column {column.name!r} holds {brief(error.value)}, which is no label; convert it to text"
        raise InputError(message, feature=column.name) from None
    cells = sorted(plain, key=lambda cell: (str(sort_of(plain[cell])), plain[cell]))
    codes = {cell: code for code, cell in enumerate(cells)}
    return [codes.get(cell, np.nan) for cell in column.to_list()], tuple(plain[cell] for cell in cells)


def _read_numbers(column: nw.Series[Any]) -> Array:
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return column.cast(nw.Float64).to_numpy()
    if not column.dtype.is_temporal():
        with suppress(TypeError, ValueError):  # Python objects and categories may be numbers
            cells = np.where(column.is_null().to_numpy(), np.nan, column.to_numpy().astype(object))
            return cells.astype(np.float64)
    message = f"column {column.name!r} has the type {column.dtype}; convert it to numbers, or drop it"
    raise InputError(message, feature=column.name)


def _read_array(data: Any) -> Array:
    try:
        values: Array = check_array(data, dtype=[np.float64, np.float32], ensure_all_finite=False)
    except ValueError as error:
        cells = np.asarray(data, object)
        for j, column in enumerate(cells.T if cells.ndim == 2 else ()):
            try:
                column.astype(np.float64)
            except TypeError:
                break
            except ValueError as cause:
                raise InputError(f"column {j} must hold numbers: {cause}", feature=j) from None
        raise InputError(f"the data must be a frame, or rows and columns of numbers. {error}") from None
    return values


def varies(values: Array) -> Array:
    """For each column, whether it holds two different numbers."""
    found: Array = np.fmin.reduce(values) < np.fmax.reduce(values)
    return found


def refuse_columns(names: Sequence[Any], chosen: Any, message: str) -> None:
    """Raise if a boolean mask has any column, and name those columns at the message's {}."""
    if found := sorted((names[j] for j in np.flatnonzero(chosen).tolist()), key=str):
        raise InputError(
            message.format(f"column{'s' * (len(found) > 1)} {brief_list(found)}"), feature=found[0]
        )


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_count(name: str, value: Any, least: int, most: float = np.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"of at least {least}" if most == np.inf else f"from {least} to {most}"
        raise InputError(f"{name} must be an integer {span}, not {value!r}")


def check_between(name: str, value: Any, low: float, high: float, *, closed: bool = False) -> None:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else np.nan
    if not (low <= number <= high if closed else low < number < high):
        span = f"from {low} to {high}" if closed else f"above {low} and below {high}"
        raise InputError(f"{name} must be a number {span}, not {value!r}")
