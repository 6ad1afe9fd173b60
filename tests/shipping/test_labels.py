"""However a tool spells a label in text, the command scores as the frame does, or names the doubt."""

import csv

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from tests.shipping.samples import dumped

CODES = np.random.default_rng(0).integers(0, 4, 200)
DAYS = pd.date_range("2020-01-30", periods=4)
LABELS = {
    "integers": [3, 7, 10, 2**53 + 1],
    "whole floats": [3.0, 7.0, 10.0, 1e6],
    "fractions": [0.1, 0.1 + 0.2, 1 / 3, 2e-7],
    "float32": np.float32([0.1, 0.7, 1 / 3, 2e-7]),
    "booleans": [False, True],
    "digits": ["007", "7.0", "1e3", "12"],
    "words for missing": ["NA", "None", "nan", "null"],
    "the empty text": ["", " ", "a", "True"],
    "dates as text": DAYS.astype(str),
}
WRITERS = {
    "pandas": lambda frame, path: frame.to_csv(path, index=False),
    "pandas, quoted": lambda frame, path: frame.to_csv(path, index=False, quoting=csv.QUOTE_NONNUMERIC),
    "decimal commas": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "polars": lambda frame, path: pl.from_pandas(frame).write_csv(path),
    "polars, JSON": lambda frame, path: pl.from_pandas(frame).write_ndjson(path),
    "parquet": lambda frame, path: frame.to_parquet(path),
}


def train(trainer, labels, folder, **settings):
    """A model's path, a frame with each label, and the trainer's answers."""
    codes = CODES % len(labels)
    frame = pd.DataFrame({"x": CODES[::-1] + 0.5, "kind": pd.Categorical(pd.Index(labels)[codes])})
    if trainer == "catboost":
        frame["kind"] = pd.Index(labels)[codes]
        settings |= {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
        model = catboost.CatBoostRegressor(8, depth=3, cat_features=["kind"], **settings).fit(frame, codes)
    elif trainer == "xgboost":
        model = xgboost.XGBRegressor(n_estimators=3, enable_categorical=True, n_jobs=1).fit(frame, codes)
    else:
        model = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1).fit(frame, codes)
    getattr(model, "booster_", model).save_model(path := folder / "model.json")
    return path, frame.astype({"kind": pd.Index(labels).dtype}), model.predict(frame)


def assert_scores(ran, expected):
    assert ran.status == 0, ran.err
    np.testing.assert_allclose(np.array(ran.out.split()[1:], float), expected, rtol=1e-6)


def saved(folder, frame, cells=None):
    (frame if cells is None else frame.assign(kind=frame["kind"].map(cells))).to_csv(
        folder / "rows", index=False
    )
    return folder / "rows"


FRACTIONAL = ("whole floats", "fractions", "float32")
CASES = [
    (trainer, kind)
    for trainer in ("lightgbm", "xgboost", "catboost")
    for kind in LABELS
    if trainer == "lightgbm" or (kind not in FRACTIONAL and (trainer, kind) != ("xgboost", "booleans"))
]


@pytest.mark.parametrize(("trainer", "kind"), CASES)
def test_every_label_survives_every_writer(command, tmp_path, trainer, kind):
    model, frame, expected = train(trainer, LABELS[kind], tmp_path)
    for writer, write in WRITERS.items():
        write(frame, rows := tmp_path / "rows")
        flags = ["--decimal-comma"] * (writer == "decimal commas")
        ran = command("predict", model, rows, *flags)
        if kind == "the empty text" and trainer != "catboost" and writer.startswith(("pandas", "decimal")):
            assert "--empty-cells label" in ran.err  # pandas writes a missing value alike
            ran = command("predict", model, rows, *flags, "--empty-cells", "label")
        assert_scores(ran, expected)


@pytest.mark.parametrize(
    ("trainer", "labels", "written"),
    [
        ("lightgbm", [3, 7, 10, 12], "{:.1f}".format),
        ("xgboost", [3, 7, 10, 12], "{:.1f}".format),
        ("catboost", [3, 7, 10, 12], "{:.1f}".format),
        ("catboost", [3, 7], "{:.1f}".format),  # so few are kept one-hot, in no table
        ("catboost", ["3.0", "7.0", "10.0"], lambda label: label[:-2]),
        ("catboost", ["a", "b", "c"], " {} ".format),
        ("catboost", ["True", "False", "x"], lambda label: label.upper() if len(label) > 1 else label),
        ("catboost", LABELS["dates as text"], "{} 00:00:00".format),
        ("lightgbm", LABELS["fractions"], "{:.15g}".format),
        ("lightgbm", LABELS["booleans"], lambda label: str(label).upper()),
        ("lightgbm", LABELS["booleans"], float),
    ],
)
def test_what_tools_do_unasked_is_undone(command, tmp_path, trainer, labels, written):
    model, frame, expected = train(trainer, labels, tmp_path)
    assert_scores(command("predict", model, saved(tmp_path, frame, written)), expected)


