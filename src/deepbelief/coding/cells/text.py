"""A column of text as the kind of values that it holds."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deepbelief.coding.cells import clocks, dates, measures, numbers
from deepbelief.coding.cells.shapes import Shapes, ends
from deepbelief.coding.cells.spelling import ArrowArray, CellError, Kind, Spelling, Values
from deepbelief.messages import either

_SAMPLE, _MANY_ROWS = 200, 100_000
_FEW_VALUES = 12
_NOUNS = {"number": "a number", "date": "a date", "time": "a time of day", "duration": "a duration"}


def _in_any_case(*words: str) -> list[str]:
    letters = (itertools.product(*(dict.fromkeys((c, c.upper())) for c in word)) for word in words)
    return ["".join(each) for each in itertools.chain(*letters)]


MISSING = _in_any_case("", "?", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "<na>", "\\n")
MISSING += _in_any_case("#n/a", "#na", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?")
PLACEHOLDERS = _in_any_case("none", "nil", "missing", "-", "--", "---", "–", "—", ".")
"""Gaps among numbers or dates, but possible names of categories."""


class Markers:
    """Words that stand for a gap."""

    def __init__(self, words: list[str], stripping: bool = False) -> None:
        self._words, self._stripping = pa.array(words, pa.large_string()), stripping
        # As a signed byte, the first or last of any kind of space is at most the plain one.
        spaced = stripping & (np.arange(256).astype(np.int8) <= ord(" "))
        self._suspect = (spaced[:, None] | spaced).ravel()
        self._suspect[ends(self._words)] = True

    def removed_from(self, text: ArrowArray) -> ArrowArray:
        """The text with nulls for these words. Its cells' ends mostly show that it has none."""
        chunks = [
            self._removed(chunk) if self._suspect.take(ends(chunk)).any() else chunk
            for chunk in _chunks(text)
        ]
        return pa.chunked_array(chunks, pa.large_string())

    def _removed(self, text: pa.LargeStringArray) -> pa.LargeStringArray:
        text = pc.utf8_trim_whitespace(text) if self._stripping else text
        found = pc.is_in(text, self._words)
        return pc.if_else(found, None, text) if found.true_count else text


_MISSING, _PLACEHOLDERS = Markers(MISSING, stripping=True), Markers(PLACEHOLDERS)


class Settled(NamedTuple):
    """Answers to what cells may leave open. None lets the column's own cells decide."""

    decimal: str | None = None
    day_first: bool | None = None


def _chunks(text: ArrowArray) -> list[pa.LargeStringArray]:
    return [chunk for chunk in getattr(text, "chunks", [text]) if len(chunk)]


def filled(text: ArrowArray) -> ArrowArray:
    """The cells stripped, with nulls for the usual markers of a missing value."""
    return _MISSING.removed_from(text)


def _shapes(text: ArrowArray) -> Shapes:
    if len(text) > _MANY_ROWS:  # NumPy does the parsing, and cannot use what Arrow has freed.
        pa.default_memory_pool().release_unused()
    return Shapes(_PLACEHOLDERS.removed_from(text).combine_chunks())


def is_value(shape: str) -> bool:
    """Whether text of this shape is a number, a date, a time or a duration."""
    return any(match(shape) for match in _MATCHERS.values())


def _is_number_or_day(shape: str) -> bool:
    return bool(numbers.is_plain(shape) or dates.is_day(shape))


_MATCHERS: dict[Kind, Callable[[str], Any]] = {
    "date": dates.is_day_or_period,
    "time": clocks.is_time,
    "number": numbers.is_measure,
    "duration": clocks.is_duration,
}


class _Attempt(NamedTuple):
    values: Values
    spelling: Spelling
    odd: np.ndarray  # the rows whose cells are not of the kind


def _attempt(shapes: Shapes, kind: Kind, known: Spelling | None, settled: Settled) -> _Attempt:
    values: Values
    if kind == "number":
        values, spelling = numbers.read(shapes, known, settled.decimal)
    elif kind == "date":
        values, spelling = dates.read(shapes, known, settled.day_first)
    else:
        read = clocks.read_times if kind == "time" else clocks.read_durations
        values, spelling = read(shapes, known)
    unread = np.isnan(values) if kind == "number" else np.asarray(values.is_null())
    return _Attempt(values, spelling, np.flatnonzero(unread & np.asarray(shapes.text.is_valid())))


