"""What any distribution over coded rows can say about the user's cells."""

from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from deepbelief.coding.unit_coding import UnitCoding
from deepbelief.rows.views import Cells, Computed, Rows, Selected, per_block
from deepbelief.runtime.devices import working_dtype

IMPOSSIBLE_CELL = -100.0
"""The log-probability charged for a cell that the model rules out, such as an unseen category.
The true figure is −∞, which would ruin every mean and ranking."""


class Density(Protocol):
    """A normalised distribution over coded rows."""

    def log_density(self, rows: Rows, dtype: DTypeLike) -> np.ndarray:
        """Of complete rows."""

    def log_marginal(self, rows: Rows, dtype: DTypeLike) -> np.ndarray:
        """Of the cells that are not NaN."""

    def sample(self, n_samples: int, rng: np.random.Generator) -> np.ndarray: ...


class ImputingDensity(Density, Protocol):
    def posterior_mean(self, rows: Rows, dtype: DTypeLike) -> np.ndarray:
        """Every unit's mean, given the cells that are not NaN."""


def coded_log_likelihood(density: Density, coding: UnitCoding, cells: Cells) -> np.ndarray:
    """Each row's log density over the units, with missing cells summed over."""
    dtype = working_dtype(cells)
    rows = Computed(lambda part: coding.encode(part, dtype, clip=False), coding.units.width, cells)
    gaps = per_block(lambda part: np.isnan(part).any(1), rows)
    result = np.empty(len(gaps), dtype)
    for function, marks in ((density.log_density, ~gaps), (density.log_marginal, gaps)):
        if marks.any():
            result[marks] = function(Selected(rows, np.flatnonzero(marks)), dtype)
    return result + IMPOSSIBLE_CELL * per_block(coding.n_impossible, cells).astype(dtype)
