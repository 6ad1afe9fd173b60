"""Finds the label that a cell of text stands for.

What pandas, Polars or a spreadsheet does to a label unasked is undone. A change that may instead mean
another label is a `Doubt`. Any other text is a new label, which the model treats by its own rule.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

if TYPE_CHECKING:
    from leaves_py.inputs.derived.hashing import KnownLabels

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n")  # in lower case
TRUTHS = {"true": 1, "false": 0}

_NUMBER = re.compile(r"[+-]?(\d{1,99}\.?\d{0,99}|\.\d{1,99})([eE][+-]?\d{1,3})?", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# What a spreadsheet makes of a long number, and of text such as 2020-01-31 or 10-19.
_ROUNDED = re.compile(r"\d([.,]\d{1,6})?E\+(1[1-9]|[2-9]\d)")
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_LOCAL_DATE = re.compile(
    rf"(\d\d?)(?:/|[.-](?=\d\d?[.-]\d{{4}}))(\d\d?)[/.-](\d\d|\d{{4}})( .*)?|\d{{4}}/\d\d?/\d\d?"
    rf"|\d\d?[- ]{_MONTH}([- ]\d+)?|{_MONTH}-\d\d"
)


class Doubt(Exception):
    """A cell that may or may not be one of the model's labels, and why."""

    def __init__(self, cell: str, cause: str) -> None:
        self.cell, self.cause = cell, cause


class Labels(Protocol):
    def knows(self, cell: str) -> bool: ...

    def read(self, cells: list[str], doubting: bool) -> list[Any]:
        """The value of each of some distinct cells."""


def number_in(text: str) -> int | float | None:
    """A whole number is an int, however it is written, so that none is rounded."""
    text = text.strip()
    if not _NUMBER.fullmatch(text):
        infinite = text.lower().lstrip("+-") in ("inf", "infinity")
        return float(text) if infinite else TRUTHS.get(text.lower())
    exact = Decimal(text)
    return int(exact) if abs(exact) < 2**63 and exact == int(exact) else float(text)


def _moment_in(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text) if _ISO_DATE.match(text) else None
    return None


def _tidy(text: str) -> str:
    """Without the changes that an editor or a spreadsheet makes to any text."""
    text = unicodedata.normalize("NFC", text).strip()
    return text.lower() if text.lower() in TRUTHS else text


def _rough(text: str) -> Hashable:
    """Without case, width, a last full stop, or the form of a number or a date."""
    text = unicodedata.normalize("NFKC", text).strip().rstrip(".\0")
    if (number := number_in(text.replace(",", "."))) is not None and len(text) < 19:
        return number
    return _moment_in(text) or text.casefold().lstrip("0")


def _by_key(labels: Iterable[Any], key: Callable[[Any], Hashable]) -> dict[Hashable, list[Any]]:
    groups: dict[Hashable, list[Any]] = {}
    for label in labels:
        groups.setdefault(key(label), []).append(label)
    return groups


def _near(cell: str, label: object) -> Doubt:
    return Doubt(cell, f"is not a label, but {label!r} is")


def _rewritten(cell: str, what: str) -> Doubt:
    return Doubt(cell, f"is not a label, and looks like {what} that a spreadsheet has rewritten")


class StoredLabels:
    """The labels that a model file lists, of any type. One such as a date is given to the model as text."""

    def __init__(self, labels: Sequence[Any]) -> None:
        self._texts = {label for label in labels if isinstance(label, str)}
        self._numbers = {label: label for label in labels if isinstance(label, int | float)}
        printed = [str(label) for label in labels if not isinstance(label, str | int | float)]
        self._printed = {
            text.removesuffix(" 00:00:00"): text for text in printed
        }  # as pandas writes whole days

    def knows(self, cell: str) -> bool:
        return cell in self._texts

    def read(self, cells: list[str], doubting: bool) -> list[Any]:
        return [self._value(cell, doubting) for cell in cells]

    def _value(self, cell: str, doubting: bool) -> Any:
        number = number_in(cell) if self._numbers else None
        if cell in self._texts:
            if doubting and number in self._numbers:
                raise Doubt(cell, "is a label both as text and as a number")
            return cell
        if number in self._numbers:
            return self._numbers[number]
        if len(alike := self._tidy.get(_tidy(cell)) or self._shortened.get(number, [])) == 1:
            return alike[0]
        near: Sequence[object] | None = self._rough.get(_rough(cell)) if self._texts else None
        if not cell.strip() or (cell.strip().lower() in MISSING and not near):
            return None
        if self._printed and not (near or self._numbers):
            return self._printed.get(cell.strip(), cell.strip())
        if isinstance(number, float):
            near = near or self._rounded.get(f"{number:.6g}")
        if doubting and near:
            raise _near(cell, near[0])
        if doubting and _ROUNDED.fullmatch(cell):
            raise _rewritten(cell, "a long number")
        if doubting and _LOCAL_DATE.fullmatch(cell) and not self._has_local_dates:
            raise _rewritten(cell, "a date")
        return cell if number is None else number

    @cached_property
    def _tidy(self) -> dict[Hashable, list[str]]:
        return _by_key(self._texts, _tidy)

    @cached_property
    def _rough(self) -> dict[Hashable, list[str]]:
        return _by_key(sorted(self._texts), _rough)

    @cached_property
    def _fractions(self) -> list[float]:
        return [label for label in self._numbers if isinstance(label, float)]

    @cached_property
    def _shortened(self) -> dict[Hashable, list[float]]:
        """By the number that is written for a float32, or that a spreadsheet's 15 digits hold."""
        with np.errstate(over="ignore"):
            singles = [label for label in self._fractions if float(np.float32(label)) == label]
        by_single = _by_key(singles, lambda label: float(str(np.float32(label))))
        return _by_key(self._fractions, lambda label: float(f"{label:.15g}")) | by_single

    @cached_property
    def _rounded(self) -> dict[Hashable, list[float]]:
        by_places = _by_key(self._fractions, lambda label: f"{round(label, 10):.6g}")  # pandas' JSON
        return by_places | _by_key(self._fractions, "{:.6g}".format)

    @cached_property
    def _has_local_dates(self) -> bool:
        return any(map(_LOCAL_DATE.fullmatch, self._texts))


