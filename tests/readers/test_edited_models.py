"""Models that the trainers have sliced, merged, pruned or refitted are not taken for damaged."""

import json

import lightgbm
import numpy as np
import pytest
import xgboost

import leaves_py
from tests.fused import assert_same_sums
from tests.readers.test_live_trainers import training_data

X, Y = training_data(3, 3)
CLASSES = {"objective": "multi:softprob", "num_class": 3}
TARGETS = np.column_stack([Y, X[:, 1], X[:, 2]])
VECTOR = {"multi_strategy": "multi_output_tree"}


def xgb(start=None, y=Y, rounds=4, kinds=None, **params):
    rows = xgboost.DMatrix(X, y, feature_types=kinds, enable_categorical=True)
    return xgboost.train({"max_depth": 4, "verbosity": 0, **params}, rows, rounds, xgb_model=start)


def lgb(start=None, y=Y, rounds=4, names="auto", **params):
    rows = lightgbm.Dataset(X, y, categorical_feature=[4], feature_name=names, free_raw_data=False)
    return lightgbm.train(
        {"verbose": -1, **params}, rows, rounds, init_model=start, keep_training_booster=True
    )


def with_a_custom_round(booster):
    booster.update(fobj=lambda score, _: (score - Y, np.ones_like(score)))
    return booster


XGBOOST = {
    "sliced": lambda: xgb(rounds=6, num_parallel_tree=2, **CLASSES)[2:6:2],
    "sliced dart": lambda: xgb(booster="dart", rate_drop=0.5)[1:3],
    "forest, then boosting": lambda: xgb(xgb(rounds=1, num_parallel_tree=5), num_parallel_tree=1),
    "pair, then boosting": lambda: xgb(xgb(rounds=1, num_parallel_tree=2), num_parallel_tree=1),
    "pruned": lambda: xgb(xgb(), process_type="update", updater="refresh,prune", gamma=8),
    "pruned categories": lambda: xgb(
        xgb(kinds=[*"qqqqc"]), kinds=[*"qqqqc"], process_type="update", updater="prune", gamma=20
    ),
    "untrained": lambda: xgb(rounds=0, **CLASSES),
    "only leaves": lambda: xgb(y=TARGETS, min_child_weight=1e9, **VECTOR),
    "vector forest": lambda: xgb(y=TARGETS, num_parallel_tree=2, subsample=0.5, **VECTOR),
    "quantiles": lambda: xgb(objective="reg:quantileerror", quantile_alpha=[0.1, 0.5, 0.9]),
    "labels": lambda: xgb(y=TARGETS > 0, objective="binary:logistic"),
    "one class": lambda: xgb(y=0 * Y, objective="multi:softprob", num_class=1),
}
LIGHTGBM = {
    "continued": lambda: lgb(lgb(linear_tree=True), boosting="dart"),
    "forest, then boosting": lambda: lgb(lgb(boosting="rf", bagging_freq=1, bagging_fraction=0.5)),
    "custom round": lambda: with_a_custom_round(lgb()),
    "refitted": lambda: lgb().refit(X, -Y, categorical_feature=[4]),
    "shuffled": lambda: lgb(objective="multiclass", num_class=3).shuffle_models(),
    "rolled back": lambda: lgb().rollback_one_iter(),
    "no rounds": lambda: lgb(rounds=1).rollback_one_iter(),
    "only leaves": lambda: lgb(y=0 * Y, objective="multiclass", num_class=3),
    "keywords as names": lambda: lgb(
        names=["Tree", "tree_info", "learner", "label_index", "max_feature_idx"]
    ),
}


@pytest.mark.parametrize("name", XGBOOST)
def test_xgboost(name):
    booster = XGBOOST[name]()
    rows = xgboost.DMatrix(X, feature_types=booster.feature_types, enable_categorical=True)
    for source in (booster, booster.save_raw("json")):
        model = leaves_py.load(source)
        assert model.n_iterations == booster.num_boosted_rounds()
        assert_same_sums(
            model.predict(X, raw=True), booster.predict(rows, output_margin=True), "dart" in name
        )


@pytest.mark.parametrize("name", LIGHTGBM)
def test_lightgbm(name):
    booster = LIGHTGBM[name]()
    for source in (booster, json.dumps(booster.dump_model()).encode()):
        scores = leaves_py.load(source).predict(X, raw=True)
        assert_same_sums(
            scores, booster.predict(X, raw_score=True), "is_linear=1" in booster.model_to_string()
        )


def test_vector_and_scalar_leaves_together_are_refused():
    booster = xgb(xgb(y=TARGETS, **VECTOR), y=TARGETS, multi_strategy="one_output_per_tree")
    with pytest.raises(leaves_py.ModelError, match="mixes vector and scalar"):
        leaves_py.load(booster)
