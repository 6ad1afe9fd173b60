"""Turns a text file's cells into the types that the model's features hold."""

import unicodedata
from collections.abc import Callable, Iterable
from functools import cached_property

import polars as pl

from leaves_py.cli.batches import Reading
from leaves_py.errors import InputError

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n")  # in lower case
_WORDS = dict.fromkeys(MISSING) | {"true": "1", "false": "0"}

Place = Callable[[int], str]


def _tidy(text: str) -> str:
    """Without the changes that an editor or a spreadsheet makes unasked."""
    text = unicodedata.normalize("NFC", text).strip()
    return text.lower() if text.lower() in ("true", "false") else text


def _rough(text: str) -> str:
    """Without case, width, a last full stop or leading zeros, which may or may not tell labels apart."""
    text = unicodedata.normalize("NFKC", text).strip().rstrip(".\0").casefold()
    return text.lstrip("0") if text.isdigit() else text


def _by_key(labels: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for label in labels:
        groups.setdefault(key(label), []).append(label)
    return groups


class Cells:
    """Reads one feature's column."""

    def __init__(self, reading: Reading, name: str, kind: str, labels: Iterable[object]) -> None:
        self._reading, self._name, self._kind = reading, name, kind
        self._labels = [label for label in labels if isinstance(label, str)]
        # What Polars can parse a clean column as, which is faster than parsing it from text.
        self.dtype = {"str": pl.String, "unknown": pl.String, "bool": pl.String, "int": pl.Int64}.get(
            kind, pl.Float64
        )

    def read(self, cells: pl.Series, place: Place) -> pl.Series:
        if cells.dtype == pl.Null:
            cells = cells.cast(pl.String)
        if cells.dtype != pl.String:
            return cells.alias(self._name)
        values = self._texts(cells, place) if self._kind == "str" else self._numbers(cells, place)
        return values.alias(self._name)

    def knows(self, label: str) -> bool:
        return label in self._known

    def _numbers(self, cells: pl.Series, place: Place) -> pl.Series:
        text = cells
        if self._reading.decimal_comma:  # swap the two, so that a point is refused and not misread
            text = text.str.replace_many({",": ".", ".": ","})
        values = text.cast(pl.Float64, strict=False)
        if values.null_count() > text.null_count():
            odd = (values.is_null() & text.is_not_null()).arg_true()
            text = text.clone().scatter(odd, text[odd].str.strip_chars().str.to_lowercase().replace(_WORDS))
            values = text.cast(pl.Float64, strict=False)
        if values.null_count() > text.null_count():
            if self._kind == "unknown":
                return cells
            row = (values.is_null() & text.is_not_null()).arg_true()[0]
            raise InputError(f"{place(row)}, column {self._name!r}: {self._not_a_number(cells[row])}")
        if self._kind in ("int", "unknown"):  # a float64 would merge large labels
            whole = text.cast(pl.Int64, strict=False)
            return whole if whole.null_count() == text.null_count() else values
        if self._kind == "bool" and values.is_in([0.0, 1.0]).all():
            return values.cast(pl.Boolean)
        return values

    def _not_a_number(self, cell: str) -> str:
        remedy = "correct it, or leave it empty if it is missing"
        if self._reading.decimal_comma and "." in cell:
            remedy = "with --decimal-comma, numbers must hold no point"
        elif "," in cell and not self._reading.decimal_comma:
            remedy = "pass --decimal-comma if that is a decimal comma, and remove thousands separators"
        return f"{cell[:60]!r} is not a number; {remedy}"

    def _texts(self, cells: pl.Series, place: Place) -> pl.Series:
        if not self._labels:  # any text is a label
            return cells
        changes: dict[str, str | None] = {}
        for cell in cells.unique().drop_nulls().to_list():
            if cell in self._known:
                continue
            tidy, near = self._tidy.get(_tidy(cell), []), self._rough.get(_rough(cell))
            if len(tidy) == 1:
                changes[cell] = tidy[0]
            elif not cell.strip() or (cell.strip().lower() in MISSING and not near):
                changes[cell] = None
            elif near and not self._reading.allow_near_labels:
                raise InputError(
                    f"{place((cells == cell).arg_true()[0])}, column {self._name!r}: {cell!r} is not a "
                    f"label, but {near[0]!r} is; correct it, or pass --unseen missing if it is new"
                )
        return cells.replace(changes) if changes else cells

    @cached_property
    def _known(self) -> set[str]:
        return set(self._labels)

    @cached_property
    def _tidy(self) -> dict[str, list[str]]:
        return _by_key(self._labels, _tidy)

    @cached_property
    def _rough(self) -> dict[str, list[str]]:
        return _by_key(self._labels, _rough)


def readers(reading: Reading) -> list[Cells]:
    """One for each of the model's features."""
    model = reading.model
    keys = model.feature_names or range(model.n_features)
    categories = model.categories
    return [
        Cells(reading, name, kind, categories.get(key, ()) if kind == "str" else ())
        for name, key, kind in zip(reading.names, keys, model.feature_types, strict=True)
    ]
