"""The rows that a model learns from, with their weights."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from deepbelief.rows.layout import Layout
from deepbelief.rows.views import BLOCK_CELLS, Rows, Selected, subsample, take


@dataclass(frozen=True)
class Examples:
    """Named sources with the same rows, and a positive weight for each row."""

    sources: Mapping[str, Rows]
    weights: np.ndarray
    layout: Layout | None = None  # of rows that may be held out

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, name: str) -> Any:
        return self.sources[name]

    @property
    def width(self) -> int:
        """The cells in one row of all the sources."""
        return max(1, sum(math.prod(rows.shape[1:]) for rows in self.sources.values()))

    def select(self, index: np.ndarray) -> Examples:
        sources = {name: Selected(rows, index) for name, rows in self.sources.items()}
        return Examples(sources, self.weights[index], self.layout and self.layout.select(index))

    def split(self, held_out: np.ndarray) -> tuple[Examples, Examples]:
        """The other rows, and these."""
        return self.select(np.delete(np.arange(len(self)), held_out)), self.select(held_out)

    def merged(self) -> Examples:
        """The copies of a row as one row, with the weight of them all."""
        assert self.layout is not None
        copies = pd.factorize(self.layout.copies)[0]
        first = np.unique(copies, return_index=True)[1]
        if len(first) == len(self):
            return self
        return replace(self.select(first), weights=np.bincount(copies, self.weights))

    def with_sources(self, **sources: Rows) -> Examples:
        """The same rows and weights with other sources."""
        return replace(self, sources=sources)

    def mean(self, name: str) -> np.ndarray:
        """The weighted mean of each column over the cells that are not NaN, on a large sample."""
        rows = self[name]
        index = subsample(len(self), max(1000, 2 * BLOCK_CELLS // rows.shape[1]))
        values, weights = take(rows, index), self.weights[index].astype(np.float32)
        mean = np.einsum("n,nd->d", weights, values) / weights.sum()
        if np.isnan(mean).any():
            seen = np.einsum("n,nd->d", weights, ~np.isnan(values))
            mean = np.einsum("n,nd->d", weights, np.nan_to_num(values)) / np.maximum(seen, 1e-30)
        return mean.astype(np.float32)
