"""The exceptions that users catch, and how their messages show values."""

import reprlib
from collections.abc import Sequence

ROW = "\0"  # where the message of an `InputError` names its row


class LeavesError(ValueError):
    """Base of every error that names a fault in a model or in its input.

    Attributes:
        cause: The message without its remedy.
        remedy: The message's last sentence, if it says what to write in Python; else "".
        option: The argument at fault, or the argument or function that would mend it: ``"unseen"``. Or None.
    """

    def __init__(self, cause: str, *, option: str | None = None, remedy: str = "") -> None:
        super().__init__(f"{cause}. {remedy}" if remedy else cause)
        self.cause, self.option, self.remedy = cause, option, remedy

    def within(self, place: str) -> "LeavesError":
        """The same error, with the file or part in which it arose before its cause."""
        return type(self)(f"{place}: {self.cause}", option=self.option, remedy=self.remedy)


class ModelError(LeavesError):
    """The model is damaged, unsupported or past a limit."""


class InputError(LeavesError):
    """The rows or arguments do not fit the model.

    Attributes:
        row: The row at fault, counted from 0, or None.
        feature: The name of the feature at fault, or its position if the model has no names, or None.
    """

    def __init__(
        self,
        cause: str,
        *,
        row: int | None = None,
        feature: str | int | None = None,
        option: str | None = None,
        remedy: str = "",
    ) -> None:
        worded = cause if row is None else cause.replace(ROW, f"row {row}")
        super().__init__(worded, option=option, remedy=remedy)
        self._template, self.row, self.feature = cause, row, feature

    def placed(self, place: str) -> "InputError":
        """The same error, with its row called by its place in a larger input, such as "line 12"."""
        cause = self._template.replace(ROW, place)
        return InputError(cause, row=self.row, feature=self.feature, option=self.option, remedy=self.remedy)


def brief(value: object) -> str:
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = 80
    return shortener.repr(value)


def brief_list(items: Sequence[object], most: int = 8) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(brief, items[:most])) + more
