"""Training an RBM: the data's statistics less those of a negative phase (CD, PCD or tempering)."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random

from deepbelief.core.boltzmann.rbm import (
    Chain,
    Layer,
    Machine,
    filled,
    floored,
    gibbs,
    reconstruction_loss,
)
from deepbelief.core.objective import Batch, Objective
from deepbelief.core.records import Tensor, record, static
from deepbelief.core.units import Units

CLAMPED_STEPS = 20
"""Gibbs steps that draw a row's missing cells from their posterior before each update."""

MAX_COUPLING = 0.97
"""Real-valued units on both sides have a finite Z while their coupling's norm is below 1."""


class Centred(NamedTuple):
    """A layer whose biases are those of the units less their offsets (Melchior et al., 2016)."""

    layer: Layer
    hidden_offset: Tensor | None


class Carry(NamedTuple):
    """What one update leaves for the next."""

    chains: Tensor | None  # hidden states; with tempering, (temperatures, chains, hidden)
    hidden_mean: Tensor  # a running mean over the data


def statistics_gap(
    machine: Machine, positive: tuple[Array, Array], negative: tuple[Array, Array], weight: Array,
    offsets: tuple[Any, Any] = (0.0, 0.0), hidden_push: Any = 0.0,
) -> Layer:  # fmt: skip
    """The gradient of the loss, from weighted (visible, hidden mean) rows of both phases.

    ``weight`` has an entry for each positive row and then each negative one. ``hidden_push`` is
    the derivative of a further penalty with respect to the positive rows' hidden field.
    """
    is_positive = (np.arange(len(weight)) < len(positive[0]))[:, None]
    signed = jnp.where(is_positive, -weight[:, None], weight[:, None])
    v, h = (jnp.concatenate(pair) for pair in zip(positive, negative, strict=True))
    scaled = (v - offsets[0]) * machine.precision
    pull = signed * (h - offsets[1] - is_positive * hidden_push)
    log_precision = jnp.zeros_like(machine.layer.log_precision)
    if (gaussian := machine.visible.mask("gaussian")).any():
        slope = machine.precision * v * (machine.visible_field(h) - v / 2)
        log_precision = gaussian * (signed * slope).sum(0)
    return Layer(
        weights=jnp.einsum("bh,bv->hv", pull, scaled),
        hidden_bias=pull.sum(0),
        visible_bias=(signed * scaled).sum(0),
        log_precision=log_precision,
    )


def tempering_step(machine: Machine, key: Array, h: Array, n_steps: int) -> Chain:
    """Gibbs steps at each temperature, then exchanges between neighbours. Index 0 is the model."""
    gibbs_key, swap_key, parity_key, hidden_key = random.split(key, 4)
    rung = jnp.arange(len(h))
    beta = (1 - rung / (len(h) - 1)).astype(h.dtype)[:, None, None]
    v, field, _ = gibbs(machine, gibbs_key, h, n_steps, beta)

    upward = (rung + random.randint(parity_key, (), 0, 2)) % 2 == 0
    partner = jnp.clip(jnp.where(upward, rung + 1, rung - 1), 0, len(h) - 1)
    change = machine.log_weight_change(v, field, beta, beta[partner])
    threshold = jnp.log(random.uniform(swap_key, change.shape))[jnp.minimum(rung, partner)]
    swap = (threshold < change + change[partner])[..., None]
    v, field = jnp.where(swap, v[partner], v), jnp.where(swap, field[partner], field)
    return Chain(v, field, machine.sample_hidden(hidden_key, field, beta))


def real_coupling(machine: Machine) -> Array:
    """The weights between real-valued units, in standard deviations."""
    both = np.outer(machine.hidden.unbounded(), machine.visible.unbounded())
    return both * machine.layer.weights * jnp.exp(machine.layer.log_precision / 2)


def _shrink_coupling(machine: Machine, key: Array) -> Array:
    """The weights, less any excess along their strongest real-to-real direction."""
    coupling = real_coupling(machine)

    def power_step(_: Any, right: Array) -> Array:
        right = coupling @ right @ coupling
        return right / (jnp.linalg.norm(right) + 1e-30)

    right = lax.fori_loop(0, 8, power_step, random.normal(key, coupling.shape[1:]))
    left = coupling @ right
    excess = jnp.maximum(1 - MAX_COUPLING / (jnp.linalg.norm(left) + 1e-30), 0)
    deviation = jnp.exp(-machine.layer.log_precision / 2)
    return machine.layer.weights - excess * jnp.outer(left, right * deviation)


