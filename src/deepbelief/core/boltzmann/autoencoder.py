"""The sparse denoising autoencoder, with the decoder tied to the encoder.

It has the parameters and the mean activations of an RBM, so either can start the other.
"""

from collections.abc import Callable
from dataclasses import replace

import jax.numpy as jnp
from jax import Array, random

from deepbelief.core.boltzmann.rbm import Layer, Machine
from deepbelief.core.objective import Objective
from deepbelief.core.records import Batch, Hidden, Key, PerRow, Visible, record, static
from deepbelief.core.units import Units


def _unchanged(h: Hidden) -> Hidden:
    return h


def sparsity_penalty(target: float, mean: Hidden) -> Array:
    """Σⱼ KL(ρ ‖ ρ̂ⱼ) between Bernoulli distributions."""
    mean = mean * (1 - 2e-6) + 1e-6
    on, off = target * jnp.log(target / mean), (1 - target) * jnp.log((1 - target) / (1 - mean))
    return jnp.sum(on + off)


@record
class Denoising(Objective[Layer, None]):
    """The mean of ½‖reconstruction − clean input‖², plus the sparsity penalty."""

    base_field: Visible
    corruption: float
    sparsity_target: float | None
    sparsity_weight: float
    visible: Units = static()
    hidden: Units = static()
    noise: str = static()

    tolerated_rise = 0.5  # The squared error of a sigmoid is bounded, however wild the weights.

    def machine(self, layer: Layer) -> Machine:
        unit_precision = layer._replace(log_precision=0 * layer.log_precision)
        return Machine(unit_precision, self.base_field, self.visible, self.hidden)

    def corrupt(self, key: Key, v: Visible) -> Visible:
        if self.noise == "gaussian":
            return v + self.corruption * random.normal(key, v.shape, v.dtype)
        return jnp.where(random.uniform(key, v.shape) < self.corruption, 0, v)

    def reconstruct(
        self, layer: Layer, v: Visible, key: Key, detour: Callable[[Hidden], Hidden]
    ) -> tuple[PerRow, Hidden]:
        """Each row's loss, and its code."""
        machine, missing = self.machine(layer), jnp.isnan(v)
        clean = jnp.where(missing, self.visible.mean(self.base_field), v)
        h = machine.hidden_mean(self.corrupt(key, clean))
        error = jnp.where(missing, 0, machine.visible_mean(detour(h)) - clean)
        return (error**2).sum(-1) / 2, h

    def measure(self, params: Layer, batch: Batch, key: Key) -> dict[str, PerRow]:
        return {
            "loss": replace(self, corruption=0.0).reconstruct(params, batch["x"], key, _unchanged)[
                0
            ]
        }

    def training_loss(
        self, params: Layer, batch: Batch, key: Key,
        detour: Callable[[Hidden], Hidden] = _unchanged,
    ) -> Array:  # fmt: skip
        """``detour`` takes the code through higher layers and back."""
        weight = batch["weight"]
        losses, h = self.reconstruct(params, batch["x"], key, detour)
        if self.sparsity_target is None:
            return jnp.dot(weight, losses)
        penalty = sparsity_penalty(self.sparsity_target, weight @ h / weight.sum())
        return jnp.dot(weight, losses) + weight.sum() * self.sparsity_weight * penalty
