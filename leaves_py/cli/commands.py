"""The subcommands' arguments and help."""

import codecs
import json
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option, Typer

from leaves_py.errors import InputError, LeavesError, ModelError
from leaves_py.loading import load
from leaves_py.model import Model
from leaves_py.model.outputs import Output
from leaves_py.runtime.extras import needs

app = Typer(
    help="Fast, exact scoring of XGBoost, LightGBM, scikit-learn and CatBoost models.",
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _option(panel: str, text: str, *names: str, **settings: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **settings)


ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A trainer's model file, or a .leaves file.")]
FeatureNames = Annotated[
    str | None, _option("Model", "Names for a model trained without any.", metavar="A,B,...")
]
Categories = Annotated[
    Path | None,
    _option("Model", "A JSON file of each feature's labels in training order, or a count of plain codes."),
]
Unseen = Annotated[
    Literal["missing", "error"] | None, _option("Model", "What a label not seen in training is.")
]
Missing = Annotated[float | None, _option("Model", "A number that also means missing.")]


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
def predict(
    model: ModelPath,
    rows: Annotated[str, Argument(help="CSV, Parquet or JSON Lines; - is standard input.")] = "-",
    out: Annotated[
        Path | None, Option("--out", "--output", "-o", help="Write here rather than to standard output.")
    ] = None,
    form: Annotated[
        Literal["csv", "tsv", "parquet", "jsonl"] | None,
        _option("Result", "The format to write. By default, by the suffix of --out, or CSV.", "--format"),
    ] = None,
    raw: Annotated[bool, _option("Result", "Give the score before the transform.", "--raw")] = False,
    proba: Annotated[bool, _option("Result", "Give a probability for each class.", "--proba")] = False,
    classes: Annotated[bool, _option("Result", "Add the predicted class.", "--classes", "--class")] = False,
    shap: Annotated[bool, _option("Result", "Add SHAP values and their base.", "--shap")] = False,
    keep: Annotated[
        list[str] | None, _option("Result", "Copy these input columns.", "--keep", "-k", metavar="A,B,...")
    ] = None,
    keep_all: Annotated[bool, _option("Result", "Copy every input column.", "--keep-all")] = False,
    verbatim: Annotated[
        bool, _option("Result", "Put no ' before CSV text that looks like a formula.", "--verbatim")
    ] = False,
    encoding: Annotated[str, _option("Text input", "The text's encoding, such as cp1252.")] = "utf-8",
    decimal_comma: Annotated[bool, _option("Text input", "Read 12,5 as 12.5.", "--decimal-comma")] = False,
    header: Annotated[
        bool | None,
        _option("Text input", "Whether a CSV starts with names. Without, columns go by position."),
    ] = None,
    empty_rows: Annotated[
        Literal["score", "skip"] | None, _option("Text input", "What to do with a row of bare separators.")
    ] = None,
    feature_names: FeatureNames = None,
    categories: Categories = None,
    unseen: Unseen = None,
    missing: Missing = None,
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
        model=_load(model, feature_names, categories, unseen, missing),
        keep=tuple(keep or ()),
        keep_all=keep_all,
        encoding=encoding,
        decimal_comma=decimal_comma,
        header=header,
        empty_rows=empty_rows,
        allow_near_labels=unseen is not None,
    )
    run(rows, reading, [output for output, chosen in wanted.items() if chosen], out, form, verbatim)


@app.command()
def info(
    model: ModelPath, as_json: Annotated[bool, Option("--json", help="Print everything as JSON.")] = False
) -> None:
    """Describe a model: its trainer, objective, size, features, labels and importance."""
    with needs("cli"):
        from leaves_py.cli.info import describe, show

    facts = describe(_load(model), model)
    print(json.dumps(facts, indent=2)) if as_json else show(facts)


@app.command()
def convert(
    model: ModelPath,
    out: Annotated[Path, Argument(metavar="OUT.leaves", help="The file to write.")],
    feature_names: FeatureNames = None,
    categories: Categories = None,
    unseen: Unseen = None,
    missing: Missing = None,
) -> None:
    """Write a .leaves file, which loads fastest and remembers the model options."""
    if model.suffix != ".leaves":
        _spare(out, model)
    _load(model, feature_names, categories, unseen, missing).save(out)


@app.command()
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
    feature_names: FeatureNames = None,
    categories: Categories = None,
) -> None:
    """Check the answers against the trainer, if it is installed, and show both speeds."""
    with needs("cli"):
        from leaves_py.cli.bench import run

    run(_load(model, feature_names, categories), model, rows, threads, seconds, trust_pickle)


@app.command()
def serve(
    models: Annotated[list[Path], Argument(metavar="MODEL...", help="Each is named by its file's stem.")],
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free port.")] = 8000,
    workers: Annotated[int, Option(min=1, max=1024, help="Processes, which share the models.")] = 1,
    max_body_mb: Annotated[int, Option(min=1, help="Refuse a request larger than this many MiB.")] = 32,
) -> None:
    """Serve models over HTTP: plain JSON rows and the Open Inference Protocol."""
    from leaves_py import serving

    paths: dict[str, Path] = {}
    for path in models:
        name = Path(path.name.removesuffix(".gz")).stem
        if name in paths:
            raise InputError(f"{paths[name]} and {path} would both be named {name!r}; rename one")
        paths[name] = path
    loaded = {name: _load(path) for name, path in paths.items()}
    serving.serve(loaded, host=host, port=port, workers=workers, max_body_bytes=max_body_mb << 20)


def _spare(out: Path | None, *inputs: Path) -> None:
    for path in inputs:
        if out is not None and out.is_file() and path.is_file() and out.samefile(path):
            raise InputError(f"writing {out} would destroy an input; choose another name")


def _load(
    path: Path,
    feature_names: str | None = None,
    categories: Path | None = None,
    unseen: Literal["missing", "error"] | None = None,
    missing: float | None = None,
) -> Model:
    names = None if feature_names is None else [name.strip() for name in feature_names.split(",")]
    labels = None if categories is None else _read_categories(categories)
    try:
        return load(path, feature_names=names, categories=labels, unseen=unseen, missing=missing)
    except LeavesError as error:
        raise ModelError(f"{path}: {error}") from None


def _read_categories(path: Path) -> dict[str, Any]:
    form = 'it should look like {"city": ["oslo", "rome"], "zone": 12}'
    try:
        found = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}); {form}") from None
    if not isinstance(found, dict) or not all(type(labels) in (list, int) for labels in found.values()):
        raise InputError(f"{path} does not give labels by feature; {form}")
    return {name: range(labels) if isinstance(labels, int) else labels for name, labels in found.items()}
