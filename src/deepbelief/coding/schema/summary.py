"""What the codings need to know about each column, gathered a block of rows at a time."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from deepbelief.rows.views import Cells, Selected, blocks, subsample

MAX_LEVELS = 16
"""A column of at most this many whole numbers may hold codes or ratings."""

_SAMPLE_CELLS = 2**23
_LEAST_PIXELS = 32


@dataclass(frozen=True)
class Summary:
    """One entry for each column. A column with no values counts as constant at 0."""

    cells: Cells
    low: np.ndarray
    high: np.ndarray
    n_missing: np.ndarray
    at_bounds: np.ndarray  # the share of the values that equal ``low`` or ``high``

    @classmethod
    def of(cls, cells: Cells) -> Summary:
        n_rows, width = cells.shape
        if sparse.issparse(cells):
            low, high, missing, inside = _of_sparse(cells)
        else:
            low, high = np.fmin.reduce(cells), np.fmax.reduce(cells)
            missing, inside = np.zeros(width), np.zeros(width)
            for block in blocks(cells):
                part = cells[block]
                missing += _count(np.isnan(part))
                inside += _count((part > low) & (part < high))
        low, high = (np.nan_to_num(np.asarray(bound, np.float64)) for bound in (low, high))
        return cls(cells, low, high, missing, 1 - inside / np.maximum(n_rows - missing, 1))

    @property
    def two_valued(self) -> np.ndarray:
        """Columns with one or two distinct values."""
        return self.at_bounds == 1

    def sample(self, columns: np.ndarray, cells: int = _SAMPLE_CELLS) -> np.ndarray:
        """These columns over all rows, or a large sample of them, as (columns, rows)."""
        if not len(columns):
            return np.empty((0, 0))
        rows = subsample(self.cells.shape[0], max(1000, cells // len(columns)))
        if sparse.issparse(self.cells):
            chosen = Selected(self.cells, rows)
            parts = [self.cells[rows[block]][:, columns] for block in blocks(chosen)]
            return sparse.vstack(parts).toarray().T.astype(np.float64, order="C")
        return self.cells[np.ix_(rows, columns)].T.astype(np.float64, order="C")

    def shared_scale(self, kinds: list[str], are_images: bool) -> tuple[float, float] | None:
        """The common range, if all columns are like pixels: many, and saturating at one bound."""
        varying = self.high > self.low
        if set(kinds) != {"number"} or not (are_images or varying.sum() >= _LEAST_PIXELS):
            return None
        low, high = self.low.min(), self.high.max()
        if high == low:
            return None
        saturated = ((self.low == low) | (self.high == high))[varying].mean()
        typical = np.median((self.high - self.low)[varying])
        alike = saturated >= 0.5 and typical >= (high - low) / 2
        if not (are_images or (alike and not self._are_ratings())):
            return None
        return (0.0, 1.0) if low >= 0 and 0.5 < high <= 1 else (float(low), float(high))

    def _are_ratings(self) -> bool:
        """Whether all cells are on one short scale of whole or half points, as a survey's are."""
        graded = np.flatnonzero(~self.two_valued)
        levels = np.unique(self.sample(graded[subsample(len(graded), 64)], 2**16))
        levels = levels[~np.isnan(levels)]
        return bool(
            2 < len(levels) <= MAX_LEVELS and (levels % 0.5 == 0).all() and np.ptp(levels) > 1
        )


def _of_sparse(cells: sparse.csr_array) -> tuple[np.ndarray, ...]:
    """Each column's bounds, and how many of its cells are missing, and between the bounds."""
    if not cells.has_canonical_format:
        cells = cells.copy()
        cells.sum_duplicates()
    n_rows, width = cells.shape
    parts = [(cells.data[block], cells.indices[block]) for block in blocks(cells.data)]
    zeros = n_rows - sum((np.bincount(at, minlength=width) for _, at in parts), np.zeros(width))
    low, high = (np.where(zeros > 0, 0.0, np.nan) for _ in range(2))
    for values, at in parts:
        np.fmin.at(low, at, values.astype(np.float64))
        np.fmax.at(high, at, values.astype(np.float64))
    missing, inside = np.zeros(width), zeros * ((low < 0) & (high > 0))
    for values, at in parts:
        missing += np.bincount(at, np.isnan(values), width)
        inside += np.bincount(at, (values > low[at]) & (values < high[at]), width)
    return low, high, missing, inside


def _count(marks: np.ndarray) -> np.ndarray | int:
    return np.count_nonzero(marks, axis=0) if marks.any() else 0
