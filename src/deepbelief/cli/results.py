"""Writing a command's results."""

import sys
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from deepbelief.cli.files import Destination
from deepbelief.cli.inputs import source_of
from deepbelief.cli.terminal import printable
from deepbelief.coding.cells import text
from deepbelief.coding.schema.containers import as_frame, as_table
from deepbelief.data.tables import writing


def write(table: pd.DataFrame, output: Destination) -> None:
    """Write in the format that the name's ending says, or CSV on standard output."""
    if output.path is not None:
        output.write(partial(writing.write_table, table, output.path))
    elif sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):
        sys.stdout.writelines(
            writing.as_text(table, ",", printable if sys.stdout.isatty() else None)
        )
    else:  # Another program reads it, and perhaps this one, whatever the locale is.
        sys.stdout.buffer.writelines(piece.encode() for piece in writing.as_text(table, ","))


def write_rows(rows: Any, model: Any, output: Destination) -> None:
    """Write rows that a model made, in its columns' spellings where the format is text."""
    if isinstance(rows, np.ndarray) and rows.dtype != object and writing.is_array(output.path):
        output.write(partial(np.save, arr=rows))
        return
    table, columns = as_frame(as_table(rows)), model.columns_
    # Without a header, columns are known by their places, so the empty ones keep theirs.
    header = source_of(model).get("header", True)
    shown = columns.used.tolist() if header else range(columns.count)
    parts = {index: table.iloc[:, index] for index in shown}
    spelled = [index for index in parts if columns[index].spelling.pattern]
    cells = columns.cells(rows) if spelled else None
    for index in spelled:
        column, values = columns[index], columns[index].values(cells[:, index])  # type: ignore[index]
        if writing.is_text(output.path):
            parts[index] = pd.Series(text.write(values, column.spelling), dtype="str")
        elif column.kind == "number" and (values % 1 == 0).all() and np.abs(values).max() < 2**63:
            parts[index] = pd.Series(values.astype(np.int64))
    result = pd.DataFrame({columns.labels[index]: part for index, part in parts.items()})
    result.attrs["header"] = header
    write(result, output)