@pytest.mark.parametrize("trainer", ["lightgbm", "catboost"])
@pytest.mark.parametrize(
    ("labels", "written"),
    [
        (["007", "042", "100"], int),
        (["Oslo", "Rome", "Bern"], str.lower),
        (["1.50", "2.50", "3.50"], float),
        (["123456789012", "223456789012", "323456789012"], lambda label: f"{int(label):.5E}"),
        (LABELS["dates as text"], lambda label: "{0.month}/{0.day}/{0.year}".format(pd.Timestamp(label))),
    ],
)
def test_a_doubt_is_named_and_its_remedy_works(command, refused, tmp_path, trainer, labels, written):
    model, frame, _ = train(trainer, labels, tmp_path)
    message = refused("predict", model, rows := saved(tmp_path, frame, written))
    assert all(words in message for words in ("line ", "column 'kind'", "--unseen missing"))
    assert command("predict", model, rows, "--unseen", "missing").status == 0


def test_a_rounded_fraction_is_a_doubt(refused, tmp_path):
    model, frame, _ = train("lightgbm", LABELS["fractions"], tmp_path)
    frame.to_json(rows := tmp_path / "rows", orient="records", lines=True)
    assert "'0.3333333333' is not a label, but 0.3333333333333333 is" in refused("predict", model, rows)


def test_new_labels_are_no_doubt(command, tmp_path):
    model, frame, _ = train("catboost", [3, 7, 10, 12], tmp_path)
    frame["kind"] = np.arange(len(frame))
    expected = catboost.CatBoost().load_model(str(model)).predict(frame)
    assert_scores(command("predict", model, saved(tmp_path, frame, float)), expected)


def test_an_empty_cell_for_catboost(command, refused, tmp_path):
    model, frame, _ = train("catboost", ["a", "b", "missing"], tmp_path)
    frame["kind"] = frame["kind"].replace("b", "")
    rows = saved(tmp_path, frame)
    assert "--empty-cells label" in refused("predict", model, rows)
    expected = catboost.CatBoost().load_model(str(model)).predict(frame)
    assert_scores(command("predict", model, rows, "--empty-cells", "label"), expected)


@pytest.mark.parametrize("wrapper", ["pipeline", "calibrated"])
def test_catboost_shows_its_spellings_through_a_wrapper(command, tmp_path, wrapper):
    jobs = np.array(["cook", "nurse", "pilot", np.nan], object)[np.roll(CODES, 2)]
    frame = pd.DataFrame({"job": jobs, "member": np.roll(CODES, 1) > 1, "kind": CODES * 3})
    columns = make_column_transformer(
        ("passthrough", ["kind", "member"]), (SimpleImputer(strategy="constant", fill_value="none"), ["job"])
    )
    settings = {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "cat_features": (0, 1, 2)}
    trained = make_pipeline(
        columns.set_output(transform="pandas"), catboost.CatBoostClassifier(9, **settings)
    )
    trained = CalibratedClassifierCV(trained, cv=2) if wrapper == "calibrated" else trained
    trained.fit(frame, CODES + 2 * frame["member"] + 2 * frame["job"].isna() > 3)
    model = dumped(tmp_path / "model.pkl", trained)
    assert_scores(
        command("predict", model, saved(tmp_path, frame, float)), trained.predict_proba(frame)[:, 1]
    )


def test_an_empty_cell_can_be_called_missing(command, tmp_path):
    model, frame, _ = train("lightgbm", LABELS["the empty text"], tmp_path)
    rows = saved(tmp_path, frame)
    holed = frame.assign(kind=frame["kind"].replace("", None).astype("category"))
    expected = lightgbm.Booster(model_file=model).predict(holed)
    assert_scores(command("predict", model, rows, "--empty-cells", "missing"), expected)


PRINTED = {
    "days": DAYS,
    "moments": DAYS + pd.Timedelta("1.5s"),
    "zoned": DAYS.tz_localize("Europe/Rome"),
    "durations": pd.to_timedelta([1, 2, 3, 4], "D"),
    "years": pd.period_range("2020", periods=4, freq="Y"),
    "months": pd.period_range("2020-01", periods=4, freq="M"),
    "intervals": pd.IntervalIndex.from_breaks([0, 1, 2, 5, 10]),
}


@pytest.mark.parametrize("kind", PRINTED)
def test_dates_and_intervals(command, refused, tmp_path, kind):
    labels, codes = PRINTED[kind], np.append(CODES, -1)
    frame = pd.DataFrame({"x": 1.0, "kind": pd.Categorical.from_codes(codes, labels)})
    trained = HistGradientBoostingRegressor(max_iter=3).fit(frame[:-1], CODES)
    model = dumped(tmp_path / "model.pkl", trained)
    plain = frame.assign(kind=labels.take(codes, allow_fill=True, fill_value=np.nan))
    cases = [("pandas", frame), ("pandas", plain), ("parquet", plain)]
    if kind in ("days", "moments", "zoned"):
        cases += [("polars", plain), ("polars, JSON", plain)]
    for writer, rows in cases:
        WRITERS[writer](rows, tmp_path / "rows")
        assert_scores(command("predict", model, tmp_path / "rows"), trained.predict(frame))
    rows = saved(tmp_path, frame.assign(kind="1/30/2020"))
    assert "but its labels are" in refused("predict", model, rows)
