"""The command line. Commands import the library only when they run, so that help is instant."""

import os
import sys

import typer

from deepbelief.cli import apply, fit, show
from deepbelief.cli.terminal import say

app = typer.Typer(
    help="Deep belief networks, RBMs, autoencoders and NADE: raw data in, a trained model out.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _command in (
    show.demo, fit.fit, apply.predict, apply.evaluate, apply.transform, apply.score, apply.impute,
    apply.sample, show.report,
):  # fmt: skip
    app.command()(_command)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A user's mistake ends it with one sentence and a non-zero status."""
    try:
        app(arguments, prog_name="deepbelief")
    except OSError as error:
        named = error.filename is not None and error.strerror
        say(
            f"Error: {os.fsdecode(error.filename)}: {error.strerror}."
            if named
            else f"Error: {error}"
        )
        sys.exit(1)
    except (ValueError, ImportError, MemoryError) as error:
        say(f"Error: {' '.join(str(error).split()) or 'out of memory.'}")
        sys.exit(1)