def read(
    name: Any, text: ArrowArray, known: Spelling | None, settled: Settled
) -> tuple[Values, Spelling]:
    """Read ``filled`` text as the known kind, or else as the kind that it turns out to be."""
    if known is not None and known.kind == "category":
        return _PLACEHOLDERS.removed_from(text) if known.code else text, known
    if known is not None:
        shapes = _shapes(text)
        return _required(name, shapes, _attempt(shapes, known.kind, known, settled), "")
    if len(text) > _SAMPLE:  # Free text has as many shapes as cells.
        sample = _shapes(_sample(text))
        match = is_value if 2 * len(sample.shapes) < _SAMPLE else _is_number_or_day
        if sample.shapes and sample.share(match) < 0.25:
            return text, Spelling("category")
    shapes = _shapes(text)
    if shapes.shapes:
        return _inferred(name, text, shapes, settled)
    if text.null_count == len(text):
        return np.full(len(text), np.nan), Spelling()
    return text, Spelling("category")


def _sample(text: ArrowArray) -> ArrowArray:
    """Some filled cells. They are taken a chunk at a time, as Arrow would first join them all."""
    chunks = _chunks(text.drop_null())
    each = -(-_SAMPLE // max(len(chunks), 1))
    return pa.chunked_array(
        [c.take(np.arange(0, len(c), -(-len(c) // each))) for c in chunks], text.type
    )


def _inferred(
    name: Any, text: ArrowArray, shapes: Shapes, settled: Settled
) -> tuple[Values, Spelling]:
    advice = ", or declare the column a category " + either(
        "(columns= of a model, kinds= of ReadOptions)", "(--category)"
    )
    if shapes.share(numbers.is_plain) >= 0.5:
        groups = shapes.groups(numbers.is_plain)
        if numbers.are_codes(groups):
            return shapes.text, Spelling("category", code=True)
        del groups
        return _required(name, shapes, _attempt(shapes, "number", None, settled), advice)
    attempts = []
    for kind, match in _MATCHERS.items():
        if shapes.share(match) < 0.5:
            continue
        attempt = _attempt(shapes, kind, None, settled)
        unit = attempt.spelling.unit or ""
        if kind == "number" and not (measures.is_familiar(unit) or _is_varied(shapes)):
            continue  # 3G, 4G and 5G are names.
        if not attempt.odd.size:
            return attempt.values, attempt.spelling
        attempts.append(attempt)
    best = min(attempts, key=lambda attempt: len(attempt.odd), default=None)
    if best is None or 2 * len(best.odd) > shapes.counts.sum():
        return text, Spelling("category")
    if best.spelling.kind == "date" and shapes.share(dates.is_day) >= 0.5:
        return _required(name, shapes, best, advice)
    # "10+ years" among "2 years" is no mistake, and a few categories lose nothing.
    stray = shapes.text[best.odd[0]].as_py() if _is_varied(shapes) else ""
    return text, Spelling("category", stray=stray)


def _is_varied(shapes: Shapes) -> bool:
    return len(shapes.shapes) > _FEW_VALUES or pc.count_distinct(shapes.text).as_py() > _FEW_VALUES


def _required(name: Any, shapes: Shapes, attempt: _Attempt, advice: str) -> tuple[Values, Spelling]:
    if attempt.odd.size:
        row, spelling = int(attempt.odd[0]), attempt.spelling
        noun = _NOUNS[spelling.kind] + (f" of {spelling.unit}" if spelling.unit else "")
        problem = f"which is not {noun}; correct or empty that cell{advice}"
        raise CellError(name, shapes.text[row].as_py(), row, problem)
    return attempt.values, attempt.spelling


def write(values: Values, spelling: Spelling) -> pa.Array:
    """Values as text in this spelling, with nulls for the gaps."""
    if spelling.kind == "category":
        return values.cast(pa.string())
    gaps = np.isnan(values) if spelling.kind == "number" else np.asarray(values.is_null())
    if gaps.all():
        return pa.nulls(len(gaps), pa.string())
    if spelling.kind == "number":
        text = numbers.write(values[~gaps], spelling)
    else:
        writers = {"date": dates.write, "time": clocks.write_times}
        present = pa.chunked_array(values.drop_null()).combine_chunks()
        text = writers.get(spelling.kind, clocks.write_durations)(present, spelling)
    return text.take(pa.array(np.cumsum(~gaps) - 1, mask=gaps))
