"""``leaves-py serve``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from leaves_py.cli.options import LoadOptions, with_load_options
from leaves_py.errors import InputError


@with_load_options
def serve(
    models: Annotated[list[Path], Argument(metavar="MODEL...", help="Each is named by its file's stem.")],
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free port.")] = 8000,
    workers: Annotated[int, Option(min=1, max=1024, help="Processes, which share the models.")] = 1,
    max_body_mb: Annotated[int, Option(min=1, help="Refuse a request larger than this many MiB.")] = 32,
    *,
    options: LoadOptions,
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
