"""``leaves-py serve``."""

from pathlib import Path

import click

from leaves_py.cli.options import PATH, LoadOptions, with_load_options
from leaves_py.errors import InputError


@click.command()
@click.argument("models", nargs=-1, required=True, type=PATH, metavar="MODEL...")
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 picks a free port.")
@click.option("--workers", type=click.IntRange(1, 1024), default=1, help="Processes, which share the models.")
@click.option(
    "--max-body-mb", type=click.IntRange(1), default=32, help="Refuse a request larger than this many MiB."
)
@with_load_options
def serve(
    models: tuple[Path, ...], host: str, port: int, workers: int, max_body_mb: int, options: LoadOptions
) -> None:
    """Serve models over HTTP: plain JSON rows and the Open Inference Protocol."""
    from leaves_py import serving

    paths: dict[str, Path] = {}
    for path in models:
        name = Path(path.name.removesuffix(".gz")).stem
        if name in paths:
            raise InputError(f"{paths[name]} and {path} would both be named {name!r}; rename one")
        paths[name] = path
    loaded = {name: options.load(path) for name, path in paths.items()}
    serving.serve(loaded, host=host, port=port, workers=workers, max_body_bytes=max_body_mb << 20)
