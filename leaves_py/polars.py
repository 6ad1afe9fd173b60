"""Scoring as a Polars expression, for eager, lazy and streaming queries."""

from collections.abc import Sequence

from leaves_py.forest.arrays import Array
from leaves_py.model import Model
from leaves_py.model.outputs import Output, compute, template
from leaves_py.runtime.extras import needs

with needs("polars"):
    import polars as pl

__all__ = ["predict"]


def predict(
    model: Model, columns: Sequence[str | pl.Expr] | None = None, *, output: Output = "prediction"
) -> pl.Expr:
    """An expression, named after `output`, with one value for each row, or an Array if there are several.

    By default it reads the columns that have the features' names. Give `columns` for a model trained
    without names, in training order, or to compute the features under their names.
    """
    if columns is not None:
        inputs = pl.struct(columns)
    elif model.feature_names is None:
        inputs = pl.struct(pl.all())
    else:
        inputs = pl.struct(pl.selectors.matches(_any_spelling(model.feature_names)))
    dtype = as_series(model, template(model, output)).dtype

    def score(rows: pl.Series) -> pl.Series:
        return as_series(model, compute(model, rows.struct.unnest(), output))

    return inputs.map_batches(score, return_dtype=dtype, is_elementwise=True).alias(output)


def _any_spelling(names: Sequence[str]) -> str:
    """A pattern for the names, in which a space and an underscore are alike, as they are to LightGBM."""
    return f"^(?:{'|'.join(pl.escape_regex(name.replace(' ', '_')).replace('_', '[ _]') for name in names)})$"


def as_series(model: Model, values: Array) -> pl.Series:
    """A result as a Series. Class labels held as objects take the type that they all share."""
    if values.dtype.kind not in "OU":
        return pl.Series(values)
    return pl.Series(values.tolist(), dtype=pl.Series(model.classes, strict=False).dtype, strict=False)
