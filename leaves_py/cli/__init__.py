"""The `leaves-py` command. Each subcommand imports what it needs when it runs."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

from leaves_py.cli.messages import say, worded
from leaves_py.errors import LeavesError
from leaves_py.runtime.extras import needs


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its status. An error is one line on standard error."""
    if arguments is None:  # the process is ours: spare it the collections that imports and the exit bring
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own clears whole huge pages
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
        return _fail(worded(error))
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
        sys.stdout.flush()
    except click.exceptions.Exit as end:
        return end.exit_code
    except click.ClickException as error:
        say(f"{error.format_message()} (see --help)")
        return 2
    return 0


def _fail(message: str) -> int:
    say(message)
    return 1
