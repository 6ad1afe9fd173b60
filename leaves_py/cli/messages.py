"""What the command says on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from leaves_py.errors import LeavesError

# The library's remedies are Python arguments. These are the same ones, as the command takes them.
REMEDIES = {
    "background": "Only the library explains such a model, with explain(background=)",
    "categories": (
        "Pass --categories FILE.json, with the labels in training order or a count of plain codes: "
        '{"city": ["oslo", "rome"], "zone": 12}'
    ),
    "dummies": "If get_dummies made them, name the raw columns with --dummies A,B,...",
    "feature_names": "Name the features with --feature-names A,B,...",
    "predict": "Leave out --proba and --classes",
    "predict_class": "Pass --classes, without --proba",
    "preprocess": "Give it as --preprocess [COLUMN=]FILE or, for the target, as --class-labels or --target",
    "raw": "Pass --raw, without --proba",
    "unseen": "To score it as missing, pass --unseen missing",
    "unpack": (
        "Choose among what `leaves-py parts FILE` lists, as in FILE::model --preprocess FILE::scaler, "
        "and do the steps that you leave out yourself"
    ),
}


def worded(error: LeavesError) -> str:
    if error.remedy and error.option in REMEDIES:
        return f"{error.cause}. {REMEDIES[error.option]}"
    return str(error)


@contextmanager
def naming(file: object) -> Iterator[None]:
    """Begin the message of any error in the block with the file's name, unless that is None."""
    try:
        yield
    except LeavesError as error:
        if file is None:
            raise
        raise error.within(str(file)) from None


def printable(text: object) -> str:
    """Text from a file, with anything that would steer a terminal spelled out."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(text))


def say(message: str) -> None:
    print(f"leaves-py: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
