"""The labels that are neither text nor numbers. Each prints as pandas prints it."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal, TypeAlias

import numpy as np

from leaves_py.errors import ModelError

EPOCH = datetime(1970, 1, 1)
SECOND, DAY = 10**9, 86_400 * 10**9
WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
# Other spellings of a period's frequency: those before pandas 2.2, and those of its offsets.
_FREQUENCIES = {"A": "Y", "YE": "Y", "QE": "Q", "ME": "M", "H": "h", "T": "min", "S": "s"}


class _Printed:
    def __repr__(self) -> str:
        return str(self)


@dataclass(frozen=True, order=True, repr=False)
class Date(_Printed):
    """A day or a moment. A day is its midnight."""

    nanoseconds: int  # since 1970
    zoned: bool = False  # whether it had a time zone; it is then held in UTC

    def __str__(self) -> str:
        if self == NOT_A_TIME:
            return "NaT"
        microseconds, rest = divmod(self.nanoseconds, 1000)
        try:
            moment = EPOCH + timedelta(microseconds=microseconds)
        except OverflowError:
            return f"{self.nanoseconds} ns from 1970"
        if not (self.zoned or self.nanoseconds % DAY):
            return moment.date().isoformat()
        text = f"{moment.isoformat(' ', 'microseconds')}{rest:03}" if rest else moment.isoformat(" ")
        return text + "+00:00" * self.zoned

    @classmethod
    def of(cls, moment: datetime) -> "Date":
        zoned = moment.utcoffset() is not None
        since = datetime.__sub__(moment, EPOCH.replace(tzinfo=UTC) if zoned else EPOCH)
        return cls(Duration.of(since).nanoseconds + getattr(moment, "nanosecond", 0), zoned)


NOT_A_TIME = Date(-(2**63))  # where it is among a feature's labels, every missing value is this label


@dataclass(frozen=True, order=True, repr=False)
class Duration(_Printed):
    nanoseconds: int

    def __str__(self) -> str:
        days, rest = divmod(self.nanoseconds, DAY)
        return f"{days} days {'+' * (days < 0)}{str(Date(rest))[11:] or '00:00:00'}"

    @classmethod
    def of(cls, span: timedelta) -> "Duration":
        microseconds = (span.days * 86_400 + span.seconds) * 10**6 + span.microseconds
        return cls(microseconds * 1000 + getattr(span, "nanoseconds", 0))


@dataclass(frozen=True, order=True, repr=False)
class Period(_Printed):
    """A pandas period: its `ordinal` and its `freqstr`, such as "M" or "Q-DEC"."""

    ordinal: int
    frequency: str

    def __post_init__(self) -> None:
        usual = re.sub("[A-Z]+", lambda unit: _FREQUENCIES.get(unit[0], unit[0]), self.frequency, count=1)
        object.__setattr__(self, "frequency", usual)

    def __str__(self) -> str:
        n = self.ordinal
        match self.frequency.lstrip("0123456789").split("-"):
            case ["Y", *_]:
                return str(1970 + n)
            case ["Q", *_]:
                return f"{1970 + n // 4}Q{n % 4 + 1}"
            case ["M"]:
                return f"{1970 + n // 12}-{n % 12 + 1:02}"
            case ["W", weekday] if weekday in WEEKDAYS:
                last = 7 * n + WEEKDAYS.index(weekday) - 4
                return f"{Date((last - 6) * DAY)}/{Date(last * DAY)}"
            case ["D"]:
                return str(Date(n * DAY))
            case ["h" | "min" | "s" as unit]:
                seconds = n * {"h": 3600, "min": 60, "s": 1}[unit]
                return f"{Date(seconds * SECOND)} 00:00:00"[: 19 if unit == "s" else 16]
        return f"{n} ({self.frequency})"


@dataclass(frozen=True, order=True, repr=False)
class Interval(_Printed):
    """A bin of `pandas.cut`."""

    left: int | float | Date | Duration
    right: int | float | Date | Duration
    closed: Literal["left", "right", "both", "neither"] = "right"

    def __post_init__(self) -> None:
        if self.closed not in ("left", "right", "both", "neither"):
            raise ModelError("an interval does not say which of its ends belong to it")

    def __str__(self) -> str:
        opening = "[" if self.closed in ("left", "both") else "("
        closing = "]" if self.closed in ("right", "both") else ")"
        return f"{opening}{self.left}, {self.right}{closing}"


Label: TypeAlias = str | int | float | bool | Date | Duration | Period | Interval


def as_answer(label: Label) -> object:
    """A class label as the trainer gives it."""
    if isinstance(label, Date) and not label.zoned:
        return np.datetime64(label.nanoseconds, "ns")
    return np.timedelta64(label.nanoseconds, "ns") if isinstance(label, Duration) else label
