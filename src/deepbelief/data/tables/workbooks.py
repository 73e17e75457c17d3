"""Excel workbooks."""

import posixpath
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from deepbelief.coding.cells import typed
from deepbelief.coding.cells.categories import name_key
from deepbelief.coding.schema import limits
from deepbelief.data.formats import RawTable, ReadOptions, option, reading, require_room_to_unpack
from deepbelief.data.tables import layout
from deepbelief.messages import InputError

SUFFIXES = (".xlsx", ".xlsm", ".xls")

_WHAT = "an Excel workbook"
_CELL = rb'<(?:\w+:)?c\b[^>]*?\br="([A-Z]+)(\d+)"[^>/]*>'
_FORMULA = re.compile(
    _CELL + rb"\s*<(?:\w+:)?f\b[^>]*?(?:/>|>[^<]*</[^>]*>)\s*(?:<(?:\w+:)?v>([^<]*))?"
)


def read_workbook(path: Path, options: ReadOptions) -> RawTable:
    parts = _sheet_parts(path)
    with reading(path, _WHAT):
        book = CalamineWorkbook.from_path(path)
    with book:
        name, sheet = _choose_sheet(book, path, options.sheet, parts)
        with reading(path, _WHAT):
            grid = np.array(sheet.to_python(skip_empty_area=False), dtype=object, ndmin=2)
    uncomputed = _uncomputed(path, parts.get(name))
    merged = sheet.merged_cell_ranges or []
    # A formula without a value, or a merged cell, may reach past the last cell that has one.
    ends = [(0, 0), *uncomputed, *((min(row, 2 * len(grid)), 0) for _, (row, _) in merged)]
    room = np.max([grid.shape, *np.add(ends, 1)], axis=0) - grid.shape
    grid = np.pad(grid, [(0, room[0]), (0, room[1])], constant_values="")
    grid[np.vectorize(lambda cell: isinstance(cell, str) and not cell.strip())(grid)] = None
    written = pd.notna(grid)
    if not written.any():
        return RawTable([], [], False)
    left = int(written.any(axis=0).argmax())  # A table may start anywhere on its sheet.
    head = [
        layout.Row(row + 1, _texts(grid[row, left:]))
        for row in np.flatnonzero(written.any(axis=1))[: layout.HEAD_ROWS].tolist()
    ]
    at = layout.find_header(head, options)
    first = head[0].number - 1 if at is None else layout.last_header_row(head, at).number
    for (top, start), (bottom, end) in merged:
        if top >= first or start == end:  # A title across the table names none of its columns.
            area = grid[top : bottom + 1, start : end + 1]
            area[:] = area[:1, :1]
    if at is None:
        names = layout.names_for(grid.shape[1] - left, False, options)
    else:
        names = _texts(grid[head[at].number - 1, left:])
    faults = {
        column - left: f"The formula in row {row + 1} of column "
        f"{names[column - left] or column + 1!r} was never computed; open {path} in a spreadsheet "
        "program, and save it again."
        for row, column in reversed(uncomputed)
        if row >= first and column >= left
    }
    filled = np.flatnonzero(pd.notna(grid).any(axis=1))
    last = max([int(filled[-1]), *(row for row, _ in uncomputed)])
    rows = np.arange(first, last + 1)
    if (blank := pd.isna(grid[rows]).all(axis=1)).any():
        rows = rows[~blank | np.isin(rows, _rows_with_cells(path, parts.get(name)))]
    columns = [pd.Series(column, dtype=object) for column in grid[rows, left:].T]
    return RawTable(
        names, columns, at is not None, lambda row: f"row {rows[row] + 1}", faults=faults
    )


def _texts(cells: np.ndarray) -> list[str]:
    return ["" if cell is None else typed.cell_as_text(cell) for cell in cells]


