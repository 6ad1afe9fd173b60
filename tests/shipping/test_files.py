"""`leaves-py predict` as a batch job: many files in, one out, and nothing lost or left behind."""

import gzip
import json
import signal
import subprocess
import sys
import time

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from leaves_py.cli.tables import formats, json_lines
from tests.shipping.samples import CHURN, CUSTOMERS, REVENUE, ROOT, ROW, SEGMENT, customers, trainer_predicts

PREDICT = [sys.executable, "-m", "leaves_py", "predict"]


def table(ran):
    assert ran.status == 0, ran.err
    return pl.read_csv(ran.out.encode(), schema_overrides={"id": pl.String, "note": pl.String}).to_pandas()


def assert_scores(result, rows):
    assert result["id"].tolist() == rows["id"].tolist()
    np.testing.assert_array_equal(result["prediction"], trainer_predicts(REVENUE, rows))


def test_files_and_patterns_in_order(command, refused, tmp_path):
    rows = customers()
    rows[:5].to_csv(tmp_path / "day-1.csv", index=False)
    rows[5:9].iloc[:, ::-1].to_csv(tmp_path / "day-2.csv.gz", index=False, sep=";")
    rows[9:15].to_parquet(tmp_path / "day-3.parquet")
    rows[15:].to_json(tmp_path / "day-4.jsonl", orient="records", lines=True)
    files = sorted(tmp_path.iterdir())
    (tmp_path / "_SUCCESS").write_text("{}")
    (tmp_path / ".day-1.csv.crc").write_text("crc")
    for arguments in (
        files,
        [tmp_path],
        [tmp_path / "*"],
        [tmp_path / "**"],
        [files[0], tmp_path / "*[2-4].*"],
    ):
        assert_scores(table(command("predict", REVENUE, *arguments, "-k", "id")), rows)
    assert command("predict", REVENUE, tmp_path, "-k", "id", "-o", tmp_path / "_out.parquet").status == 0
    assert_scores(pd.read_parquet(tmp_path / "_out.parquet"), rows)
    rows.assign(city="zurich").to_csv(files[1], index=False)
    assert f"{files[1]}: the feature 'city' is 'zurich' in line 2" in refused("predict", CHURN, tmp_path)
    assert "destroy an input" in refused("predict", CHURN, tmp_path, "-o", files[2])


@pytest.mark.parametrize("writer", ["pandas", "polars"])
def test_hive_partitions_are_columns(command, tmp_path, writer):
    rows = customers().assign(note=["a/b c", "007"] * 10)
    rows.loc[3, "city"] = None
    keys = ["city", "visits", "note"]
    if writer == "pandas":
        rows.to_parquet(tmp_path, partition_cols=keys)
    else:
        pl.from_pandas(rows).write_parquet(tmp_path, partition_by=keys)
    (tmp_path / "_temporary").mkdir()
    rows.to_parquet(tmp_path / "_temporary" / "part.parquet")
    result = table(command("predict", REVENUE, tmp_path, "--keep-all"))
    named = result["city"].fillna("__").tolist()
    assert named == sorted(named)
    result = result.set_index("id").loc[rows["id"]].reset_index()
    assert_scores(result, rows)
    assert result["note"].tolist() == rows["note"].tolist()
    ran = command(
        "predict", REVENUE, tmp_path, "-k", "id,visits,note", "-o", out := tmp_path / "_out.parquet"
    )
    assert ran.status == 0
    kept = pd.read_parquet(out).sort_values("id")
    assert (kept["visits"].tolist(), kept["note"].tolist()) == (
        rows["visits"].tolist(),
        rows["note"].tolist(),
    )


def test_folders_that_would_mislead(command, refused, tmp_path):
    (tmp_path / "part-0.jsonl").touch()
    assert "empty" in refused("predict", REVENUE, tmp_path)
    customers().to_parquet(tmp_path / "part-1.parquet")
    ran = command("predict", REVENUE, tmp_path, "-k", "id")
    assert_scores(table(ran), customers())
    assert "part-0.jsonl is empty" in ran.err
    customers().assign(more=1).to_parquet(tmp_path / "part-2.parquet")
    assert "lacks the column 'more'" in refused("predict", REVENUE, tmp_path, "--keep-all")
    (tmp_path / "_delta_log").mkdir()
    assert "Delta Lake" in refused("predict", REVENUE, tmp_path)


def test_a_kept_column_is_never_changed_to_fit_parquet(command, refused, tmp_path):
    (folder := tmp_path / "rows").mkdir()
    for name, values in {"a": None, "b": np.int8(3), "c": 2**40}.items():
        customers()[:1].assign(m=values).to_parquet(folder / name)
    assert command("predict", REVENUE, folder, "-k", "m", "-o", out := tmp_path / "out.parquet").status == 0
    assert pl.read_parquet(out)["m"].to_list() == [None, 3, 2**40]
    customers()[:1].assign(m="7").to_parquet(folder / "d")
    assert "write .jsonl or .csv" in refused("predict", REVENUE, folder, "-k", "m", "-o", out)
    assert table(command("predict", REVENUE, folder, "-k", "m"))["m"].tolist()[1:] == [3, 2**40, 7]


