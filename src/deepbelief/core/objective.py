"""What a model hands to the training loop."""

from abc import ABC, abstractmethod
from functools import partial
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array, random

from deepbelief.core.connections import Connection
from deepbelief.core.optimizer import Optimizer, State
from deepbelief.core.records import Batch, Key, PerRow, Tensor


class Objective[Params, Carry](ABC):
    """A loss for each row, and a step that lowers it. Each method's default builds on the last.

    Subclasses are records, so their numbers are traced.
    """

    tolerated_rise: ClassVar[float] = 5.0
    """By how many times its size the loss may pass an untrained model's before that is an error."""

    measured_rows: ClassVar[int] = 256
    """How many rows are best measured at a time."""

    @abstractmethod
    def measure(self, params: Params, batch: Batch, key: Key) -> dict[str, PerRow]:
        """Figures for each row, without training noise. ``"loss"`` decides when to stop."""

    def training_loss(self, params: Params, batch: Batch, key: Key) -> Array:
        """The number that the default gradient descends."""
        return jnp.sum(batch["weight"] * self.measure(params, batch, key)["loss"])

    def gradient(
        self, params: Params, carry: Carry, batch: Batch, key: Key
    ) -> tuple[Params, Carry]:
        """The direction to descend, and the carry for the next step."""
        return jax.grad(self.training_loss)(params, batch, key), carry

    def weights(self, params: Params) -> list[Tensor]:
        """The leaves of ``params`` that penalties act on: by default, those of its connections."""
        parts = jax.tree.leaves(params, is_leaf=lambda part: isinstance(part, Connection))
        return [part.weights for part in parts if isinstance(part, Connection)]

    def constrain(self, params: Params, carry: Carry, key: Key) -> Params:
        """Bring the parameters back into their domain after an update."""
        return params

    def step(
        self, state: State[Params, Carry], batch: Batch, key: Key, optimizer: Optimizer
    ) -> State[Params, Carry]:
        """One whole update. An objective may replace it, say to fuse the gradient into it."""
        gradient, carry = self.gradient(state.params, state.carry, batch, key)
        weights = set(map(id, self.weights(state.params)))
        mask = jax.tree.map(lambda leaf: id(leaf) in weights, state.params)
        loss = partial(self.training_loss, state.params, batch, key)
        state = optimizer.update(state, gradient, mask, batch["weight"].sum(), loss)
        params = self.constrain(state.params, carry, random.fold_in(key, 2**31 - 1))
        return state._replace(params=params, carry=carry)
