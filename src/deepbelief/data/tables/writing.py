"""Writing a table, in the format that its name says, so that it reads back the same."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from deepbelief.coding.cells import typed
from deepbelief.coding.cells.spelling import ArrowArray
from deepbelief.coding.schema import nested
from deepbelief.coding.schema.containers import into
from deepbelief.data.tables import formulas
from deepbelief.data.tables.decoding import COMPRESSIONS, OPENERS
from deepbelief.data.tables.parquet import SUFFIXES
from deepbelief.messages import InputError

_TEXT = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t", ".tab": "\t"}
_CELLS_AT_A_TIME = 2**20


def _endings(path: Path) -> tuple[str, str]:
    """The format's ending, and the compression's."""
    suffix = path.suffix.lower()
    if suffix in COMPRESSIONS:
        return Path(path.stem).suffix.lower(), suffix
    return suffix, ""


def is_text(path: Path | None) -> bool:
    return path is None or _endings(path)[0] in _TEXT


def is_array(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".npy"


def require_format(path: Path | None) -> None:
    if path is not None and not (is_text(path) or path.suffix.lower() in (*SUFFIXES, ".npy")):
        raise InputError(
            f"Results cannot be written as {''.join(_endings(path))}: use .csv or .tsv (also with "
            ".gz, .bz2, .xz or .zip after it), .parquet or .npy."
        )


def write_table(table: pd.DataFrame, name: Path, file: IO[bytes]) -> None:
    """Write to an open file, in the format of this name."""
    ending, compression = _endings(name)
    if ending in SUFFIXES:
        parquet.write_table(into("pyarrow", table), file)
    elif ending == ".npy":
        table = nested.spread(table)
        arrays = [typed.as_arrow(column) for _, column in table.items()]
        if all(dtype.kind in "biuf" for dtype in table.dtypes):
            np.save(file, np.column_stack([np.asarray(array) for array in arrays]))
        else:
            np.save(file, np.column_stack([np.asarray(_as_text(a)) for a in arrays]).astype(str))
    else:
        with ExitStack() as stack:
            if compression == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED))
                member = name.stem if ending else f"{name.stem}.csv"
                file = stack.enter_context(archive.open(member, "w", force_zip64=True))
            elif compression:
                file = stack.enter_context(OPENERS[compression](file, "wb"))
            for piece in as_text(table, _TEXT[ending]):
                file.write(piece.encode())


def _as_text(array: ArrowArray) -> ArrowArray:
    """Where no other number proves the point, 4.125 becomes 4.1250, lest it be read as 4125."""
    text = typed.as_text(array).fill_null("")
    if not (pa.types.is_floating(array.type) or pa.types.is_decimal(array.type)):
        return text
    for part in (text[:100], text):
        doubtful = pc.match_substring_regex(part, r"^-?[1-9]\d{0,2}\.\d{3}$")
        if pc.any(pc.and_not(pc.match_substring(part, "."), doubtful)).as_py():
            return text
    return pc.if_else(doubtful, pc.utf8_replace_slice(text, 99, 99, "0"), text)


def as_text(
    table: pd.DataFrame, separator: str, shown: Callable[[str], str] | None = None
) -> Iterator[str]:
    """Delimited text, in pieces. ``shown`` is applied to each cell of text.

    ``attrs["header"]`` may turn the header off. ``attrs["verbatim"]`` says that the text came from
    such a file as it stands, so that only what could do harm is altered.
    """
    table = nested.spread(table)
    lenient, alone = table.attrs.get("verbatim", False), table.shape[1] == 1
    # In a single column, anything that could be taken for a separator is quoted.
    special = r'[",;|\t\r\n ]|^$' if alone else rf'["{separator}\r\n]'

    def cells(array: ArrowArray) -> ArrowArray:
        is_number = pa.types.is_floating(array.type) or pa.types.is_integer(array.type)
        text = _as_text(array)
        if is_number and not alone:
            return text
        if shown is not None:
            text = pa.array(map(shown, text.to_pylist()), text.type)
        text = text if is_number else formulas.guarded(text, lenient)
        quote, nothing = (pa.scalar(each, text.type) for each in ('"', ""))
        quoted = pc.binary_join_element_wise(
            quote, pc.replace_substring(text, '"', '""'), quote, nothing
        )
        return pc.if_else(pc.match_substring_regex(text, special), quoted, text)

    if table.attrs.get("header", True):
        names = pa.array(map(str, table.columns), pa.large_string())
        yield separator.join(cells(names).to_pylist()) + "\n"
    arrays = [cells(typed.as_arrow(column)) for _, column in table.items()]
    step = max(1, _CELLS_AT_A_TIME // len(arrays))
    for start in range(0, len(table), step):
        parts = [array[start : start + step] for array in arrays]
        rows = pc.binary_join_element_wise(*parts, pa.scalar(separator, pa.large_string()))
        yield "\n".join(rows.to_pylist()) + "\n"
