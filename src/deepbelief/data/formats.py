"""The names and the unparsed cells of a table in text, Excel or Parquet."""

import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pyarrow import parquet

from deepbelief.data import layout, storage
from deepbelief.data.cells import Kind, name_key
from deepbelief.data.delimited import open_rows


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. What is left as None is worked out from the file.

    Column names match whatever their letter case and stray spaces, and those that the file
    lacks are ignored.

    Attributes
    ----------
    encoding : str
        Of a text file. A byte-order mark is accepted.
    separator : str, optional
        One character, "tab" or "space" (any run of spaces and tabs).
    decimal : {".", ","}, optional
        The decimal mark.
    header : bool, optional
        Whether a row names the columns.
    day_first : bool, optional
        Whether 01/02/2024 is in February.
    sheet : str or int, optional
        A workbook's sheet, by name or counted from 1. Needed if several hold tables.
    kinds : mapping of str to {"number", "category", "date"}
        Columns whose kind is known.
    only : collection of str, optional
        The columns that matter. The others are kept as text and cause no error.
    raw : collection of str
        Columns to keep as text, exactly as written.
    """

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    day_first: bool | None = None
    sheet: str | int | None = None
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    only: Collection[str] | None = None
    raw: Collection[str] = ()


DEFAULT_OPTIONS = ReadOptions()


class RawCells(NamedTuple):
    names: list[str] | None
    columns: list[pd.Series]
    separator: str | None = None


def read_cells(path: str | Path, options: ReadOptions) -> RawCells:
    """Read by the ending of the name; "-" is text on standard input."""
    file = None if str(path) == "-" else Path(path)
    if file is not None and not file.exists():
        raise FileNotFoundError(f"There is no file {file}; check the path.")
    suffix = file.suffix.lower() if file else ""
    if file and suffix in (".xlsx", ".xlsm", ".xls"):
        cells = _read_workbook(file, options)
    elif file and suffix in (".parquet", ".pq"):
        cells = _read_parquet(file)
    else:
        cells = _read_text(file, options)
    if not cells.columns or cells.columns[0].empty:
        raise ValueError(f"{file or 'Standard input'} has no rows of data; check the export.")
    return cells


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Turn whatever a format's library raises on a damaged file into one ValueError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        raise ValueError(f"{path} is damaged or is not {what}; export or copy it again.") from error


def known_names(options: ReadOptions) -> set[str]:
    return {name_key(name) for name in chain(options.kinds, options.only or (), options.raw)}


def _read_text(path: Path | None, options: ReadOptions) -> RawCells:
    with open_rows(path, options.encoding, options.separator) as (rows, separator):
        head = list(islice(rows, layout.HEAD_ROWS))
        if not head:
            return RawCells(None, [])
        at = layout.find_header(head, options.header, known_names(options))
        if at is None:
            width = layout.usual_width(head)
            return RawCells(None, layout.gather_columns(chain(head, rows), width, width), separator)
        names, body = head[at].cells, chain(head[layout.first_data_row(head, at) :], rows)
        columns = layout.gather_columns(body, len(names), layout.extent(names))
        return RawCells(names, columns, separator)


def _read_workbook(path: Path, options: ReadOptions) -> RawCells:
    with reading(path, "an Excel workbook"):
        book = pd.ExcelFile(path)
    with book:
        sheet = _choose_sheet(book, path, options.sheet)
        with reading(path, "an Excel workbook"):
            grid = book.parse(sheet, header=None, dtype=object, na_filter=False)
    grid.index = pd.RangeIndex(1, len(grid) + 1, name="row")
    written = grid.map(lambda cell: bool(str(cell).strip())).astype(bool)
    # A table may start anywhere on its sheet.
    grid = grid.loc[written.any(axis=1), written.any(axis=0).cummax()]
    if grid.empty:
        return RawCells(None, [])
    head = [
        layout.Row(number, [str(cell) for cell in cells])
        for number, *cells in grid.head(layout.HEAD_ROWS).itertuples(name=None)
    ]
    at = layout.find_header(head, options.header, known_names(options))
    body = grid if at is None else grid.iloc[layout.first_data_row(head, at) :]
    return RawCells(None if at is None else head[at].cells, [body[label] for label in body])


def _choose_sheet(book: pd.ExcelFile, path: Path, wanted: str | int | None) -> str:
    names = book.sheet_names
    if wanted is not None:
        sheets = {str(number): name for number, name in enumerate(names, 1)}
        sheets |= {name_key(name): name for name in names}
        if name_key(wanted) not in sheets:
            raise ValueError(f"{path} has no sheet {wanted!r}; give --sheet one of {names}.")
        return sheets[name_key(wanted)]
    with reading(path, "an Excel workbook"):
        tops = {name: book.parse(name, header=None, nrows=layout.HEAD_ROWS) for name in names}
        fullest = max(names, key=lambda name: tops[name].count().sum())
    # A cover sheet has lines of text, but no rows of several cells.
    tables = [name for name in names if (tops[name].count(axis=1) > 1).sum() > 1]
    if len(tables) > 1:
        raise ValueError(f"{path} has tables on the sheets {tables}; choose one with --sheet.")
    return tables[0] if tables else fullest


def _read_parquet(path: Path) -> RawCells:
    def read(names: list[str] | None) -> pd.DataFrame:
        # Nullable integers keep long identifiers exact.
        frame = pd.read_parquet(path, columns=names, dtype_backend="numpy_nullable")
        frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
        return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))

    with reading(path, "a Parquet file"):
        schema, size = parquet.read_schema(path), parquet.read_metadata(path)
        large = storage.is_large((size.num_rows, size.num_columns))
        frame = read([] if large else None)  # Of a large file, this is only the index.
    columns = [column for _, column in frame.items()]
    indices = (schema.pandas_metadata or {}).get("index_columns", [])
    for name in (name for name in schema.names if large and name not in indices):
        with reading(path, "a Parquet file"):
            column = read([name]).iloc[:, -1]
        columns.append(to_disk(column))
    columns = [c.map(_without_bytes) if c.dtype == object else c for c in columns]
    return RawCells([str(column.name) for column in columns], columns)


def to_disk(column: pd.Series) -> pd.Series:
    """Move a column of numbers or dates out of memory."""
    values = column.array
    if isinstance(values, pd.arrays.IntegerArray | pd.arrays.FloatingArray):
        parts = values.to_numpy(values.dtype.numpy_dtype, na_value=0), values.isna()
        values = type(values)(*(storage.to_disk(part, part.dtype) for part in parts))
    elif isinstance(column.dtype, np.dtype) and column.dtype.kind in "fM":
        values = storage.to_disk(column.to_numpy(), column.dtype)
    return pd.Series(values, index=column.index, name=column.name, copy=False)


def _without_bytes(cell: object) -> object:
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else cell
