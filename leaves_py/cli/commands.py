"""The subcommands' arguments and help."""

import codecs
import json
from pathlib import Path
from typing import Literal

import click

from leaves_py.cli.options import PATH, LoadOptions, with_load_options
from leaves_py.cli.serve import serve
from leaves_py.errors import InputError
from leaves_py.model.outputs import Output
from leaves_py.runtime.extras import needs


def _show_version(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from leaves_py.runtime.cpu import kernel
        from leaves_py.runtime.release import release

        print(f"leaves-py {release()} ({kernel()})")
        context.exit()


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

    A MODEL is a trainer's file, a pickle or a .leaves file.
    """


@app.command()
@click.argument("model", type=PATH)
@click.argument("rows", default="-")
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
@click.option("--verbatim", is_flag=True, help="Put no ' before CSV text that looks like a formula.")
@click.option("--encoding", default="utf-8", help="The text's encoding, such as cp1252.")
@click.option("--decimal-comma", is_flag=True, help="Read 12,5 as 12.5.")
@click.option(
    "--header/--no-header",
    default=None,
    help="Whether a CSV starts with names. Without, columns go by position.",
)
@click.option(
    "--empty-rows", type=click.Choice(["score", "skip"]), help="What to do with a row of bare separators."
)
@with_load_options
def predict(
    model: Path,
    rows: str,
    out: Path | None,
    form: str | None,
    raw: bool,
    proba: bool,
    classes: bool,
    shap: bool,
    keep: tuple[str, ...],
    keep_all: bool,
    verbatim: bool,
    encoding: str,
    decimal_comma: bool,
    header: bool | None,
    empty_rows: Literal["score", "skip"] | None,
    options: LoadOptions,
) -> None:
    """Score a table of any length in constant memory."""
    with needs("cli"):
        from leaves_py.cli.batches import Reading
        from leaves_py.cli.predict import run

    try:
        encoding = codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}") from None
    _spare(out, model, Path(rows))
    wanted: dict[Output, bool] = {
        "prediction": not (raw or proba),
        "raw": raw,
        "probability": proba,
        "class": classes,
        "shap": shap,
    }
    reading = Reading(
        model=options.load(model),
        keep=tuple(keep or ()),
        keep_all=keep_all,
        encoding=encoding,
        decimal_comma=decimal_comma,
        header=header,
        empty_rows=empty_rows,
        allow_near_labels=options.unseen is not None,
    )
    run(rows, reading, [output for output, chosen in wanted.items() if chosen], out, form, verbatim)


@app.command()
@click.argument("model", type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print everything as JSON.")
@with_load_options
def info(model: Path, as_json: bool, options: LoadOptions) -> None:
    """Describe a model: its trainer, objective, size, features, labels and importance."""
    with needs("cli"):
        from leaves_py.cli.info import describe, show

    facts = describe(options.load(model), model)
    print(json.dumps(facts, indent=2)) if as_json else show(facts)


@app.command()
@click.argument("model", type=PATH)
@click.argument("out", type=PATH, metavar="OUT.leaves")
@with_load_options
def convert(model: Path, out: Path, options: LoadOptions) -> None:
    """Write a .leaves file, which loads fastest and remembers the model options."""
    if model.suffix != ".leaves":
        _spare(out, model)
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

    run(options.load(model), model, rows, threads, seconds, trust_pickle)


def _spare(out: Path | None, *inputs: Path) -> None:
    for path in inputs:
        if out is not None and out.is_file() and path.is_file() and out.samefile(path):
            raise InputError(f"writing {out} would destroy an input; choose another name")
