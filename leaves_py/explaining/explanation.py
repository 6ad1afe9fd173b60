"""`Explanation`: SHAP values, and the ways to read them."""

import operator
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, Literal, NamedTuple

import numpy as np

from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array
from leaves_py.runtime.extras import needs
from leaves_py.runtime.lazy import importing


class Reasons(NamedTuple):
    features: Array  # of names
    values: Array


class Explanation:
    """What `Model.explain` returns. For each row and output, `values` and `base_values` sum to the raw score.

    `values` is (n, F), or (n, F, F) with interactions, and `base_values` is (n,). A model with K > 1 outputs
    adds a last axis of K to both. For a single row both lack the first axis. `feature_names` is None for a
    model without names; the methods then call the features f0, f1, ...
    """

    _index: Any = None  # that of the pandas frame that was explained

    def __init__(
        self,
        values: Array,
        base_values: Any,
        feature_names: tuple[str, ...] | None,
        *,
        single: bool = False,
        interactions: bool = False,
        read_data: Callable[[slice], tuple[Array, Array | None]] | None = None,
        index: Any = None,
    ) -> None:
        self.values, self.base_values, self.feature_names = values, base_values, feature_names
        self._single, self._interactions, self._read_data = single, interactions, read_data
        self._index = index

    def __repr__(self) -> str:
        n_rows, n_features, *_, n_outputs = self._full().shape
        rows = "1 row" if n_rows == 1 else f"{n_rows:,} rows"
        outputs = f", {n_outputs} outputs" if n_outputs > 1 else ""
        return (
            f"<Explanation: {rows}, {n_features:,} features{outputs}{', interactions' * self._interactions}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the numbers, but neither the model nor the input."""
        return vars(self) | {"_read_data": None}

    def __getitem__(self, rows: int | slice) -> "Explanation":
        """The explanation of one row, or of a slice of the rows."""
        if self._single:
            raise IndexError("the explanation is of a single row already")
        single, read = not isinstance(rows, slice), self._read_data
        kept = rows if isinstance(rows, slice) else slice(at := range(len(self.values))[rows], at + 1)
        return Explanation(
            self.values[rows],
            self.base_values[rows],
            self.feature_names,
            single=single,
            interactions=self._interactions,
            read_data=None if read is None else partial(_within, read, range(len(self.values))[kept]),
            index=None if self._index is None else self._index[kept],
        )

    def reasons(self, count: int = 4, sign: int = +1, *, output: int | None = None) -> Reasons:
        """Each row's `count` features that raise its score most or, for a `sign` of -1, lower it most.

        Both arrays are (n, count), strongest first. A row with fewer such features ends in None and 0.
        """
        if sign not in (1, -1):
            raise InputError(f"sign must be +1 or -1, not {sign!r}", option="sign")
        values = self._by_feature(slice(None), count, output)
        values = np.pad(values, ((0, 0), (0, max(count - values.shape[1], 0))))
        order = np.argsort(-sign * values, axis=1, kind="stable")[:, :count]
        found = np.take_along_axis(values, order, 1)
        counts = sign * found > 0
        names = np.array([*self._names(), None], object)[np.where(counts, order, -1)]
        rows = 0 if self._single else slice(None)
        return Reasons(names[rows], np.where(counts, found, 0)[rows])

    def top(
        self, count: int = 5, *, row: int | None = None, output: int | None = None
    ) -> list[tuple[str, float]]:
        """The `count` features that moved one row's score most, as (name, value), by falling magnitude.

        `row` and `output` are needed where there are several. Features of value 0 are left out.
        """
        (values,) = self._by_feature([_choose(row, len(self._full()), "row")], count, output)
        order, names = np.argsort(-np.abs(values), kind="stable")[:count], self._names()
        return [(names[feature], float(values[feature])) for feature in order if values[feature]]

    def to_frame(
        self, backend: Literal["pandas", "polars", "pyarrow"] = "pandas", *, output: int | None = None
    ) -> Any:
        """A "pandas", "polars" or "pyarrow" frame: a line for each row, which sums to its raw score.

        The columns are the features, then ``base_value``. With interactions, the features hold their main
        effects, and a column ``a:b`` holds both halves of each pair. With several outputs and no `output`,
        each column appears once for each, as ``name[k]``. A pandas frame keeps the input's index.
        """
        if backend not in ("pandas", "polars", "pyarrow"):
            raise InputError(f"backend must be 'pandas', 'polars' or 'pyarrow', not {backend!r}")
        full, names = self._full(), self._names()
        n_rows, n_outputs = len(full), full.shape[-1]
        if self._interactions:
            columns = [(name, full[:, i, i]) for i, name in enumerate(names)]
            pairs = zip(*np.triu_indices(len(names), 1), strict=True)
            columns += [(f"{names[i]}:{names[j]}", 2 * full[:, i, j]) for i, j in pairs]
        else:
            columns = [(name, full[:, i]) for i, name in enumerate(names)]
        columns.append(("base_value", np.reshape(self.base_values, (n_rows, n_outputs))))

        every = output is None and n_outputs > 1
        data: dict[str, Array] = {}
        for k in range(n_outputs) if every else [_choose(output, n_outputs, "output")]:
            for name, column in columns:
                label = f"{name}[{k}]" if every else name
                while label in data:
                    label += "_"
                data[label] = column[:, k]
        with importing:
            library = import_module(backend)
        if backend == "pandas":
            return library.DataFrame(data, self._index)
        return library.table(data) if backend == "pyarrow" else library.DataFrame(data)

    def to_shap(self, data: Any = None) -> Any:
        """A `shap.Explanation`, for the plots of the shap package.

        The plots show `data` beside the values. By default that is the explained input as it was then,
        with NaN for features that no tree uses. It can be an array or a frame in the model's order instead.
        """
        with needs("shap"):
            import shap

        shown = None
        if data is not None:
            data, shape = np.atleast_2d(np.asarray(data)), self._full().shape[:2]
            if data.shape != shape:
                raise InputError(f"data has shape {data.shape}, but {shape} was explained")
        elif self._read_data is not None:
            data, shown = self._read_data(slice(None))
        if self._single:
            data, shown = (None if rows is None else rows[0] for rows in (data, shown))
        return shap.Explanation(self.values, self.base_values, data, shown, feature_names=self._names())

    def _by_feature(self, rows: Any, count: int, output: int | None) -> Array:
        """(n, F), for a method that picks `count` of the features."""
        if operator.index(count) < 0:
            raise InputError(f"count must not be negative, not {count}", option="count")
        full = self._full()
        values: Array = full[..., _choose(output, full.shape[-1], "output")][rows]
        return values.sum(axis=2) if self._interactions else values

    def _full(self) -> Array:
        """`values` with both the row axis and the output axis."""
        values = self.values[None] if self._single else self.values
        return values if values.ndim == 3 + self._interactions else values[..., None]

    def _names(self) -> list[str]:
        return list(self.feature_names or (f"f{feature}" for feature in range(self._full().shape[1])))


def _within(read: Callable[[slice], Any], kept: range, rows: slice) -> Any:
    kept = kept[rows]
    return read(slice(kept.start, kept.stop if kept.stop >= 0 else None, kept.step) if kept else slice(0))


def _choose(index: int | None, count: int, what: str) -> int:
    if index is None and count != 1:
        raise InputError(f"the explanation has {count:,} {what}s; choose one with {what}=")
    if not -count <= operator.index(index or 0) < count:
        raise InputError(f"there is no {what} {index}; the explanation has {count:,}")
    return index or 0
