"""Find the header among the first rows of a table."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from deepbelief.coding.cells import dates, numbers, text
from deepbelief.coding.cells.categories import name_key
from deepbelief.data.formats import ReadOptions
from deepbelief.messages import InputError, either

HEAD_ROWS = 100
GAPS = frozenset([*text.MISSING, *text.PLACEHOLDERS])

_SHAPE = str.maketrans("123456789", "0" * 9)
_GAP, _WORD, _NUMBER, _DATE, _OTHER_VALUE = range(5)


class Row(NamedTuple):
    """The text of one row, its line or row number in the file, and that of whatever follows."""

    number: int
    cells: list[str]
    end: int = 0


@lru_cache(4096)
def _class_of(shape: str) -> int:
    if numbers.is_plain(shape):
        return _NUMBER
    return _DATE if dates.is_day(shape) else _OTHER_VALUE if text.is_value(shape) else _WORD


def _classes(grid: np.ndarray) -> np.ndarray:
    each = (_GAP if c in GAPS else _class_of(c[:400].translate(_SHAPE)) for c in grid.flat)
    return np.fromiter(each, np.int8).reshape(grid.shape)


def find_header(head: list[Row], options: ReadOptions) -> int | None:
    """Which of the first rows names the columns, or None if none does.

    The rows above it are titles. None of the rows is empty.
    """
    if options.header is False:
        return None
    width = usual_width(head)
    grid = np.array([[c.strip() for c in (r.cells + [""] * width)[:width]] for r in head], object)
    classes, body = _classes(grid), slice(len(head) // 2, None)
    written, filled = grid != "", classes != _GAP
    # A value is a cell of its own column's sort, so the names 1d and 7d above numbers are words.
    values = np.zeros(grid.shape, bool)
    for sort, share in ((_NUMBER, 0.5), (_DATE, 0.5), (_OTHER_VALUE, 0.9)):
        own = classes == sort
        values |= own & (own[body].sum(axis=0) > share * filled[body].sum(axis=0))
    typed = np.asarray(values.any(axis=0))

    fits = np.array([extent(row.cells) <= width <= len(row.cells) + 1 for row in head])
    # A header may leave its first cell empty, above row labels.
    named = (written[:, 1:].sum(axis=1) + 1) * fits
    wide = 2 * named > written[body].any(axis=0).sum()
    if typed.any():
        first_data = int(np.argmax(wide & (2 * values[:, typed].sum(axis=1) > typed.sum())))
        above = np.flatnonzero(wide[:first_data])
        best = int(above[np.argmax(named[above])]) if len(above) else first_data
    else:
        best = int(np.argmax(named)) if named[0] == 1 or not wide[0] else 0

    words = filled[best] & ~values[best] & (classes[best] != _NUMBER)
    known = np.array([name_key(cell) in options.expected_names for cell in grid[best]])
    if options.header or known[words].any() or (options.only and 2 * known.sum() > width):
        return best
    above_row_labels = not written[best, 0] and not typed[1:].any() and words.any()
    if not typed.any() or above_row_labels:
        same = grid[best + 1 :] == grid[best]
        if 0 < 10 * (copies := same.all(axis=1)).sum() <= len(same) and width > 1:
            same = same[~copies]  # Files that were joined repeat their header.
        repeats = same.any(axis=0) & written[best]
        return None if 2 * repeats.sum() > width else best
    n_words, n_values = words[typed].sum(), values[best, typed].sum()
    if n_words and n_words >= n_values:
        return best
    following = grid[best + 1 : best + 2, typed].ravel()
    looks = (look(grid[best, typed]) and not look(following) for look in (_counts_up, _are_years))
    if n_words or (len(following) and any(looks)):
        advice = either("ReadOptions(header=...)", "--header or --no-header")
        raise InputError(
            f"Line {head[best].number} could be column names or data; say which with {advice}."
        )
    return None


def last_header_row(head: list[Row], header_at: int) -> Row:
    """The header, or the row of dashes below it: a rule, or the units of columns that have none."""
    below = head[header_at + 1 : header_at + 2]
    is_rule = any(not "".join(row.cells).strip("-–—= ") for row in below)
    return head[header_at + is_rule]


def names_for(width: int, last_is_empty: bool, options: ReadOptions) -> list[str]:
    """The names that the options give to a table of this width; otherwise empty ones."""
    for spare in range(1 + last_is_empty):
        for names in options.names:
            if len(names) + spare == width:
                return [*names, *[""] * spare]
    if options.names:
        widths = " or ".join(map(str, dict.fromkeys(map(len, options.names))))
        raise InputError(
            f"The table has {width} columns, where {widths} are expected; check "
            "that it has the layout of the training file."
        )
    return [""] * width


def _counts_up(cells: np.ndarray) -> bool:
    """Whether the cells rise evenly, as numbered columns and wavelengths do."""
    steps = np.diff(pd.to_numeric(pd.Series(cells), errors="coerce").clip(-1e18, 1e18))
    return len(steps) >= 2 and steps[0] > 0 and np.allclose(steps, steps[0])


def _are_years(cells: np.ndarray) -> bool:
    return len(set(cells)) == len(cells) > 1 and all(re.fullmatch(r"(19|20)\d\d", c) for c in cells)


def usual_width(rows: list[Row]) -> int:
    """The commonest number of cells in a row; titles do not win a tie."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def extent(cells: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip()), 0)
