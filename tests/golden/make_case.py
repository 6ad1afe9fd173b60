"""Makes a golden case with the installed trainer: ``python make_case.py xgboost|lightgbm FOLDER``."""

import json
import sys
from pathlib import Path

import numpy as np


def make_rows(n_rows, rng):
    X = rng.normal(size=(n_rows, 6))
    y = X[:, 0] + X[:, 1] * X[:, 2] > 0
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, y


def with_xgboost(path, training, X):
    import xgboost

    params = {"objective": "binary:logistic", "max_depth": 3, "seed": 0}
    xgboost.train(params, xgboost.DMatrix(*training), 8).save_model(path)
    booster, rows = xgboost.Booster(model_file=path), xgboost.DMatrix(X)
    return xgboost.__version__, {
        "raw": booster.predict(rows, output_margin=True),
        "pred": booster.predict(rows),
        "leaf": booster.predict(rows, pred_leaf=True),
        "contribs": booster.predict(rows, pred_contribs=True)[:20],
    }


def with_lightgbm(path, training, X):
    import lightgbm

    params = {"objective": "binary", "num_leaves": 8, "seed": 0, "verbose": -1}
    lightgbm.train(params, lightgbm.Dataset(*training), 8).save_model(path)
    booster = lightgbm.Booster(model_file=path)
    return lightgbm.__version__, {
        "raw": booster.predict(X, raw_score=True),
        "pred": booster.predict(X),
        "leaf": booster.predict(X, pred_leaf=True),
        "contribs": booster.predict(X[:20], pred_contrib=True),
    }


def main(library, folder):
    train, name = {"xgboost": (with_xgboost, "model.json"), "lightgbm": (with_lightgbm, "model.txt")}[library]
    rng = np.random.default_rng(0)
    training, (X, _) = make_rows(600, rng), make_rows(200, rng)
    folder.mkdir(parents=True)
    version, answers = train(str(folder / name), training, X)
    np.savez_compressed(folder / "expected.npz", X=X, **answers)
    info = {"library": library, "version": version, "model": name, "about": "binary, with missing values"}
    (folder / "case.json").write_text(json.dumps(info) + "\n")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
