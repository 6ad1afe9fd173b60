"""Applies the options of `load` to a schema."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from leaves_py.schema import Schema


def with_options(
    schema: Schema,
    *,
    feature_names: Iterable[str] | None,
    categories: Mapping[Any, Iterable[Any]] | None,
    unseen: str | None,
    missing: float | None,
) -> Schema:
    return schema if missing is None else replace(schema, missing=float(missing))
