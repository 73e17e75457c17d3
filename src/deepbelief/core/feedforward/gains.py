"""Fine-tuning with a learned gain on each input, so that the useless ones fade out quickly."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from deepbelief.core.feedforward.network import Layers
from deepbelief.core.feedforward.tuning import FineTuning
from deepbelief.core.objective import Objective
from deepbelief.core.records import Batch, Key, PerRow, Tensor, record


class Gained(NamedTuple):
    layers: Layers
    changes: Float[Tensor, " inputs"]  # each gain is 1 + speed × its change


@record
class GainedTuning(Objective[Gained, None]):
    """Adam moves a gain ``speed`` times as fast as a weight, and ``penalty`` is L1 on the gains."""

    tuning: FineTuning
    speed: float
    penalty: float

    def layers(self, params: Gained) -> Layers:
        """The plain network."""
        first, *rest = params.layers
        connection = first.connection.scaled(inputs=1 + self.speed * params.changes)
        return (first._replace(connection=connection), *rest)

    def measure(self, params: Gained, batch: Batch, key: Key) -> dict[str, PerRow]:
        return self.tuning.measure(self.layers(params), batch, key)

    def training_loss(self, params: Gained, batch: Batch, key: Key) -> Array:
        cost = self.penalty * jnp.abs(1 + self.speed * params.changes).sum() * batch["weight"].sum()
        return self.tuning.training_loss(self.layers(params), batch, key) + cost
