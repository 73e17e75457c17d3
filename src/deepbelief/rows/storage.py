"""Copies of the data that stay out of memory when they are large.

Such a copy is a memory-mapped temporary file, which has no name and goes when its array does.
"""

import math
import mmap
import shutil
import tempfile
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from deepbelief.rows.views import MEMORY_CELLS, Cells, Joined, Rows, Selected, blocks, take


def is_large(shape: tuple[int, ...]) -> bool:
    return math.prod(shape) > MEMORY_CELLS


def _on_disk(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    folder, size = tempfile.gettempdir(), math.prod(shape) * np.dtype(dtype).itemsize
    if shutil.disk_usage(folder).free < size:  # Running out later would kill the process.
        raise OSError(
            f"A working copy of the data needs {size / 2**30:.1f} GiB more in {folder}; make room "
            "there, or name another folder in TMPDIR."
        )
    with tempfile.TemporaryFile() as file:
        file.truncate(max(size, 1))
        # Not np.memmap, which joblib would tell other processes to open by its name.
        return np.ndarray(shape, dtype, mmap.mmap(file.fileno(), 0))


def to_disk(rows: Rows, dtype: Any) -> np.ndarray:
    result = _on_disk(rows.shape, dtype)
    for block in blocks(rows):
        result[block] = take(rows, block)
    return result


def series_to_disk(column: pd.Series) -> pd.Series:
    """Move a column out of memory, if NumPy holds it."""
    if not isinstance(column.dtype, np.dtype) or column.dtype == object:
        return column
    return pd.Series(to_disk(column.to_numpy(), column.dtype), name=column.name, copy=False)


def from_columns(
    shape: tuple[int, int], dtype: Any, columns: Iterable[tuple[int, np.ndarray]]
) -> np.ndarray:
    """A matrix with these columns at these positions, and zeros elsewhere."""
    # On disk, a column written across the rows would touch the whole file.
    cells = _on_disk(shape[::-1], dtype).T if is_large(shape) else np.zeros(shape, dtype)
    for index, values in columns:
        cells[:, index] = values
    return to_disk(cells, dtype) if is_large(shape) else cells


def subset(cells: Cells, kept: np.ndarray) -> Cells:
    """The rows that are marked."""
    if kept.all():
        return cells
    if sparse.issparse(cells) or not is_large(cells.shape):
        return cells[kept]
    return to_disk(Selected(cells, np.flatnonzero(kept)), cells.dtype)


def one_after_another(first: Cells, second: Cells) -> Cells:
    if sparse.issparse(first) or sparse.issparse(second):
        return sparse.vstack([sparse.csr_array(first), sparse.csr_array(second)], format="csr")
    both = Joined(first, second)
    if is_large(both.shape):
        return to_disk(both, np.result_type(first, second))
    return np.concatenate([first, second])
