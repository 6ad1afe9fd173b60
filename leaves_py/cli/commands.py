"""The subcommands' arguments and help."""

import codecs
import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from leaves_py.cli.options import LoadOptions, option, with_load_options
from leaves_py.cli.serve import serve
from leaves_py.errors import InputError
from leaves_py.model.outputs import Output
from leaves_py.runtime.extras import needs

app = Typer(
    help="Fast, exact scoring of XGBoost, LightGBM, scikit-learn and CatBoost models.",
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A trainer's model file, or a .leaves file.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        from leaves_py.runtime.cpu import kernel
        from leaves_py.runtime.release import release

        print(f"leaves-py {release()} ({kernel()})")
        raise Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the release and the kernel.")
    ] = False,
) -> None:
    pass


@app.command()
@with_load_options
def predict(
    model: ModelPath,
    rows: Annotated[str, Argument(help="CSV, Parquet or JSON Lines; - is standard input.")] = "-",
    out: Annotated[
        Path | None, Option("--out", "--output", "-o", help="Write here rather than to standard output.")
    ] = None,
    form: Annotated[
        Literal["csv", "tsv", "parquet", "jsonl"] | None,
        option("Result", "The format to write. By default, by the suffix of --out, or CSV.", "--format"),
    ] = None,
    raw: Annotated[bool, option("Result", "Give the score before the transform.", "--raw")] = False,
    proba: Annotated[bool, option("Result", "Give a probability for each class.", "--proba")] = False,
    classes: Annotated[bool, option("Result", "Add the predicted class.", "--classes", "--class")] = False,
    shap: Annotated[bool, option("Result", "Add SHAP values and their base.", "--shap")] = False,
    keep: Annotated[
        list[str] | None, option("Result", "Copy these input columns.", "--keep", "-k", metavar="A,B,...")
    ] = None,
    keep_all: Annotated[bool, option("Result", "Copy every input column.", "--keep-all")] = False,
    verbatim: Annotated[
        bool, option("Result", "Put no ' before CSV text that looks like a formula.", "--verbatim")
    ] = False,
    encoding: Annotated[str, option("Text input", "The text's encoding, such as cp1252.")] = "utf-8",
    decimal_comma: Annotated[bool, option("Text input", "Read 12,5 as 12.5.", "--decimal-comma")] = False,
    header: Annotated[
        bool | None,
        option("Text input", "Whether a CSV starts with names. Without, columns go by position."),
    ] = None,
    empty_rows: Annotated[
        Literal["score", "skip"] | None, option("Text input", "What to do with a row of bare separators.")
    ] = None,
    *,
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
@with_load_options
def info(
    model: ModelPath,
    as_json: Annotated[bool, Option("--json", help="Print everything as JSON.")] = False,
    *,
    options: LoadOptions,
) -> None:
    """Describe a model: its trainer, objective, size, features, labels and importance."""
    with needs("cli"):
        from leaves_py.cli.info import describe, show

    facts = describe(options.load(model), model)
    print(json.dumps(facts, indent=2)) if as_json else show(facts)


@app.command()
@with_load_options
def convert(
    model: ModelPath,
    out: Annotated[Path, Argument(metavar="OUT.leaves", help="The file to write.")],
    *,
    options: LoadOptions,
) -> None:
    """Write a .leaves file, which loads fastest and remembers the model options."""
    if model.suffix != ".leaves":
        _spare(out, model)
    options.load(model).save(out)


@app.command()
@with_load_options
def bench(
    model: ModelPath,
    rows: Annotated[
        str | None, Argument(help="Rows to score. By default, drawn round the thresholds.")
    ] = None,
    threads: Annotated[int, Option(min=1, help="Threads for both engines.")] = 1,
    seconds: Annotated[float, Option(min=0, help="Time to spend on each figure.")] = 0.2,
    trust_pickle: Annotated[
        bool, Option("--trust-pickle", help="Let the trainer load a pickle, which runs the code in it.")
    ] = False,
    *,
    options: LoadOptions,
) -> None:
    """Check the answers against the trainer, if it is installed, and show both speeds."""
    with needs("cli"):
        from leaves_py.cli.bench import run

    run(options.load(model), model, rows, threads, seconds, trust_pickle)


app.command()(serve)


def _spare(out: Path | None, *inputs: Path) -> None:
    for path in inputs:
        if out is not None and out.is_file() and path.is_file() and out.samefile(path):
            raise InputError(f"writing {out} would destroy an input; choose another name")
