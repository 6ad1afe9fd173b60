"""The models that the benchmarks score. Each is trained on first use, seeded, and kept in the cache."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import datasets
from bench.datasets import Table, synthetic
from bench.trainers import TRAINERS

CACHE = Path(os.environ.get("LEAVES_PY_BENCH_CACHE") or Path(__file__).parent / "cache").resolve()
HELD_OUT = 20_000


def _split(table: Table) -> tuple[Table, NDArray[Any]]:
    order = np.random.default_rng(0).permutation(len(table.rows))
    unseen, seen = np.split(order, [HELD_OUT if len(order) > HELD_OUT else len(order) // 3])
    training = replace(table, rows=table.rows[seen], target=table.target[seen])
    return training, table.rows[np.resize(unseen, HELD_OUT)]


@dataclass(frozen=True)
class Entry:
    """A model's recipe, and its files in the cache."""

    name: str
    trainer: str  # a key of TRAINERS
    source: str
    table: Callable[[], Table] = field(repr=False)
    rounds: int
    params: dict[str, Any] = field(default_factory=dict, hash=False)

    @cached_property
    def folder(self) -> Path:
        """Holds the model, its held-out rows and what the peers compile. A changed recipe empties it."""
        folder = CACHE / self.name
        recipe = folder / "recipe.txt"
        CACHE.mkdir(parents=True, exist_ok=True)
        with (CACHE / f"{self.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # another run may be training it
            if not recipe.exists() or recipe.read_text() != repr(self):
                with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                    draft = Path(scratch, self.name)
                    draft.mkdir()
                    self._train(draft)
                    shutil.rmtree(folder, ignore_errors=True)
                    draft.rename(folder)
        return folder

    @property
    def path(self) -> Path:
        return self.folder / TRAINERS[self.trainer].file_name

    def rows(self, dtype: type[np.floating[Any]] = np.float32) -> NDArray[Any]:
        """Rows that training did not see, in C order; categories are codes. A small table's are repeated."""
        return np.asarray(np.load(self.folder / "rows.npy"), dtype)

    def booster(self, threads: int = 1) -> Any:
        """The trainer's own object. All but XGBoost's also need the number of threads in each call."""
        return TRAINERS[self.trainer].open(self.path, threads)

    def training_table(self) -> Table:
        return _split(self.table())[0]

    def _train(self, folder: Path) -> None:
        (training, unseen), trainer = _split(self.table()), TRAINERS[self.trainer]
        trainer.train(training, self.rounds, self.params, folder / trainer.file_name)
        np.save(folder / "rows.npy", unseen)
        (folder / "recipe.txt").write_text(repr(self))


Pick = Callable[..., list[Entry]]


def _entry(
    trainer: str, name: str, source: str, table: Callable[[], Table], rounds: int, **params: Any
) -> Entry:
    return Entry(name, trainer, source, table, rounds, params)


_xgboost, _lightgbm, _sklearn, _catboost = (partial(_entry, trainer) for trainer in TRAINERS)

# fmt: off
_BOOSTERS = [
    _xgboost("xgb_default", "diamonds", datasets.diamond_prices, 100),
    _lightgbm("lgb_default", "flights", datasets.late_flights, 100, objective="binary"),
    _xgboost("xgb_depth8", "movies", datasets.movie_ratings, 300, max_depth=8, eta=0.05),
    _xgboost("xgb_depth12", "flights", datasets.late_flights, 150,
             objective="binary:logistic", max_depth=12, eta=0.1),
    _lightgbm("lgb_leaves255", "flights", datasets.flight_delays, 200, num_leaves=255, learning_rate=0.05),
    _xgboost("xgb_multiclass", "diamonds", datasets.diamond_cuts, 100,
             objective="multi:softprob", num_class=5, eta=0.1),
    _xgboost("xgb_categorical", "wages", datasets.wages, 200, eta=0.05),
    _lightgbm("lgb_categorical", "flights", partial(datasets.late_flights, categorical=True), 300,
              objective="binary", num_leaves=63),
    _xgboost("xgb_28x500", "synthetic", partial(synthetic, 120_000, 28, classes=True), 500,
             objective="binary:logistic", max_depth=8, eta=0.1),
    _lightgbm("lgb_41x1200", "synthetic",
              partial(synthetic, 70_000, 41, n_outputs=5, classes=True, levels=(3, 70, 11, 24)), 240,
              objective="multiclass", num_class=5),
    _lightgbm("lgb_137x500", "synthetic", partial(synthetic, 70_000, 137), 500,
              num_leaves=255, feature_fraction=0.5, learning_rate=0.05),
    _lightgbm("lgb_wide50", "flights, widened", partial(datasets.flights_in_context, 50), 100,
              objective="binary"),
    _xgboost("xgb_wide150", "movies, widened", partial(datasets.movie_ratings, 150), 200, eta=0.1),
    _lightgbm("lgb_wide400", "flights, widened", partial(datasets.flights_in_context, 400), 200,
              objective="binary", num_leaves=63, feature_fraction=0.5, learning_rate=0.05),
    _lightgbm("lgb_leaves1500", "flights", datasets.flight_delays, 80, num_leaves=1500),
    _xgboost("xgb_depth15", "flights", datasets.flight_delays, 50, max_depth=15, eta=0.1),
]

# No kernel and no cost is tuned on these.
_UNTUNED = [
    _xgboost("xgb_loans", "loans", datasets.loan_rates, 300, max_depth=7, eta=0.05, subsample=0.8),
    _lightgbm("lgb_grants", "grants", datasets.grants, 300,
              objective="binary", num_leaves=48, learning_rate=0.03),
]

_FORESTS = [
    _sklearn("forest_classifier", "synthetic", partial(synthetic, 120_000, 20, classes=True), 100,
             estimator="RandomForestClassifier"),
    _sklearn("forest_regressor", "diamonds", datasets.diamond_prices, 100, estimator="RandomForestRegressor"),
    _sklearn("extra_classifier", "diamonds", datasets.ideal_cuts, 100, estimator="ExtraTreesClassifier"),
]

_SKLEARN_BOOSTERS = [
    _sklearn("hist_classifier", "flights", datasets.late_flights, 100,
             estimator="HistGradientBoostingClassifier"),
    _sklearn("gradient_regressor", "diamonds", datasets.diamond_prices, 100,
             estimator="GradientBoostingRegressor"),
]

_CATBOOST = [
    _catboost("cat_default", "diamonds", datasets.diamond_prices, 1_000),
    _catboost("cat_depth8", "flights", datasets.late_flights, 500, loss_function="Logloss", depth=8),
    _catboost("cat_multiclass", "diamonds", datasets.diamond_cuts, 300, loss_function="MultiClass"),
    _catboost("cat_lossguide", "movies", datasets.movie_ratings, 300, grow_policy="Lossguide"),
]
_STRINGS = _catboost("cat_strings", "wages", datasets.wages, 500)

_SPECIAL = [
    _lightgbm("lgb_linear", "diamonds", datasets.diamond_prices, 100, linear_tree=True),
    _xgboost("xgb_vector", "synthetic", partial(synthetic, 40_000, 20, n_outputs=8), 100,
             multi_strategy="multi_output_tree"),
    _xgboost("xgb_classes100", "synthetic", partial(synthetic, 40_000, 20, n_outputs=100, classes=True), 20,
             objective="multi:softprob", num_class=100),
    *(_xgboost(f"xgb_trees{n}", "synthetic", partial(synthetic, 25_000, 28), n,
               eta=0.005, subsample=0.5, colsample_bytree=0.5) for n in (1_000, 10_000)),
    *(_xgboost(f"xgb_features{n}", "synthetic", partial(synthetic, 24_000, n), 300,
               eta=0.02, max_bin=64, colsample_bytree=0.1) for n in (500, 5_000)),
]
# fmt: on

MODELS = {
    entry.name: entry
    for entry in (*_BOOSTERS, *_UNTUNED, *_FORESTS, *_SKLEARN_BOOSTERS, *_CATBOOST, _STRINGS, *_SPECIAL)
}
BOOSTERS, FORESTS = "XGBoost and LightGBM", "Default forests"
# The models of the grid, as its tables group them.
GROUPS = {
    BOOSTERS: _BOOSTERS,
    "Two kept out of tuning": _UNTUNED,
    FORESTS: _FORESTS,
    "scikit-learn's boosters": _SKLEARN_BOOSTERS,
    "CatBoost": _CATBOOST,
    "CatBoost with strings": [_STRINGS],
    "5,000 features": [MODELS["xgb_features5000"]],
}
GRID = {entry.name: entry for group in GROUPS.values() for entry in group}
