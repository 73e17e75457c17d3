"""Read a table from text, Excel or Parquet into columns of numbers, dates and categories."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Literal

import pandas as pd

from deepbelief.coding.cells import typed
from deepbelief.coding.cells.categories import name_key
from deepbelief.coding.cells.spelling import CellError, Spelling
from deepbelief.coding.cells.table import Source, attach_spellings, read_columns, with_habits
from deepbelief.coding.cells.text import Settled
from deepbelief.coding.schema import nested
from deepbelief.coding.schema.containers import natural
from deepbelief.data.formats import DEFAULT_OPTIONS, RawTable, ReadOptions
from deepbelief.data.tables import layout, parquet, stray_rows, workbooks
from deepbelief.data.tables.delimited import read_delimited
from deepbelief.messages import InputError, quoted
from deepbelief.rows import storage

Form = Literal["values", "typed", "written"]


def read_table(
    path: str | Path,
    options: ReadOptions = DEFAULT_OPTIONS,
    form: Form = "values",
    keep_text: Callable[[list[str]], Collection[str]] = lambda names: (),
) -> pd.DataFrame:
    """Read a table.

    Parameters
    ----------
    path : str or Path
        Delimited text (plain, .gz, .bz2, .xz or .zip), an Excel workbook, a Parquet file or a
        folder of them, or "-" for text on standard input.
    options : ReadOptions
    form : {"values", "typed", "written"}
        "values" gives columns of float64, datetime64, timedelta64 or ``str``. With "typed", those
        that have a type in the file keep it. With "written", text stays as it is too.
    keep_text : function
        From all names, picks the columns whose text stays as it is, unless it is bare numbers.

    Returns
    -------
    DataFrame
        Columns without a name are called "1", "2", ... after their position. ``attrs["header"]``
        says whether the file names its columns. ``attrs`` also notes how they are spelled, which
        a model that is given the frame takes into account.

    Raises
    ------
    ValueError
        If the file is damaged, too large, or can be read in two ways.
    OSError
        If it cannot be opened.
    """
    table = _read_raw(path, options, form)
    sources = _sources(table, options)
    table.columns.clear()  # Each column's text can then be freed as soon as it is converted.
    names, kept = list(sources), set(keep_text(list(sources)))
    originals = {
        name: source.column
        for name, source in sources.items()
        if name in kept or _is_kept(source, form)
    }
    # What needs no parsing, or is left for the model to take apart, needs no second form.
    sources = {
        name: source
        for name, source in sources.items()
        if name not in originals or (options.parses(name) and not nested.is_nested(source.column))
    }
    try:
        values, spellings = _converted(sources, options, table.separator == ";")
    except CellError as error:
        raise InputError(error.at(table.place(error.row))) from None
    parsed = pd.DataFrame({name: values[name] for name in spellings}, copy=False)
    if table.has_header and not parsed.empty and _has_layout(path):
        stray_rows.refuse_more_headers(parsed, table.place, options)
    stray_rows.refuse_totals(pd.DataFrame(originals | values, copy=False), table.place)
    values |= originals
    frame = pd.DataFrame({name: values[name] for name in names}, copy=False)
    frame.attrs["header"] = table.has_header
    frame.attrs["verbatim"] = table.separator is not None and not table.guarded
    attach_spellings(frame, with_habits(spellings))
    return frame


def _has_layout(path: str | Path) -> bool:
    return not (Path(path).is_dir() or Path(path).suffix.lower() in parquet.SUFFIXES)


def _read_raw(path: str | Path, options: ReadOptions, form: Form) -> RawTable:
    file = None if str(path) == "-" else Path(path)
    if file is not None and not file.exists():
        raise FileNotFoundError(f"There is no file {file}; check the path.")
    if file and not _has_layout(file):
        table = parquet.read_parquet(file, spread=form == "values")
    elif file and file.suffix.lower() in workbooks.SUFFIXES:
        table = workbooks.read_workbook(file, options)
    else:
        table = read_delimited(file, options, all_text=form == "written")
    if not table.columns or table.columns[0].empty:
        raise InputError(f"{file or 'Standard input'} has no rows of data; check the export.")
    if options.names and table.has_header:
        table.names = layout.names_for(len(table.names), not table.names[-1].strip(), options)
    return table


def _is_kept(source: Source, form: Form) -> bool:
    if form == "typed":
        return not (typed.is_written(source.column) or source.found)
    return form == "written"


def _sources(table: RawTable, options: ReadOptions) -> dict[str, Source]:
    """The columns under distinct names."""
    sources: dict[str, Source] = {}
    seen: set[str] = set()
    for position, (written, column) in enumerate(zip(table.names, table.columns, strict=True), 1):
        given = " ".join(written.split())
        name = given or str(position)
        if options.parses(name) and position - 1 in table.faults:
            raise InputError(table.faults[position - 1])
        # Separators at the ends of lines leave a column with neither name nor values.
        spare = not given and name not in options.expected_names and position > 1
        spare = spare and (table.has_header or position == len(table.names))
        if spare and (_as_text(column).str.strip() == "").all():
            continue
        if name_key(name) in seen and options.parses(name):
            raise InputError(f"Two columns are named {quoted(name)}; rename or remove one of them.")
        while name_key(name) in seen:
            name = f"{name} ({position})"
        seen.add(name_key(name))
        column.name = name
        sources[name] = Source(column, options.known(name), table.converted.get(position - 1))
    return sources


def _as_text(column: pd.Series) -> pd.Series:
    return pd.Series(typed.as_text(typed.as_arrow(column)).fill_null(""), dtype="str")


def _converted(
    sources: dict[str, Source], options: ReadOptions, semicolons: bool
) -> tuple[dict[str, pd.Series], dict[str, Spelling]]:
    """Every column's values, and the spellings of those that were parsed. Empties ``sources``."""
    values = {
        name: None if options.parses(name) else _as_text(sources.pop(name).column)
        for name in list(sources)
    }
    spellings = {}
    given, missing = Settled(options.decimal, options.day_first), list(map(str, options.missing))
    for name, read, spellings[name] in read_columns(sources, given, missing, semicolons):
        del sources[name]
        column = natural(read)
        is_large = storage.is_large((len(column), len(values)))
        values[name] = storage.series_to_disk(column) if is_large else column
    return values, {name: spellings[name] for name in values if name in spellings}
