"""Read a table from text, Excel or Parquet into columns of numbers, dates and categories."""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pyarrow import parquet

from deepbelief.data import layout, spellings, storage
from deepbelief.data.cells import Kind, name_key, parse_column, refuse_unsettled_mark
from deepbelief.data.delimited import open_rows

_TOTAL_LABELS = {"total", "totals", "grand total", "sum"}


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


class _Cells(NamedTuple):
    names: list[str] | None
    columns: list[pd.Series]
    separator: str | None = None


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
    columns = _named_columns(cells, options)
    index = cells.columns[0].index
    # Each column's text can then be freed as soon as it is converted.
    cells.columns.clear()
    _convert(columns, options, cells.separator)
    frame = pd.DataFrame({name: c.array for name, c in columns.items()}, copy=False)
    _refuse_totals(frame, f"{index.name or 'row'} {index[-1]}")
    frame.attrs["header"] = cells.names is not None
    return frame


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


def _known_names(options: ReadOptions) -> set[str]:
    return {name_key(name) for name in chain(options.kinds, options.only or (), options.raw)}


def _read_text(path: Path | None, options: ReadOptions) -> _Cells:
    with open_rows(path, options.encoding, options.separator) as (rows, separator):
        head = list(islice(rows, layout.HEAD_ROWS))
        if not head:
            return _Cells(None, [])
        at = layout.find_header(head, options.header, _known_names(options))
        if at is None:
            width = layout.usual_width(head)
            return _Cells(None, layout.gather_columns(chain(head, rows), width, width), separator)
        names, body = head[at].cells, chain(head[layout.first_data_row(head, at) :], rows)
        columns = layout.gather_columns(body, len(names), layout.extent(names))
        return _Cells(names, columns, separator)


def _read_workbook(path: Path, options: ReadOptions) -> _Cells:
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
        return _Cells(None, [])
    head = [
        layout.Row(number, [str(cell) for cell in cells])
        for number, *cells in grid.head(layout.HEAD_ROWS).itertuples(name=None)
    ]
    at = layout.find_header(head, options.header, _known_names(options))
    body = grid if at is None else grid.iloc[layout.first_data_row(head, at) :]
    return _Cells(None if at is None else head[at].cells, [body[label] for label in body])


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


def _read_parquet(path: Path) -> _Cells:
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
        columns.append(_to_disk(column))
    columns = [c.map(_without_bytes) if c.dtype == object else c for c in columns]
    return _Cells([str(column.name) for column in columns], columns)


def _to_disk(column: pd.Series) -> pd.Series:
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


def _named_columns(cells: _Cells, options: ReadOptions) -> dict[str, pd.Series]:
    known, matters = _known_names(options), _is_parsed(options)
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
        columns[name] = (
            _to_disk(column) if storage.is_large((len(column), len(columns))) else column
        )


def _refuse_totals(frame: pd.DataFrame, place: str) -> None:
    labels = (name_key(cell).rstrip(":") for cell in frame.iloc[-1])
    if len(frame) < 3 or _TOTAL_LABELS.isdisjoint(labels):
        return
    numbers = frame.select_dtypes("number")
    last = numbers.iloc[-1]
    if (np.isclose(numbers.iloc[:-1].sum(), last, rtol=1e-3) & (last != 0)).any():
        raise ValueError(f"The table ends with totals in {place}; remove that row.")
