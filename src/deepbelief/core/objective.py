"""What a model hands to the training loop."""

from typing import ClassVar, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array

from deepbelief.core.records import Tree

Batch: TypeAlias = dict[str, Array]
"""Named arrays with one row an example. ``"weight"`` sums to about 1, and is 0 for padding."""


class Objective:
    """A loss for each row, and a gradient. Subclasses are records, so their numbers are traced."""

    tolerated_rise: ClassVar[float] = 5.0
    """By how many times its size the loss may pass an untrained model's before that is an error."""

    measured_rows: ClassVar[int] = 256
    """How many rows are best measured at a time."""

    def measure(self, params: Tree, batch: Batch, key: Array) -> dict[str, Array]:
        """Figures for each row, without training noise. ``"loss"`` decides when to stop."""
        raise TypeError(f"{type(self).__name__} measures nothing.")

    def training_loss(self, params: Tree, batch: Batch, key: Array) -> Array:
        """The number that the default gradient descends."""
        return jnp.sum(batch["weight"] * self.measure(params, batch, key)["loss"])

    def gradient(self, params: Tree, carry: Tree, batch: Batch, key: Array) -> tuple[Tree, Tree]:
        """The direction to descend, and the state, such as Markov chains, for the next step."""
        return jax.grad(self.training_loss)(params, batch, key), carry

    def constrain(self, params: Tree, carry: Tree, key: Array) -> Tree:
        """Bring the parameters back into their domain after an update."""
        return params
