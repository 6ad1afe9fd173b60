"""Loading `.leaves` files, their memory in forked workers, the command and Spark."""

import gc
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import psutil
import pytest

import leaves_py
from bench import zoo
from bench.report import PAGE, ROOT, Publish, duration, number, ratio, table
from bench.timing import Race
from leaves_py.runtime.atomic import replacing


def converted(entry: zoo.Entry, folder: Path, **options: Any) -> Path:
    leaves_py.load(entry.path, **options).save(path := folder / f"{entry.name}.leaves")
    return path


def trainer_predicts(booster: Any, rows: Any) -> Any:
    if hasattr(booster, "inplace_predict"):
        return booster.inplace_predict(rows, validate_features=False)
    return booster.predict(rows, num_threads=1)


def test_loading(race: Race, publish: Publish, pick: zoo.Pick, tmp_path: Path) -> None:
    lines = []
    for entry in pick(
        "xgb_default", "lgb_default", "xgb_depth12", "lgb_categorical", "xgb_28x500", "lgb_137x500"
    ):
        path, row = converted(entry, tmp_path), entry.rows()[:1]
        rivals = {
            "load": partial(leaves_py.load, path),
            "ours": lambda path=path, row=row: leaves_py.load(path).predict(row),
            "theirs": lambda entry=entry, row=row: trainer_predicts(entry.booster(), row),
        }
        np.testing.assert_allclose(rivals["ours"](), rivals["theirs"](), rtol=1e-6)
        seconds = race(entry.name, rivals, seconds=0.1)
        sizes = [f"{number(file.stat().st_size / 1e6)} MB" for file in (entry.path, path)]
        lines.append(
            [entry.name, *sizes, *map(duration, seconds.values()), ratio(seconds["theirs"] / seconds["ours"])]
        )
    header = ["Model", "Trainer's file", ".leaves", "`load`", "With a first row", "The trainer", "Sooner by"]
    publish(PAGE, "leaves-loading", table(header, lines))


def test_forked_memory(publish: Publish, pick: zoo.Pick, tmp_path: Path) -> None:
    lines = []
    for entry in pick("lgb_default", "xgb_depth12", "lgb_137x500"):
        path = converted(entry, tmp_path)
        lines.append([entry.name, *(f"{number(size / 1e6)} MB" for size in _private(path, entry.rows()))])
    publish(PAGE, "forked", table(["Model", "Prepared before the fork", "Loaded after"], lines))


def _private(path: Path, rows: Any) -> Iterator[int]:
    """What a forked worker stops sharing by scoring, if it inherits the model and if it loads its own."""
    context = multiprocessing.get_context("fork")
    answers = context.SimpleQueue()

    def work(model: leaves_py.Model | None) -> None:
        before = psutil.Process().memory_full_info().uss
        model = model or leaves_py.load(path)
        for size in (1, 16, 1000):
            model.predict(rows[:size], threads=1)
        answers.put(psutil.Process().memory_full_info().uss - before)

    gc.freeze()
    for model in (leaves_py.load(path).prepare(), None):
        worker = context.Process(target=work, args=(model,))
        worker.start()
        worker.join()
        assert worker.exitcode == 0
        yield answers.get()
    gc.unfreeze()


def rows_file(entry: zoo.Entry, form: str, n_rows: int) -> Path:
    path = zoo.CACHE / f"{entry.name}-{n_rows}.{form}"
    if not path.exists():
        rows = entry.rows()
        frame = pl.DataFrame(rows[np.random.default_rng(0).integers(len(rows), size=n_rows)])
        with replacing(path) as file:
            getattr(frame, f"write_{form}")(file)
    return path


def test_command(race: Race, publish: Publish, pick: zoo.Pick, tmp_path: Path) -> None:
    # Both sides import from bytecode, as after a pip install, whatever this environment has compiled.
    env = os.environ | {"PYTHONPYCACHEPREFIX": str(tmp_path / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    lines = []
    for entry in pick("lgb_default", "xgb_28x500"):
        model = converted(entry, tmp_path)
        n_rows = 2_000_000 if entry.name == "lgb_default" else 500_000
        for form in ("csv", "parquet"):
            rows, out = rows_file(entry, form, n_rows), tmp_path / f"out.{form}"
            commands = {
                "polars": ["-c", f"import sys, polars; polars.read_{form}(sys.argv[1])", rows],
                "ours": ["-m", "leaves_py", "predict", model, rows, "-o", out],
            }
            rivals = {
                name: partial(subprocess.run, [sys.executable, *arguments], check=True, cwd=ROOT, env=env)
                for name, arguments in commands.items()
            }
            for warm_up in rivals.values():
                warm_up()
            seconds = race(f"{entry.name} {form}", rivals, seconds=3)
            assert len(getattr(pl, f"read_{form}")(out)) == n_rows
            share = f"{seconds['polars'] / seconds['ours']:.0%}"
            size = f"{number(rows.stat().st_size / 1e6)} MB"
            lines.append([entry.name, form, f"{n_rows:,}", size, *map(duration, seconds.values()), share])
    header = ["Model", "Format", "Rows", "Size", "Polars reads", "`predict`", "Of Polars' speed"]
    publish(PAGE, "command", table(header, lines))


def test_spark(race: Race, publish: Publish, pick: zoo.Pick, tmp_path: Path) -> None:
    import pandas as pd
    import pyarrow as pa
    from pyspark.sql import functions

    import leaves_py.spark
    from tests.shipping.cluster import two_executors

    def total(frame: Any) -> float:
        return frame.agg(functions.sum("prediction")).first()[0]

    def scored_by_trainer(frame: Any, booster: Any) -> Any:
        shared = frame.sparkSession.sparkContext.broadcast(booster)

        @functions.pandas_udf("double")
        def predict(*columns: pd.Series) -> pd.Series:
            rows, booster = np.column_stack(columns), shared.value
            if hasattr(booster, "inplace_predict"):
                return pd.Series(booster.inplace_predict(rows))
            return pd.Series(booster.predict(rows, num_threads=1))

        return frame.withColumn("prediction", predict(*frame.columns))

    def constant(batches: Any) -> Any:
        return (batch.append_column("prediction", pa.array(np.zeros(len(batch)))) for batch in batches)

    lines = []
    with two_executors(tmp_path, {}) as spark:
        for entry in pick("lgb_default", "xgb_28x500"):
            frame = spark.read.parquet(str(rows_file(entry, "parquet", 500_000))).repartition(2).cache()
            ours = leaves_py.spark.predict(leaves_py.load(entry.path), frame)
            theirs = scored_by_trainer(frame, entry.booster())
            assert total(ours) == pytest.approx(total(theirs))
            jobs = {
                "none": frame.mapInArrow(constant, frame.withColumn("prediction", functions.lit(0.0)).schema),
                "ours": ours,
                "theirs": theirs,
            }
            seconds = race(entry.name, {name: partial(total, job) for name, job in jobs.items()}, seconds=3)
            lines.append(
                [entry.name, *map(duration, seconds.values()), ratio(seconds["theirs"] / seconds["ours"])]
            )
    header = ["Model", "No model", "`leaves_py.spark`", "Trainer in a pandas UDF", "Faster by"]
    publish(PAGE, "spark", table(header, lines))
