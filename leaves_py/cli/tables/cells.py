"""Turns a text file's cells into the types that the model's features hold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from leaves_py.cli.tables.batches import Batch, Column, Place
from leaves_py.cli.tables.labels import MISSING, TRUTHS, Doubt, HashedLabels, Labels, StoredLabels
from leaves_py.cli.tables.request import Layout, Request, fold
from leaves_py.errors import InputError
from leaves_py.model import Model

_WORDS = dict.fromkeys(MISSING) | {word: str(number) for word, number in TRUTHS.items()}


class Cells:
    """Reads a column of numbers."""

    dtype: pl.DataType = pl.Float64()  # what Polars should parse a clean column as
    takes_text = False

    def __init__(self, request: Request, name: str) -> None:
        self._request, self._name = request, name

    def knows(self, cell: str) -> bool:
        """Whether the text is one of the feature's labels."""
        return False

    def read(self, cells: pl.Series, place: Place, quotes_empty: bool = True) -> pl.Series:
        """`quotes_empty` says whether the file tells the empty text from a missing value."""
        if cells.dtype != pl.String:
            return cells.cast(pl.Float64) if cells.dtype == pl.Null else cells
        text, values = self._numbers(cells)
        if values.null_count() > text.null_count():
            raise self._not_a_number(cells, cells.filter(values.is_null() & text.is_not_null())[0], place)
        return values

    def _numbers(self, text: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The text, made plain, and the numbers in it."""
        if self._request.decimal_comma:  # swap the two, so that a point is refused and not misread
            text = text.str.replace_many({",": ".", ".": ","})
        values = text.cast(pl.Float64, strict=False)
        if values.null_count() > text.null_count():
            odd = (values.is_null() & text.is_not_null()).arg_true()
            text = text.clone().scatter(odd, text[odd].str.strip_chars().str.to_lowercase().replace(_WORDS))
            values = text.cast(pl.Float64, strict=False)
        return text, values

    def _fault(self, cells: pl.Series, cell: str | None, place: Place, cause: str) -> InputError:
        row = cells.eq_missing(cell).arg_true()[0]
        return InputError(f"{place(row)}, column {self._name!r}: {(cell or '')[:60]!r} {cause}")

    def _not_a_number(self, cells: pl.Series, cell: str, place: Place) -> InputError:
        remedy = "correct it, or leave it empty if it is missing"
        if fold(cell) == fold(self._name):
            remedy = "if the header repeats because files were joined, pass them one by one"
        elif self._request.decimal_comma and "." in cell:
            remedy = "with --decimal-comma, numbers must hold no point"
        elif "," in cell and not cell.strip("+-.,0123456789 ") and not self._request.decimal_comma:
            remedy = "pass --decimal-comma if that is a decimal comma, and remove thousands separators"
        return self._fault(cells, cell, place, f"is not a number; {remedy}")


class IgnoredCells(Cells):
    """Passes on a column that no score depends on."""

    dtype, takes_text = pl.String(), True

    def read(self, cells: pl.Series, place: Place, quotes_empty: bool = True) -> pl.Series:
        return cells.cast(pl.String).fill_null("")


class UntypedCells(Cells):
    """Reads a column of which the model does not say what it holds: numbers, if it can, or else text."""

    dtype, takes_text = pl.String(), True

    def read(self, cells: pl.Series, place: Place, quotes_empty: bool = True) -> pl.Series:
        if cells.dtype != pl.String:
            return super().read(cells, place)
        text, values = self._numbers(cells)
        if values.null_count() > text.null_count():
            return cells
        whole = text.cast(pl.Int64, strict=False)  # a float64 would merge large labels
        return whole if whole.null_count() == values.fill_nan(None).null_count() else values


class LabelCells(Cells):
    """Reads a column of labels, one distinct cell at a time."""

    dtype = pl.String()

    def __init__(
        self, request: Request, name: str, kind: str, labels: Labels, complete: bool = False
    ) -> None:
        """`complete` says that CatBoost would get the holes, and it has no missing category."""
        super().__init__(request, name)
        self._labels, self._complete = labels, complete
        self._needs_text = kind == "str" and isinstance(labels, StoredLabels)
        self.takes_text = kind not in ("int", "float", "bool")

    def knows(self, cell: str) -> bool:
        return self._labels.knows(cell)

    def read(self, cells: pl.Series, place: Place, quotes_empty: bool = True) -> pl.Series:
        if cells.dtype not in (pl.String, pl.Null) and self._needs_text:
            return cells  # JSON's numbers, which the model will refuse
        cells = cells.cast(pl.String)
        if self._request.decimal_comma and not self.takes_text:
            cells = cells.str.replace_many({",": ".", ".": ","})
        cells = self._with_empty_settled(cells, place, quotes_empty)
        distinct = cells.unique(maintain_order=True).drop_nulls()
        texts = distinct.to_list()
        try:
            values = self._labels.read(texts, doubting=not self._request.allow_near_labels)
        except Doubt as doubt:
            cause = f"{doubt.cause}; correct it, or pass --unseen missing to take it as it is written"
            raise self._fault(cells, doubt.cell, place, cause) from None
        if not self.takes_text and (odd := [value for value in values if isinstance(value, str)]):
            raise self._not_a_number(cells, odd[0], place)
        if values == texts:
            return cells
        rows = cells.replace_strict(
            distinct, np.arange(len(texts)), default=len(texts), return_dtype=pl.UInt32
        )
        return _series([*values, None]).gather(rows)

    def _with_empty_settled(self, cells: pl.Series, place: Place, quotes_empty: bool) -> pl.Series:
        choice = self._request.empty_cells
        if choice is None and self.knows(""):
            if self._complete:
                choice = "label"
            elif not quotes_empty and (cells.has_nulls() or "" in cells):
                cause = "may be a label or a missing value; pass --empty-cells label or --empty-cells missing"
                raise self._fault(cells.replace("", None), None, place, cause)
        if choice == "label" and self.takes_text:
            return cells.fill_null("")
        if choice == "missing":
            cells = cells.replace("", None)
        if self._complete and cells.has_nulls():
            cause = (
                "is missing, and CatBoost has no missing category; write the text that stood for one in "
                "training, or pass --empty-cells label to score it as the empty text"
            )
            raise self._fault(cells, None, place, cause)
        return cells


def _series(values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float} and kinds != {int} and all(abs(value or 0) <= 2**53 for value in values):
        return pl.Series(values, dtype=pl.Float64)
    wide = kinds == {int} and any(abs(value or 0) >= 2**63 for value in values)
    return pl.Series(values, dtype=None if len(kinds) == 1 and not wide else pl.Object)


def readers(request: Request) -> list[Cells]:
    """One for each of the model's features."""
    model, found = request.model, list[Cells]()
    keys, categories = model.feature_names or range(model.n_features), model.categories
    hashed, complete = _hashed_labels(model), set(model._ensemble.schema.complete)
    for feature, (name, key, kind) in enumerate(zip(request.names, keys, model.feature_types, strict=True)):
        if feature in request.dropped:
            found.append(IgnoredCells(request, name))
        elif key in categories:
            found.append(LabelCells(request, name, kind, StoredLabels(categories[key])))
        elif feature in hashed:
            found.append(LabelCells(request, name, kind, hashed[feature], complete=feature in complete))
        elif kind == "str":
            found.append(IgnoredCells(request, name))
        else:
            found.append((Cells if kind in ("numeric", "codes") else UntypedCells)(request, name))
    return found


def _hashed_labels(model: Model) -> dict[int, HashedLabels]:
    """For each feature that CatBoost hashes and a score depends on."""
    schema = model._ensemble.schema
    if not (features := {n for n, labels in schema.categories.items() if labels == "hashed"}):
        return {}
    from leaves_py.inputs.derived.hashing import KnownLabels
    from leaves_py.model.members import bind

    root = bind(model._ensemble.head, (), schema.n_features, b"")
    bounds = (link.bound for link in root.links())
    tables = [(derived, bound.sources) for bound in bounds if (derived := bound.link.forest.reading.derived)]
    return {n: HashedLabels(KnownLabels(tables, n)) for n in features.intersection(root.features.tolist())}


def text_batch(
    columns: Mapping[int, pl.Series],
    layout: Layout,
    place: Place,
    request: Request,
    quotes_empty: bool = True,
) -> Batch:
    """From a text file's columns, by their positions."""
    features = {
        request.names[feature]: request.cells[feature].read(columns[position], place, quotes_empty)
        for feature, position in layout.features.items()
    }
    offset = Cells(request, ",".join(request.base_margin))
    offsets: list[Column] = [offset.read(columns[position], place) for position in layout.offsets]
    return Batch(
        pl.DataFrame(features), offsets, {name: columns[n] for name, n in layout.kept.items()}, place
    )
