"""How a column is written, and the errors of cells that cannot be read."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deepbelief.messages import InputError, quoted
from deepbelief.persistence.tags import saved_as

Kind = Literal["number", "category", "date", "time", "duration"]
KINDS: tuple[Kind, ...] = get_args(Kind)

type ArrowArray = pa.Array | pa.ChunkedArray

type Values = Any
"""A column once it is read. Numbers are a float64 array with NaN for gaps. The other kinds are
Arrow arrays with nulls: text for categories, timestamps for dates, and durations for durations and
times of day, both in microseconds."""


@saved_as("spelling")
@dataclass(frozen=True)
class Spelling:
    """All that is needed to read more of a column's cells, and to write new ones like them."""

    kind: Kind = "number"
    pattern: str = ""  # such as "${number}" or "{day:2}/{month:2}/{year:4}"; empty if not text
    missing: tuple[str, ...] = ()  # the values that were declared to stand for a gap
    decimal: str | None = None
    guessed: bool = False  # nothing proved that the point in 1.234 marks decimals
    hides_points: bool = False  # and the numbers alone do not tell 4 from 4.000
    group: str = ""  # between thousands
    places: int | None = None  # the number of decimals, if all cells have the same
    digits: int = 0  # the width to which zeros fill a whole number
    code: bool = False  # whole numbers that a float would alter: 02139, or 18 digits
    flag: bool = False  # a number that was always 0 or 1, and so may be said as yes or no
    unit: str | None = ""  # None while the kind is declared but no cell has been seen
    day_first: bool | None = None
    zone: str | None = None
    stray: str = ""  # the cell that made categories of what is otherwise another kind

    @classmethod
    def declared(cls, kind: Kind) -> Spelling:
        """For a column of which nothing is known but its kind."""
        return cls(kind, unit=None)


class CellError(InputError):
    """A cell cannot be read. ``row`` counts from 0."""

    def __init__(self, name: Any, value: str, row: int, problem: str) -> None:
        super().__init__(name, value, row, problem)
        self.row = row

    def at(self, place: str) -> str:
        """The message, for a cell at a place such as "line 5"."""
        name, value, _, problem = self.args
        return f"Column {quoted(name)} has {quoted(value, 40)} in {place}, {problem}."

    def __str__(self) -> str:
        return self.at(f"row {self.row + 1}")


class UnsettledError(Exception):
    """The cell in ``row`` has two readings, and its own column does not say which is meant."""

    def __init__(self, question: Literal["decimal", "day_first"], row: int, mark: str = "") -> None:
        self.question, self.row, self.mark = question, row, mark


def render(pattern: str, field: Callable[[str], Any]) -> pa.Array:
    """Fill each ``{name}`` with ``field(name)``; ``{name:2}`` adds zeros to reach that width."""
    parts = re.split(r"\{(\w+)(?::(\d))?\}", pattern)
    pieces = [parts[0]]
    for name, width, literal in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        text = pc.cast(pa.array(np.asarray(field(name))), pa.string())
        pieces += [pc.utf8_lpad(text, int(width or 0), "0"), literal]
    return pc.binary_join_element_wise(*pieces, "")