def test_each_kept_type_has_an_output_that_holds_it(command, refused, tmp_path):
    rows = customers()[:1].assign(tags=[[1, 2]], wait=pd.Timedelta(1, "s"), blob=[[b"\xff"]])
    rows.to_parquet(path := tmp_path / "rows.parquet")
    assert "write .parquet or .jsonl" in refused("predict", REVENUE, path, "-k", "tags")
    assert json.loads(command("predict", REVENUE, path, "-k", "tags,wait", "--format", "jsonl").out)[
        "tags"
    ] == [1, 2]
    assert "write .parquet instead" in refused("predict", REVENUE, path, "-k", "blob", "--format", "jsonl")
    assert command("predict", REVENUE, path, "--keep-all", "-o", out := tmp_path / "out.parquet").status == 0
    assert pq.read_table(out).drop_columns("prediction").equals(pq.read_table(path))


@pytest.mark.parametrize(
    "values",
    [
        ["[1, 2]", "[2.75, 3]"],
        ["9007199254740993", "1.5"],
        ["1.10", "12345678901234567.89", "1e400", "null"],
        ["1", '"1"', "true"],
        ['{"a": 1}', '{"b": "},\\"c\\":"}'],
        ["18446744073709551616", "1"],
    ],
)
def test_kept_json_values_are_copied(command, tmp_path, values):
    lines = [f'{{"m": {value}, "n": "\\u00e9", {json.dumps(ROW)[1:]}\n' for value in values]
    (rows := tmp_path / "rows.jsonl").write_text("".join(lines))
    written = command("predict", REVENUE, rows, "-k", "m,n", "--format", "jsonl").out.splitlines()
    assert [line.rpartition(',"prediction"')[0] for line in written] == [f'{{"m":{v},"n":"é"' for v in values]
    cells = pl.read_csv(command("predict", REVENUE, rows, "-k", "m").out.encode(), infer_schema=False)["m"]
    assert cells.fill_null("null").to_list() == [value.strip('"') for value in values]
    assert command("predict", REVENUE, rows, "-k", "m", "-o", out := tmp_path / "out.parquet").status == 0
    assert pq.read_table(out)["m"].to_pylist() in (list(map(json.loads, values)), cells.to_list())


_CELLS = st.sampled_from(
    ["1", "2", "2.5", "1e2", "-0.0", "null", "true", '"7"', '"2020-01-01"', "NaN", str(2**53 + 1)]
)
_LINES = st.dictionaries(st.sampled_from(["age", "spend", "m", "Age"]), _CELLS)


@settings(
    derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(_LINES, st.lists(_LINES, max_size=2))
def test_both_json_parsers_agree(command, tmp_path, first, later):
    first = {key: json.dumps(value) for key, value in ROW.items()} | {"m": "1"} | first
    lines = [",".join(f'"{key}":{cell}' for key, cell in line.items()) for line in (first, *later)]
    (rows := tmp_path / "rows.jsonl").write_text("".join(f"{{{line}}}\n" for line in lines))
    arguments = "predict", REVENUE, rows, "-k", "m", "--format", "jsonl"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_lines, "SAMPLED_LINES", 1)
        either = command(*arguments)
        patch.setattr(json_lines, "_flat_schema", lambda _: None)
        assert command(*arguments) == either


@pytest.mark.parametrize("threads", [1, 3])
def test_gzipped_output_on_any_number_of_threads(command, monkeypatch, tmp_path, threads):
    monkeypatch.setattr(formats, "BATCH_VALUES", 20)
    customers().to_parquet(rows := tmp_path / "rows.parquet")
    out = tmp_path / "out.csv.gz"
    assert command("predict", CHURN, rows, "-o", out, "--threads", threads) == (0, "", "")
    assert gzip.decompress(out.read_bytes()).decode() == command("predict", CHURN, CUSTOMERS).out
    assert len(pl.read_csv(out)) == len(pd.read_csv(out)) == 20


