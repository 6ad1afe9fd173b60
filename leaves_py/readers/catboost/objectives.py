"""What a model's metadata says about its outputs: the transform and the classes."""

import json
import math
from typing import Any, NamedTuple

from leaves_py.errors import ModelError
from leaves_py.forest.head import Task
from leaves_py.forest.limits import MAX_OUTPUTS
from leaves_py.forest.link import Transform
from leaves_py.forest.schema import Label
from leaves_py.readers.parsing.fields import count, damaged, labels, member

BY_LOSS: dict[str, tuple[Task, Transform]] = {
    **dict.fromkeys(("Logloss", "CrossEntropy", "Focal"), ("binary", "sigmoid")),
    **dict.fromkeys(("MultiLogloss", "MultiCrossEntropy"), ("binary", "sigmoid")),
    **dict.fromkeys(("Poisson", "Tweedie"), ("regression", "exp")),
    "MultiClass": ("multiclass", "softmax"),
    "MultiClassOneVsAll": ("multiclass", "sigmoid"),
    "RMSEWithUncertainty": ("regression", "mean_and_variance"),
}


class Objective(NamedTuple):
    name: str
    task: Task
    transform: Transform
    classes: tuple[Label, ...] | None
    n_outputs: int
    outputs: list[int]  # where each dimension of a leaf goes; a class that training never saw has none
    class_threshold: float  # the raw score above which a binary model picks its second class


def section(info: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(text := info.get(key), str):
        return member(info, key, dict, {})
    try:
        return member({key: json.loads(text)}, key, dict)
    except (ValueError, RecursionError):
        raise damaged(f"the model's {key!r} is not a JSON object") from None


def loss_name(info: dict[str, Any]) -> str:
    loss = section(info, "loss_function") or section(section(info, "params"), "loss_function")
    return member(loss, "type", str, "")


def _threshold(info: dict[str, Any]) -> float:
    try:
        p = float(info.get("binclass_probability_threshold", 0.5))
        return -math.inf if p == 0 else math.inf if p == 1 else 0.0 - math.log(1 / p - 1)
    except (TypeError, ValueError, OverflowError):
        raise damaged("the model's probability threshold is not a number from 0 to 1") from None


def read_objective(info: dict[str, Any], n_dimensions: int, classifies: bool | None) -> Objective:
    name = loss_name(info)
    about = section(info, "class_params") or section(info, "multiclass_params")
    if name.startswith("PythonUserDefined"):  # only the training options then show any classes
        about = about or section(section(info, "params"), "data_processing_options")
        classifies = bool(about.get("class_names")) if classifies is None else classifies
    else:
        classifies = bool(about)
    guess = "" if not classifies else "Logloss" if n_dimensions == 1 else "MultiClass"
    task, transform = BY_LOSS.get(name) or BY_LOSS.get(guess, ("regression", "identity"))
    classes = labels(about.get("class_names", []), "'class_names'")
    if about.get("class_label_type") == "Float" and not any(isinstance(label, str) for label in classes):
        classes = tuple(float(label) for label in about.get("class_names", []))
    n_outputs, outputs = n_dimensions, list(range(n_dimensions))
    if task == "multiclass" and (classes or count(about, "classes_count", MAX_OUTPUTS, 0)):
        n_outputs = len(classes) or count(about, "classes_count", MAX_OUTPUTS)
        outputs = member(about, "class_to_label", list, outputs)
        if len(outputs) != n_dimensions or not all(output in range(n_outputs) for output in outputs):
            raise damaged(f"the model's {n_outputs} classes do not fit its {n_dimensions} outputs")
        if len(set(outputs)) != n_dimensions:
            raise ModelError("two outputs of the model belong to one class")
    elif task == "multiclass":  # early releases keep numeric labels here
        classes = labels(about.get("class_to_label", []), "'class_to_label'")
    elif task == "regression" or n_dimensions > 1:
        classes = ()
    places = list(map(int, outputs))
    return Objective(name or "unknown", task, transform, classes or None, n_outputs, places, _threshold(info))
