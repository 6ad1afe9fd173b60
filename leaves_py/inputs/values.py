"""Single values: which Python objects are numbers, labels or missing, and why one is refused."""

import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from numbers import Real
from typing import Any

import numpy as np

from leaves_py.errors import ROW, InputError, brief, brief_list
from leaves_py.forest.labels import DAY, SECOND, Date, Duration, Interval, Label, Period

# What the values of a column are, as far as they tell which features have labels.
EMPTY, NUMBERS, TEXT, CATEGORIES = range(4)

_REASONS = {
    "type": "which is not a number, a string or a missing value",
    "encoding": "which is not valid UTF-8 text",
    "index": "which points beyond the categories of its column",
    "missing": "but the model cannot take a missing value there. Fill it as was done in training",
    "absent": "but CatBoost has no missing category. Fill it with the text that stood for one in training",
    "fraction": "but CatBoost's categories are strings or integers",
}
_SORTS = {"str": "strings", "int": "numbers", "float": "numbers", "bool": "numbers", "mixed": "others"}
_NANOSECONDS = {"W": 7 * DAY, "D": DAY, "h": 3600 * SECOND, "m": 60 * SECOND, "s": SECOND}
_NANOSECONDS |= {"ms": 10**6, "us": 10**3, "ns": 1}


class BadValue(Exception):
    """A value that its feature cannot take. Whoever knows the feature turns it into an `InputError`."""

    def __init__(self, reason: str, value: object, row: int) -> None:
        self.reason, self.value, self.row = reason, value, row

    def error(self, feature: str | int, kind: str, labels: Sequence[Label]) -> InputError:
        subject = f"the feature {feature!r}" if isinstance(feature, str) else f"feature {feature}"
        option, remedy = None, ""
        if self.reason == "categories":
            cause = f"{subject} is a category column, but the model file does not tell its labels"
            return InputError(cause, feature=feature, option="categories", remedy=ask_for_labels(feature))
        if self.reason == "unseen":
            reason = f"a label not seen in training ({brief_list(labels)})"
            option, remedy = "unseen", "To score it as missing, load with unseen='missing'"
        elif self.reason == "new":
            reason = f"a label not seen in training ({brief_list(labels)})"
        elif self.reason != "sort":
            reason = _REASONS[self.reason]
        elif kind == "numeric":
            reason = "but the model needs a number there"
        elif kind == "codes":
            reason, option = "but the model needs a category code there", "categories"
            remedy = (
                "Labels need a frame or a dict, and a model that has them in its file or from categories="
            )
        else:
            reason = f"but its labels are {_SORTS.get(kind, kind + 's')}, such as {brief_list(labels)}"
        cause = f"{subject} is {brief(self.value)} in {ROW}, {reason}"
        return InputError(cause, row=self.row, feature=feature, option=option, remedy=remedy)


def ask_for_labels(feature: str | int) -> str:
    return (
        f"Load it with categories={{{feature!r}: [its labels in training order], ...}}, giving range(n) for "
        "a column of plain codes, or pass an array of codes"
    )


def instance_of(value: object, module: str, name: str) -> bool:
    """`isinstance` that imports nothing: if the module is not loaded, the value cannot come from it."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def as_label(value: Any, row: int = 0) -> Label | None:
    """The plain number, string or other label that an object stands for, or None if it is a null.

    NaN stays NaN. Anything else raises `BadValue`.
    """
    if value is None or isinstance(value, bool | Date | Duration | Period | Interval):
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return float(value) if isinstance(value, float) else int(value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise BadValue("encoding", value, row) from None
    if isinstance(value, np.generic):
        if value.dtype.kind in "biuf":
            return float(value) if value.dtype.kind == "f" else value.item()
    elif isinstance(value, Real):
        return float(value)
    elif instance_of(value, "decimal", "Decimal"):
        if value.is_nan():
            return None
        is_whole = value.adjusted() < 40 and value.is_finite() and value == int(value)
        return int(value) if is_whole else float(value)
    elif type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    elif instance_of(value, "pyarrow", "Scalar") and not instance_of(value, "pyarrow", "ExtensionScalar"):
        return as_label(value.as_py(), row)
    elif getattr(value, "shape", None) == () and np.asarray(value).dtype != object:  # or a tensor
        return as_label(np.asarray(value)[()], row)
    return _as_time_or_interval(value, row)


def _as_time_or_interval(value: Any, row: int) -> Label | None:
    if isinstance(value, date):
        return Date.of(value if isinstance(value, datetime) else datetime.combine(value, time()))
    if isinstance(value, timedelta):
        return Duration.of(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        if np.isnat(value):
            return None
        is_date = isinstance(value, np.datetime64)
        value = value.astype("M8[D]") if is_date and np.datetime_data(value.dtype)[0] in "YM" else value
        unit, step = np.datetime_data(value.dtype)
        if unit in _NANOSECONDS:
            return (Date if is_date else Duration)(int(value.astype(np.int64)) * step * _NANOSECONDS[unit])
    elif instance_of(value, "pandas", "Period"):
        return Period(int(value.ordinal), value.freqstr)
    elif instance_of(value, "pandas", "Interval"):
        ends: list[Any] = [as_label(end, row) for end in (value.left, value.right)]
        return Interval(ends[0], ends[1], value.closed)
    raise BadValue("type", value, row)


def sort_of(label: Label) -> object:
    """Labels of different sorts are never equal, so one for the other is a mistake, not an unseen label."""
    if isinstance(label, Date):
        return Date, label.zoned
    return label.frequency if isinstance(label, Period) else type(label)


def from_text(text: str, examples: Iterable[Label]) -> Label | None:
    """The label like one of these that the text spells, or None. A period or a duration stays text."""
    for like in examples:
        with suppress(ValueError):
            if isinstance(like, Date):
                return Date.of(datetime.fromisoformat(text))
            if isinstance(like, int | float):
                return float(text)
        if not isinstance(like, Interval):
            if re.sub("[0-9]+", "0", text) == re.sub("[0-9]+", "0", str(like)):
                return text
        elif len(text) < 200 and (parts := re.fullmatch(r"([(\[])([^,]*), ?([^,]*)([)\]])", text)):
            left, right = (from_text(end, [like.left]) for end in (parts[2], parts[3]))
            closed = {"(]": "right", "[)": "left", "[]": "both", "()": "neither"}[parts[1] + parts[4]]
            if left is not None and right is not None:
                return Interval(left, right, closed)  # type: ignore[arg-type]
    return None


def evidence_of(value: object) -> int:
    try:
        label = as_label(value)
    except BadValue:
        return EMPTY  # reading the value will name the fault
    return EMPTY if label is None or label != label else TEXT if isinstance(label, str) else NUMBERS
