"""The sample models, their rows, and servers run as processes on the loopback address."""

import pickle
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

ROOT = Path(__file__).parents[2]
CHURN, REVENUE, SEGMENT, CUSTOMERS = (
    ROOT / "models" / name for name in ("churn.json", "revenue.txt", "segment.txt", "customers.csv")
)
LABELS = {"city": ["berlin", "lisbon", "madrid", "oslo", "paris", "rome"], "plan": ["basic", "plus", "pro"]}
ROW = {"age": 31, "spend": 12.5, "visits": 4, "months": 20, "city": "rome", "plan": "pro"}


def customers():
    return pd.read_csv(CUSTOMERS, dtype={"id": str})


def trainer_predicts(path, frame=None, **options):
    """The trainer's answer for a sample model."""
    frame = (customers() if frame is None else frame)[list(ROW)]
    frame = frame.astype({name: pd.CategoricalDtype(labels) for name, labels in LABELS.items()})
    if path.suffix == ".json":
        return xgboost.Booster(model_file=path).predict(
            xgboost.DMatrix(frame, enable_categorical=True), **options
        )
    return lightgbm.Booster(model_file=path).predict(frame, **options)


def pipeline():
    """A classifier over the raw rows, which drops the columns id and months."""
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "spend"]),
        (OneHotEncoder(handle_unknown="ignore"), ["visits", "city", "plan"]),
    )
    return make_pipeline(columns, RandomForestClassifier(3, random_state=0)).fit(
        customers(), np.arange(20) % 2
    )


def dumped(path, value):
    path.write_bytes(pickle.dumps(value))
    return path


def assert_close(ours, theirs):
    """Within the 4 ulp by which two implementations of `exp` may differ."""
    np.testing.assert_array_max_ulp(np.asarray(ours, theirs.dtype), theirs, 4)


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


@contextmanager
def server(*arguments, announcement=r"on http://(127\.0\.0\.1:\d+)", **options):
    """Run ``python -m ARGUMENTS``; gives the process and the address that it announces."""
    command = [sys.executable, "-m", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            said = ""
            while not (found := re.search(announcement, said)):
                line = process.stderr.readline()
                assert line, f"the server ended: {said}"
                said += line
            yield process, found[1]
        finally:
            process.terminate()
            process.wait()