def _exported_forms(cell: str) -> Iterator[str]:
    """The labels that a tool could have written as this cell."""
    yield (text := unicodedata.normalize("NFC", cell).strip())
    if text.lower() in TRUTHS:
        yield from (text.lower(), text.title(), text.upper(), str(TRUTHS[text.lower()]))
    elif whole := re.fullmatch(r"(-?(?:0|[1-9]\d*))([.,]0+)?", text):
        yield from (whole[1], f"{whole[1]}.0")
    elif "e" in text.lower() and (number := number_in(text)) is not None and not _ROUNDED.fullmatch(text):
        yield from (str(number), str(float(number)))
    elif moment := _moment_in(text):
        yield from (str(moment), moment.isoformat(), str(moment).removesuffix(" 00:00:00"))


def _near_forms(cell: str) -> Iterator[str]:
    """The labels that this cell may be, or may differ from on purpose."""
    text = unicodedata.normalize("NFKC", cell).strip().rstrip(".")
    yield from (text, text.lower(), text.upper(), text.title(), text.capitalize())
    if text.lower() in MISSING:
        yield from ("", "nan", "NaN", "None", "NA", "N/A", "<NA>", "NaT", "null", "NULL")
    elif (number := number_in(text.replace(",", "."))) is not None:
        yield from (str(number), str(float(number)), f"{number:.2f}")
        yield from (str(number).zfill(width) for width in range(len(str(number)) + 1, 11))
    elif (date := _LOCAL_DATE.fullmatch(text)) and date[1]:
        year = date[3] if len(date[3]) == 4 else f"20{date[3]}"
        yield from (f"{year}-{date[month]:0>2}-{date[3 - month]:0>2}" for month in (1, 2))


class HashedLabels:
    """CatBoost's, of which it keeps only hashes. They show whether it knows a text."""

    MAX_SEARCHED = 1000  # new labels in a batch whose near forms are tried

    def __init__(self, known: "KnownLabels") -> None:
        self._known = known

    def knows(self, cell: str) -> bool:
        return cell in self._known

    def read(self, cells: list[str], doubting: bool) -> list[Any]:
        new = [cell for cell in cells if cell not in self._known]
        found, believed = self._matches(new, _exported_forms)
        if not believed:  # a tool adds to a label far more often than it takes away
            found = {cell: forms for cell, forms in found.items() if len(forms[0]) < len(cell)}
        if doubting:
            for cell, labels in found.items():
                if len(labels) > 1:
                    raise Doubt(cell, f"may be the label {labels[0]!r} or {labels[1]!r}")
            self._check([cell for cell in new if cell not in found])
        return [found[cell][0] if len(found.get(cell, ())) == 1 else cell for cell in cells]

    def _check(self, new: list[str]) -> None:
        near, believed = self._matches(new[: self.MAX_SEARCHED], _near_forms)
        for cell in new:
            if believed and cell in near:
                raise _near(cell, near[cell][0])
            if _ROUNDED.fullmatch(cell):
                raise _rewritten(cell, "a long number")
            if not self._known and re.fullmatch(r"-?\d+\.0+|(?i:true|false)", cell):
                raise Doubt(cell, "may be text or a whole number, and the model does not show which it knows")

    def _matches(
        self, cells: list[str], forms: Callable[[str], Iterator[str]]
    ) -> tuple[dict[str, list[str]], bool]:
        """Each cell's other forms that the model knows, and whether those are too many to be chance."""
        tried = [(cell, form) for cell in cells for form in dict.fromkeys(forms(cell)) if form != cell]
        found: dict[str, list[str]] = {}
        for cell, form in tried:
            if form in self._known:
                found.setdefault(cell, []).append(form)
        expected = len(tried) * len(self._known) / 2**32  # a hash has 32 bits
        return found, math.prod(expected / n for n in range(1, len(found) + 1)) < 1e-3
