"""One reader per format: bytes or an estimator in, an `Ensemble` out."""

from leaves_py.errors import ModelError


class NotAModel(ModelError):
    """The file is no model of any kind, as against one that is damaged or unsupported."""
