"""Scoring as a Polars expression, for eager, lazy and streaming queries."""

from collections.abc import Sequence

from leaves_py.forest.arrays import Array
from leaves_py.model import Model
from leaves_py.model.outputs import Output, as_margin, compute, rows_called, template
from leaves_py.runtime.extras import needs

with needs("polars"):
    import polars as pl

__all__ = ["predict"]


def predict(
    model: Model,
    columns: Sequence[str | pl.Expr] | None = None,
    *,
    output: Output = "prediction",
    base_margin: str | pl.Expr | Sequence[str | pl.Expr] = (),
) -> pl.Expr:
    """An expression, named after `output`, with one value for each row, or an Array if there are several.

    By default it reads the columns that have the features' names. Give `columns` for a model trained
    without names, in training order, or to compute the features under their names. `base_margin` is a
    column of offsets that replace the base score, or one for each of several raw scores.
    """
    given = [base_margin] if isinstance(base_margin, str | pl.Expr) else base_margin
    offsets = [_named([offset]).as_expr() if isinstance(offset, str) else offset for offset in given]
    if columns is not None:
        features = pl.struct(columns)
    elif model.feature_names is None:
        features = pl.struct(~_named([offset for offset in given if isinstance(offset, str)]))
    else:
        features = pl.struct(_any_spelling(model.feature_names))
    dtype = as_series(model, template(model, output, len(offsets))).dtype

    def score(inputs: pl.Series) -> pl.Series:
        rows, *margins = inputs.struct.unnest()
        with rows_called(lambda _: "a row"):  # Polars does not say where a batch lies
            result = compute(model, rows.struct.unnest(), output, base_margin=as_margin(model, margins))
        return as_series(model, result).reshape((len(result), 1, *result.shape[1:]))

    inputs = pl.struct(part.alias(str(number)) for number, part in enumerate([features, *offsets]))
    # Polars runs a function on rows that an earlier filter drops, unless the expression holds an operation
    # that it knows can fail. Taking an array's element is one.
    wrapped = inputs.map_batches(score, return_dtype=pl.Array(dtype, 1), is_elementwise=True)
    return wrapped.arr.get(0, null_on_oob=False).alias(output)


def _named(names: Sequence[str], *, required: bool = True) -> pl.selectors.Selector:
    return pl.selectors.by_name(names, require_all=required)


def _any_spelling(names: Sequence[str]) -> pl.selectors.Selector:
    """The columns of these names, in which a space and an underscore are alike, as they are to LightGBM."""
    # In `group_by` a pattern does not match the keys, so the likely spellings are also listed.
    spellings = {name.replace(*swap) for name in names for swap in ("__", "_ ", " _")}
    patterns = (pl.escape_regex(name.replace(" ", "_")).replace("_", "[ _]") for name in names)
    return _named(sorted(spellings), required=False) | pl.selectors.matches(f"^(?:{'|'.join(patterns)})$")


def as_series(model: Model, values: Array) -> pl.Series:
    """A result as a Series. Class labels held as objects take the type that they all share."""
    if values.dtype.kind not in "OU":
        return pl.Series(values)
    return pl.Series(values.tolist(), dtype=pl.Series(model.classes, strict=False).dtype, strict=False)
