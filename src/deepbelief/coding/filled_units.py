"""Visible units of named kinds as the input of a network, which cannot take a missing cell."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from deepbelief.coding.schema.summary import Summary
from deepbelief.coding.unit_coding import UnitCoding
from deepbelief.core.units import Units
from deepbelief.persistence.tags import saved_as
from deepbelief.rows.views import subsample, take


@saved_as("filled-units")
@dataclass(frozen=True)
class FilledUnits:
    """A missing cell's units take their means, and a binary unit after all the others marks it."""

    coding: UnitCoding
    fill: np.ndarray  # for each of the coding's units
    marked: np.ndarray  # the columns that had gaps in training

    @classmethod
    def learn(cls, coding: UnitCoding, summary: Summary) -> FilledUnits:
        n_rows, width = summary.cells.shape[0], coding.units.width
        sample = coding.encode(take(summary.cells, subsample(n_rows, max(100, 2**20 // width))))
        fill = np.nansum(sample, 0) / np.maximum(np.count_nonzero(~np.isnan(sample), axis=0), 1)
        gaps = np.union1d(np.flatnonzero(summary.n_missing), np.array(list(coding.special), int))
        return cls(coding, fill.astype(np.float32), np.intersect1d(gaps, coding.column))

    @property
    def shared(self) -> bool:
        return self.coding.shared

    @property
    def units(self) -> Units:
        if not self.marked.size:
            return self.coding.units
        return self.coding.units + Units.of("bernoulli", len(self.marked))

    @property
    def column(self) -> np.ndarray:
        """The column that each unit reads."""
        return np.concatenate([self.coding.column, self.marked])

    def encode(self, cells: np.ndarray, dtype: DTypeLike = np.float32) -> np.ndarray:
        values = self.coding.encode(cells, dtype)
        gaps = np.isnan(values)
        columns, first_units = np.unique(self.coding.column, return_index=True)
        marks = gaps[:, first_units[np.searchsorted(columns, self.marked)]]
        return np.hstack([np.where(gaps, self.fill, values), marks], dtype=dtype)
