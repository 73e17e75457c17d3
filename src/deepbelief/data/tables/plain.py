"""The columns of a delimited file that Arrow can convert to numbers as it reads them."""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from deepbelief.coding.cells.numbers import LARGEST_EXACT
from deepbelief.coding.cells.spelling import Spelling
from deepbelief.data.formats import ReadOptions
from deepbelief.data.tables.layout import GAPS, Row

# These take a column's cells together, one to a line.
_NUMBERS = {
    mark: re.compile(rf"(?:[+-]?(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?\n)+", re.ASCII)
    for mark in ".,"
}
_PROOF = re.compile(r"^(?![+-]?[1-9]\d{0,2}[.,]\d{3}$).*[.,]", re.MULTILINE)
_PADDED = re.compile(r"^0\d", re.MULTILINE)


@dataclass(frozen=True)
class PlainColumns:
    """By position. They are chosen from the first rows, and a later cell may prove that wrong."""

    spellings: dict[int, Spelling] = field(default_factory=dict)
    decimal: str | None = None
    widths: dict[int, int] = field(default_factory=dict)  # of whole numbers that all had one

    def without_codes(self, arrays: list[pa.ChunkedArray]) -> PlainColumns:
        """Those whose numbers show that they can have had neither leading zeros nor lost digits."""

        def is_exact(index: int) -> bool:
            low, high = (end or 0 for end in pc.min_max(arrays[index]).as_py().values())
            width = self.widths.get(index)
            shortest = 10 ** (width - 1) if width else -LARGEST_EXACT + 1
            return shortest <= low and high < LARGEST_EXACT

        kept = {i: each for i, each in self.spellings.items() if each.decimal or is_exact(i)}
        return replace(self, spellings=kept)


NOTHING_PLAIN = PlainColumns()


class _Candidate(NamedTuple):
    cells: list[str]
    mark: str | None  # None for whole numbers
    proves_it: bool
    known_mark: str | None


def _candidate(cells: tuple[str, ...], known: Spelling | None) -> _Candidate | None:
    if known and (known.kind != "number" or known.unit):
        return None
    filled = [cell.strip() for cell in cells if cell not in GAPS]
    text = "\n".join(filled) + "\n"
    marks = [mark for mark in ".," if _NUMBERS[mark].fullmatch(text)]
    if not marks or (len(marks) == 2 and _PADDED.search(text)):
        return None
    mark = marks[0] if len(marks) == 1 else None
    return _Candidate(filled, mark, bool(_PROOF.search(text)), known.decimal if known else None)


def plain_columns(head: list[Row], names: list[str], options: ReadOptions) -> PlainColumns:
    """The columns whose first rows are bare numbers, with a decimal mark that is not in doubt."""
    labels = [name.strip() or str(position) for position, name in enumerate(names, 1)]
    columns = zip(*(row.cells for row in head if len(row.cells) >= len(names)), strict=False)
    candidates = {
        index: found
        for index, (name, cells) in enumerate(zip(labels, columns, strict=False))
        if options.parses(name) and (found := _candidate(cells, options.known(name)))
    }
    proved = {each.mark for each in candidates.values() if each.proves_it}
    decimal = options.decimal or (proved.pop() if len(proved) == 1 else None)
    spellings, widths = {}, {}
    for index, (cells, mark, proves_it, known_mark) in candidates.items():
        agrees = options.decimal or proves_it or known_mark in (None, decimal)
        if mark is None and (agrees or decimal is None):
            spellings[index] = Spelling("number", "{number}")
            if len(cells[0]) > 1 and all(len(c) == len(cells[0]) and c.isdigit() for c in cells):
                widths[index] = len(cells[0])
        elif mark and mark == decimal and agrees:
            places = {len(cell.partition(mark)[2]) for cell in cells}
            fixed = len(places) == 1 and "e" not in "".join(cells).lower()
            spellings[index] = Spelling(
                "number", "{number}", decimal=mark, places=places.pop() if fixed else None
            )
    return PlainColumns(spellings, decimal, widths)
