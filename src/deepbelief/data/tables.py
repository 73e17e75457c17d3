"""Read a table from text, Excel or Parquet into columns of numbers, dates and categories."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from deepbelief.data import spellings, storage
from deepbelief.data.cells import name_key, parse_column, refuse_unsettled_mark
from deepbelief.data.formats import (
    DEFAULT_OPTIONS,
    RawCells,
    ReadOptions,
    known_names,
    read_cells,
    to_disk,
)

_TOTAL_LABELS = {"total", "totals", "grand total", "sum"}


def read_table(path: str | Path, options: ReadOptions = DEFAULT_OPTIONS) -> pd.DataFrame:
    """Read a table.

    Parameters
    ----------
    path : str or Path
        Delimited text (plain, .gz, .bz2, .xz or .zip), an Excel workbook, a Parquet file, or
        "-" for text on standard input.
    options : ReadOptions

    Returns
    -------
    DataFrame
        Columns of float64, datetime64 or ``str``. Those without a name are called "1", "2", ...
        after their position. ``attrs["header"]`` says whether the file names its columns.

    Raises
    ------
    ValueError
        If the file is damaged, or can be read in two ways.
    OSError
        If it cannot be opened.
    """
    cells = read_cells(path, options)
    columns = _named_columns(cells, options)
    index = cells.columns[0].index
    # Each column's text can then be freed as soon as it is converted.
    cells.columns.clear()
    _convert(columns, options, cells.separator)
    frame = pd.DataFrame({name: c.array for name, c in columns.items()}, copy=False)
    _refuse_totals(frame, f"{index.name or 'row'} {index[-1]}")
    frame.attrs["header"] = cells.names is not None
    return frame


def _named_columns(cells: RawCells, options: ReadOptions) -> dict[str, pd.Series]:
    known, matters = known_names(options), _is_parsed(options)
    columns: dict[str, pd.Series] = {}
    seen: set[str] = set()
    for position, column in enumerate(cells.columns, 1):
        given = " ".join(cells.names[position - 1].split()) if cells.names else ""
        name = given or str(position)
        # Separators at the ends of lines leave a column with neither name nor values.
        spare = not given and name not in known and (cells.names or position == len(cells.columns))
        if spare and position > 1 and (_as_text(column).str.strip() == "").all():
            continue
        if name_key(name) in seen and matters(name):
            raise ValueError(f"Two columns are named {name!r}; rename or remove one of them.")
        while name_key(name) in seen:
            name = f"{name} ({position})"
        seen.add(name_key(name))
        columns[name] = column.rename(name)
    return columns


def _is_parsed(options: ReadOptions) -> Callable[[str], bool]:
    raw = set(map(name_key, options.raw))
    only = None if options.only is None else set(map(name_key, options.only))
    return lambda name: name_key(name) not in raw and (only is None or name_key(name) in only)


def _as_text(column: pd.Series) -> pd.Series:
    return column.astype("str").fillna("")


def _text_cells(column: pd.Series) -> pd.Series:
    """Return the cells that the file holds as text, since typed ones have no spelling."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype("str")
    if column.dtype == object:
        return column[[isinstance(cell, str) for cell in column]].astype("str")
    return pd.Series([], dtype="str")


def _convert(columns: dict[str, pd.Series], options: ReadOptions, separator: str | None) -> None:
    """Parse the columns in place, letting those with a clear spelling settle the others."""
    kinds = {name_key(name): kind for name, kind in options.kinds.items()}
    is_parsed = _is_parsed(options)
    marks: dict[str, str | None] = {}
    orders: dict[str, bool | None] = {}
    for name in filter(is_parsed, columns):
        text, kind = _text_cells(columns[name]), kinds.get(name_key(name))
        sample = text[text != ""].dropna().head(200).str.strip()
        if kind in (None, "number") and spellings.looks_like_number(sample).mean() >= 0.25:
            marks[name] = options.decimal or spellings.decimal_mark(text)
        elif kind in (None, "date") and spellings.looks_like_date(sample).mean() >= 0.25:
            orders[name] = spellings.day_comes_first(text.str.strip())
    file_marks = set(marks.values()) - {None}
    file_orders = set(orders.values()) - {None}

    for name, column in columns.items():
        if not is_parsed(name):
            columns[name] = _as_text(column)
            continue
        decimal, day_first = options.decimal or marks.get(name), options.day_first
        if name in marks and decimal is None:
            if len(file_marks) == 1:
                (decimal,) = file_marks
            elif file_marks or separator == ";":
                # Semicolons come from countries where 1.234 is a whole number.
                refuse_unsettled_mark(_text_cells(column).str.strip(), ".")
        if day_first is None and name in orders and orders[name] is None and len(file_orders) == 1:
            (day_first,) = file_orders
        kind = kinds.get(name_key(name))
        column = parse_column(column, kind, decimal=decimal, day_first=day_first)
        columns[name] = to_disk(column) if storage.is_large((len(column), len(columns))) else column


def _refuse_totals(frame: pd.DataFrame, place: str) -> None:
    labels = (name_key(cell).rstrip(":") for cell in frame.iloc[-1])
    if len(frame) < 3 or _TOTAL_LABELS.isdisjoint(labels):
        return
    numbers = frame.select_dtypes("number")
    last = numbers.iloc[-1]
    if (np.isclose(numbers.iloc[:-1].sum(), last, rtol=1e-3) & (last != 0)).any():
        raise ValueError(f"The table ends with totals in {place}; remove that row.")
