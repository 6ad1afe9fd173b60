"""The subcommands' arguments and help."""

import codecs
import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from leaves_py.cli.messages import printable, say
from leaves_py.cli.options import PART, PATH, LoadOptions, file_of, opened, with_load_options
from leaves_py.cli.serve import serve
from leaves_py.errors import InputError
from leaves_py.loading import unpack
from leaves_py.model import Model
from leaves_py.model.outputs import Output, template
from leaves_py.runtime.extras import needs
from leaves_py.runtime.threads import available_cpus, checked


def _show_version(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from leaves_py.runtime.cpu import kernel
        from leaves_py.runtime.release import VERSION

        print(f"leaves-py {VERSION} ({kernel()})")
        context.exit()


def _known_encoding(_: click.Context, __: click.Parameter, name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise InputError(f"there is no encoding {name!r}") from None
    return codecs.lookup(name).name


@click.group(
    commands=[serve],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110},
)
@click.option(
    "--version",
    is_flag=True,
    expose_value=False,
    callback=_show_version,
    help="Show the release and the kernel.",
)
def app() -> None:
    """Fast, exact scoring of XGBoost, LightGBM, scikit-learn and CatBoost models.

    A MODEL is a trainer's file, a pickle, a model's directory or archive, or a .leaves file. Wherever a
    model or a transformer is named, FILE::NAME is one part of a dict, an archive or a pipeline.
    """


@app.command()
@click.argument("model", type=PATH)
@click.argument("rows", nargs=-1)
@click.option("--out", "--output", "-o", type=PATH, help="Write here rather than to standard output.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "tsv", "parquet", "jsonl"]),
    help="The format to write. By default, by the suffix of --out, or CSV.",
)
@click.option("--raw", is_flag=True, help="Give the score before the transform.")
@click.option("--proba", is_flag=True, help="Give a probability for each class.")
@click.option("--classes", "--class", is_flag=True, help="Add the predicted class.")
@click.option("--shap", is_flag=True, help="Add SHAP values and their base.")
@click.option("--keep", "-k", multiple=True, metavar="A,B,...", help="Copy these input columns.")
@click.option("--keep-all", is_flag=True, help="Copy every input column.")
@click.option(
    "--base-margin",
    multiple=True,
    metavar="COLUMN",
    help="Offsets that replace the base score: a column for each raw score.",
)
@click.option("--threads", type=click.IntRange(1), help="Use at most this many. By default, every CPU.")
@click.option("--verbatim", is_flag=True, help="Put no ' before CSV text that looks like a formula.")
@click.option(
    "--encoding", default="utf-8", callback=_known_encoding, help="The text's encoding, such as cp1252."
)
@click.option("--decimal-comma", is_flag=True, help="Read 12,5 as 12.5.")
@click.option(
    "--header/--no-header",
    default=None,
    help="Whether a CSV starts with names. Without, columns go by position.",
)
@click.option(
    "--empty-rows", type=click.Choice(["score", "skip"]), help="What to do with a row of bare separators."
)
@click.option(
    "--empty-cells",
    type=click.Choice(["label", "missing"]),
    help="What an empty cell is, where the empty text may be a label.",
)
@click.option(
    "--skip-lines",
    type=click.IntRange(0, 10_000),
    default=0,
    show_default=False,
    metavar="N",
    help="Leave out the first N lines of a CSV.",
)
@with_load_options
def predict(
    model: Path,
    rows: tuple[str, ...],
    out: Path | None,
    form: str | None,
    raw: bool,
    proba: bool,
    classes: bool,
    shap: bool,
    threads: int | None,
    verbatim: bool,
    options: LoadOptions,
    **table_options: Any,
) -> None:
    """Score tables of any length in constant memory.

    ROWS are files of CSV, Parquet or JSON Lines, patterns such as 'day-*.csv', or folders, with Hive
    partitions or without. By default, or with -, rows come from standard input.
    """
    from leaves_py.cli.predict import run
    from leaves_py.cli.sinks import sink_for
    from leaves_py.cli.tables.files import find_files
    from leaves_py.cli.tables.request import Request

    if threads and "polars" not in sys.modules:
        os.environ["POLARS_MAX_THREADS"] = str(checked(threads))
    files, out = find_files(rows), None if str(out) == "-" else out
    _spare(out, file_of(model), *options.files(), *(file.path or Path("/dev/stdin") for file in files))
    notes: list[str] = []
    sink = sink_for(out, form, verbatim, notes)
    near = options.unseen == "missing"
    request = Request(model=options.load(model), allow_near_labels=near, notes=notes, **table_options)
    wanted: dict[Output, bool] = {
        "prediction": not (raw or proba or (classes and _gives_only_classes(request.model))),
        "raw": raw,
        "probability": proba,
        "class": classes,
        "shap": shap,
    }
    outputs = [output for output, chosen in wanted.items() if chosen]
    with _unwinding_on_signals():
        run(files, request, outputs, sink, out, checked(threads or available_cpus()))
    for note in dict.fromkeys(notes):
        say(note)


@app.command()
@click.argument("model", type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON.")
@with_load_options
def info(model: Path, as_json: bool, options: LoadOptions) -> None:
    """Describe a model: its trainer, objective, size, features, labels and importance."""
    with needs("cli"):
        from leaves_py.cli.info import describe, show

    facts = describe(options.load(model), file_of(model))
    print(json.dumps(facts, indent=2)) if as_json else show(facts)


@app.command()
@click.argument("file")
def parts(file: str) -> None:
    """List what a dict, an archive, a pipeline or a wrapper holds, as FILE::NAME."""
    for name, part in unpack(opened(file)).items():
        print(printable(f"{file}{PART}{name}"), printable(part.class_name), sep="\t")


@app.command()
@click.argument("model", type=PATH)
@click.argument("out", type=PATH, metavar="OUT.leaves")
@with_load_options
def convert(model: Path, out: Path, options: LoadOptions) -> None:
    """Write a .leaves file, which loads fastest and holds all that the options add."""
    from leaves_py.forest.storage import MAGIC

    converted = out.is_file() and _starts_with(out, MAGIC)  # such a file may be converted in place
    _spare(out, *options.files(), *[file_of(model)] * (not converted))
    if out.is_file() and out.stat().st_size and not converted and out.suffix != ".leaves":
        raise InputError(f"{out} exists and is no .leaves file; remove it, or choose another name")
    with _unwinding_on_signals():
        options.load(model).save(out)


@app.command()
@click.argument("model", type=PATH)
@click.argument("rows", required=False)
@click.option("--threads", type=click.IntRange(1), default=1, help="Threads for both engines.")
@click.option("--seconds", type=click.FloatRange(0), default=0.2, help="Time to spend on each figure.")
@click.option(
    "--trust-pickle", is_flag=True, help="Let the trainer load a pickle, which runs the code in it."
)
@with_load_options
def bench(
    model: Path, rows: str | None, threads: int, seconds: float, trust_pickle: bool, options: LoadOptions
) -> None:
    """Check the answers against the trainer, if it is installed, and show both speeds."""
    with needs("cli"):
        from leaves_py.cli.bench import run

    run(options, model, rows, threads, seconds, trust_pickle)


def _gives_only_classes(model: Model) -> bool:
    try:
        template(model, "prediction")
    except InputError as error:
        return error.option == "predict_class"
    return False


def _starts_with(path: Path, start: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(start)) == start


def _spare(out: Path | None, *inputs: Path) -> None:
    if out is None or not out.is_file():
        return
    for path in inputs:
        if any(place.samefile(path) for place in (out, *out.resolve().parents) if path.exists()):
            raise InputError(f"writing {out} would destroy an input; choose another name")


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """So that the draft of the output is removed. A signal that is ignored, as under nohup, stays so."""
    endings = (getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name))
    caught = [number for number in endings if signal.getsignal(number) == signal.SIG_DFL]
    for number in caught:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
