"""Single values: which Python objects are numbers, text or missing, and why one is refused."""

import reprlib
import sys
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from leaves_py.forest.schema import Label

# What the values of a column are, as far as they tell which features have labels.
EMPTY, NUMBERS, TEXT, CATEGORIES = range(4)

REASONS = {
    "type": "which is not a number, a string or a missing value",
    "encoding": "which is not valid UTF-8 text",
    "number": "but its labels are strings, such as {labels}. Pass a label",
    "unseen": "a label not seen in training ({labels}). To score it as missing, load with unseen='missing'",
    "absent": "but CatBoost has no missing category. Fill it with the text that stood for one in training",
    "fraction": "but CatBoost's categories are strings or integers",
}
TEXT_REASONS = {
    "numeric": "but the model needs a number there",
    "codes": "but the model needs a category code there. Labels need named input, such as a frame or a dict, "
    "and a model that has them in its file or from categories=",
}
LABELS_ARE_NUMBERS = "but its labels are numbers, such as {labels}"


class BadValue(Exception):
    """A value that its feature cannot take. Whoever knows the feature turns it into an `InputError`."""

    def __init__(self, reason: str, value: object, row: int) -> None:
        self.reason, self.value, self.row = reason, value, row

    def message(self, feature: str, kind: str, labels: Sequence[Label]) -> str:
        reason = TEXT_REASONS.get(kind, LABELS_ARE_NUMBERS) if self.reason == "text" else REASONS[self.reason]
        reason = reason.format(labels=listed(labels))
        return f"{feature} is {brief(self.value)} in row {self.row}, {reason}"


def brief(value: object) -> str:
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = 80
    return shortener.repr(value)


def listed(items: Sequence[object], most: int = 8) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(brief, items[:most])) + more


def instance_of(value: object, module: str, name: str) -> bool:
    """`isinstance` that imports nothing: if the module is not loaded, the value cannot come from it."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def as_scalar(value: Any, row: int) -> Label | None:
    """The built-in number or string that an object stands for, or None if it marks a missing value."""
    if value is None or isinstance(value, str | int | float):
        return value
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
        return (
            int(value)
            if value.adjusted() < 40 and value.is_finite() and value == int(value)
            else float(value)
        )
    elif type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    elif isinstance(value, np.ndarray) and value.ndim == 0 and value.dtype != object:
        return as_scalar(value[()], row)
    elif instance_of(value, "pyarrow", "Scalar"):
        return as_scalar(value.as_py(), row)
    raise BadValue("type", value, row)


def evidence_of(value: object) -> int:
    try:
        scalar = as_scalar(value, 0)
    except BadValue:
        return EMPTY  # reading the value will name the fault
    return EMPTY if scalar is None or scalar != scalar else TEXT if isinstance(scalar, str) else NUMBERS
