"""`leaves-py predict`: formats, outputs and failures."""

import gzip
import io
import json
import os
import pty
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import leaves_py
from leaves_py.cli.tables import formats
from tests import corpus
from tests.shipping.samples import (
    CHURN,
    CUSTOMERS,
    REVENUE,
    ROOT,
    ROW,
    SEGMENT,
    assert_close,
    customers,
    trainer_predicts,
)

PREDICT = [sys.executable, "-m", "leaves_py", "predict"]
READERS = {"csv": pl.read_csv, "parquet": pl.read_parquet, "jsonl": pl.read_ndjson}


def table(text):
    return pl.read_csv(
        io.StringIO(text), schema_overrides={"id": pl.String}, infer_schema_length=None
    ).to_pandas()


def write(frame, path):
    if path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{path.suffix[1:]}")(path, index=False)
    return path


@pytest.fixture
def long_table(monkeypatch):
    """Rows that take many batches."""
    monkeypatch.setattr(formats, "CHUNK_BYTES", 0)
    monkeypatch.setattr(formats, "BATCH_VALUES", 1000)
    frame = customers().sample(9000, replace=True, random_state=0, ignore_index=True)
    return frame.assign(id=[f'n,{n}\n"' for n in range(len(frame))])


@pytest.mark.parametrize("model", [CHURN, REVENUE, SEGMENT], ids=lambda path: path.stem)
def test_prints_the_trainers_answers(command, model):
    result = table(command("predict", model, CUSTOMERS, "--keep", "id").out)
    assert result.pop("id").tolist() == customers()["id"].tolist()
    assert_close(result.to_numpy().squeeze(), trainer_predicts(model))


@pytest.mark.parametrize(("source", "sink"), [("csv", "parquet"), ("parquet", "jsonl"), ("jsonl", "csv")])
def test_streams_every_format_in_order(command, tmp_path, long_table, source, sink):
    rows, out = write(long_table, tmp_path / f"rows.{source}"), tmp_path / f"out.{sink}"
    assert command("predict", REVENUE, rows, "-o", out, "-k", "id") == (0, "", "")
    result = READERS[sink](out)
    assert result["id"].to_list() == long_table["id"].tolist()
    np.testing.assert_array_equal(result["prediction"], trainer_predicts(REVENUE, long_table))


@pytest.mark.parametrize(
    ("source", "sink", "place"),
    [("csv", "parquet", "line 16,002"), ("parquet", "csv", "row 8,001"), ("jsonl", "csv", "line 8,001")],
)
def test_a_late_failure_names_its_place_and_leaves_nothing(
    refused, tmp_path, long_table, source, sink, place
):
    long_table.loc[8000, "city"] = "zurich"
    rows, out = write(long_table, tmp_path / f"rows.{source}"), tmp_path / f"out.{sink}"
    out.write_text("before")
    for message in refused("predict", CHURN, rows, "-o", out), refused("predict", CHURN, rows):
        assert "zurich" in message
        assert place in message
    assert out.read_text() == "before"
    assert set(tmp_path.iterdir()) == {rows, out}


@pytest.mark.parametrize("form", ["csv", "parquet", "csv.gz"])
def test_reads_a_pipe(command, tmp_path, form):
    data = write(customers(), tmp_path / f"rows.{form.removesuffix('.gz')}").read_bytes()
    data = gzip.compress(data) if form.endswith("gz") else data
    piped = subprocess.run([*PREDICT, CHURN], input=data, capture_output=True, check=True, cwd=ROOT)
    assert piped.stdout.decode() == command("predict", CHURN, CUSTOMERS).out


def test_raw_scores_classes_and_shap_values(command):
    result = table(command("predict", SEGMENT, CUSTOMERS, "--raw", "--proba", "--classes", "--shap").out)
    raw = trainer_predicts(SEGMENT, raw_score=True)
    np.testing.assert_array_equal(result[["raw_0", "raw_1", "raw_2"]], raw)
    np.testing.assert_array_equal(result["class"], raw.argmax(axis=1))
    assert_close(result.filter(like="probability"), trainer_predicts(SEGMENT))
    names = [f"{stem}_{k}" for k in range(3) for stem in (*(f"shap_{name}" for name in ROW), "base_value")]
    np.testing.assert_allclose(result[names], trainer_predicts(SEGMENT, pred_contrib=True), atol=1e-9)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_table_without_rows_gives_a_header(command, tmp_path, form):
    rows = write(customers()[:0], tmp_path / f"rows.{form}")
    assert command("predict", CHURN, rows, "-k", "id,city").out == "id,city,prediction\n"


