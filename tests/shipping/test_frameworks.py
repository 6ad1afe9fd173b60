"""Scoring on Polars, Spark and Dask."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier

import leaves_py
import leaves_py.polars
import leaves_py.spark
from tests.shipping.cluster import connect_client, serving_connect, two_executors
from tests.shipping.recipes import run_recipe
from tests.shipping.samples import (
    CHURN,
    CUSTOMERS,
    REVENUE,
    ROW,
    SEGMENT,
    assert_close,
    customers,
    pipeline,
    trainer_predicts,
)

PAGE = "docs/frameworks.md"


@pytest.fixture(scope="module")
def unnamed():
    """A classifier with text labels, trained without names on visits and months; and its answers."""
    rows = customers()[["visits", "months"]].to_numpy()
    tree = DecisionTreeClassifier(max_depth=2, random_state=0).fit(rows, customers()["plan"])
    return leaves_py.load(tree), tree.predict(rows).tolist()


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_polars(engine):
    query = pl.scan_csv(CUSTOMERS).with_columns(
        leaves_py.polars.predict(leaves_py.load(CHURN)),
        leaves_py.polars.predict(leaves_py.load(SEGMENT), output="raw"),
        leaves_py.polars.predict(leaves_py.load(SEGMENT), output="shap"),
    )
    result = query.collect(engine=engine)
    assert result.schema == query.collect_schema()
    assert result.schema["shap"] == pl.Array(pl.Float64, (7, 3))
    assert_close(result["prediction"], trainer_predicts(CHURN))
    np.testing.assert_array_equal(result["raw"].to_numpy(), trainer_predicts(SEGMENT, raw_score=True))
    assert query.filter(pl.col("id") < 0).collect(engine=engine).schema == result.schema


def test_polars_by_position_and_with_absent_columns(unnamed):
    frame = pl.read_csv(CUSTOMERS)
    labels = leaves_py.polars.predict(unnamed[0], ["visits", pl.col("months")], output="class")
    assert frame.select(labels)["class"].to_list() == unnamed[1]
    with pytest.raises(leaves_py.InputError, match="spend"):
        frame.drop("spend").select(leaves_py.polars.predict(leaves_py.load(CHURN)))
    with pytest.raises(leaves_py.InputError, match="output must be"):
        leaves_py.polars.predict(unnamed[0], output="leaf")


@pytest.fixture(scope="module")
def offset():
    """A Poisson model whose names hold a dot and a space, rows with an offset, and LightGBM's raw scores."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"car.age": random.integers(0, 9, 200), "no claims": random.integers(0, 3, 200)})
    margin = np.log(random.uniform(0.1, 1, 200))
    counts = lightgbm.Dataset(rows, random.poisson(1 + rows["car.age"]), init_score=margin)
    booster = lightgbm.train({"objective": "poisson", "verbose": -1, "num_threads": 1}, counts, 5)
    expected = booster.predict(rows, raw_score=True) + margin
    return leaves_py.load(booster), rows.assign(**{"log.exposure": margin}), expected


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_polars_groups_by_a_feature_and_takes_an_offset(offset, engine):
    model, rows, expected = offset
    score = leaves_py.polars.predict(model, output="raw", base_margin="log.exposure")
    for key in ("car.age", "no claims"):
        means = pl.from_pandas(rows).lazy().group_by(key).agg(score.mean()).sort(key).collect(engine=engine)
        np.testing.assert_allclose(means["raw"], pd.Series(expected).groupby(rows[key]).mean())
    frame = pl.from_pandas(rows)
    doubled = leaves_py.polars.predict(model, output="raw", base_margin=pl.col("log.exposure") * 2)
    np.testing.assert_allclose(frame.select(doubled)["raw"], expected + rows["log.exposure"])
    with pytest.raises(leaves_py.InputError, match="missing"):
        frame.with_columns(pl.col("log.exposure").shift()).select(score)
    with pytest.raises(leaves_py.InputError, match="raw scores, 3, and has 1"):
        leaves_py.polars.predict(leaves_py.load(SEGMENT), base_margin="age")


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_polars_does_not_score_rows_that_a_filter_drops(engine):
    rows = pl.read_csv(CUSTOMERS)
    query = pl.concat([rows, rows.with_columns(city=pl.lit("zurich"))]).lazy()
    score, expected = leaves_py.polars.predict(leaves_py.load(CHURN)), trainer_predicts(CHURN)
    known = query.filter(pl.col("city").ne_missing("zurich"))
    for risky in (known.filter(score > 0.3), known.with_columns(score).filter(pl.col("prediction") > 0.3)):
        assert risky.collect(engine=engine)["id"].equals(rows["id"].filter(expected > 0.3))
    with pytest.raises(leaves_py.InputError, match="'zurich' in a row"):
        query.select(score).collect(engine=engine)


