"""The command line. Commands import the library only when they run, so that help is instant."""

import atexit
import gc
import logging
import os
import sys
import traceback
from typing import Any

import typer

from deepbelief.cli.commands import apply, fit, search, show
from deepbelief.cli.terminal import say, warnings_as_lines
from deepbelief.messages import InputError, command_line

_INTERNAL_ERROR = 70
"""EX_SOFTWARE in sysexits.h. A mistake in the input gives 1, and one in the options 2."""

app = typer.Typer(
    help="Deep belief networks, RBMs, autoencoders and NADE: raw data in, a trained model out.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _command in (
    show.demo, fit.fit, apply.predict, apply.evaluate, apply.transform, apply.score, apply.impute,
    apply.sample, show.report, search.search,
):  # fmt: skip
    app.command()(_command)


def _sentence(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None and error.strerror:
        return f"{os.fsdecode(error.filename)}: {error.strerror}."
    return " ".join(str(error).split()) or "out of memory."


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A user's mistake ends it with one sentence, and a bug with its traceback."""
    status: Any = 0
    if arguments is None:  # In a process of its own, don't sweep the libraries' objects in vain.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        # In a read-only home, Matplotlib makes do with a temporary folder, but says so each time.
        logging.getLogger("matplotlib").setLevel(logging.ERROR)
    try:
        with command_line(), warnings_as_lines():
            app(arguments, prog_name="deepbelief")
    except SystemExit as ending:
        status = ending.code
    except (OSError, InputError, ImportError, MemoryError) as error:
        say(f"Error: {_sentence(error)}")
        status = 1
    except Exception:
        for line in traceback.format_exc().splitlines():
            say(line)
        say("Internal error: this is a bug in deepbelief. Please report it with the lines above.")
        status = _INTERNAL_ERROR
    cluster = sys.modules.get("deepbelief.runtime.cluster")
    if status and cluster and cluster.is_joined():
        cluster.abandon(status)
    sys.exit(status)
