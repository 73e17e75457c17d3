"""The weights between two layers of units, and how the layers of a stack are joined."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from deepbelief.core.records import Hidden, Scalar, Tensor, Visible, record

ACTIVATIONS: dict[str, Callable[[Tensor], jax.Array]] = {
    "sigmoid": jax.nn.sigmoid,
    "relu": jax.nn.relu,
    "silu": jax.nn.silu,
}

type Skips = tuple[tuple[int, int], ...]
"""Pairs (i, j): hidden layer j takes the outputs of layer i beside those of layer j − 1."""


def sources(index: int, skips: Skips) -> list[int]:
    """The layers whose outputs, side by side, are a layer's input. The data is layer −1."""
    return [*sorted(low for low, high in skips if high == index), index - 1]


class Connection(ABC):
    """A linear map W between two layers of units, each given as a flat row.

    Samplers, annealing, stacks and networks use weights through these methods alone.
    """

    weights: Tensor

    @abstractmethod
    def up(self, v: Visible) -> Hidden:
        """Wv."""

    @abstractmethod
    def down(self, h: Hidden) -> Visible:
        """Wᵀh."""

    @abstractmethod
    def statistics(self, v: Visible, h: Hidden) -> Connection:
        """The gradient of hᵀWv with respect to the weights, summed over the rows."""

    @abstractmethod
    def scaled(self, inputs: Scalar = 1.0, outputs: Scalar = 1.0) -> Connection:
        """The map with a factor on each of its inputs and outputs."""

    @abstractmethod
    def capped(self, limit: float, inputs: Tensor, outputs: Tensor) -> Connection:
        """A nearby map whose ``scaled(inputs, outputs)`` has no singular value above the limit."""


@record
class Dense(Connection):
    """A weight for every pair of units."""

    weights: Float[Tensor, "hidden visible"]

    def up(self, v: Visible) -> Hidden:
        # With ``v @ weights.T``, XLA copies the weights when there is one row.
        return self.weights @ v if v.ndim == 1 else jnp.einsum("...v,hv->...h", v, self.weights)

    def down(self, h: Hidden) -> Visible:
        return h @ self.weights

    def statistics(self, v: Visible, h: Hidden) -> Dense:
        return Dense(h.T @ v)

    def scaled(self, inputs: Scalar = 1.0, outputs: Scalar = 1.0) -> Dense:
        return Dense((self.weights.T * outputs).T * inputs)

    def capped(self, limit: float, inputs: Tensor, outputs: Tensor) -> Dense:
        left, strength, right = np.linalg.svd(self.scaled(inputs, outputs).weights, False)
        excess = left * np.maximum(strength - limit, 0) @ right
        return Dense(self.weights - excess / np.where(inputs > 0, inputs, np.inf))


class Affine(NamedTuple):
    """x ↦ Wx + b. With a ``gain``, a network standardises Wx over the batch before the bias."""

    connection: Connection
    bias: Float[Tensor, " hidden"]
    gain: Float[Tensor, " hidden"] | None = None

    def __call__(self, x: Visible) -> Hidden:
        return self.connection.up(x) + self.bias
