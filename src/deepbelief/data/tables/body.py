"""The rows of a delimited file, read by Arrow a whole column at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from deepbelief.coding import limits
from deepbelief.coding.cells.shapes import characters
from deepbelief.data.tables import lines
from deepbelief.data.tables.layout import GAPS, Row
from deepbelief.data.tables.plain import NOTHING_PLAIN, PlainColumns

_NO_MARK = "\x01"  # As Arrow's decimal mark, this makes any fraction fail.
_LEAST_BLOCK, _LARGEST_BLOCK = 2**20, 4 * limits.MAX_LINE_BYTES


@dataclass(frozen=True)
class Body:
    """The part of a file that holds the rows of data."""

    file: pa.NativeFile
    name: str
    separator: str
    start: int  # in bytes
    first_line: int = 1
    width: int = 0
    needed: int = 0  # how many cells a row must have
    line_length: int = 0
    careful: bool = True  # Following quotes across lines makes Arrow a third slower.
    is_tidy: bool = False

    def rows(self) -> Iterator[Row]:
        text = lines.lines_of(self.file, self.name, self.start)
        return lines.rows_of(text, self.separator, self.name, self.first_line)

    def place(self, row: int) -> str:
        with lines.long_cells():
            return f"line {next(islice(self.rows(), row, None)).number}"

    def columns(self, plain: PlainColumns) -> tuple[list[pa.ChunkedArray], PlainColumns]:
        """Each column, as text unless it is plain to the end; and which of them are.

        The quickest way is tried first. Whatever it cannot vouch for is read again in a slower one.
        """
        if not self.is_tidy and (self.separator == " " or not self.separator.isascii()):
            return self._tidied().columns(plain)
        try:
            arrays = self._parsed(plain).columns
        except pa.ArrowInvalid as error:
            if plain.spellings and "conversion error" in str(error):
                return self.columns(NOTHING_PLAIN)
            if self.is_tidy:
                raise
            is_cut = not self.careful and "out of sync" in str(error)
            return (replace(self, careful=True) if is_cut else self._tidied()).columns(plain)
        text = [array for index, array in enumerate(arrays) if index not in plain.spellings]
        quoted = [array for array in text if holds(array, b'"\r\n')]
        if quoted and not self.careful:
            better = replace(self, careful=True)
        elif not self.is_tidy and (any(map(self._misquoted, quoted)) or self._has_spaces(text)):
            better = self._tidied()
        elif (still_plain := plain.without_codes(arrays)) != plain:
            better, plain = self, still_plain
        else:
            return arrays, plain
        del arrays, text, quoted
        return better.columns(plain)

    def _tidied(self) -> "Body":
        file = lines.tidied(self.rows(), self.width, self.needed)
        return Body(file, self.name, ",", 0, 1, self.width, 0, _LARGEST_BLOCK, is_tidy=True)

    def _end(self) -> int:
        """Where the rows end, before any empty ones."""
        filler, end = f" \t\r\n{self.separator}".encode(), self.file.size()
        while end > self.start:
            begin = max(self.start, end - 2**16)
            if kept := len(self.file.read_at(end - begin, begin).rstrip(filler)):
                rest = self.file.read_at(limits.MAX_FILE_COLUMNS + 2**16, begin + kept)
                return begin + kept + re.match(rb"[^\r\n]*[\r\n]?", rest).end()  # type: ignore[union-attr]
            end = begin
        return self.start

    def _parsed(self, plain: PlainColumns) -> pa.Table:
        types = {
            str(index): pa.float64() if index in plain.spellings else pa.large_string()
            for index in range(self.width)
        }
        if not (size := self._end() - self.start):
            return pa.schema(types).empty_table()
        block = int(np.clip(64 * self.line_length, _LEAST_BLOCK, _LARGEST_BLOCK))
        mark = plain.decimal or _NO_MARK
        return csv.read_csv(
            self.file.get_stream(self.start, size),
            csv.ReadOptions(column_names=list(types), block_size=block),
            csv.ParseOptions(delimiter=self.separator, newlines_in_values=self.careful),
            csv.ConvertOptions(column_types=types, null_values=list(GAPS), decimal_point=mark),
        )

    def _misquoted(self, text: pa.ChunkedArray) -> bool:
        """Arrow takes a quote after a space as text, and lets a stray one swallow whole rows."""
        broken = text.filter(pc.match_substring_regex(text, r"[\r\n]"))
        swallowed = pc.greater_equal(pc.count_substring(broken, self.separator), self.width - 1)
        return bool(
            pc.any(swallowed).as_py() or pc.any(pc.match_substring_regex(text, '^ +"')).as_py()
        )

    def _has_spaces(self, text: list[pa.ChunkedArray]) -> bool:
        """Whether a line of spaces, which is a blank line, became a row of a single column."""
        return self.width == 1 and any(pc.any(pc.utf8_is_space(array)).as_py() for array in text)


def holds(text: pa.ChunkedArray, wanted: bytes) -> bool:
    """Whether any cell has any of these characters."""
    contents = (characters(chunk).tobytes() for chunk in text.chunks)
    return any(character in content for content in contents for character in wanted)
