"""The `leaves-py` command. Each subcommand imports what it needs when it runs."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

from leaves_py.errors import LeavesError
from leaves_py.runtime.extras import needs


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its status. An error is one line on standard error."""
    if arguments is None:  # the process is ours: spare it the last collection, which takes tens of ms
        atexit.register(gc.freeze)
    try:
        return _run(arguments)
    except BrokenPipeError:  # the reader has what it wants, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except LeavesError as error:
        return _fail(_with_flags(str(error)))
    except ImportError as error:
        return _fail(str(error))
    except Exception as error:
        if os.environ.get("LEAVES_PY_TRACEBACK"):
            raise
        return _fail(f"{type(error).__name__}: {error} (set LEAVES_PY_TRACEBACK=1 to see where)")


def _run(arguments: Sequence[str] | None) -> int:
    with needs("cli"):
        import click

    from leaves_py.cli.commands import app

    arguments = sys.argv[1:] if arguments is None else arguments
    try:  # not through Click's `main`, which has its own ideas about Ctrl-C and a closed pipe
        with app.make_context("leaves-py", list(arguments or ["--help"])) as context:
            app.invoke(context)
    except click.exceptions.Exit as end:
        return end.exit_code
    except click.ClickException as error:
        _fail(f"{error.format_message()} (see --help)")
        return 2
    return 0


def printable(text: object) -> str:
    """Text from a file, with anything that would steer a terminal spelled out."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(text))


def _with_flags(message: str) -> str:
    """Where the library's remedy is an argument, name the command's option for it."""
    flags = {
        "categories=": "--categories FILE.json",
        "feature_names=": "--feature-names",
        "unseen=": "--unseen",
        "raw=": "--raw",
    }
    return message + "".join(f" (here: {flag})" for argument, flag in flags.items() if argument in message)


def _fail(message: str) -> int:
    print(f"leaves-py: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
    return 1
