"""Rows that are computed or densified only when they are asked for."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from deepbelief.core.records import aligned_empty

type Cells = np.ndarray | sparse.csr_array
"""A matrix that is stored, in memory or on disk."""

BLOCK_CELLS = 2**21
"""How many cells are handled at a time."""

MEMORY_CELLS = 2**27
"""Up to this many cells (512 MB in float32) are kept in memory. More are computed when they are
needed, or kept on disk."""


class Rows(Protocol):
    """Cells, or one of the views below: anything that has a shape and takes row indices."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, index: np.ndarray | slice, /) -> Any: ...


def take(rows: Rows, index: np.ndarray | slice) -> np.ndarray:
    """Some rows, as a dense array."""
    part = rows[index]
    return part.toarray() if sparse.issparse(part) else part


def gather(rows: Rows, index: np.ndarray, room: int) -> np.ndarray:
    """``rows[index]``, for an index of any shape, at the start of an array of length ``room``."""
    while isinstance(rows, Selected):
        index, rows = rows.index[index], rows.source
    # np.take would first copy the whole of an array in any other layout.
    direct = isinstance(rows, np.ndarray) and rows.flags.c_contiguous
    part = np.asarray(rows) if direct else take(rows, index.ravel())
    result = aligned_empty((room, *index.shape[1:], *part.shape[1:]), part.dtype)
    if direct:
        np.take(part, index, axis=0, out=result[: len(index)], mode="clip")
    else:
        result[: len(index)] = part.reshape(*index.shape, *part.shape[1:])
    return result


def blocks(rows: Rows) -> Iterator[slice]:
    """Slices that cover the rows in pieces of bounded size."""
    size = max(1, BLOCK_CELLS // max(1, math.prod(rows.shape[1:])))
    return (slice(start, start + size) for start in range(0, rows.shape[0], size))


def any_cell(test: Callable[[np.ndarray], np.ndarray], rows: Rows) -> bool:
    """Whether a test holds for some cell. Of a sparse matrix, only the stored cells are tried."""
    stored = rows.data if isinstance(rows, sparse.csr_array | sparse.csr_matrix) else rows
    return any(test(take(stored, block)).any() for block in blocks(stored))


def has_missing(rows: Rows) -> bool:
    return any_cell(np.isnan, rows)


def per_block(function: Callable[[np.ndarray], np.ndarray], rows: Rows) -> np.ndarray:
    """A NumPy function of rows, applied a block at a time."""
    return np.concatenate([function(take(rows, block)) for block in blocks(rows)])


def subsample(n_rows: int, most: int) -> np.ndarray:
    """Up to ``most`` row numbers: a sample that is always the same, in rising order."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))


def _numbers(index: np.ndarray | slice, n_rows: int) -> np.ndarray:
    return np.arange(*index.indices(n_rows)) if isinstance(index, slice) else index


class Computed:
    """A function of the same rows of one or more sources."""

    def __init__(self, function: Callable[..., np.ndarray], width: int, *sources: Rows) -> None:
        self.function, self.sources = function, sources
        self.shape = (sources[0].shape[0], width)

    def __getitem__(self, index: np.ndarray | slice) -> np.ndarray:
        # A few narrow rows may come from wide ones, which are then taken a piece at a time.
        most = max(1, 4 * BLOCK_CELLS // sum(source.shape[1] for source in self.sources))
        numbers = _numbers(index, self.shape[0])
        if len(numbers) <= most:
            return self.function(*(take(source, index) for source in self.sources))
        return np.concatenate([self[numbers[i : i + most]] for i in range(0, len(numbers), most)])


class Selected:
    """Some rows of a source, in a given order."""

    def __init__(self, source: Rows, index: np.ndarray) -> None:
        self.source, self.index = source, index
        self.shape = (len(index), *source.shape[1:])

    def __getitem__(self, index: np.ndarray | slice) -> np.ndarray:
        return take(self.source, self.index[index])


class Joined:
    """The rows of one source, and then those of another."""

    def __init__(self, first: Rows, second: Rows) -> None:
        self.first, self.second = first, second
        self.shape = (first.shape[0] + second.shape[0], *first.shape[1:])

    def __getitem__(self, index: np.ndarray | slice) -> np.ndarray:
        index = _numbers(index, self.shape[0])
        early = index < self.first.shape[0]
        first = take(self.first, index[early])
        second = take(self.second, index[~early] - self.first.shape[0])
        result = np.empty((len(index), *self.shape[1:]), np.result_type(first, second))
        result[early], result[~early] = first, second
        return result


def cached(rows: Rows, share: float = 1.0) -> Rows:
    """The rows computed once if they are dense and fit in this share of the budget."""
    if isinstance(rows, Computed) and any(map(sparse.issparse, rows.sources)):
        return rows
    if isinstance(rows, np.ndarray) or rows.shape[0] * rows.shape[1] > share * MEMORY_CELLS:
        return rows
    result = np.empty(rows.shape, np.float32)
    for block in blocks(rows):
        result[block] = take(rows, block)
    return result
