"""Where the work runs, and in what precision."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

import jax
import numpy as np
from numpy.typing import DTypeLike

from deepbelief.messages import InputError, either
from deepbelief.rows.views import Cells
from deepbelief.runtime import compiled, forks
from deepbelief.runtime.memory import memory_limit

# Unless the user says otherwise, take GPU memory as it is needed, not three quarters at once.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def find_device(name: Any) -> Any:
    """The device for ``"cpu"`` or ``"gpu"``; for ``"auto"``, JAX's own choice; else ``name``."""
    forks.require_usable()
    if not isinstance(name, str):
        return name
    if name == "auto":
        return jax.default_device.value
    try:
        return jax.local_devices(backend=name)[0]
    except RuntimeError:
        remedy = "install the 'cuda' extra on a machine that has one"
        if name == "cpu":
            remedy = "add cpu to JAX_PLATFORMS"
        asked = either(f"device={name!r}", f"--device {name}")
        raise InputError(
            f"{asked} was asked for, but JAX finds no {name.upper()}: {remedy}, or leave it at "
            "'auto'."
        ) from None


def platform(name: str) -> str:
    """The kind of device, such as "cpu" or "gpu", that work under this name runs on."""
    device = find_device(name) or jax.default_backend()  # JAX's default may be a device or a name.
    return device if isinstance(device, str) else device.platform


def for_other_threads[T](task: Callable[..., T]) -> Callable[..., T]:
    """The task under this thread's context, device and precision, which a new thread would lose."""
    device, precision = jax.default_device.value, jax.default_matmul_precision.value
    context = copy_context()

    def run(*arguments: Any) -> T:
        with jax.default_device(device), jax.default_matmul_precision(precision):
            return context.copy().run(task, *arguments)

    return run


def require_memory(n_parameters: int, what: str) -> None:
    """Refuse a model that cannot be trained here, before anything is allocated."""
    # The weights, their gradient, two moments, and the average or the best state.
    needed, available = 5 * 4 * n_parameters, memory_limit()
    if needed > available:
        raise InputError(
            f"{what} would need {needed / 2**30:,.1f} GiB to train, and this process may use "
            f"{available / 2**30:,.1f} GiB: use fewer units, columns or categories."
        )


@contextmanager
def full_precision(device: Any, dtype: DTypeLike = np.float32) -> Iterator[None]:
    """Compute on a device in this dtype's full precision; NVIDIA cards default to less."""
    with (
        jax.default_device(find_device(device)),
        jax.enable_x64(bool(dtype == np.float64)),
        jax.default_matmul_precision("highest"),
        compiled.bounded(),
    ):
        yield


def working_dtype(cells: Cells) -> DTypeLike:
    """Inference is in float32 for float32 input, and otherwise in float64."""
    return np.float32 if cells.dtype == np.float32 else np.float64


def cast[T](tree: T, dtype: DTypeLike) -> T:
    """The tree with its real NumPy arrays in this dtype."""

    def one(leaf: Any) -> Any:
        real = isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f"
        return leaf.astype(dtype, copy=False) if real else leaf

    return jax.tree.map(one, tree)
