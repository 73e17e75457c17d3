"""Delimited text, a line at a time: for its first lines, for messages, and for untidy files."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pyarrow as pa

from deepbelief.coding.cells.text import is_value
from deepbelief.coding.schema import limits
from deepbelief.data.formats import option
from deepbelief.data.tables.layout import Row, extent
from deepbelief.messages import InputError

# Commas come last because they also occur in numbers and prose.
_SEPARATORS = "\t;|,"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def lines_of(file: pa.NativeFile, name: str, start: int = 0) -> Iterator[str]:
    """The lines from a byte on, each with its own ending."""
    stream = file.get_stream(start, file.size() - start)
    text = io.TextIOWrapper(io.BufferedReader(stream), "utf-8", newline="")
    while line := text.readline(limits.MAX_LINE_BYTES + 2**20):
        limits.require_line(name, len(line))
        yield line


def checked_separator(separator: str) -> str:
    separator = _SEPARATOR_NAMES.get(separator, separator)
    if len(separator) != 1 or separator in '"\r\n\0':
        raise InputError(
            f"{option('separator')} takes one character, 'tab' or 'space', not {separator!r}."
        )
    return separator


def sniff(sample: list[str]) -> str:
    """The separator of these lines, where " " is any run of spaces and tabs."""
    # Quotes mislead the sniffer, and what they enclose says nothing about the separator.
    unquoted = re.sub(r'"[^"]*"|["\']', "x", "".join(sample))
    lines = [line for line in re.split(r"[\r\n]", unquoted) if line.strip()]
    # The top of a file may be titles.
    body = lines[len(lines) // 2 :]
    common = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in body) > len(body)]
    if len(common) > 1:
        sniffer = csv.Sniffer()
        sniffer.preferred = common
        try:
            return sniffer.sniff("\n".join(lines[:20]), "".join(common)).delimiter
        except csv.Error:
            return common[0]
    if common:
        return common[0]
    # Words alone are more likely one column of phrases, and so is 12 kg under a header of one word.
    spaced = sum(
        len(cells) > 1 and any(re.fullmatch(r"[-+]?\.?\d[-+\d.eE]*(?<!\d-\d\d)", c) for c in cells)
        for cells in map(str.split, body)
    )
    if 2 * spaced > len(body) and not _is_one_column(lines):
        return " "
    return next((mark for mark in _SEPARATORS if lines and mark in lines[0]), ",")


def _is_one_column(lines: list[str]) -> bool:
    shapes = (re.sub(r"\d", "0", line.strip()) for line in lines[1:])
    return (
        len(lines[0].split()) == 1
        and all(map(is_value, shapes))
        and any(c.isalpha() for c in lines[-1])
    )


@contextmanager
def long_cells() -> Iterator[None]:
    """Lift the csv module's limit on a cell, which the whole process shares."""
    before = csv.field_size_limit(limits.MAX_LINE_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def rows_of(lines: Iterable[str], separator: str, name: str, first: int = 1) -> Iterator[Row]:
    """The rows of cells, without blank lines. ``first`` is the number of the first line."""
    mark, inside = re.escape(separator), False
    # Each quoted cell is matched whole, so that the spaces within it stay.
    quoted = re.compile(rf'(?:^|(?<={mark})) *("(?:[^"]|"")*(?:"|$)) *(?={mark}|[\r\n]|$)')

    def tidy(line: str) -> str:
        if inside:
            return line
        if separator == " ":
            return line.strip().replace("\t", " ") + "\n" * bool(line.count('"') % 2)
        if not line.strip(" \t\r\n".replace(separator, "")):
            return ""
        return quoted.sub(r"\1", line) if '"' in line else line

    def fed() -> Iterator[str]:
        nonlocal inside
        for line in lines:
            line, inside = tidy(line), True  # until the reader has ended a row
            yield line

    # Strict, because otherwise one stray quote swallows the rows after it.
    reader = csv.reader(fed(), delimiter=separator, skipinitialspace=separator == " ", strict=True)
    number = first
    try:
        for cells in reader:
            inside = False
            if cells:
                yield Row(number, cells, first + reader.line_num)
            number = first + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{name} has a stray quote in line {number} ({error}); correct it."
        ) from None


def tidied(rows: Iterable[Row], width: int, needed: int) -> pa.NativeFile:
    """The rows as strict comma-separated text of one width.

    A row may lack cells after the first ``needed``, and may have empty ones to spare.
    """
    text = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
    csv.writer(text).writerows(
        row.cells if len(row.cells) == width else _evened(row, width, needed) for row in rows
    )
    return pa.BufferReader(text.detach().getbuffer())


def _evened(row: Row, width: int, needed: int) -> list[str]:
    filled, count = extent(row.cells), len(row.cells)
    if (filled and count < needed) or filled > width:
        raise InputError(
            f"Line {row.number} has {count} cell{'s' * (count != 1)} where the table has {width}; "
            f"correct or remove that line, or give the separator with {option('separator')}."
        )
    return (row.cells + [""] * width)[:width]
