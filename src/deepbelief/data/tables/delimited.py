"""Delimited text. Python finds the layout from the first lines, and Arrow reads the rest."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from deepbelief.coding import limits
from deepbelief.coding.cells.numbers import LARGEST_EXACT
from deepbelief.coding.cells.spelling import Spelling
from deepbelief.data.formats import RawTable, ReadOptions
from deepbelief.data.tables import formulas, layout, lines
from deepbelief.data.tables.decoding import not_text, open_utf8
from deepbelief.data.tables.layout import GAPS, HEAD_ROWS, Row

_HEAD_CHARACTERS = 2**20
_NO_MARK = "\x01"  # As Arrow's decimal mark, this makes any fraction fail.
_PLAIN = {
    mark: re.compile(rf"(?:[+-]?(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?\n)+", re.ASCII)
    for mark in ".,"
}
_PROOF = re.compile(r"^(?![+-]?[1-9]\d{0,2}[.,]\d{3}$).*[.,]", re.MULTILINE)


@dataclass(frozen=True)
class _Body:
    """The part of a file that holds the rows of data."""

    file: pa.NativeFile
    name: str
    separator: str
    start: int  # in bytes
    first_line: int
    width: int
    needed: int  # how many cells a row must have

    def rows(self) -> Iterator[Row]:
        text = lines.lines_of(self.file, self.name, self.start)
        return lines.rows_of(text, self.separator, self.name, self.first_line)

    def place(self, row: int) -> str:
        with lines.long_cells():
            return f"line {next(islice(self.rows(), row, None)).number}"

    def tidied(self) -> "_Body":
        file = lines.tidied(self.rows(), self.width, self.needed)
        return replace(self, file=file, separator=",", start=0)

    def _end(self) -> int:
        """Where the rows end, before any empty ones."""
        filler, end = f" \t\r\n{self.separator}".encode(), self.file.size()
        while end > self.start:
            begin = max(self.start, end - 2**16)
            if kept := len(self.file.read_at(end - begin, begin).rstrip(filler)):
                rest = self.file.read_at(limits.MAX_FILE_COLUMNS + 2**16, begin + kept)
                return begin + kept + len(re.split(rb"[\r\n]", rest, maxsplit=1)[0])
            end = begin
        return self.start

    def parsed(self, numbers: dict[int, Spelling], decimal: str, block: int) -> pa.Table:
        """All rows, with these columns as floats and the others as text."""
        names = list(map(str, range(self.width)))
        types = {
            n: pa.float64() if i in numbers else pa.large_string() for i, n in enumerate(names)
        }
        size = self._end() - self.start
        if not size:
            return pa.schema(types).empty_table()
        return csv.read_csv(
            self.file.get_stream(self.start, min(size + 1, self.file.size() - self.start)),
            csv.ReadOptions(column_names=names, block_size=block),
            csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
            csv.ConvertOptions(column_types=types, null_values=list(GAPS), decimal_point=decimal),
        )


def read_delimited(path: Path | None, options: ReadOptions, all_text: bool) -> RawTable:
    """Read a file, or for None standard input. Plain numbers are converted, unless ``all_text``."""
    name = "Standard input" if path is None else str(path)
    file = open_utf8(path, name, options.encoding)
    try:
        with lines.long_cells():
            return _read(file, name, options, all_text)
    except UnicodeError:
        raise not_text(name, options.encoding) from None


def _head(rows: Iterator[Row]) -> list[Row]:
    head, size = [], 0
    for row in islice(filter(lambda row: layout.extent(row.cells), rows), HEAD_ROWS):
        head.append(row)
        size += len(row.cells) + sum(map(len, row.cells))
        if size > _HEAD_CHARACTERS and len(head) >= 8:
            break
    return head


def _read(file: pa.NativeFile, name: str, options: ReadOptions, all_text: bool) -> RawTable:
    start = 3 if file.read_at(3, 0) == "\ufeff".encode() else 0
    sample, size = [], 0
    for line in islice(filter(str.strip, lines.lines_of(file, name, start)), HEAD_ROWS):
        sample.append(line)
        if (size := size + len(line)) > _HEAD_CHARACTERS and len(sample) >= 8:
            break
    if sample and "\0" in sample[0]:
        raise UnicodeError
    separator = options.separator
    if sample and (declared := re.fullmatch(r"sep=(.)\s*", sample[0])):
        separator = separator or declared[1]
    separator = lines.checked_separator(separator) if separator else lines.sniff(sample)
    body = _Body(file, name, separator, start, 1, 0, 0)
    head = (
        [row for row in _head(body.rows()) if not (declared and row.number == 1)] if sample else []
    )
    if not head:
        return RawTable([], [], False)
    limits.require_table(name, 0, max(len(row.cells) for row in head))

    if (at := layout.find_header(head, options)) is None:
        width = needed = layout.usual_width(head)
        first_line = 2 if declared else 1
        names = layout.names_for(width, all(layout.extent(r.cells) < width for r in head), options)
    else:
        names = formulas.unguarded(pa.array(head[at].cells)).to_pylist()
        first_line, needed = layout.last_header_row(head, at).end, layout.extent(names)
    head = [row for row in head if row.number >= first_line]
    # Separators at the ends of lines may be on the header alone, or on the data alone.
    width = max(layout.usual_width(head) if head else 0, needed)
    if any(layout.extent(row.cells) > len(names) for row in head):
        width = len(names)
    above = islice(lines.lines_of(file, name, start), first_line - 1)
    start += sum(len(line.encode()) for line in above)
    body = _Body(file, name, separator, start, first_line, width, needed)

    names = (names + [""] * width)[:width]
    numbers, decimal = ({}, _NO_MARK) if all_text else _plain_columns(head, names, options)
    block = max(2**20, min(64 * max(map(len, sample)), 4 * limits.MAX_LINE_BYTES))
    arrays, numbers = _columns(body, numbers, decimal, block)
    table = RawTable(names, [], at is not None, body.place, separator, numbers)
    _take(table, arrays)
    return table


def _plain_columns(
    head: list[Row], names: list[str], options: ReadOptions
) -> tuple[dict[int, Spelling], str]:
    """The columns that start as numbers which Arrow can convert, and the decimal mark."""
    candidates, proofs = {}, {}
    for index, cells in enumerate(
        zip(*(r.cells for r in head if len(r.cells) >= len(names)), strict=False)
    ):
        name = names[index].strip() if index < len(names) else ""
        known, filled = options.known(name or str(index + 1)), [c for c in cells if c not in GAPS]
        if not options.parses(name or str(index + 1)) or (
            known and (known.kind != "number" or known.unit)
        ):
            continue
        text = "\n".join(map(str.strip, filled)) + "\n"
        marks = [mark for mark in ".," if _PLAIN[mark].fullmatch(text)]
        widths = set(map(len, filled))
        # Whole numbers of one width may turn out to be codes, such as 02139.
        could_be_codes = len(marks) == 2 and (
            re.search(r"^0\d", text, re.M) or (len(widths) == 1 and widths != {1})
        )
        if marks and not could_be_codes:
            candidates[index] = text, marks, known
            if len(marks) == 1 and _PROOF.search(text):
                proofs[index] = marks[0]
    votes = Counter(proofs.values())
    decimal = options.decimal or (next(iter(votes)) if len(votes) == 1 else None)
    numbers = {}
    for index, (text, marks, known) in candidates.items():
        agrees = (
            options.decimal or index in proofs or known is None or known.decimal in (None, decimal)
        )
        if len(marks) == 2 and (agrees or decimal is None):
            numbers[index] = Spelling("number", "{number}")
        elif decimal in marks and agrees:
            places = {len(cell.partition(decimal)[2]) for cell in text.split()}
            fixed = places.pop() if len(places) == 1 and "e" not in text.lower() else None
            numbers[index] = Spelling("number", "{number}", decimal=decimal, places=fixed)
    return numbers, decimal or _NO_MARK


def _columns(
    body: _Body, numbers: dict[int, Spelling], decimal: str, block: int
) -> tuple[list[pa.ChunkedArray], dict[int, Spelling]]:
    """Each column, and which of them are numbers. The quicker ways are tried first."""
    is_strict = body.separator != " " and body.separator.isascii()
    found = _attempt(body, numbers, decimal, block) if is_strict else None
    found = found or _attempt(body.tidied(), numbers, decimal, 4 * limits.MAX_LINE_BYTES, True)
    assert found is not None
    return found


def _attempt(
    body: _Body, numbers: dict[int, Spelling], decimal: str, block: int, is_tidy: bool = False
) -> tuple[list[pa.ChunkedArray], dict[int, Spelling]] | None:
    try:
        arrays = body.parsed(numbers, decimal, block).columns
    except pa.ArrowInvalid as error:
        if numbers and "conversion error" in str(error):  # Further down, a cell is not so plain.
            return _attempt(body, {}, decimal, block, is_tidy)
        if is_tidy:
            raise
        return None
    whole = (index for index, spelling in numbers.items() if spelling.decimal is None)
    if too_long := {i for i in whole if (pc.max(pc.abs(arrays[i])).as_py() or 0) >= LARGEST_EXACT}:
        shorter = {index: each for index, each in numbers.items() if index not in too_long}
        return _attempt(body, shorter, decimal, block, is_tidy)
    text = (array for index, array in enumerate(arrays) if index not in numbers)
    if not is_tidy and any(_looks_untidy(array, body) for array in text):
        return None
    return arrays, numbers


def _holds(text: pa.ChunkedArray, characters: bytes) -> bool:
    """A quick search, in the bytes of all cells together."""
    buffers = (bytes(chunk.buffers()[2] or b"") for chunk in text.chunks)
    return any(character in data for data in buffers for character in characters)


def _looks_untidy(text: pa.ChunkedArray, body: _Body) -> bool:
    """Arrow takes a quote after a space as text, and lets a stray one swallow whole rows."""
    if body.width == 1 and pc.any(pc.utf8_is_space(text)).as_py():
        return True  # A line of spaces is a blank line.
    if not _holds(text, b'"\r\n'):
        return False
    broken = text.filter(pc.match_substring_regex(text, r"[\r\n]"))
    swallowed = pc.greater_equal(pc.count_substring(broken, body.separator), body.width - 1)
    return bool(pc.any(swallowed).as_py() or pc.any(pc.match_substring_regex(text, '^ +"')).as_py())


def _take(table: RawTable, arrays: list[pa.ChunkedArray]) -> None:
    """Make the arrays the table's columns, freeing each as it is converted."""
    for index in range(len(arrays)):
        array, arrays[index] = arrays[index], None
        if index in table.converted:
            values = np.concatenate([np.empty(0), *(np.asarray(chunk) for chunk in array.chunks)])
            table.columns.append(pd.Series(values, copy=False))
            continue
        if _holds(array, b"'") and not (plain := formulas.unguarded(array)).equals(array):
            array, table.guarded = plain, True
        table.columns.append(pd.Series(array, dtype="str"))
