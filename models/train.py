"""Trains the sample models on seeded, synthetic customers: ``python models/train.py``."""

from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

FOLDER = Path(__file__).parent
CITIES = ["berlin", "lisbon", "madrid", "oslo", "paris", "rome"]
PLANS = ["basic", "plus", "pro"]
N_TRAINING_ROWS, N_SAMPLE_ROWS = 20_000, 20


def customers(random: np.random.Generator, n: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "age": np.where(random.random(n) < 0.1, np.nan, random.integers(18, 80, n)),
            "spend": np.where(random.random(n) < 0.3, 0, random.lognormal(4, 1, n).round(2)),
            "visits": random.poisson(6, n),
            "months": random.integers(1, 72, n),
            "city": pd.Categorical.from_codes(random.integers(-1, len(CITIES), n), CITIES),
            "plan": pd.Categorical(random.choice(PLANS, n, p=[0.5, 0.3, 0.2]), PLANS),
        }
    )


def main() -> None:
    random = np.random.default_rng(0)
    rows = customers(random, N_TRAINING_ROWS)
    noise = random.normal(size=(3, len(rows)))
    loyalty = (
        0.03 * rows["months"]
        + 0.4 * np.log1p(rows["spend"]) * (rows["visits"] > 3)
        - 0.001 * (rows["age"].fillna(30) - 45) ** 2
        + 0.5 * rows["plan"].cat.codes
        + 0.6 * rows["city"].isin(["oslo", "rome"])
    )

    churn = xgboost.DMatrix(rows, loyalty + noise[0] < 1.5, enable_categorical=True)
    settings = {"objective": "binary:logistic", "max_depth": 5, "eta": 0.1, "seed": 0, "nthread": 1}
    xgboost.train(settings, churn, 60).save_model(FOLDER / "churn.json")

    settings = {"seed": 0, "deterministic": True, "force_col_wise": True, "num_threads": 1, "verbose": -1}
    revenue = lightgbm.Dataset(rows, 40 * (loyalty + noise[1]).clip(0) + rows["spend"])
    lightgbm.train(settings, revenue, 50).save_model(FOLDER / "revenue.txt")

    segment = lightgbm.Dataset(rows, np.digitize(loyalty + noise[2], [1.5, 3]))
    settings |= {"objective": "multiclass", "num_class": 3, "num_leaves": 15}
    lightgbm.train(settings, segment, 20).save_model(FOLDER / "segment.txt")

    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            ["age", "spend", "visits", "months"],
        ),
        (OneHotEncoder(handle_unknown="ignore"), ["city", "plan"]),
    )
    trees = lightgbm.LGBMClassifier(n_estimators=60, random_state=0, deterministic=True, n_jobs=1, verbose=-1)
    pipeline = make_pipeline(columns, trees).fit(rows, np.where(loyalty + noise[0] < 1.5, "churns", "stays"))
    joblib.dump(pipeline, FOLDER / "pipeline.joblib", compress=True)

    sample = customers(random, N_SAMPLE_ROWS).astype({"age": "Int64"})
    sample.insert(0, "id", [f"{number:03}" for number in range(1, len(sample) + 1)])
    sample.to_csv(FOLDER / "customers.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    main()