@pytest.mark.parametrize("form", ["csv", "parquet", "json"])
def test_base_margin(command, refused, tmp_path, form):
    def saved(rows):
        options = {"orient": "records", "lines": True} if form == "json" else {"index": False}
        getattr(rows, f"to_{form}")(tmp_path / "rows", **options)
        return tmp_path / "rows"

    rows = customers().assign(a=np.arange(20) / 4, b=1, c=-2.5)
    result = table(command("predict", SEGMENT, saved(rows), "--raw", "--shap", "--base-margin", "a,b,c"))
    expected = trainer_predicts(SEGMENT, raw_score=True) + rows[["a", "b", "c"]]
    np.testing.assert_allclose(result.filter(regex="^raw"), expected)
    np.testing.assert_allclose(result.filter(regex="^(shap|base).*_0").sum(axis=1), expected["a"])
    assert "raw scores, 3, and has 1" in refused("predict", SEGMENT, saved(rows), "--base-margin", "a")
    rows.loc[4, "a"] = None
    place = {"csv": "line 6", "parquet": "row 5", "json": "line 5"}[form]
    assert place in refused("predict", REVENUE, saved(rows), "--base-margin", "a")


def test_an_offset_is_no_feature_by_position(command, tmp_path):
    rows = np.random.default_rng(0).normal(size=(100, 3))
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(rows[:, 1:], rows[:, 1]), 3)
    booster.save_model(model := tmp_path / "model.txt")
    pd.DataFrame(rows, columns=["m", "a", "b"]).to_csv(path := tmp_path / "rows.csv", index=False)
    result = table(command("predict", model, path, "--base-margin", "m"))
    np.testing.assert_allclose(result["prediction"], booster.predict(rows[:, 1:]) + rows[:, 0])


def test_a_large_row_group_is_read_in_pieces(command, monkeypatch, tmp_path):
    random = np.random.default_rng(0)
    numbers = {name: random.random(400_000) for name in ("age", "spend", "visits", "months")}
    rows = pa.table(numbers | {"city": pa.repeat("rome", 400_000), "plan": pa.repeat("pro", 400_000)})
    pq.write_table(rows, path := tmp_path / "rows.parquet", row_group_size=len(rows), use_dictionary=False)
    script = (
        "import sys, pyarrow; from leaves_py.cli import main; from leaves_py.cli.tables import formats;"
        "formats.BATCH_VALUES = 30_000; main(sys.argv[1:]); print(pyarrow.default_memory_pool().max_memory())"
    )
    arguments = [sys.executable, "-c", script, "predict", REVENUE, path, "-o", tmp_path / "out.csv"]
    peak = int(subprocess.run(arguments, capture_output=True, check=True, cwd=ROOT).stdout)
    assert 0 < peak < rows.nbytes / 2
    assert len(pl.read_csv(tmp_path / "out.csv")) == len(rows)


def test_out_spares_inputs_under_any_name(refused, tmp_path):
    (rows := tmp_path / "rows.csv").write_bytes(CUSTOMERS.read_bytes())
    (labels := tmp_path / "labels.txt").write_text("{}")
    (link := tmp_path / "link.csv").symlink_to(rows)
    (misnamed := tmp_path / "model.leaves").write_bytes(CHURN.read_bytes())
    for arguments in (
        ("predict", CHURN, rows, "-o", link),
        ("predict", CHURN, rows, "--categories", labels, "-o", labels),
        ("convert", CHURN, labels, "--categories", labels),
        ("convert", misnamed, misnamed),
    ):
        assert "destroy an input" in refused(*arguments)
    assert "remove it, or choose another name" in refused("convert", CHURN, rows)
    with rows.open() as source:
        ran = subprocess.run([*PREDICT, CHURN, "-o", rows], stdin=source, capture_output=True, cwd=ROOT)
    assert b"destroy an input" in ran.stderr
    assert rows.read_bytes() == CUSTOMERS.read_bytes()


@pytest.mark.parametrize("name", ["/dev/stderr", "/dev/fd/{}"])
def test_out_adds_to_an_open_stream(command, tmp_path, name):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as file:
        stream = {"stderr": file} if name == "/dev/stderr" else {"pass_fds": [file.fileno()]}
        subprocess.run([*PREDICT, CHURN, CUSTOMERS, "-o", name.format(file.fileno())], cwd=ROOT, **stream)
    assert log.read_text() == "earlier\n" + command("predict", CHURN, CUSTOMERS).out


def test_a_closed_pipe_ends_quietly():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*PREDICT, CHURN, CUSTOMERS], cwd=ROOT, **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT], ids=lambda s: s.name)
def test_a_signal_removes_the_draft(tmp_path, ending):
    arguments = [*PREDICT, CHURN, "-o", tmp_path / "out.csv"]
    with subprocess.Popen(
        arguments, stdin=subprocess.PIPE, cwd=ROOT, preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL)
    ) as process:
        process.stdin.write(CUSTOMERS.read_bytes() + b"1,2,3,4,5,rome,pro\n" * 250_000)  # past one chunk
        process.stdin.flush()
        deadline = time.monotonic() + 300
        while not any(tmp_path.iterdir()):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        process.send_signal(ending)
        process.stdin.close()  # a signal that comes just before a read is handled after it
        assert process.wait(300) == 128 + ending
    assert not any(tmp_path.iterdir())
