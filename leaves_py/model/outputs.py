"""What the command, the server and the batch helpers share: results by name, for rows scored in parts."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array
from leaves_py.model import Model

Output: TypeAlias = Literal["prediction", "raw", "probability", "class", "shap"]
OUTPUTS: tuple[Output, ...] = get_args(Output)


def compute(model: Model, rows: Any, output: Output, threads: int | None = None) -> Array:
    """One result for each row. For "shap", the base value follows the features on the second axis."""
    result: Any
    match output:
        case "prediction" | "raw":
            result = model.predict(rows, raw=output == "raw", threads=threads)
        case "probability":
            result = model.predict_proba(rows, threads=threads)
        case "class":
            result = model.predict_class(rows, threads=threads)
        case "shap":
            explanation = model.explain(rows, threads=threads)
            result = np.concatenate([explanation.values, np.expand_dims(explanation.base_values, 1)], axis=1)
        case _:
            raise InputError(f"output must be one of {', '.join(OUTPUTS)}, not {output!r}")
    return np.asarray(result)


def template(model: Model, output: Output) -> Array:
    """The result for no rows, which shows its dtype and shape. Raises if the model has no such output."""
    return compute(model, np.empty((0, model.n_features)), output)


def match_columns(model: Model, columns: list[str]) -> list[str]:
    """The columns that hold the model's features, so that a query need not carry the others."""
    if model.feature_names is None:
        return columns
    spellings = {name.replace(" ", "_") for name in model.feature_names}
    found = {column.replace(" ", "_") for column in columns}
    if absent := [name for name in model.feature_names if name.replace(" ", "_") not in found]:
        raise InputError(f"the frame has no column {absent[0]!r}, which the model needs")
    return [column for column in columns if column.replace(" ", "_") in spellings]


@contextmanager
def rows_called(place: Callable[[int], str]) -> Iterator[None]:
    """Reword "row N" in an `InputError` about a part of the input to its place in the whole."""
    try:
        yield
    except InputError as error:
        quoted_or_row = r"""(?<!\w)'[^']*'|"[^"]*"|\brow (\d+(?:,\d{3})*)"""
        message = re.sub(
            quoted_or_row,
            lambda found: place(int(found[1].replace(",", ""))) if found[1] else found[0],
            str(error),
        )
        raise InputError(message) from None
