"""Text cells grouped by shape, so that whole columns are parsed at a time.

A cell's shape is its text with every digit replaced by 0. A column of numbers or dates has only a
few. One match of a regular expression on a shape says where the digits of each field stand, and
NumPy then takes them from all cells of that shape at once.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_ZERO = ord("0")
_LONGEST = 400  # No number or date is longer.


def _buffers(text: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray]:
    """Where each cell starts, and the bytes of them all."""
    _, offsets, data = text.buffers()
    starts = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    return starts - starts[0], np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]]


@dataclass(frozen=True)
class Group:
    """The cells of one shape, and the match of a regular expression on that shape."""

    match: re.Match[str]
    rows: np.ndarray
    text: pa.LargeStringArray

    def __getitem__(self, name: str) -> str:
        """A named part of the shape; empty if it has none."""
        return self.match.groupdict().get(name) or ""

    def written(self, name: str, cell: int = 0) -> str:
        """A named part of one cell."""
        return self.text[cell].as_py()[slice(*self.match.span(name))] if self[name] else ""

    def digits(self, name: str) -> list[np.ndarray]:
        """Each digit of a named part, for every cell."""
        if not self[name]:
            return []
        start = len(self.match.string[: self.match.start(name)].encode())
        characters = _buffers(self.text)[1].reshape(len(self.text), -1)
        places = (start + i for i, byte in enumerate(self[name].encode()) if byte == _ZERO)
        return [characters[:, place] - np.uint8(_ZERO) for place in places]

    def whole(self, name: str, default: int = 0) -> np.ndarray:
        """The digits of a named part as one whole number, for every cell."""
        digits = self.digits(name)
        result = np.full(
            len(self.rows), 0 if digits else default, "i4" if len(digits) < 9 else "i8"
        )
        for digit in digits:
            result *= 10
            result += digit
        return result

    def fraction(self, name: str) -> np.ndarray:
        """The digits of a named part as decimals, in millionths."""
        parts = (d * np.int32(10 ** (5 - i)) for i, d in enumerate(self.digits(name)[:6]))
        return sum(parts, np.zeros(len(self.rows), np.int32))

    def pattern(self, fields: Mapping[str, str]) -> str:
        """The shape, with these texts in place of the named parts that it has."""
        pattern = self.text[0].as_py()
        for name in sorted(filter(self.__getitem__, fields), key=self.match.start, reverse=True):
            start, end = self.match.span(name)
            pattern = pattern[:start] + fields[name] + pattern[end:]
        return pattern


class Shapes:
    """A column of stripped text, in which nulls are gaps."""

    def __init__(self, text: pa.LargeStringArray) -> None:
        starts, data = _buffers(text)
        digits = data - np.uint8(_ZERO)
        digits *= digits < 10
        masked = pa.LargeStringArray.from_buffers(
            len(text), pa.py_buffer(starts), pa.py_buffer(np.subtract(data, digits, out=digits))
        )
        if text.null_count:
            masked = pc.if_else(text.is_valid(), masked, None)
        encoded = pc.dictionary_encode(masked)
        self.text, self.shapes = text, encoded.dictionary.to_pylist()
        codes = encoded.indices.fill_null(len(self.shapes)).to_numpy()
        self.counts = np.bincount(codes, minlength=len(self.shapes))[: len(self.shapes)]
        self._ends = np.cumsum(self.counts)
        # Sorting small whole numbers takes linear time.
        small = codes.astype(np.min_scalar_type(len(self.shapes)))
        self._order = np.argsort(small, kind="stable").astype(np.min_scalar_type(len(text)))

    def _matches(self, match: Callable[[str], Any]) -> Iterator[tuple[int, Any]]:
        for index, shape in enumerate(self.shapes):
            if len(shape) <= _LONGEST and (found := match(shape)):
                yield index, found

    def share(self, match: Callable[[str], Any]) -> float:
        """The share of the filled cells whose shape matches."""
        return sum(self.counts[index] for index, _ in self._matches(match)) / max(
            self.counts.sum(), 1
        )

    def groups(self, match: Callable[[str], Any]) -> list[Group]:
        """The shapes that match, the commonest first."""
        groups = []
        for index, found in self._matches(match):
            rows = self._order[self._ends[index] - self.counts[index] : self._ends[index]]
            text = self.text if len(rows) == len(self.text) else self.text.take(rows)
            groups.append(Group(found, rows, text))
        return sorted(groups, key=lambda group: (-len(group.rows), group.match.string))


def any_of(*patterns: str, flags: int = 0) -> Callable[[str], re.Match[str] | None]:
    """A function that gives the first of these expressions' matches on a whole shape."""
    compiled = [re.compile(pattern, flags) for pattern in patterns]
    return lambda shape: next(filter(None, (each.fullmatch(shape) for each in compiled)), None)
