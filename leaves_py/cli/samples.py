"""The rows that ``leaves-py bench`` scores, in the form that both engines take."""

import itertools
from contextlib import closing
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from leaves_py.cli.tables import formats
from leaves_py.cli.tables.files import find_files
from leaves_py.cli.tables.request import Request
from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array
from leaves_py.forest.ensemble import Ensemble
from leaves_py.inputs.values import as_label
from leaves_py.model import Model
from leaves_py.model.outputs import rows_called


def sample_rows(request: Request, table: str | None, most: int) -> Any:
    """A matrix for one forest, which every trainer scores fastest. A pipeline needs a pandas frame."""
    model, ensemble = request.model, request.model._ensemble
    if ensemble.is_bare:
        if table is None:
            return _drawn_rows(ensemble, most)
        matrices = [_matrix(model, ensemble, frame) for frame in _read_rows(request, table, most)]
        return np.ascontiguousarray(np.concatenate(matrices)[:most])
    frames = [_made_up(request, most)] if table is None else _read_rows(request, table, most)
    cells = {name: [cell for frame in frames for cell in frame[name]][:most] for name in frames[0].columns}
    # A hole is NaN, as `pandas.read_csv` leaves it. So is a column that the pipeline drops.
    holes = [None] * len(next(iter(cells.values())))
    rows = np.array([cells.get(name, holes) for name in request.names], object).T
    rows[np.equal(rows, np.array(None))] = np.nan
    if not (model.feature_names and find_spec("pandas")):
        return rows if model.categories else rows.astype(np.float64)
    return import_module("pandas").DataFrame(rows, columns=model.feature_names).infer_objects()


def _read_rows(request: Request, table: str, most: int) -> list[pl.DataFrame]:
    frames: list[pl.DataFrame] = []
    with closing(formats.jobs(find_files([table]), request)) as jobs:
        for job in jobs:
            batch = job.parse()
            with rows_called(batch.place):
                request.model.predict(batch.features[:most])
            frames.append(pl.DataFrame(batch.features[:most]))
            if sum(map(len, frames)) >= most:
                break
    if not any(map(len, frames)):
        raise InputError(f"{table} has no rows")
    return frames


def _made_up(request: Request, n_rows: int) -> pl.DataFrame:
    """Known labels, and numbers that every step takes."""
    model, random, columns = request.model, np.random.default_rng(0), []
    categories = model.categories
    for key, name, kind in zip(
        model.feature_names or itertools.count(), request.names, model.feature_types, strict=False
    ):
        if labels := categories.get(key):
            columns.append(
                pl.Series(name, labels, pl.Object).gather(random.integers(len(labels), size=n_rows))
            )
        else:
            numbers = pl.Series(name, random.lognormal(1, 2, n_rows))
            columns.append(numbers if kind == "numeric" else (numbers % 2).cast(pl.Int64))
    return pl.DataFrame(columns)


def _matrix(model: Model, ensemble: Ensemble, frame: pl.DataFrame) -> Array:
    if ensemble.schema.labels_by_position and ensemble.schema.categories:
        return np.array(frame.with_columns(pl.col(pl.Float64).fill_null(np.nan)).rows(), object)
    columns, categories = [], model.categories
    for key, column in zip(model.feature_names or itertools.count(), frame, strict=False):
        if key in categories:
            codes = {form: code for code, label in enumerate(categories[key]) for form in (str(label), label)}
            column = pl.Series([codes.get(as_label(label)) for label in column], dtype=pl.Float64)
        elif column.dtype in (pl.String, pl.Categorical, pl.Enum):
            raise InputError(f"the file does not say which labels {column.name!r} has; pass --categories")
        columns.append(column.cast(pl.Float64).to_numpy())
    return np.stack(columns, axis=1).astype(ensemble.forest.reading.precision)


def _drawn_rows(ensemble: Ensemble, n_rows: int) -> Array:
    """Each value lies on or just below a boundary of its feature, so that rows take every kind of path."""
    trees, schema, random = ensemble.forest.trees, ensemble.schema, np.random.default_rng(0)
    thresholds = trees.threshold.copy()
    thresholds[trees.set_split] = np.nan
    features = np.concatenate(
        [trees.feature, np.repeat(trees.feature[trees.set_split], np.diff(trees.set_starts))]
    )
    bounds = np.concatenate([thresholds, trees.set_bounds])
    usable = np.flatnonzero(np.abs(bounds) < np.finfo(np.float32).max)
    order = usable[np.argsort(features[usable])]
    starts = np.searchsorted(features[order], np.arange(schema.n_features + 1))
    picks = starts[:-1] + (random.random((n_rows, schema.n_features)) * np.diff(starts)).astype(np.int64)
    rows: Array = np.append(bounds[order], 0)[picks].astype(ensemble.forest.reading.precision)
    rows = np.where(random.random(rows.shape) < 0.5, np.nextafter(rows, -np.inf, dtype=rows.dtype), rows)
    categorical = list(schema.categories)
    codes = np.floor(rows[:, categorical]).clip(0, 1 << 20) * (np.diff(starts)[categorical] > 0)
    if schema.labels_by_position and categorical:
        rows = rows.astype(object)
        for feature, column in zip(categorical, codes.astype(int).T, strict=True):
            labels = schema.categories[feature]
            rows[:, feature] = (
                column.astype(str) if isinstance(labels, str) else random.choice(np.array(labels), n_rows)
            )
    else:
        rows[:, categorical] = codes
    return rows
