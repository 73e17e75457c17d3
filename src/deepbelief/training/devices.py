"""Where the work runs, and in what precision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
import psutil

from deepbelief.core.records import Tree

# Unless the user says otherwise, take GPU memory as it is needed, not three quarters at once.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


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
