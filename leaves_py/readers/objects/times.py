"""Labels from the values and records that stand for dates, durations, periods and intervals."""

import re
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np

from leaves_py.forest.labels import DAY, MONTHS, SECOND, WEEKDAYS, Date, Duration, Interval, Label, Period
from leaves_py.inputs.values import BadValue, as_label
from leaves_py.readers.objects.records import Record

if TYPE_CHECKING:
    from leaves_py.readers.objects.parts import Part

_NANOSECONDS = {7: SECOND, 8: 10**6, 9: 10**3, 10: 1}  # by NumPy's number for the unit
_FREQUENCIES = {"YearEnd": "Y", "QuarterEnd": "Q", "MonthEnd": "M", "Week": "W", "BusinessDay": "B"}
_FREQUENCIES |= {"Day": "D", "Hour": "h", "Minute": "min", "Second": "s", "Milli": "ms", "Micro": "us"}


def label_of(part: "Part") -> Label | None:
    """None for NaT. Raises `BadValue` if the part is no such label."""
    value = part.value
    if isinstance(value, date | np.datetime64 | np.timedelta64):
        return as_label(value)
    if isinstance(value, Record) and value.name.startswith(("pandas.", "datetime.")):
        match part.short_name, value.args:
            case "_unpickle_timestamp", (_, _, _, *unit):  # one with a time zone, which is held in UTC
                return Date(_nanoseconds(part, unit), zoned=True)
            case "_timedelta_unpickle" | "Timedelta", (_, *unit):
                return Duration(_nanoseconds(part, unit))
            case "timedelta", (_, _, _):
                days, seconds, microseconds = (part.argument(at).integer() for at in range(3))
                return Duration(days * DAY + seconds * SECOND + microseconds * 1000)
            case "Period", (_, _, _) if frequency := _frequency(part.argument(1)):
                return Period(part.argument(2).integer(), frequency)
            case "Interval", (_, _, _):
                ends: list[Any] = [part.argument(at).label() for at in range(3)]
                if all(isinstance(end, int | float | Date | Duration) for end in ends[:2]):
                    return Interval(*ends)
    raise BadValue("type", value, 0)


def _nanoseconds(part: "Part", unit: list[Any]) -> int:
    return part.argument(0).integer() * _NANOSECONDS.get(
        part.child(unit[0], "unit").count() if unit else 10, 1
    )


def _frequency(offset: "Part") -> str | None:
    """The `freqstr` of a pandas offset, or of the dtype of periods."""
    if offset.short_name == "PeriodDtype":
        found = re.fullmatch(r"period\[([\w-]{1,20})\]", offset.argument(0).text())
        return found[1] if found else None
    if (unit := _FREQUENCIES.get(offset.short_name)) is None:
        return None
    if unit in ("Y", "Q", "W"):
        anchor = offset.argument(2).count()
        unit += "-" + (WEEKDAYS[(anchor + 1) % 7] if unit == "W" else MONTHS[(anchor - 1) % 12])
    return unit if (n := offset.argument(0).count()) == 1 else f"{n}{unit}"
