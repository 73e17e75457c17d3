"""Delimited text. Python finds the layout from the first lines, and Arrow reads the rest."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from deepbelief.coding.schema import limits
from deepbelief.data.formats import RawTable, ReadOptions
from deepbelief.data.tables import formulas, layout, lines
from deepbelief.data.tables.body import Body, holds
from deepbelief.data.tables.decoding import not_text, open_utf8
from deepbelief.data.tables.layout import HEAD_ROWS, Row, extent
from deepbelief.data.tables.plain import NOTHING_PLAIN, plain_columns

_HEAD_CHARACTERS, _LEAST_HEAD_ROWS = 2**20, 8


def read_delimited(path: Path | None, options: ReadOptions, all_text: bool) -> RawTable:
    """Read a file, or for None standard input. Plain numbers are converted, unless ``all_text``."""
    name = "Standard input" if path is None else str(path)
    file = open_utf8(path, name, options.encoding)
    try:
        with lines.long_cells():
            body = _whole_file(file, name, options.separator)
            filled = (row for row in body.rows() if extent(row.cells))
            if not (head := _first(filled, lambda row: len(",".join(row.cells)))):
                return RawTable([], [], False)
            limits.require_table(name, 0, max(len(row.cells) for row in head))
            body, names, has_header = _below_header(body, head, options)
            head = [row for row in head if row.number >= body.first_line]
            plain = NOTHING_PLAIN if all_text else plain_columns(head, names, options)
            arrays, plain = body.columns(plain)
    except UnicodeError:
        raise not_text(name, options.encoding) from None
    table = RawTable(names, [], has_header, body.place, body.separator, plain.spellings)
    _take(table, arrays)
    return table


def _first[T](items: Iterable[T], size: Callable[[T], int]) -> list[T]:
    """The first lines or rows; fewer of long ones."""
    first, total = [], 0
    for item in islice(items, HEAD_ROWS):
        first.append(item)
        if (total := total + size(item)) > _HEAD_CHARACTERS and len(first) >= _LEAST_HEAD_ROWS:
            break
    return first


def _whole_file(file: pa.NativeFile, name: str, separator: str | None) -> Body:
    """All but any byte-order mark, and Excel's line that names the separator."""
    start, first_line = 3 if file.read_at(3, 0) == "\ufeff".encode() else 0, 1
    first = next(lines.lines_of(file, name, start), "")
    if "\0" in first:
        raise UnicodeError
    if declared := re.fullmatch(r"sep=(.)\s*", first):
        start, first_line, separator = start + len(first.encode()), 2, separator or declared[1]
    sample = _first(filter(str.strip, lines.lines_of(file, name, start)), len)
    separator = lines.checked_separator(separator) if separator else lines.sniff(sample)
    longest = max(map(len, sample), default=0)
    return Body(file, name, separator, start, first_line, line_length=longest)


def _below_header(
    body: Body, head: list[Row], options: ReadOptions
) -> tuple[Body, list[str], bool]:
    """The rows of data, a name or empty text for each column, and whether there is a header."""
    if (at := layout.find_header(head, options)) is None:
        first_line, needed = body.first_line, layout.usual_width(head)
        names = layout.names_for(needed, all(extent(row.cells) < needed for row in head), options)
    else:
        names = formulas.unguarded(pa.array(head[at].cells)).to_pylist()
        first_line, needed = layout.last_header_row(head, at).end, extent(names)
    data = [row for row in head if row.number >= first_line]
    # Separators at the ends of lines may be on the header alone, or on the data alone.
    width = max(layout.usual_width(data) if data else 0, needed)
    if any(extent(row.cells) > len(names) for row in data):
        width = len(names)
    above = islice(lines.lines_of(body.file, body.name, body.start), first_line - body.first_line)
    start = body.start + sum(len(line.encode()) for line in above)
    body = replace(
        body,
        start=start,
        first_line=first_line,
        width=width,
        needed=needed,
        has_quotes=b'"' in body.file.read_at(_HEAD_CHARACTERS // 16, start),
    )
    return body, (names + [""] * width)[:width], at is not None


def _take(table: RawTable, arrays: list[pa.ChunkedArray]) -> None:
    """Make the arrays the table's columns, freeing each as it is converted."""
    pa.default_memory_pool().release_unused()  # the parser's own buffers
    # One allocation, which is large enough for huge pages, and takes room only as it is filled.
    room = iter(np.empty((len(table.converted), len(arrays[0]))))
    for index in range(len(arrays)):
        array, arrays[index] = arrays[index], None
        if index in table.converted:
            values = np.concatenate([np.empty(0), *map(np.asarray, array.chunks)], out=next(room))
            table.columns.append(pd.Series(values, copy=False))
            continue
        if holds(array, b"'") and not (plain := formulas.unguarded(array)).equals(array):
            array, table.guarded = plain, True
        table.columns.append(pd.Series(array, dtype="str"))
