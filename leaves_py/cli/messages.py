"""What the command says on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from leaves_py.errors import InputError, LeavesError

# The library's remedies are Python arguments. These are the same ones, as the command takes them.
REMEDIES = {
    "categories": (
        "Pass --categories FILE.json, with the labels in training order or a count of plain codes: "
        '{"city": ["oslo", "rome"], "zone": 12}'
    ),
    "feature_names": "Name the features with --feature-names A,B,...",
    "unseen": "To score it as missing, pass --unseen missing",
}


def worded(error: LeavesError) -> str:
    remedy = REMEDIES.get(getattr(error, "option", None) or "")
    return f"{error}. {remedy}" if remedy else str(error)


@contextmanager
def naming(file: object) -> Iterator[None]:
    """Begin the message of any error in the block with the file's name, unless that is None."""
    try:
        yield
    except LeavesError as error:
        if file is None:
            raise
        raise InputError(f"{file}: {worded(error)}") from None


def printable(text: object) -> str:
    """Text from a file, with anything that would steer a terminal spelled out."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(text))


def say(message: str) -> None:
    print(f"leaves-py: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
