"""Random pipelines, trained and then compared with the live object."""

import pickle

import numpy as np
import pandas as pd
import pytest

import leaves_py
from tests.pipelines.drawn import Draw
from tests.pipelines.tables import HOLED, LABELS, NUMBERS, assert_same, saved, table, with_unseen

pytestmark = pytest.mark.filterwarnings("ignore")


def narrowed(rows):
    return rows.astype(dict.fromkeys(NUMBERS[1:] + HOLED, np.float32) | {"age": np.int16})


def beside_thresholds(model, rows):
    """Rows that hold each folded boundary, and the floats on both sides of it, in their own dtypes."""
    trees = model._plan_for(model._encoder.rows(rows)).routes.terms()[0].forest.trees
    owners = np.repeat(trees.feature[trees.set_split], np.diff(trees.set_starts))
    features, bounds = np.append(trees.feature, owners), np.append(trees.threshold, trees.set_bounds)
    found = pd.concat([rows] * 4, ignore_index=True)
    for name in NUMBERS[1:] + HOLED:
        own = bounds[(features == rows.columns.get_loc(name)) & (np.abs(bounds) < 1e6)]
        if len(own := np.unique(own.astype(rows[name].dtype))):
            near = np.concatenate([own, np.nextafter(own, -np.inf), np.nextafter(own, np.inf)])
            found[name] = np.random.default_rng(len(near)).choice(near, len(found))
    return found


@pytest.mark.parametrize("seed", range(36))
def test_a_random_pipeline_answers_as_the_live_one(seed, tmp_path):
    rows, target = table(seed)
    rows = narrowed(rows) if seed % 4 == 0 else rows
    if classifies := seed % 3 == 0:
        target = np.digitize(target, np.quantile(target, [0.3, 0.7] if seed % 2 else [0.5]))
    pipeline = Draw(seed, rows.columns).pipeline(classifies).fit(rows, target)
    model = leaves_py.load(pipeline if seed % 2 else pickle.dumps(pipeline))
    assert model.feature_names == tuple(rows.columns)

    fresh = with_unseen(table(seed + 1000)[0])
    for frame in (rows, fresh, narrowed(fresh)):
        assert_same(model, pipeline, frame)
        assert_same(model, pipeline, beside_thresholds(model, frame))
    assert_same(model, pipeline, fresh, fresh.to_dict("records"))
    assert_same(model, pipeline, fresh, fresh.to_numpy())
    assert_same(model, pipeline, fresh, fresh.astype(dict.fromkeys(LABELS[:2], "category")).iloc[:, ::-1])
    assert_same(saved(model, tmp_path), pipeline, narrowed(fresh))
