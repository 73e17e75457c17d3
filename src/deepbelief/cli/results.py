"""Writing a table of results."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deepbelief.archive import replacing
from deepbelief.cli.terminal import printable

_FORMULA = r"(?![+-]?[\d.,]+(?:[eE][+-]?\d+)?$)\s*[=+\-@]|[\t\r]"


def _inert(values: pd.Series, for_terminal: bool) -> pd.Series:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if values.dtype.kind in "biufM":
        return values
    text = values.astype("str")
    text = text.mask(text.astype(object).str.match(_FORMULA, na=False), "'" + text)
    return text.map(printable, na_action="ignore") if for_terminal else text


def require_format(path: Path | None) -> None:
    if path is not None and path.suffix.lower() in (".xlsx", ".xls", ".npz", ".json", ".html"):
        raise ValueError(
            f"Results cannot be written as {path.suffix}: use .csv, .tsv, .parquet or .npy."
        )


def write(table: pd.DataFrame, path: Path | None, header: bool = True) -> None:
    """Write in the format that the name's ending says, or CSV on standard output."""

    def write_text(target: Any, separator: str = ",") -> None:
        for_terminal = path is None and sys.stdout.isatty()
        safe = pd.concat([_inert(column, for_terminal) for _, column in table.items()], axis=1)
        names = _inert(pd.Series(table.columns, dtype=object), for_terminal).tolist()
        safe.to_csv(target, sep=separator, index=False, header=header and names)

    if path is None:
        write_text(sys.stdout)
        return
    suffixes = [suffix.lower() for suffix in path.suffixes]
    with replacing(path) as draft:
        if suffixes[-1:] == [".npy"]:
            values = table.to_numpy()
            with draft.open("wb") as file:
                np.save(file, values.astype(str) if values.dtype == object else values)
        elif suffixes[-1:] == [".parquet"]:
            table.to_parquet(draft, index=False)
        else:
            write_text(draft, "\t" if ".tsv" in suffixes[-2:] else ",")
