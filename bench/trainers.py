"""Trains, opens and calls the models of the four trainers, each through its own library."""

import pickle
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from bench.datasets import Table


class Trainer(Protocol):
    file_name: str

    def train(self, table: Table, rounds: int, params: dict[str, Any], path: Path) -> None: ...

    def open(self, path: Path, threads: int) -> Any: ...

    def predictor(self, model: Any, threads: int) -> Any:
        """The fastest function from rows to transformed scores."""

    def raw_scores(self, model: Any, rows: Any) -> Any: ...


class XGBoost:
    file_name = "model.json"

    def train(self, table: Table, rounds: int, params: dict[str, Any], path: Path) -> None:
        import xgboost

        kinds = ["c" if column in table.categorical else "q" for column in range(table.rows.shape[1])]
        matrix = xgboost.DMatrix(table.rows, table.target, feature_types=kinds, enable_categorical=True)
        xgboost.train({"seed": 0, **params}, matrix, rounds).save_model(path)

    def open(self, path: Path, threads: int) -> Any:
        import xgboost

        return xgboost.Booster({"nthread": threads}, model_file=path)

    def predictor(self, model: Any, threads: int) -> Any:
        return lambda rows: model.inplace_predict(rows, validate_features=False)

    def raw_scores(self, model: Any, rows: Any) -> Any:
        return model.inplace_predict(rows, predict_type="margin")


class LightGBM:
    file_name = "model.txt"

    def train(self, table: Table, rounds: int, params: dict[str, Any], path: Path) -> None:
        import lightgbm

        params = {"seed": 0, "deterministic": True, "force_col_wise": True, "verbose": -1, **params}
        dataset = lightgbm.Dataset(table.rows, table.target, categorical_feature=list(table.categorical))
        lightgbm.train(params, dataset, rounds).save_model(path)

    def open(self, path: Path, threads: int) -> Any:
        import lightgbm

        return lightgbm.Booster(model_file=path)

    def predictor(self, model: Any, threads: int) -> Any:
        return lambda rows: model.predict(rows, num_threads=threads)

    def raw_scores(self, model: Any, rows: Any) -> Any:
        return model.predict(rows, raw_score=True, num_threads=1)


class ScikitLearn:
    """The parameter `estimator` names a class of `sklearn.ensemble`. Classifiers have two classes."""

    file_name = "model.pkl"

    def train(self, table: Table, rounds: int, params: dict[str, Any], path: Path) -> None:
        from sklearn import ensemble

        name = (params := dict(params)).pop("estimator")
        params["max_iter" if name.startswith("Hist") else "n_estimators"] = rounds
        estimator = getattr(ensemble, name)(random_state=0, **params)
        path.write_bytes(pickle.dumps(estimator.fit(table.rows.astype(np.float32), table.target), 5))

    def open(self, path: Path, threads: int) -> Any:
        return pickle.loads(path.read_bytes())

    def predictor(self, model: Any, threads: int) -> Any:
        if hasattr(model, "predict_proba"):
            return lambda rows: model.predict_proba(rows)[:, 1]
        return model.predict

    def raw_scores(self, model: Any, rows: Any) -> Any:
        return getattr(model, "decision_function", self.predictor(model, 1))(rows)


def with_strings(rows: Any, categorical: tuple[int, ...]) -> Any:
    """A frame in which the codes of the categorical columns are spelled out."""
    frame = pd.DataFrame(rows).add_prefix("feature_")
    for name in frame.columns[list(categorical)]:
        frame[name] = frame[name].map("label {}".format).astype(object)
    return frame


class CatBoost:
    file_name = "model.cbm"

    def train(self, table: Table, rounds: int, params: dict[str, Any], path: Path) -> None:
        import catboost

        rows = with_strings(table.rows[:30_000].astype(np.float32), table.categorical)
        pool = catboost.Pool(rows, table.target[:30_000], cat_features=list(table.categorical))
        model = catboost.CatBoost(
            {"iterations": rounds, "verbose": 0, "allow_writing_files": False, **params}
        )
        model.fit(pool).save_model(path)
        model.save_model(
            path.with_suffix(".json"), "json", pool=pool
        )  # for the peers that read no other form

    def open(self, path: Path, threads: int) -> Any:
        import catboost

        return catboost.CatBoost().load_model(path)

    def predictor(self, model: Any, threads: int) -> Any:
        kind = "RawFormulaVal" if model.get_all_params()["loss_function"] == "RMSE" else "Probability"
        return lambda rows: model.predict(rows, kind, thread_count=threads)

    def raw_scores(self, model: Any, rows: Any) -> Any:
        return model.predict(rows, "RawFormulaVal", thread_count=1)


TRAINERS: dict[str, Trainer] = {
    "XGBoost": XGBoost(),
    "LightGBM": LightGBM(),
    "scikit-learn": ScikitLearn(),
    "CatBoost": CatBoost(),
}
