"""Find the header among the first rows of a table, and gather the rest into columns."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from deepbelief.data import spellings
from deepbelief.data.cells import filled_text, name_key, without_placeholders

HEAD_ROWS = 100
_CELLS_PER_CHUNK = 200_000


class Row(NamedTuple):
    """The text of one row, and its line or row number in the file."""

    number: int
    cells: list[str]


def find_header(head: list[Row], header: bool | None, known: Collection[str]) -> int | None:
    """Return which of the first rows names the columns, or None if none does.

    The rows above it are titles. `known` holds the keys of names that the caller expects.
    """
    if header is False:
        return None
    width = usual_width(head)
    grid = np.array([(row.cells + [""] * width)[:width] for row in head], dtype=object)
    flat = pd.Series(grid.ravel(), dtype="str")
    written = (flat.str.strip() != "").to_numpy().reshape(grid.shape)
    cells = without_placeholders(filled_text(flat))
    filled = cells.notna().to_numpy().reshape(grid.shape)
    is_value = spellings.looks_like_number(cells) | spellings.looks_like_date(cells)
    values = is_value.to_numpy().reshape(grid.shape)
    body = slice(len(head) // 2, None)
    typed = 2 * values[body].sum(axis=0) > filled[body].sum(axis=0)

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

    words = filled[best] & ~values[best]
    if header or any(name_key(cell) in known for cell in grid[best, words]):
        return best
    above_row_labels = not written[best, 0] and not typed[1:].any() and words.any()
    if not typed.any() or above_row_labels:
        repeats = (grid[best + 1 :] == grid[best]).any(axis=0) & written[best]
        return None if 2 * repeats.sum() > width else best
    n_words, n_values = words[typed].sum(), values[best, typed].sum()
    if n_words and n_words >= n_values:
        return best
    following = grid[best + 1 : best + 2, typed].ravel()
    if n_words or (_counts_up(grid[best, typed]) and len(following) and not _counts_up(following)):
        raise ValueError(
            f"Line {head[best].number} could be column names or data; "
            "say which with --header or --no-header."
        )
    return None


def first_data_row(head: list[Row], header_at: int) -> int:
    """Return where the data starts, past any row of dashes that rules off the header."""
    below = head[header_at + 1 : header_at + 2]
    return header_at + 1 + any(not "".join(row.cells).strip("-–—= ") for row in below)


def _counts_up(cells: np.ndarray) -> bool:
    """Whether the cells rise evenly, as numbered columns and wavelengths do."""
    steps = np.diff(pd.to_numeric(pd.Series(cells), errors="coerce").clip(-1e18, 1e18))
    return len(steps) >= 2 and steps[0] > 0 and np.allclose(steps, steps[0])


def usual_width(rows: list[Row]) -> int:
    """Return the commonest number of cells in a row; titles do not win a tie."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def extent(cells: list[str]) -> int:
    """Return the number of cells up to the last that is not empty."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip()), 0)


def gather_columns(rows: Iterable[Row], width: int, needed: int) -> list[pd.Series]:
    """Turn rows into `width` columns of text, indexed by line.

    A row may lack cells after the first `needed`, and may have empty ones to spare.
    """
    rows = iter(rows)
    pieces: list[list[pa.Array]] = [[] for _ in range(width)]
    lines = [np.empty(0, dtype=np.int64)]
    # Chunks keep all but a few cells out of Python objects, which are ten times the size.
    while chunk := list(islice(rows, max(_CELLS_PER_CHUNK // width, 100))):
        even = (r.cells if len(r.cells) == width else _evened(r, width, needed) for r in chunk)
        cells = pa.array(list(chain.from_iterable(even)), pa.large_string())
        starts = np.arange(len(chunk)) * width
        for position, column in enumerate(pieces):
            column.append(cells.take(starts + position))
        lines.append(np.array([row.number for row in chunk]))
    index = pd.Index(np.concatenate(lines), name="line")
    return [
        pd.Series(pa.chunked_array(column, pa.large_string()), index=index, dtype="str")
        for column in pieces
    ]


def _evened(row: Row, width: int, needed: int) -> list[str]:
    if len(row.cells) < needed or extent(row.cells) > width:
        count = len(row.cells)
        raise ValueError(
            f"Line {row.number} has {count} cell{'s' * (count != 1)} where the table has {width}; "
            "correct or remove that line, or give the separator with --separator."
        )
    return (row.cells + [""] * width)[:width]
