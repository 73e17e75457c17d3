"""The sparse denoising autoencoder, with the decoder tied to the encoder.

It has the parameters and the mean activations of an RBM, so either can start the other.
"""

from collections.abc import Callable
from dataclasses import replace

import jax.numpy as jnp
from jax import Array, random

from deepbelief.core.boltzmann.rbm import Layer, Machine
from deepbelief.core.objective import Batch, Objective
from deepbelief.core.records import Tensor, record, static
from deepbelief.core.units import Units


def _unchanged(h: Array) -> Array:
    return h


def sparsity_penalty(target: Tensor, mean: Array) -> Array:
    """Σⱼ KL(ρ ‖ ρ̂ⱼ) between Bernoulli distributions."""
    mean = mean * (1 - 2e-6) + 1e-6
    on, off = target * jnp.log(target / mean), (1 - target) * jnp.log((1 - target) / (1 - mean))
    return jnp.sum(on + off)


@record
class Denoising(Objective):
    """The mean of ½‖reconstruction − clean input‖², plus the sparsity penalty."""

    base_field: Tensor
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

    def corrupt(self, key: Array, v: Array) -> Array:
        if self.noise == "gaussian":
            return v + self.corruption * random.normal(key, v.shape, v.dtype)
        return jnp.where(random.uniform(key, v.shape) < self.corruption, 0, v)

    def _pass(
        self, layer: Layer, v: Array, key: Array, detour: Callable[[Array], Array]
    ) -> tuple[Array, Array]:
        machine, missing = self.machine(layer), jnp.isnan(v)
        clean = jnp.where(missing, self.visible.mean(self.base_field), v)
        h = machine.hidden_mean(self.corrupt(key, clean))
        error = jnp.where(missing, 0, machine.visible_mean(detour(h)) - clean)
        return (error**2).sum(-1) / 2, h

    def measure(self, params: Layer, batch: Batch, key: Array) -> dict[str, Array]:
        return {"loss": replace(self, corruption=0.0)._pass(params, batch["x"], key, _unchanged)[0]}

    def training_loss(
        self, params: Layer, batch: Batch, key: Array,
        detour: Callable[[Array], Array] = _unchanged,
    ) -> Array:  # fmt: skip
        """``detour`` takes the code through higher layers and back."""
        weight = batch["weight"]
        losses, h = self._pass(params, batch["x"], key, detour)
        if self.sparsity_target is None:
            return weight @ losses
        penalty = sparsity_penalty(self.sparsity_target, weight @ h / weight.sum())
        return weight @ losses + weight.sum() * self.sparsity_weight * penalty
