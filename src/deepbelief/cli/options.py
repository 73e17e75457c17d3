"""Arguments and options that several commands share."""

import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

Data = Annotated[
    str,
    Argument(
        help="A table, .npy or .npz file, idx or image folder, data set name, or - for stdin."
    ),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that fit wrote.")]
Output = Annotated[
    Path | None,
    Option("--output", "-o", help="A .csv, .tsv, .parquet or .npy file; by default CSV on stdout."),
]
Force = Annotated[bool, Option("--force", help="Replace the output file if it exists.")]
Keep = Annotated[
    list[str] | None,
    Option("--id", "--keep", help="Copy this column to the output. May be repeated."),
]
Target = Annotated[
    list[str] | None,
    Option(help="The column to predict: a name, a number from 1, or 'last'. May be repeated."),
]
Labels = Annotated[str | None, Option(help="A file with the targets, if DATA lacks them.")]
Prior = Annotated[
    str | None, Option(help="A table with a row for each row of DATA and a column for each class.")
]
Seed = Annotated[int | None, Option(min=0, help="The same seed gives the same result.")]
Device = Annotated[Literal["auto", "cpu", "gpu"], Option(help="Where to compute.")]


def _reading_options(
    encoding: Annotated[str, Option(help="Of a text file.")] = "utf-8",
    separator: Annotated[str | None, Option(help="One character, 'tab' or 'space'.")] = None,
    decimal: Annotated[str | None, Option(help="The decimal mark: '.' or ','.")] = None,
    header: Annotated[bool | None, Option(help="Whether a row names the columns.")] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")
    ] = None,
    sheet: Annotated[str | None, Option(help="A workbook's sheet, by name or number.")] = None,
) -> None:
    """The signature that ``reads_tables`` adds to a command."""


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's ``reading`` parameter by the options that say how to read a table."""
    added = inspect.signature(_reading_options).parameters
    own = inspect.signature(command).parameters

    @functools.wraps(command)
    def with_options(**values: Any) -> None:
        from deepbelief.data.tables import ReadOptions

        command(reading=ReadOptions(**{name: values.pop(name) for name in added}), **values)

    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for parameter in (*own.values(), *added.values())
        if parameter.name != "reading"
    ]
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters
    }
    return with_options


def require_writable(path: Path | None, force: bool) -> None:
    """Refuse, before any work is done, an output that would be lost or would destroy a file."""
    if path is None:
        return
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file; name a file for the output.")
    if path.exists() and not force:
        raise ValueError(f"{path} exists; name another output, or add --force to replace it.")
    if not os.access(path.resolve().parent, os.W_OK | os.X_OK):
        raise ValueError(f"The folder of {path} does not exist or cannot be written to.")


def cache_compiled_code() -> None:
    """Let later commands reuse what this one compiles, unless the user set JAX's cache up."""
    import jax

    from deepbelief.data.datasets import cache_folder

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
