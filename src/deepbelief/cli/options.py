"""Arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

if TYPE_CHECKING:
    from deepbelief.data.formats import ReadOptions

Command = Callable[..., None]
type Reading = "ReadOptions"  # What ``reads_tables`` hands to a command.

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
NewModel = Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")]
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


def grouped(name: str, build: Callable[..., Any]) -> Callable[[Command], Command]:
    """Replace a command's parameter by those of ``build``, and hand it what that makes of them."""
    added = inspect.signature(build).parameters

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_options(**values: Any) -> None:
            group = build(**{option: values.pop(option) for option in added})
            command(**{name: group}, **values)

        parameters = [
            part.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for own in inspect.signature(command).parameters.values()
            for part in (added.values() if own.name == name else [own])
        ]
        with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {part.name: part.annotation for part in parameters}
        return with_options

    return decorate


def _read_options(
    encoding: Annotated[str, Option(help="Of a text file.")] = "utf-8",
    separator: Annotated[str | None, Option(help="One character, 'tab' or 'space'.")] = None,
    decimal: Annotated[str | None, Option(help="The decimal mark: '.' or ','.")] = None,
    header: Annotated[bool | None, Option(help="Whether a row names the columns.")] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")
    ] = None,
    sheet: Annotated[str | None, Option(help="A workbook's sheet, by name or number.")] = None,
    missing: Annotated[
        list[str] | None,
        Option(metavar="VALUE", help="A value that stands for an empty cell. May be repeated."),
    ] = None,
) -> Reading:
    from deepbelief.data.formats import ReadOptions

    return ReadOptions(
        encoding, separator, decimal, header, day_first, sheet, missing=missing or ()
    )


reads_tables = grouped("reading", _read_options)
