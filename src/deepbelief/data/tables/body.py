"""The rows of a delimited file, read by Arrow a whole column at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from deepbelief.coding.cells.shapes import characters
from deepbelief.coding.schema import limits
from deepbelief.data.tables import lines
from deepbelief.data.tables.layout import GAPS, Row
from deepbelief.data.tables.plain import NOTHING_PLAIN, PlainColumns
from deepbelief.messages import InputError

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
    has_quotes: bool = True  # as far as is known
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
        is_strict, has_breaks = self._quoting()
        if not is_strict:
            return self._tidied().columns(plain)
        try:
            arrays = self._parsed(plain, has_breaks).columns
        except pa.ArrowInvalid as error:
            if plain.spellings and "conversion error" in str(error):
                return self.columns(NOTHING_PLAIN)
            if self.is_tidy:  # Strict text fails only where a row is longer than a block.
                raise InputError(
                    f"{self.name} has a row of over {_LARGEST_BLOCK // 2**20} MiB; check that it "
                    "is a table."
                ) from error
            better = self._tidied() if self.has_quotes else replace(self, has_quotes=True)
            return better.columns(plain)
        text = [array for index, array in enumerate(arrays) if index not in plain.spellings]
        if not self.has_quotes and any(holds(array, b'"') for array in text):
            better = replace(self, has_quotes=True)
        elif not self.is_tidy and self._has_spaces(text):
            better = self._tidied()
        elif (still_plain := plain.without_codes(arrays)) != plain:
            better, plain = self, still_plain
        else:
            return arrays, plain
        del arrays, text
        return better.columns(plain)

    def _quoting(self) -> tuple[bool, bool]:
        """Whether Arrow will read the cells as they are meant, and whether any spans lines.

        Arrow drops a stray quote, or lets it swallow whole rows. In strict text, quotes open and
        close by turns, each at the edge of a cell or beside another.
        """
        if self.is_tidy or self.separator == " " or not self.separator.isascii():
            return self.is_tidy, True
        edge = np.isin(np.arange(256), list(f'"\r\n{self.separator}'.encode()))
        inside, has_breaks, size = 0, False, self.file.size()
        for start in range(self.start, size, _LEAST_BLOCK) if self.has_quotes else ():
            before = self.file.read_at(1, start - 1) if start > self.start else b"\n"
            piece = before + self.file.read_at(_LEAST_BLOCK + 1, start) + b"\n"
            data = np.frombuffer(piece, np.uint8)
            own = data[1 : 1 + min(_LEAST_BLOCK, size - start)]
            quotes = np.flatnonzero(own == ord('"'))
            opening, closing = quotes[inside::2], quotes[1 - inside :: 2]
            if not (edge[data[opening]].all() and edge[data[closing + 2]].all()):
                return False, True
            breaks = np.flatnonzero(own - np.uint8(ord("\n")) <= ord("\r") - ord("\n"))
            has_breaks = has_breaks or bool((np.searchsorted(quotes, breaks) % 2 != inside).any())
            inside = (inside + len(quotes)) % 2
        return not inside, has_breaks

    def _tidied(self) -> Body:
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

    def _parsed(self, plain: PlainColumns, has_breaks: bool) -> pa.Table:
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
            csv.ParseOptions(
                delimiter=self.separator,
                quote_char=self.has_quotes and '"',
                newlines_in_values=has_breaks,
            ),
            csv.ConvertOptions(column_types=types, null_values=list(GAPS), decimal_point=mark),
        )

    def _has_spaces(self, text: list[pa.ChunkedArray]) -> bool:
        """Whether a line of spaces, which is a blank line, became a row of a single column."""
        return self.width == 1 and any(pc.any(pc.utf8_is_space(array)).as_py() for array in text)


def holds(text: pa.ChunkedArray, character: bytes) -> bool:
    """Whether any cell has this character."""
    return any(character in characters(chunk).tobytes() for chunk in text.chunks)
