"""Where the work runs, and running a compiled function over any number of rows."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
import psutil

from deepbelief.core.records import Tree
from deepbelief.training.rows import BLOCK_CELLS, Rows, take

# Unless the user says otherwise, take GPU memory as it is needed, not three quarters at once.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def find_device(name: str) -> Any:
    """The device for ``"cpu"`` or ``"gpu"``; for ``"auto"``, JAX's own choice."""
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
def precisely(device: str, dtype: Any = np.float32) -> Iterator[None]:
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
    function: Callable[[Tree, Any], Tree],
    model: Tree,
    rows: Rows,
    device: str,
    dtype: Any = np.float32,
    size: int | None = None,
) -> Tree:
    """``function(model, block)`` over blocks of rows; the results are joined in NumPy arrays."""
    n_rows = rows.shape[0]
    size = size or block_size(n_rows, rows.shape[1])
    results: list[np.ndarray] = []

    def store(start: int, part: Tree) -> None:
        leaves = [np.asarray(leaf) for leaf in jax.tree.leaves(part)]
        if not results:
            results.extend(np.empty((n_rows, *leaf.shape[1:]), leaf.dtype) for leaf in leaves)
        for result, leaf in zip(results, leaves, strict=True):
            result[start : start + size] = leaf[: n_rows - start]

    with precisely(device, dtype):
        model = cast(model, dtype)
        if n_rows <= size:
            block = padded(take(rows, slice(None)).astype(dtype, copy=False), size)
            return jax.tree.map(lambda leaf: np.array(leaf)[:n_rows], function(model, block))
        model, running = jax.device_put(model), None
        for start in range(0, n_rows, size):
            block = take(rows, slice(start, start + size)).astype(dtype, copy=False)
            # Each block is started before the last is collected, so the device is never idle.
            finished, running = running, (start, function(model, padded(block, size)))
            if finished is not None:
                store(*finished)
        assert running is not None
        store(*running)
    return jax.tree.unflatten(jax.tree.structure(running[1]), results)
