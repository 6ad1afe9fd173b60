"""What the command, the server and the batch helpers share: results by name, for rows scored in parts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array
from leaves_py.model import Model

Output: TypeAlias = Literal["prediction", "raw", "probability", "class", "shap"]
OUTPUTS: tuple[Output, ...] = get_args(Output)


def compute(
    model: Model, rows: Any, output: Output, threads: int | None = None, *, base_margin: Any = None
) -> Array:
    """One result for each row. For "shap", the base value follows the features on the second axis."""
    result: Any
    match output:
        case "prediction" | "raw":
            result = model.predict(rows, raw=output == "raw", base_margin=base_margin, threads=threads)
        case "probability":
            result = model.predict_proba(rows, base_margin=base_margin, threads=threads)
        case "class":
            result = model.predict_class(rows, base_margin=base_margin, threads=threads)
        case "shap":
            explanation = model.explain(rows, base_margin=base_margin, threads=threads)
            result = np.concatenate([explanation.values, np.expand_dims(explanation.base_values, 1)], axis=1)
        case _:
            raise InputError(f"output must be one of {', '.join(OUTPUTS)}, not {output!r}")
    return np.asarray(result)


def template(model: Model, output: Output, n_offsets: int = 0) -> Array:
    """The result for no rows, which shows its dtype and shape. Raises if the model cannot give it."""
    margin = as_margin(model, [np.empty(0)] * n_offsets)
    return compute(model, np.empty((0, model.n_features)), output, base_margin=margin)


def as_margin(model: Model, offsets: Sequence[Any]) -> Array | None:
    """Polars or Arrow columns of numbers, one for each raw score, as a `base_margin`. A null becomes NaN."""
    if len(offsets) not in (0, model.n_outputs):
        raise InputError(
            f"the base margin needs a column for each of the model's raw scores, {model.n_outputs}, "
            f"and has {len(offsets)}"
        )
    columns = [np.asarray(column) for column in offsets]
    for number, column in enumerate(columns):
        if column.dtype == object and all(value is None or isinstance(value, Decimal) for value in column):
            columns[number] = column.astype(np.float64)
    return np.stack(columns, axis=1) if columns else None


def feature_columns(model: Model, columns: Sequence[str]) -> list[int]:
    """The positions of the columns that hold a named model's features."""
    return model._encoder.names.read_among(columns, "the frame")


@contextmanager
def rows_called(place: Callable[[int], str]) -> Iterator[None]:
    """Have an `InputError` about a part of the input call its row by its place in the whole."""
    try:
        yield
    except InputError as error:
        if error.row is None:
            raise
        raise error.placed(place(error.row)) from None
