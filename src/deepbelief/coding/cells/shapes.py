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
_PIECE = 2**15  # This many cells stay in the processor's cache.
_LONGEST = 400  # No number or date is longer.


def _offsets(text: pa.LargeStringArray) -> np.ndarray:
    """Where each cell starts, and where the last ends."""
    return np.frombuffer(text.buffers()[1], np.int64)[text.offset : text.offset + len(text) + 1]


def characters(text: pa.LargeStringArray) -> np.ndarray:
    """The bytes of all cells, one after another."""
    if not len(text):
        return np.empty(0, np.uint8)
    offsets = _offsets(text)
    return np.frombuffer(text.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]


def ends(text: pa.LargeStringArray) -> np.ndarray:
    """Each cell's first and last byte as one number, which is 0 for an empty cell."""
    if not len(data := characters(text)):
        return np.zeros(len(text), np.uint16)
    offsets = _offsets(text)
    starts = offsets - offsets[0] if offsets[0] else offsets
    first, last = (data.take(places, mode="clip") for places in (starts[:-1], starts[1:] - 1))
    return (first.astype(np.uint16) << 8 | last) * (starts[1:] > starts[:-1])


def _encoded_shapes(text: pa.LargeStringArray) -> pa.DictionaryArray:
    data, offsets = characters(text), _offsets(text)
    digits = data - np.uint8(_ZERO)
    digits *= digits < 10
    buffers = offsets - offsets[0], np.subtract(data, digits, out=digits)
    masked = pa.LargeStringArray.from_buffers(len(text), *map(pa.py_buffer, buffers))
    return pc.dictionary_encode(
        pc.if_else(text.is_valid(), masked, None) if text.null_count else masked
    )


@dataclass(frozen=True)
class Group:
    """The cells of one shape, and the match of a regular expression on that shape."""

    match: re.Match[str]
    rows: np.ndarray
    text: pa.LargeStringArray

    def __getitem__(self, name: str) -> str:
        """A named part of the shape; empty if it has none."""
        return self.match.groupdict().get(name) or ""

    def written(self, name: str) -> str:
        """A named part of the first cell."""
        return self.text[0].as_py()[slice(*self.match.span(name))] if self[name] else ""

    def pieces(self) -> Iterator[Group]:
        """The group in parts, for arithmetic that would otherwise make many long arrays."""
        for start in range(0, len(self.rows), _PIECE):
            piece = slice(start, start + _PIECE)
            yield Group(self.match, self.rows[piece], self.text[piece])

    def digits(self, name: str) -> list[np.ndarray]:
        """Each digit of a named part, for every cell."""
        if not self[name]:
            return []
        start = len(self.match.string[: self.match.start(name)].encode())
        grid = characters(self.text).reshape(len(self.text), -1)
        places = (start + i for i, byte in enumerate(self[name].encode()) if byte == _ZERO)
        return [grid[:, place] - np.uint8(_ZERO) for place in places]

    def whole(self, name: str, default: int = 0) -> np.ndarray:
        """The digits of a named part as one whole number, for every cell."""
        digits = self.digits(name)
        dtype = "i4" if len(digits) < 9 else "i8"
        result = np.full(len(self.rows), 0 if digits else default, dtype)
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
        self.text = text
        places: dict[str, int] = {}
        codes = np.empty(len(text), np.int32)
        for start in range(0, len(text), _PIECE):
            piece = slice(start, start + _PIECE)
            encoded = _encoded_shapes(text[piece])
            shapes = encoded.dictionary.to_pylist()
            known = [places.setdefault(shape, len(places)) for shape in shapes]
            own = encoded.indices.fill_null(len(known)).to_numpy()
            np.take(np.array([*known, -1], np.int32) + 1, own, out=codes[piece], mode="clip")
        self.shapes = list(places)
        # Gaps sort first. For small whole numbers, that takes linear time.
        codes = codes.astype(np.min_scalar_type(len(places)))
        self._order = np.argsort(codes, kind="stable").astype(np.min_scalar_type(len(text)))
        shape_codes = np.arange(1, len(places) + 1, dtype=codes.dtype)
        self._starts = np.append(np.searchsorted(codes[self._order], shape_codes), len(text))
        self.counts = np.diff(self._starts)

    def _matches(self, match: Callable[[str], Any]) -> Iterator[tuple[int, Any]]:
        for index, shape in enumerate(self.shapes):
            if len(shape) <= _LONGEST and (found := match(shape)):
                yield index, found

    def share(self, match: Callable[[str], Any]) -> float:
        """The share of the filled cells whose shape matches."""
        n_matching = sum(self.counts[index] for index, _ in self._matches(match))
        return n_matching / max(self.counts.sum(), 1)

    def groups(self, match: Callable[[str], Any]) -> list[Group]:
        """The shapes that match, the commonest first."""
        groups = []
        for index, found in self._matches(match):
            rows = self._order[self._starts[index] : self._starts[index + 1]]
            text = self.text if len(rows) == len(self.text) else self.text.take(rows)
            groups.append(Group(found, rows, text))
        return sorted(groups, key=lambda group: (-len(group.rows), group.match.string))


def any_of(*patterns: str, flags: int = 0) -> Callable[[str], re.Match[str] | None]:
    """A function that gives the first of these expressions' matches on a whole shape."""
    compiled = [re.compile(pattern, flags) for pattern in patterns]
    return lambda shape: next(filter(None, (each.fullmatch(shape) for each in compiled)), None)
