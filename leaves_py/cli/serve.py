"""``leaves-py serve``."""

from collections.abc import Callable
from typing import Any, TypeAlias

import click

from leaves_py.cli.options import LoadOptions, file_of, with_load_options

Command: TypeAlias = Callable[..., None]


def _seconds(name: str, default: float, text: str) -> Callable[[Command], Command]:
    return click.option(
        name, type=click.FloatRange(0, min_open=True), default=default, metavar="S", help=text
    )


@click.command()
@click.argument("models", nargs=-1, required=True, envvar="LEAVES_PY_MODELS", metavar="[NAME=]MODEL...")
@click.option(
    "--host", default="127.0.0.1", envvar="LEAVES_PY_HOST", show_envvar=True, help="The address to listen on."
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    envvar=["AIP_HTTP_PORT", "SAGEMAKER_BIND_TO_PORT", "LEAVES_PY_HTTP_PORT"],
    show_envvar=True,
    help="0 picks a free port.",
)
@click.option(
    "--workers",
    type=click.IntRange(1, 1024),
    default=1,
    envvar=["SAGEMAKER_MODEL_SERVER_WORKERS", "LEAVES_PY_WORKERS"],
    show_envvar=True,
    help="Processes, which share the models.",
)
@click.option("--watch", is_flag=True, help="Reload a model when its file changes, as SIGHUP does.")
@click.option("--access-log", is_flag=True, help="Log every request, and not only those refused.")
@click.option("--predict-route", envvar="AIP_PREDICT_ROUTE", show_envvar=True, help="Another /invocations.")
@click.option("--health-route", envvar="AIP_HEALTH_ROUTE", show_envvar=True, help="Another /ping.")
@click.option(
    "--max-body-mb", type=click.IntRange(1), default=32, help="Refuse a request larger than this many MiB."
)
@_seconds("--max-wait-seconds", 10, "Refuse work that would wait longer for its turn.")
@_seconds("--stall-seconds", 30, "Give up a request or an answer that makes no progress.")
@_seconds("--keep-alive-seconds", 75, "Close an idle connection.")
@_seconds("--drain-seconds", 30, "The time from SIGTERM to the end of the process.")
@with_load_options
def serve(models: tuple[str, ...], max_body_mb: int, options: LoadOptions, **settings: Any) -> None:
    """Serve models over HTTP: JSON rows, and the protocols of Triton, KServe, Vertex AI and SageMaker.

    A MODEL is named by its file's stem, and may be a folder of models.
    """
    from leaves_py import serving

    files = serving.ModelFiles(models, options.load, options.files(), file_of)
    serving.serve(files, max_body_bytes=max_body_mb << 20, **settings)
