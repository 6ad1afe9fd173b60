"""The exceptions that users catch."""

ROW = "\0"  # where the message of an `InputError` names its row


class LeavesError(ValueError):
    """Base of every error that names a fault in a model or in its input."""


class ModelError(LeavesError):
    """The model is damaged, unsupported or past a limit."""


class InputError(LeavesError):
    """The rows or arguments do not fit the model.

    Attributes:
        row: The row at fault, counted from 0, or None.
        feature: The name of the feature at fault, or its position if the model has no names, or None.
        option: The argument that is at fault or that would mend it, such as ``"unseen"``, or None.
    """

    def __init__(
        self,
        message: str,
        *,
        row: int | None = None,
        feature: str | int | None = None,
        option: str | None = None,
    ) -> None:
        super().__init__(message if row is None else message.replace(ROW, f"row {row}"))
        self._message, self.row, self.feature, self.option = message, row, feature, option

    def placed(self, place: str) -> "InputError":
        """The same error, with its row called by its place in a larger input, such as "line 12"."""
        return InputError(
            self._message.replace(ROW, place), row=self.row, feature=self.feature, option=self.option
        )