def test_polars_recipe(tmp_path):
    run_recipe(PAGE, "Polars", tmp_path)
    assert_close(pl.read_parquet(tmp_path / "scored.parquet")["churn"], trainer_predicts(CHURN))


def test_dask_recipe_on_a_cluster_of_two_processes(tmp_path):
    from distributed import Client

    with Client(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ):
        scored = run_recipe(PAGE, "Dask", tmp_path)["scored"].compute()
    assert_close(scored["churn"], trainer_predicts(CHURN))


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        f"spark.{role}.extraJavaOptions": "-XX:TieredStopAtLevel=1" for role in ("driver", "executor")
    }
    settings["spark.sql.execution.arrow.maxRecordsPerBatch"] = "4"
    settings |= serving_connect()
    with two_executors(tmp_path_factory.mktemp("spark"), settings) as session:
        yield session


def test_spark_on_two_executors(spark, unnamed):
    frame = spark.createDataFrame(
        spark.sparkContext.parallelize(pl.read_csv(CUSTOMERS).rows(), 2), list(customers())
    )
    frame = leaves_py.spark.predict(leaves_py.load(REVENUE), frame)
    frame = leaves_py.spark.predict(leaves_py.load(SEGMENT), frame, output="shap")
    frame = leaves_py.spark.predict(unnamed[0], frame, ["visits", "months"], output="class", name="guess")
    executor = "java_method('java.lang.System', 'getProperty', 'sun.java.command') as executor"
    result = pd.DataFrame([row.asDict() for row in frame.selectExpr("*", executor).collect()])
    assert result["executor"].nunique() == 2
    np.testing.assert_array_equal(result["prediction"], trainer_predicts(REVENUE))
    np.testing.assert_allclose(
        np.sum(result["shap"].tolist(), axis=1), trainer_predicts(SEGMENT, raw_score=True)
    )
    assert result["guess"].tolist() == unnamed[1]
    with pytest.raises(leaves_py.InputError, match="already has a column 'prediction'"):
        leaves_py.spark.predict(unnamed[0], frame)
    with pytest.raises(leaves_py.InputError, match="spend"):
        leaves_py.spark.predict(leaves_py.load(CHURN), frame.select(*ROW).drop("spend"))


@pytest.fixture(scope="module")
def connected(spark):
    with connect_client(spark) as session:
        yield session


@pytest.mark.parametrize("kind", ["spark", "connected"])
def test_spark_takes_awkward_names_and_an_offset(request, kind, offset):
    model, rows, expected = offset
    names = ["id", "id", "a`b", *rows]
    cells = [(number, -number, "x", *row) for number, row in enumerate(rows[:8].itertuples(index=False))]
    frame = request.getfixturevalue(kind).createDataFrame(cells, list("abcdef")).toDF(*names)
    scored = leaves_py.spark.predict(model, frame, output="raw", name="raw.score", base_margin="log.exposure")
    assert scored.columns == [*names, "raw.score"]
    found = sorted(map(tuple, scored.collect()))
    assert [row[:-1] for row in found] == cells
    np.testing.assert_allclose([row[-1] for row in found], expected[:8])
    with pytest.raises(leaves_py.InputError, match="more than one column"):
        leaves_py.spark.predict(model, frame.toDF("car.age", *names[1:]))


def test_spark_scores_a_pipeline_without_its_dropped_columns(connected):
    rows, trained = pl.read_csv(CUSTOMERS).drop("id", "months"), pipeline()
    frame = connected.createDataFrame(rows.rows(), rows.columns).coalesce(1)
    scored = leaves_py.spark.predict(leaves_py.load(trained), frame, output="probability")
    np.testing.assert_allclose(
        [row.probability for row in scored.collect()], trained.predict_proba(customers())
    )


def test_spark_recipe(spark, tmp_path):
    scored = run_recipe(PAGE, "Spark", tmp_path)["scored"]
    assert_close([row.churn for row in scored.collect()], trainer_predicts(CHURN))
