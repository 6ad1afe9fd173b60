"""What the command says on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from leaves_py.errors import LeavesError

# The library's remedies are Python arguments. These are the same ones, as the command takes them.
REMEDIES = {
    "categories": (
        "Pass --categories FILE.json, with the labels in training order or a count of plain codes: "
        '{"city": ["oslo", "rome"], "zone": 12}'
    ),
    "dummies": "If get_dummies made them, name the raw columns with --dummies A,B,...",
    "feature_names": "Name the features with --feature-names A,B,...",
    "unseen": "To score it as missing, pass --unseen missing",
    "unpack": "Name each part as FILE::NAME, such as: bundle.pkl::model --preprocess bundle.pkl::scaler",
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
        raise type(error)(f"{file}: {worded(error)}") from None


def printable(text: object) -> str:
    """Text from a file, with anything that would steer a terminal spelled out."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(text))


def say(message: str) -> None:
    print(f"leaves-py: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
