"""Where the work runs, and running a compiled function over any number of rows."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
import psutil
from joblib import cpu_count

from deepbelief.core.records import Tree
from deepbelief.training.rows import BLOCK_CELLS, Rows, take

# Unless the user says otherwise, take GPU memory as it is needed, not three quarters at once.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

_MOST_BLOCKS = 8


def find_device(name: Any) -> Any:
    """The device for ``"cpu"`` or ``"gpu"``; for ``"auto"``, JAX's own choice; else ``name``."""
    if not isinstance(name, str):
        return name
    if name == "auto":
        return jax.default_device.value
    try:
        return jax.local_devices(backend=name)[0]
    except RuntimeError:
        raise ValueError(
            f"device={name!r} was asked for, but JAX finds no {name.upper()}: install the 'cuda' "
            "extra on a machine that has one, or use device='auto'."
        ) from None


def require_memory(n_parameters: int, what: str) -> None:
    """Refuse a model that cannot be trained here, before anything is allocated."""
    # The weights, their gradient, two moments, and the average or the best state.
    needed, available = 5 * 4 * n_parameters, psutil.virtual_memory().total
    if needed > available:
        raise ValueError(
            f"{what} would need {needed / 2**30:,.0f} GiB to train, and this machine has "
            f"{available / 2**30:.0f} GiB: use fewer units, columns or categories."
        )


@contextmanager
def precisely(device: Any, dtype: Any = np.float32) -> Iterator[None]:
    """Compute on a device in this dtype's full precision; NVIDIA cards default to less."""
    with (
        jax.default_device(find_device(device)),
        jax.enable_x64(bool(dtype == np.float64)),
        jax.default_matmul_precision("highest"),
    ):
        yield


def cast(tree: Tree, dtype: Any) -> Tree:
    """The tree with its real NumPy arrays in this dtype."""

    def one(leaf: Any) -> Any:
        real = isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f"
        return leaf.astype(dtype, copy=False) if real else leaf

    return jax.tree.map(one, tree)


def padded(array: np.ndarray, size: int) -> np.ndarray:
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


def map_rows(
    function: Callable[[Tree, Any], Tree], model: Tree, rows: Rows, device: str,
    dtype: Any = np.float32, size: int | None = None, in_turn: bool = False,
) -> Tree:  # fmt: skip
    """``function(model, block)`` over blocks of rows; the results are joined in NumPy arrays.

    Unless they must run ``in_turn``, a few blocks are in hand at a time. That hides the coding of
    rows behind the products, and fills the cores that a small compiled loop would leave idle.
    """
    n_rows = rows.shape[0]
    size = size or block_size(n_rows, rows.shape[1])
    # The caller's own default device is local to its thread.
    model, place = cast(model, dtype), find_device(device)

    def compute(start: int) -> Tree:
        block = take(rows, slice(start, start + size)).astype(dtype, copy=False)
        with precisely(place, dtype):
            part = function(model, padded(block, size))
        return jax.tree.map(lambda leaf: np.asarray(leaf)[: len(block)], part)

    def store(start: int, part: Tree = None) -> None:
        part = compute(start) if part is None else part
        for whole, leaf in zip(jax.tree.leaves(result), jax.tree.leaves(part), strict=True):
            whole[start : start + size] = leaf

    if n_rows <= size:
        return jax.tree.map(np.array, compute(0))
    with precisely(device, dtype):
        model = jax.device_put(model)
    first = compute(0)
    result = jax.tree.map(lambda leaf: np.empty((n_rows, *leaf.shape[1:]), leaf.dtype), first)
    store(0, first)
    with ThreadPoolExecutor(1 if in_turn else min(cpu_count(), _MOST_BLOCKS)) as pool:
        list(pool.map(store, range(size, n_rows, size)))  # An error cancels the blocks that wait.
    return result
