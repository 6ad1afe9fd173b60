"""The models that the benchmarks score. Each is trained on first use, seeded, and kept in the cache."""

import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import lightgbm
import numpy as np
import xgboost
from numpy.typing import NDArray

from bench import datasets
from bench.datasets import Table, synthetic

CACHE = Path(os.environ.get("LEAVES_PY_BENCH_CACHE") or Path(__file__).parent / "cache").resolve()
HELD_OUT = 20_000


@dataclass(frozen=True)
class Entry:
    """A model's recipe, and its files in the cache."""

    name: str
    trainer: Literal["XGBoost", "LightGBM"]
    source: str
    table: Callable[[], Table] = field(repr=False)
    rounds: int
    params: dict[str, Any] = field(default_factory=dict, hash=False)

    @cached_property
    def folder(self) -> Path:
        """Holds the model, its held-out rows and what the peers compile. A changed recipe empties it."""
        folder = CACHE / self.name
        recipe = folder / "recipe.txt"
        if not recipe.exists() or recipe.read_text() != repr(self):
            CACHE.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                draft = Path(scratch, self.name)
                draft.mkdir()
                self._train(draft)
                shutil.rmtree(folder, ignore_errors=True)
                draft.rename(folder)
        return folder

    @property
    def _file_name(self) -> str:
        return "model.json" if self.trainer == "XGBoost" else "model.txt"

    @property
    def path(self) -> Path:
        return self.folder / self._file_name

    def rows(self, dtype: type[np.floating[Any]] = np.float32) -> NDArray[Any]:
        """The rows that training did not see, in C order; categories are codes."""
        return np.asarray(np.load(self.folder / "rows.npy"), dtype)

    def booster(self, threads: int = 1) -> Any:
        """The trainer's own object. LightGBM also needs `num_threads` in each call."""
        if self.trainer == "XGBoost":
            return xgboost.Booster({"nthread": threads}, model_file=self.path)
        return lightgbm.Booster(model_file=self.path)

    def _train(self, folder: Path) -> None:
        table = self.table()
        order = np.random.default_rng(0).permutation(len(table.rows))
        rows, target = table.rows[order[HELD_OUT:]], table.target[order[HELD_OUT:]]
        if self.trainer == "XGBoost":
            kinds = ["c" if column in table.categorical else "q" for column in range(rows.shape[1])]
            matrix = xgboost.DMatrix(rows, target, feature_types=kinds, enable_categorical=True)
            xgboost.train({"seed": 0, **self.params}, matrix, self.rounds).save_model(
                folder / self._file_name
            )
        else:
            params = {"seed": 0, "deterministic": True, "force_col_wise": True, "verbose": -1, **self.params}
            dataset = lightgbm.Dataset(rows, target, categorical_feature=list(table.categorical))
            lightgbm.train(params, dataset, self.rounds).save_model(folder / self._file_name)
        np.save(folder / "rows.npy", table.rows[order[:HELD_OUT]])
        (folder / "recipe.txt").write_text(repr(self))


Pick = Callable[..., list[Entry]]


def _xgboost(name: str, source: str, table: Callable[[], Table], rounds: int, **params: Any) -> Entry:
    return Entry(name, "XGBoost", source, table, rounds, params)


def _lightgbm(name: str, source: str, table: Callable[[], Table], rounds: int, **params: Any) -> Entry:
    return Entry(name, "LightGBM", source, table, rounds, params)


# fmt: off
_GRID = [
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
]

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

GRID = {entry.name: entry for entry in _GRID}
MODELS = GRID | {entry.name: entry for entry in _SPECIAL}
