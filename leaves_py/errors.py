"""The exceptions that users catch."""


class LeavesError(ValueError):
    """Base of every error that names a fault in a model or in its input."""


class ModelError(LeavesError):
    """The model is damaged, unsupported or past a limit."""


class InputError(LeavesError):
    """The rows or arguments do not fit the model."""