def normalisable(machine: Machine) -> Layer:
    """The layer with every real-to-real direction held below the limit, exactly."""
    if not (machine.hidden.unbounded().any() and machine.visible.unbounded().any()):
        return machine.layer
    left, strength, right = np.linalg.svd(real_coupling(machine), full_matrices=False)
    excess = left * np.maximum(strength - MAX_COUPLING, 0) @ right
    weights = machine.layer.weights - excess * np.exp(-machine.layer.log_precision / 2)
    return machine.layer._replace(weights=weights)


@record
class Contrastive(Objective):
    """Maximum likelihood for an RBM. It measures reconstruction, which is cheap."""

    base_field: Tensor
    visible_offset: Tensor | None  # None for the plain gradient
    max_log_precision: float
    sparsity_target: float | None
    sparsity_weight: float
    visible: Units = static()
    hidden: Units = static()
    sampler: str = static()
    gibbs_steps: int = static()
    missing: bool = static()

    def _shift(self, layer: Layer, hidden_offset: Tensor, sign: int) -> Layer:
        # Gaussian offsets are 0, so the precisions do not enter.
        return layer._replace(
            hidden_bias=layer.hidden_bias + sign * (layer.weights @ self.visible_offset),
            visible_bias=layer.visible_bias + sign * (hidden_offset @ layer.weights),
        )

    def centre(self, layer: Layer, hidden_offset: Tensor) -> Centred:
        if self.visible_offset is None:
            return Centred(layer, None)
        return Centred(self._shift(layer, hidden_offset, +1), hidden_offset)

    def machine(self, params: Centred) -> Machine:
        layer = params.layer
        if params.hidden_offset is not None:
            layer = self._shift(layer, params.hidden_offset, -1)
        return Machine(layer, self.base_field, self.visible, self.hidden)

    def measure(self, params: Centred, batch: Batch, key: Array) -> dict[str, Array]:
        machine, v = self.machine(params), batch["x"]
        h = machine.hidden_mean(filled(machine, v) if self.missing else v)
        return {"loss": reconstruction_loss(machine, v, machine.visible_field(h))}

    def gradient(
        self, params: Centred, carry: Carry, batch: Batch, key: Array
    ) -> tuple[Centred, Carry]:
        machine, v, weight = self.machine(params), batch["x"], batch["weight"]
        start_key, chain_key, clamp_key = (random.fold_in(key, i) for i in range(3))
        if self.missing:
            start = machine.hidden_mean(filled(machine, v))
            v, field, _ = gibbs(machine, clamp_key, start, CLAMPED_STEPS, clamp=v)
        else:
            field = machine.hidden_field(v)
        h = self.hidden.mean(field)

        chains, negative_weight = carry.chains, weight
        if chains is None:
            start = machine.sample_hidden(start_key, field)
            negative = gibbs(machine, chain_key, start, self.gibbs_steps)
        else:
            advance = tempering_step if self.sampler == "pt" else gibbs
            negative = advance(machine, chain_key, chains, self.gibbs_steps)
            chains = negative.hidden
            if self.sampler == "pt":
                negative = Chain(*(part[0] for part in negative))
            n_chains = len(negative.visible)
            negative_weight = jnp.full(n_chains, weight.sum() / n_chains)

        hidden_mean = carry.hidden_mean
        push: Tensor = 0.0
        offsets: tuple[Tensor, Tensor] = (0.0, 0.0)
        if params.hidden_offset is not None or self.sparsity_target is not None:
            hidden_mean += 0.02 * (weight @ h - weight.sum() * hidden_mean)
        if self.sparsity_target is not None:
            push = self.sparsity_weight * (weight @ h / weight.sum() - self.sparsity_target)
        if params.hidden_offset is not None:
            offsets = (self.visible_offset, params.hidden_offset)
        gap = statistics_gap(
            machine,
            (v, h),
            (negative.visible, self.hidden.mean(negative.field)),
            jnp.concatenate([weight, negative_weight]),
            offsets,
            push,
        )
        fixed = None if params.hidden_offset is None else jnp.zeros_like(params.hidden_offset)
        return Centred(gap, fixed), Carry(chains, hidden_mean)

    def constrain(self, params: Centred, carry: Carry, key: Array) -> Centred:
        layer, offset = floored(params.layer, self.max_log_precision), params.hidden_offset
        if self.hidden.unbounded().any() and self.visible.unbounded().any():
            machine = replace(self.machine(params), layer=layer)
            layer = layer._replace(weights=_shrink_coupling(machine, key))
        if offset is None:
            return Centred(layer, None)
        # The offset follows the hidden mean; the bias makes up for it, so the model is unchanged.
        bias = layer.visible_bias + (carry.hidden_mean - offset) @ layer.weights
        return Centred(layer._replace(visible_bias=bias), carry.hidden_mean)
