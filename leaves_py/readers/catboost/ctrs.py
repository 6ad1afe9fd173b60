"""Turns one-hot values and CTR counts into `Derived`, with every statistic worked out ahead."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array, starts_of
from leaves_py.forest.derived import MULTIPLIER, Derived, PartKind
from leaves_py.readers.catboost.saved import Combination, Counts, Ctr, Saved
from leaves_py.readers.parsing.fields import damaged

KINDS = ("Borders", "Buckets", "BinarizedTargetMeanValue", "FloatTargetMeanValue", "Counter", "FeatureFreq")
MEANS, TOTALS = KINDS[2:4], KINDS[4:]
GPU_KINDS = ("FloatTargetMeanValue", "FeatureFreq")
EMPTY_KEY = np.uint64(2**64 - 1)
MAX_VALUES_PER_COUNT = 64  # real models have about one for each prior


class Keyed(NamedTuple):
    combination: Combination
    keys: Array
    values: Array  # float32 (keys + 1, columns)


def _one_hot_table(cat: int, hashes: Array) -> Keyed:
    """Gives the position of a category among the hashes, or -1."""
    keys = hashes.astype(np.int64).view(np.uint64) * np.uint64(MULTIPLIER**2 % 2**64)
    order = np.argsort(keys)
    return Keyed(Combination((cat,)), keys[order], np.append(order, [-1]).astype(np.float32)[:, None])


def _statistic(ctr: Ctr, counts: Counts) -> Array:
    """Its value for each key of the counts, then for any other key."""
    if ctr.kind not in KINDS or ctr.kind in GPU_KINDS:
        raise ModelError(f"the CTR type {ctr.kind[:40]!r} is not supported")
    rows, border, width = counts.rows, ctr.target_border, counts.rows.shape[1]
    unseen_total = 0
    if ctr.kind in TOTALS and width == 1:
        good, total, unseen_total = rows[:, 0], np.full(len(rows), counts.denominator), counts.denominator
    elif ctr.kind in MEANS and width == 2:
        good, total = rows.T
    elif ctr.kind == "Buckets" and 0 <= border < width:
        good, total = rows[:, border], rows.sum(axis=1)
    elif ctr.kind == "Borders" and 0 <= border < max(width - 1, 1):
        good, total = rows[:, border + 1 :].sum(axis=1), rows.sum(axis=1)
    else:
        raise damaged(f"a {ctr.kind} CTR does not fit its table of counts")
    f4 = np.float32
    good, total = np.append(good.astype(f4), f4(0)), np.append(total.astype(f4), f4(unseen_total))
    ratio = (good + f4(ctr.prior_numerator)) / (total + f4(ctr.prior_denominator))
    values: Array = (ratio + f4(ctr.shift)) * f4(ctr.scale)
    return values


def _ctr_table(ctrs: list[Ctr], saved: Saved) -> Keyed:
    """One table for all the statistics of a combination, so that a row looks its key up once."""
    tables = {ctr.table: saved.counts[ctr.table] for ctr in ctrs}
    keys = np.sort(np.concatenate([counts.keys for counts in tables.values()]))
    keys = np.delete(keys, np.flatnonzero(keys[1:] == keys[:-1]))
    n_counts = sum(counts.rows.size + 16 for counts in tables.values())
    widths = sum(tables[ctr.table].rows.shape[1] for ctr in ctrs)
    if len(keys) * len(ctrs) > MAX_VALUES_PER_COUNT * n_counts or len(keys) * widths > 1 << 34:
        raise ModelError(f"a combination of categories has {len(ctrs):,} CTRs, which is past the limit")
    places = {name: np.searchsorted(keys, counts.keys) for name, counts in tables.items()}
    values = np.empty((len(keys) + 1, len(ctrs)), np.float32)
    for column, ctr in zip(values.T, ctrs, strict=True):
        statistic = _statistic(ctr, tables[ctr.table])
        column[:] = statistic[-1]
        column[places[ctr.table]] = statistic[:-1]
    return Keyed(ctrs[0].combination, keys, values)


def to_derived(saved: Saved) -> tuple[Derived | None, list[int]]:
    """The derived, and the column among them of each one-hot feature and then of each CTR."""
    groups: dict[Combination, list[int]] = {}
    for number, ctr in enumerate(saved.ctrs):
        if ctr.table not in saved.counts:
            raise ModelError(
                "the counts of a CTR are not in the file: it is damaged, "
                "or the model was trained with final_ctr_computation_mode='Skip'"
            )
        groups.setdefault(ctr.combination, []).append(number)
    tables = [_one_hot_table(cat, hashes) for cat, hashes in saved.one_hots]
    tables += [_ctr_table([saved.ctrs[number] for number in group], saved) for group in groups.values()]
    if not tables:
        return None, []
    parts_of = _part_finder(saved)
    parts = [parts_of(table.combination) for table in tables]
    flat = np.array([part for own in parts for part in own], np.float64).reshape(-1, 3)
    derived = Derived(
        part_starts=starts_of(list(map(len, parts))),
        part_kind=flat[:, 0].astype(np.uint8),
        part_feature=flat[:, 1].astype(np.int32),
        part_operand=flat[:, 2],
        key_starts=starts_of([len(table.keys) for table in tables]),
        keys=np.concatenate([table.keys for table in tables]),
        column_starts=starts_of([table.values.shape[1] for table in tables]),
        values=np.concatenate([table.values.ravel() for table in tables]),
    )
    first = len(saved.one_hots)
    order = np.argsort([number for group in groups.values() for number in group])
    return derived, [*range(first), *(first + order).tolist()]


def _part_finder(saved: Saved) -> Callable[[Combination], list[tuple[PartKind, int, float]]]:
    cats = {cat.number: cat.column for cat in saved.cats}
    floats = {
        f.number: (PartKind.ABOVE_OR_NAN if f.nan_is_above else PartKind.ABOVE, f.column)
        for f in saved.floats
    }

    def parts_of(combination: Combination) -> list[tuple[PartKind, int, float]]:
        try:
            return [
                *((PartKind.HASH, cats[cat], 0) for cat in combination.cats),
                *((*floats[feature], float(np.float32(border))) for feature, border in combination.borders),
                *((PartKind.EQUAL, cats[cat], value) for cat, value in combination.values),
            ]
        except KeyError as error:
            raise damaged(f"a combination of categories uses the unknown feature {error}") from None

    return parts_of
