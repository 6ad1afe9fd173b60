"""The tests of conditional independence, and the data that each can take."""

import math
from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

import numpy as np
from causallearn.utils.cit import CIT, CIT_Base

from leaves_py.analysis.checks import Dataset, check_choice, read_dataset, refuse_columns, varies
from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array

Test: TypeAlias = Callable[[Hashable, Hashable, tuple[Hashable, ...]], float]
TestByPosition: TypeAlias = Callable[[int, int, tuple[int, ...]], float]

COUNTING_TESTS = ("chisq", "gsq")
NAMED_TESTS = ("fisherz", "mv_fisherz", *COUNTING_TESTS, "kci")
FEW_VALUES = 7  # numbers that a test for counts takes however few the rows, as on a rating scale


def read_for(test: Test | str, data: Any) -> Dataset:
    if not callable(test):
        check_choice("test, if it is not a function,", test, NAMED_TESTS)
    return read_dataset(
        data,
        allow_nan=callable(test) or test == "mv_fisherz",
        allow_labels=callable(test) or test in COUNTING_TESTS,
        gap=", or use test='mv_fisherz'" if test == "fisherz" else "",
    )


def in_own_order(dataset: Dataset) -> list[int]:
    """The columns that vary, in an order that their values decide: the least correlated first.

    Work that follows this order breaks its ties, and rounds its sums, alike however the columns came.
    """
    columns = np.flatnonzero(varies(dataset.values)).tolist()
    columns.sort(key=lambda j: (dataset.values[:, j].tobytes(), repr(dataset.names[j])))
    if len(columns) < 2:
        return columns
    values, _ = dataset.part(columns)
    correlation = np.corrcoef(np.where(np.isnan(values), np.nanmean(values, axis=0), values).T)
    return [columns[j] for j in np.argsort((correlation**2).sum(axis=0), kind="stable")]


def by_position(test: Test | str, dataset: Dataset, columns: list[int]) -> TestByPosition:
    """The test, for positions in `columns`."""
    values, names = dataset.part(columns)
    if getattr(test, "method", test) in COUNTING_TESTS:
        _check_countable(values, names, [j in dataset.labels for j in columns])
    if isinstance(test, CIT_Base):
        return lambda x, y, given: test(columns[x], columns[y], [columns[j] for j in given])
    if callable(test):
        return lambda x, y, given: test(names[x], names[y], tuple(names[j] for j in given))
    if test.endswith("fisherz"):
        return _fisher_z(values, names)
    named: TestByPosition = CIT(values, test)
    return named


def _fisher_z(values: Array, names: list[Hashable]) -> TestByPosition:
    """Each test leaves out the rows that lack one of its own columns."""
    present = ~np.isnan(values)
    shared = checked_correlation(values, names) if present.all() else None

    def p_value(x: int, y: int, given: tuple[int, ...]) -> float:
        involved = [x, y, *given]
        rows = values if shared is not None else values[:, involved][present[:, involved].all(axis=1)]
        if (spare := len(rows) - len(given) - 3) <= 0:
            a, b, *rest = (names[j] for j in involved)
            raise InputError(f"{len(rows)} rows are too few to test {a!r} and {b!r} given {rest}")
        if shared is None:
            correlation = checked_correlation(rows, [names[j] for j in involved])
        else:
            correlation = shared[involved][:, involved]
        return math.erfc(abs(math.atanh(partial_correlation(correlation))) * math.sqrt(spare / 2))

    return p_value


def partial_correlation(correlation: Array) -> float:
    """Of the first two variables, given the rest. The ridge keeps it short of -1 and 1."""
    precision = np.linalg.inv(correlation + 1e-12 * np.eye(len(correlation)))
    return float(-precision[0, 1] / math.sqrt(precision[0, 0] * precision[1, 1]))


def _check_countable(values: Array, names: list[Hashable], labelled: list[bool]) -> None:
    """Once three columns make more cells than there are rows, every pair looks independent."""
    n_values = np.array([len(np.unique(column)) for column in values.T])
    most = np.where(labelled, len(values) / 5, np.cbrt(len(values)))
    refuse_columns(
        names,
        n_values > np.maximum(most, FEW_VALUES),
        "a test for counts needs few distinct values, but there are too many in {}. For measurements, use "
        "the default test or cut them into bins; give codes as strings; drop ids",
    )


def checked_correlation(values: Array, names: list[Hashable]) -> Array:
    if len(names) < 2:
        return np.eye(len(names))
    refuse_columns(names, ~varies(values), "{} must vary on the rows where the others are present")
    correlation: Array = np.corrcoef(values.T)
    if len(values) > len(names):
        variances, directions = np.linalg.eigh(correlation)
        involved = (np.abs(directions[:, variances < 1e-12]) > 1e-5).any(axis=1)
    else:  # with so few rows, every column is a combination of the others
        involved = (np.abs(correlation) > 1 - 1e-12).sum(axis=1) > 1
    refuse_columns(names, involved, "{} are collinear: one follows exactly from the others, so drop it")
    return correlation