def _choose_sheet(
    book: CalamineWorkbook, path: Path, wanted: str | int | None, parts: dict[str, str]
) -> tuple[str, CalamineSheet]:
    def load(name: str) -> CalamineSheet:
        _require_room(path, parts.get(name))
        with reading(path, _WHAT):
            return book.get_sheet_by_name(name, load_merged_cells=True)

    names = book.sheet_names
    if wanted is not None:
        known = {str(number): name for number, name in enumerate(names, 1)}
        known |= {name_key(name): name for name in names}
        if (name := known.get(name_key(wanted))) is None:
            raise InputError(
                f"{path} has no sheet {wanted!r}; give {option('sheet')} one of {names}."
            )
        return name, load(name)
    sheets = {
        each.name: load(each.name)
        for each in book.sheets_metadata
        if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
    }
    if not sheets:
        raise InputError(f"{path} shows no sheet of cells; give {option('sheet')} one of {names}.")
    with reading(path, _WHAT):
        heads = {name: sheet.to_python(nrows=layout.HEAD_ROWS) for name, sheet in sheets.items()}
    counts = {name: [sum(cell != "" for cell in row) for row in heads[name]] for name in sheets}
    # A cover sheet has lines of text, but no rows of several cells.
    tables = [name for name in sheets if sum(count > 1 for count in counts[name]) > 1]
    if len(tables) > 1:
        raise InputError(
            f"{path} has tables on the sheets {tables}; choose one with {option('sheet')}."
        )
    name = tables[0] if tables else max(sheets, key=lambda name: sum(counts[name]))
    return name, sheets[name]


def _sheet_parts(path: Path) -> dict[str, str]:
    """Where each sheet's XML is, for what calamine does not tell. An .xls has none."""
    if not zipfile.is_zipfile(path) or path.suffix.lower() == ".xls":
        return {}
    require_room_to_unpack(path, "save the sheet as CSV or Parquet")
    with reading(path, _WHAT), zipfile.ZipFile(path) as archive:
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        return {
            sheet.attrib["name"]: posixpath.join("xl", targets[link]).lstrip("/")
            for sheet in book.iterfind(".//{*}sheet")
            for key, link in sheet.attrib.items()
            if key.endswith("}id")
        }


def _part(path: Path, name: str, size: int = -1) -> bytes:
    with reading(path, _WHAT), zipfile.ZipFile(path) as archive, archive.open(name) as part:
        return part.read(size)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def _require_room(path: Path, part: str | None) -> None:
    """A sheet is read as one rectangle, which a single stray cell can make vast."""
    if part is None:
        return
    most = limits.max_bytes() // 64  # A cell is a Python object, and a record of calamine's.
    stated = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', _part(path, part, 4096))
    # The stated size counts cells that are only formatted, so it may be too large.
    if stated is None or _column_number(stated[1]) * int(stated[2]) > most:
        cells = re.findall(_CELL, _part(path, part)) or [(b"A", b"1")]
        width = max(map(_column_number, {letters for letters, _ in cells}))
        size = width * max(int(row) for _, row in cells)
        advice = "clear any stray cell far from the table, or save the sheet as CSV"
        limits.require_within(size, most, f"A sheet of {path} spans", "cells", advice)


def _rows_with_cells(path: Path, part: str | None) -> list[int]:
    """The rows, from 0, that were given cells, if only empty ones. The others are blank lines."""
    pattern = rb'<(?:\w+:)?c\b[^>]*?\br="[A-Z]+(\d+)"[^>]*\bt="'
    found = re.findall(pattern, _part(path, part)) if part else []
    return [int(row) - 1 for row in set(found)]


def _uncomputed(path: Path, part: str | None) -> list[tuple[int, int]]:
    """The row and column, from 0, of each formula that was saved without its value."""
    if part is None or not re.search(rb"[<:]f[ >/]", xml := _part(path, part)):
        return []
    found = list(_FORMULA.finditer(xml))
    # XlsxWriter stores 0 for every value, and asks for them to be computed on opening.
    zeros = all(each[3] == b"0" for each in found)
    zeros = zeros and b'fullCalcOnLoad="1"' in _part(path, "xl/workbook.xml")
    return [
        (int(each[2]) - 1, _column_number(each[1]) - 1)
        for each in found
        if zeros or not (each[3] or b't="str"' in each[0])
    ]