@pytest.mark.parametrize("case", [case for case in corpus.having("raw") if "frame" in case.info], ids=str)
def test_labels_of_every_type_survive_csv(command, tmp_path, case):
    options = {}
    if case.library == "lightgbm":  # its label lists have no names, and a CSV has no types to tell them by
        names = case.rows.select_dtypes("category").columns
        options["categories"] = dict(zip(names, case.ensemble().schema.unnamed_labels, strict=True))
    case.load(**options).save(model := tmp_path / "model.leaves")
    widened = case.rows.astype(dict.fromkeys(case.rows.select_dtypes("float32"), "float64"))
    pl.from_pandas(widened).write_csv(rows := tmp_path / "rows.csv")  # which tells "" from a missing value
    ran = command("predict", model, rows, "--raw", "--empty-rows", "score")
    assert ran.err == ""
    expected = case.expected["raw"]
    np.testing.assert_array_equal(table(ran.out).to_numpy(expected.dtype).squeeze(), expected)


def test_json_lines_may_lack_keys_and_hold_nan(command, refused, tmp_path):
    rows = tmp_path / "rows.jsonl"
    lines = [ROW, ROW | {"age": float("nan")}, {name: ROW[name] for name in ROW if name != "age"}]
    rows.write_text("\n\n".join(map(json.dumps, lines)))
    expected = trainer_predicts(REVENUE, pd.DataFrame(lines))
    np.testing.assert_array_equal(table(command("predict", REVENUE, rows).out)["prediction"], expected)
    for text, cause in [
        (json.dumps(lines[2]), "no column 'age'"),
        (f"{json.dumps(ROW)}\n{{", "line 2 is not JSON"),
        (f"{json.dumps(ROW)}\n{json.dumps(lines[2] | {'Age': 3})}", "line 2 has the key 'Age'"),
        (f"{json.dumps(ROW)}\n{json.dumps(ROW | {'age': [1]})}", "line 2, column 'age'"),
        (json.dumps([ROW]), "one JSON array"),
    ]:
        rows.write_text(text)
        assert cause in refused("predict", REVENUE, rows)


def test_text_that_looks_like_a_formula_stays_text(command, tmp_path):
    texts = ["=1+1", "@SUM(A1)", "-2+3", "-2.5", "+39", "-", "a=b"]
    rows = write(customers()[:7].assign(**{"=id": texts}), tmp_path / "rows.csv")
    ran = command("predict", CHURN, rows, "-k", "=id")
    assert ran.err.count("--verbatim") == 1
    assert table(ran.out)["'=id"].tolist() == [
        *("'" + text for text in texts[:3]),
        *texts[3:],
    ]
    assert table(command("predict", CHURN, rows, "-k", "=id", "--verbatim").out)["=id"].tolist() == texts


def test_load_options(command, tmp_path):
    rows = write(pd.DataFrame([ROW | {"city": "zurich", "age": -1}]), tmp_path / "rows.csv")
    result = table(command("predict", CHURN, rows, "--unseen", "missing", "--missing", "-1").out)
    expected = leaves_py.load(CHURN).predict(ROW | {"city": None, "age": None})
    assert np.float32(result["prediction"][0]) == expected


def test_bad_arguments(refused, tmp_path):
    rows = write(customers().assign(prediction=0), tmp_path / "rows.csv")
    (cut := tmp_path / "cut").write_bytes(write(customers(), tmp_path / "rows.parquet").read_bytes()[:-20])
    (cut_gzip := tmp_path / "cut.gz").write_bytes(gzip.compress(rows.read_bytes())[:-20])
    for arguments, cause in [
        ((tmp_path / "none", rows), "none: No such file"),
        ((rows, rows), "not a model"),
        ((CHURN, tmp_path / "none-*"), "gives no file"),
        ((CHURN, cut), "Parquet"),
        ((CHURN, cut_gzip), "gzip"),
        ((CHURN, rows, "-o", rows), "destroy an input"),
        ((CHURN, rows, "-o", tmp_path / "out.xlsx"), "cannot write a .xlsx"),
        ((CHURN, rows, "-o", tmp_path / "none" / "out.csv"), "out.csv: No such file"),
        ((CHURN, rows, "-k", "name"), "no column 'name'"),
        ((CHURN, rows, "--keep-all"), "two columns called 'prediction'"),
        ((CHURN, rows, "--encoding", "morse"), "no encoding"),
        ((REVENUE, rows, "--classes"), "classifier"),
        ((CHURN, rows, "--fast"), "--fast"),
        ((), "MODEL"),
    ]:
        assert cause in refused("predict", *arguments)


def test_a_terminal_gets_a_progress_bar(tmp_path):
    screen, terminal = pty.openpty()
    arguments = [*PREDICT, CHURN, CUSTOMERS, "-o", tmp_path / "out.csv"]
    subprocess.run(arguments, stderr=terminal, check=True, cwd=ROOT, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    assert b"20 rows" in os.read(screen, 1 << 16)
    os.close(screen)
