"""Running a compiled function over any number of rows."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from joblib import cpu_count
from numpy.typing import DTypeLike

from deepbelief.core.records import Tensor
from deepbelief.rows.views import BLOCK_CELLS, Rows, take
from deepbelief.runtime.devices import cast, for_other_threads, full_precision

_MOST_BLOCKS = 8


def padded(array: Tensor, size: int) -> Tensor:
    """The array with rows of zeros added to reach ``size``."""
    if len(array) == size:
        return array
    result = np.zeros((size, *array.shape[1:]), array.dtype)
    result[: len(array)] = array
    return result


def block_size(n_rows: int, width: int) -> int:
    """One of a few sizes, so that a new number of rows rarely compiles."""
    size = 1 if n_rows == 1 else 32 if n_rows <= 64 else 256 if n_rows <= 8192 else 2048
    return min(size, max(1, 4 * BLOCK_CELLS // max(width, 1)))


def map_rows[Model](
    function: Callable[[Model, Tensor], Any], model: Model, rows: Rows, device: str,
    dtype: DTypeLike = np.float32, size: int | None = None, in_turn: bool = False,
) -> Any:  # fmt: skip
    """``function(model, block)`` over blocks of rows; the results are joined in NumPy arrays.

    Unless they must run ``in_turn``, a few blocks are in hand at a time. That hides the coding of
    rows behind the products, and fills the cores that a small compiled loop would leave idle.
    """
    n_rows = rows.shape[0]
    size = size or block_size(n_rows, rows.shape[1])
    model = cast(model, dtype)

    def compute(start: int) -> Any:
        block = take(rows, slice(start, start + size)).astype(dtype, copy=False)
        with full_precision(device, dtype):
            part = function(model, padded(block, size))
        return jax.tree.map(lambda leaf: np.asarray(leaf)[: len(block)], part)

    def store(start: int, part: Any) -> None:
        for whole, leaf in zip(jax.tree.leaves(result), jax.tree.leaves(part), strict=True):
            whole[start : start + size] = leaf

    if n_rows <= size:
        return jax.tree.map(np.array, compute(0))
    with full_precision(device, dtype):
        model = jax.device_put(model)
    first = compute(0)
    result = jax.tree.map(lambda leaf: np.empty((n_rows, *leaf.shape[1:]), leaf.dtype), first)
    store(0, first)
    with ThreadPoolExecutor(1 if in_turn else min(cpu_count(), _MOST_BLOCKS)) as pool:
        task = for_other_threads(lambda start: store(start, compute(start)))
        list(pool.map(task, range(size, n_rows, size)))  # An error cancels the blocks that wait.
    return result
