"""A standalone Spark cluster on this machine, with two executor processes of one core each."""

import os
import socket
import sys
from contextlib import contextmanager
from pathlib import Path

import pyspark
import pytest
from pyspark.sql import SparkSession


def serving_connect():
    """Settings that make the cluster's driver a Spark Connect server too, on a free port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return {
            "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
            "spark.connect.grpc.binding.address": "127.0.0.1",
            "spark.connect.grpc.binding.port": str(probe.getsockname()[1]),
        }


@contextmanager
def two_executors(folder, settings):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", pyspark.__path__[0])
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
        settings = {
            "spark.ui.enabled": "false",
            "spark.driver.host": "127.0.0.1",
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "120s",
            "spark.sql.warehouse.dir": str(folder),
            **settings,
        }
        with (
            SparkSession.builder.master("local-cluster[2,1,1024]")
            .config(map=settings)
            .getOrCreate() as session
        ):
            yield session


@contextmanager
def connect_client(cluster):
    from pyspark.sql.connect.session import SparkSession as Client

    port = cluster.sparkContext.getConf().get("spark.connect.grpc.binding.port")
    session = Client(f"sc://127.0.0.1:{port}")
    try:
        yield session
    finally:
        session.stop()
