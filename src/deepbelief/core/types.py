"""The arrays that the mathematics passes around, with their shapes."""

from typing import TypeAlias

import numpy as np
from jax import Array
from jaxtyping import Float

Tensor: TypeAlias = Array | np.ndarray
"""A NumPy array on the host, or a JAX array inside compiled code."""

Scalar: TypeAlias = float | Tensor
"""A number, or an array that broadcasts like one."""

Key: TypeAlias = Array
"""A random key."""

Visible: TypeAlias = Float[Tensor, "*rows visible"]
Hidden: TypeAlias = Float[Tensor, "*rows hidden"]
PerRow: TypeAlias = Float[Tensor, "*rows"]

Batch: TypeAlias = dict[str, Array]
"""Named arrays with one row an example. ``"weight"`` sums to about 1, and is 0 for padding."""
