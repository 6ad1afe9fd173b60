"""The classes of the scikit-learn wrappers of XGBoost and LightGBM."""

from leaves_py.errors import ModelError
from leaves_py.forest.ensemble import Ensemble
from leaves_py.readers.parsing import fields


def with_wrapper_classes(ensemble: Ensemble, classes: object) -> Ensemble:
    """`classes` is a tuple of labels from the object, an unchecked list from a file, or None."""
    if classes is None or (ensemble.head.task == "binary" and ensemble.head.n_outputs > 1):
        return ensemble
    labels = classes if isinstance(classes, tuple) else fields.labels(classes, "the list of classes")
    if len(labels) == 1:  # fitted on one class, which is then both answers
        labels *= 2
    if len(labels) != max(ensemble.head.n_outputs, 2):
        raise ModelError(f"the classifier has {len(labels)} classes, but {ensemble.head.n_outputs} outputs")
    if ensemble.head.task == "regression":
        return ensemble.changed(
            classes=labels,
            task="binary" if ensemble.head.n_outputs == 1 else "multiclass",
            class_rule="score" if ensemble.head.objective == "custom" else "probability",
        )
    return ensemble.changed(classes=labels)
