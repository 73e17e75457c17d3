"""Which rows belong together: a group, the copies of a row, a class, a stretch of a sorted file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from deepbelief.rows.views import Cells, blocks, subsample, take

_MOST_COPIES = 5
"""In a table of few-valued columns, a row that occurs more often is a common value, not a copy."""

_FEW_VALUES = 16
_SORTED_SHARE = 0.9  # of the steps from row to row, which go the same way in a sorted column


@dataclass(frozen=True)
class Origin:
    """What is known about the rows of a fit. Nothing is worked out until rows are held out."""

    cells: Cells
    y: np.ndarray | None = None  # positions of classes, or a matrix of numbers
    groups: np.ndarray | None = None  # whole numbers
    categories: Sequence[int] = ()  # the columns whose every value the model should learn

    @cached_property
    def _repeats(self) -> tuple[np.ndarray, np.ndarray]:
        """A number that rows with equal cells share, and whether each row is a common value.

        Targets do not count: to hold out a row's twins only where they agree would mislead.
        """
        keys = _hashes(self.cells)[: None if self.y is None else len(self.y)]
        same = pd.factorize(keys)[0]
        counts = np.bincount(same)[same]
        common = counts > _MOST_COPIES
        if common.any() and not self._is_few_valued():
            common &= counts > len(same) / 50
        return same, common

    def _is_few_valued(self) -> bool:
        n_rows, width = self.cells.shape
        sample = take(
            self.cells, subsample(n_rows, max(2 * _FEW_VALUES, min(2000, 2**20 // width)))
        )
        rises = np.diff(np.sort(np.delete(sample, self.categories, 1).astype(float), 0), axis=0) > 0
        return bool((rises.sum(0) < _FEW_VALUES).all())

    @cached_property
    def copies(self) -> np.ndarray:
        """A number that the copies of a row share."""
        same, common = self._repeats
        return np.where(common, len(same) + np.arange(len(same)), same)

    @cached_property
    def units(self) -> np.ndarray:
        """Rows with the same number are on the same side of every split."""
        units, count = self.copies, len(self.copies)
        if self.groups is None:
            return units
        # A row that two groups share ties them together, unless that leaves nothing to hold out.
        links = sparse.coo_array(
            (np.ones(count, bool), (units, 2 * count + self.groups)),
            shape=(2 * count + self.groups.max() + 1,) * 2,
        )
        joined = connected_components(links, directed=False)[1][units]
        largest = int(np.bincount(self.groups).max())
        return joined if np.bincount(joined).max() <= max(largest, count / 5) else self.groups

    @cached_property
    def classes(self) -> np.ndarray:
        """The classes; or 1 for an event, in a target that mostly has its least value."""
        if self.y is None:
            return np.zeros(self.cells.shape[0], np.int64)
        if self.y.ndim == 1:
            return self.y
        events = self.y > self.y.min(0)
        return events[:, events.mean(0) < 0.5].any(1).astype(np.int64)

    @cached_property
    def strata(self) -> np.ndarray:
        """Every split takes its share of the rows with each number."""
        same, common = self._repeats
        if self.y is None:
            parts = [np.where(common, same, -1)]
        else:
            parts = [self.classes, *map(_ranges_if_sorted, self.y.T[:1] if self.y.ndim > 1 else ())]
        if self.groups is None:
            columns = (take(self.cells[:, [i]], slice(len(same)))[:, 0] for i in self.categories)
            parts += [codes for codes in map(_codes_if_sorted, columns) if codes is not None]
        strata = np.zeros(len(same), np.int64)
        for part in parts:
            strata = pd.factorize(strata * (part.max() + 2) + part + 1)[0]
        return strata


@dataclass(frozen=True)
class Layout:
    """Some of an origin's rows, in their order."""

    origin: Origin
    index: np.ndarray

    @classmethod
    def of(
        cls, cells: Cells, y: np.ndarray | None = None, groups: np.ndarray | None = None,
        categories: Sequence[int] = (),
    ) -> Layout:  # fmt: skip
        """All the rows, or with ``y`` as many of the first as have a target."""
        origin = Origin(cells, y, groups, tuple(categories))
        return cls(origin, np.arange(cells.shape[0] if y is None else len(y)))

    def select(self, index: np.ndarray) -> Layout:
        return replace(self, index=self.index[index])

    @property
    def grouped(self) -> bool:
        return self.origin.groups is not None

    @property
    def y(self) -> np.ndarray | None:
        return None if self.origin.y is None else self.origin.y[self.index]

    @property
    def units(self) -> np.ndarray:
        return self.origin.units[self.index]

    @property
    def copies(self) -> np.ndarray:
        """A number that the copies of a row share, within one unit and with one target."""
        keys = self.origin.copies[self.index] * (self.units.max() + 1) + self.units
        if self.y is None:
            return keys
        targets = pd.factorize(_hashes(self.y.reshape(len(keys), -1)))[0]
        return pd.factorize(keys)[0] * len(keys) + targets

    @property
    def classes(self) -> np.ndarray:
        return self.origin.classes[self.index]

    @property
    def strata(self) -> np.ndarray:
        return self.origin.strata[self.index]


def _hashes(cells: Cells) -> np.ndarray:
    keys: list[int] = []
    if isinstance(cells, np.ndarray):
        for block in blocks(cells):
            keys += map(hash, map(np.ndarray.tobytes, np.ascontiguousarray(cells[block])))
        return np.array(keys)
    step = max(1, 2**20 * cells.shape[0] // max(cells.nnz, 1))
    for start in range(0, cells.shape[0], step):
        part = cells[start : start + step].copy()
        part.sum_duplicates()
        part.eliminate_zeros()
        places, values = part.indices.astype(np.int64), part.data
        spans = map(slice, part.indptr[:-1].tolist(), part.indptr[1:].tolist(), strict=True)
        keys += (hash(places[span].tobytes() + values[span].tobytes()) for span in spans)
    return np.array(keys)


def _ranges_if_sorted(values: np.ndarray) -> np.ndarray:
    """Each value's quantile range if the values are in order, and otherwise zeros."""
    steps = np.sign(np.diff(values))
    if abs(steps.sum()) <= (2 * _SORTED_SHARE - 1) * np.abs(steps).sum():
        return np.zeros(len(values), np.int64)
    count = int(np.clip(len(values) // 10, 1, 50))
    return np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)


def _codes_if_sorted(cells: np.ndarray) -> np.ndarray | None:
    """The categories as numbers, if nearly each of them is one stretch of rows."""
    codes = pd.factorize(cells)[0]
    stretches, count = 1 + np.count_nonzero(np.diff(codes)), len(np.unique(codes))
    return codes if _SORTED_SHARE * stretches <= count <= len(codes) / 2 else None
