"""`load`: from any source to a `Model`, and `unpack`: from a container to its parts."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from leaves_py.forest.ensemble import Ensemble
from leaves_py.model import Model
from leaves_py.readers.unpack.files import file_of, streamed
from leaves_py.runtime.lazy import importing

if TYPE_CHECKING:
    from leaves_py.readers.objects.parts import Part


def load(
    source: object,
    *,
    preprocess: object = None,
    dummies: Iterable[str] | None = None,
    feature_names: "Iterable[str] | os.PathLike[str] | Part | None" = None,
    target: object = None,
    classes: object = None,
    categories: Mapping[Any, Iterable[Any]] | None = None,
    unseen: Literal["missing", "error"] | None = None,
    missing: float | None = None,
) -> Model:
    """Load a model, ready to predict. No code in a file is ever run.

    Args:
        source: A path, bytes, a binary file object, a part from `unpack`, or a fitted booster, estimator,
            pipeline or wrapper. The format is found from the content. A dict, list, archive or directory
            may hold the model, if no transformer or second model is beside it.
        preprocess: Fitted transformers, as files, parts or objects, applied in order before the model.
            A dict ``{column: transformer}`` applies each to its column.
        dummies: The raw columns that `pandas.get_dummies` expanded.
        feature_names: Names for a model that was trained without any: a list, or a file or part with one.
        target: What was done to the target in training, which predictions undo: "log", "log1p", or a
            fitted scaler as a file, part or object.
        classes: A classifier's labels: a list or a fitted `LabelEncoder`, or a file or part with one.
        categories: For each feature name, its labels in training order, where the file holds none.
            ``range(n)`` says that the column holds plain codes.
        unseen: Whether a label not seen in training is "missing" or an "error". By default, the
            trainer's rule.
        missing: A number that also means "missing", in a pipeline's raw columns too. By default, the one
            in the file.

    Raises:
        ModelError: The model is damaged, unsupported or past a limit.
        InputError: An option does not fit the model.
        OSError: A file cannot be read.
    """
    return Model(
        read_ensemble(
            source,
            preprocess=preprocess,
            dummies=dummies,
            feature_names=feature_names,
            target=target,
            classes=classes,
            categories=categories,
            unseen=unseen,
            missing=missing,
        )
    )


def unpack(source: object) -> "dict[Any, Part]":
    """The parts of a dict, list, archive, directory, pipeline or wrapper, by key, position or name.

    The parts of any other object, such as one of the user's own class, are its attributes.

    It takes any source that `load` takes, runs no code and writes no file. A part is inert until it is
    given to `load`, as the source or in an option, or unpacked in turn.

    Raises:
        ModelError: The source is damaged, past a limit, or has no parts.
        OSError: A file cannot be read.
    """
    with importing:
        from leaves_py.readers.unpack import containers

    return containers.contents(containers.part_of(source))


def read_ensemble(source: object, **options: Any) -> Ensemble:
    """`load`, but for the model as data."""
    ensemble = streamed(source) or _read_whole(source)
    if given := {name: value for name, value in options.items() if value is not None}:
        with importing:
            from leaves_py.readers.options import with_load_options

        return with_load_options(ensemble, **given)
    return ensemble


def _read_whole(source: object) -> Ensemble:
    file = file_of(source)
    if file and file.holds != "objects":
        return file.model(keep=False)
    with importing:
        from leaves_py.readers.unpack import containers

    return containers.read(containers.part_of(file or source))
