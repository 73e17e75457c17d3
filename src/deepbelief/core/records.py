"""What passes through ``jax.jit``: arrays with their shapes, and immutable records of them."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any, dataclass_transform

import jax
import numpy as np
from jax import Array
from jaxtyping import Float
from numpy.typing import DTypeLike

type Tensor = Array | np.ndarray
"""A NumPy array on the host, or a JAX array inside compiled code."""

type Scalar = float | Tensor
"""A number, or an array that broadcasts like one."""

type Key = Array
"""A random key."""

type Visible = Float[Tensor, "*rows visible"]
type Hidden = Float[Tensor, "*rows hidden"]
type PerRow = Float[Tensor, "*rows"]

type Batch = dict[str, Array]
"""Named arrays with one row an example. ``"weight"`` sums to about 1, and is 0 for padding."""


WIDE: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}

wide_jit = partial(jax.jit, compiler_options=WIDE)
"""``jax.jit`` for hot loops, which XLA otherwise keeps to 256-bit vectors on a CPU that has wider
ones. Such a function cannot be called from inside another compiled one."""


def static(**options: Any) -> Any:
    """Mark a field as structure: a new value compiles again. Other fields are traced."""
    return field(metadata={"static": True}, **options)


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
def record[T](cls: type[T]) -> type[T]:
    """Make a class a frozen dataclass and a JAX tree."""
    return jax.tree_util.register_dataclass(dataclass(frozen=True)(cls))


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Like ``np.empty``, on the 64-byte boundary at which XLA reads an array where it lies."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + 64, np.uint8)
    start = -room.ctypes.data % 64
    return room[start : start + size].view(dtype).reshape(shape)


def aligned_copy(array: Tensor, dtype: DTypeLike | None = None) -> np.ndarray:
    result = aligned_empty(array.shape, dtype or array.dtype)
    result[...] = array
    return result


def host_leaves(tree: object) -> list[np.ndarray]:
    """Copies of a tree's arrays, which no device holds."""
    return [aligned_copy(leaf) for leaf in jax.tree.leaves(tree)]


def with_leaves[T](tree: T, leaves: list[np.ndarray]) -> T:
    return jax.tree.unflatten(jax.tree.structure(tree), leaves)
