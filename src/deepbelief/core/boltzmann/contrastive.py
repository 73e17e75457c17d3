"""Training an RBM: the data's statistics less those of a negative phase."""

from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random

from deepbelief.core.boltzmann.rbm import (
    Layer,
    Machine,
    filled,
    gibbs,
    reconstruction_loss,
)
from deepbelief.core.boltzmann.samplers import Sampler
from deepbelief.core.connections import Connection
from deepbelief.core.objective import Objective
from deepbelief.core.records import (
    Batch,
    Hidden,
    Key,
    PerRow,
    Scalar,
    Tensor,
    Visible,
    record,
    static,
)
from deepbelief.core.units import Units

CLAMPED_STEPS = 20
"""Gibbs steps that draw a row's missing cells from their posterior before each update."""

MAX_COUPLING = 0.97
"""Real-valued units on both sides have a finite Z while their coupling's norm is below 1."""


class Centred(NamedTuple):
    """A layer whose biases are those of the units less their offsets (Melchior et al., 2016)."""

    layer: Layer
    hidden_offset: Hidden | None


class Carry(NamedTuple):
    """What one update leaves for the next."""

    chains: Tensor | None  # the sampler's
    hidden_mean: Hidden  # a running mean over the data


def statistics_gap(
    machine: Machine, positive: tuple[Visible, Hidden], negative: tuple[Visible, Hidden],
    weight: PerRow, offsets: tuple[Scalar, Scalar] = (0.0, 0.0), hidden_push: Scalar = 0.0,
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
    statistics = machine.layer.connection.statistics(scaled, pull)
    return Layer(statistics, pull.sum(0), (signed * scaled).sum(0), log_precision)


def _has_real_coupling(machine: Machine) -> bool:
    return bool(machine.hidden.unbounded().any() and machine.visible.unbounded().any())


def _shrink_coupling(machine: Machine, key: Key) -> Connection:
    """The weights, less any excess along their strongest real-to-real direction."""
    connection, deviation = machine.layer.connection, jnp.exp(-machine.layer.log_precision / 2)
    coupling = connection.scaled(
        machine.visible.unbounded() / deviation, machine.hidden.unbounded()
    )

    def power_step(_: Array, right: Visible) -> Visible:
        right = coupling.down(coupling.up(right))
        return right / (jnp.linalg.norm(right) + 1e-30)

    right = lax.fori_loop(0, 8, power_step, random.normal(key, (1, machine.visible.width)))
    left = coupling.up(right)
    share = jnp.maximum(1 - MAX_COUPLING / (jnp.linalg.norm(left) + 1e-30), 0)
    excess = connection.statistics(right * deviation, share * left)
    return jax.tree.map(jnp.subtract, connection, excess)


def normalisable(machine: Machine) -> Machine:
    """The machine with every real-to-real direction below the limit, exactly."""
    if not _has_real_coupling(machine):
        return machine
    layer = machine.layer
    inputs = machine.visible.unbounded() * np.exp(layer.log_precision / 2)
    connection = layer.connection.capped(MAX_COUPLING, inputs, machine.hidden.unbounded())
    return replace(machine, layer=layer._replace(connection=connection))


@record
class Contrastive(Objective[Centred, Carry]):
    """Maximum likelihood for an RBM. It measures reconstruction, which is cheap."""

    base_field: Visible
    visible_offset: Visible | None  # None for the plain gradient
    max_log_precision: float
    sparsity_target: float | None
    sparsity_weight: float
    visible: Units = static()
    hidden: Units = static()
    sampler: Sampler = static()
    missing: bool = static()

    def _shift(self, layer: Layer, hidden_offset: Hidden, sign: int) -> Layer:
        assert self.visible_offset is not None
        return layer._replace(  # Gaussian offsets are 0, so the precisions do not enter.
            hidden_bias=layer.hidden_bias + sign * layer.connection.up(self.visible_offset),
            visible_bias=layer.visible_bias + sign * layer.connection.down(hidden_offset),
        )

    def centre(self, layer: Layer, hidden_offset: Hidden) -> Centred:
        if self.visible_offset is None:
            return Centred(layer, None)
        return Centred(self._shift(layer, hidden_offset, +1), hidden_offset)

    def machine(self, params: Centred) -> Machine:
        layer = params.layer
        if params.hidden_offset is not None:
            layer = self._shift(layer, params.hidden_offset, -1)
        return Machine(layer, self.base_field, self.visible, self.hidden)

    def measure(self, params: Centred, batch: Batch, key: Key) -> dict[str, PerRow]:
        machine, v = self.machine(params), batch["x"]
        h = machine.hidden_mean(filled(machine, v) if self.missing else v)
        return {"loss": reconstruction_loss(machine, v, machine.visible_field(h))}

    def gradient(
        self, params: Centred, carry: Carry, batch: Batch, key: Key
    ) -> tuple[Centred, Carry]:
        v: Visible = batch["x"]
        machine, weight = self.machine(params), batch["weight"]
        if self.missing:
            start = machine.hidden_mean(filled(machine, v))
            v, field, _ = gibbs(machine, random.fold_in(key, 2), start, CLAMPED_STEPS, clamp=v)
        else:
            field = machine.hidden_field(v)
        h = self.hidden.mean(field)
        negative = self.sampler.draw(machine, key, carry.chains, field, weight)

        hidden_mean = carry.hidden_mean
        push: Scalar = 0.0
        offsets: tuple[Scalar, Scalar] = (0.0, 0.0)
        if params.hidden_offset is not None or self.sparsity_target is not None:
            hidden_mean += 0.02 * (weight @ h - weight.sum() * hidden_mean)
        if self.sparsity_target is not None:
            push = self.sparsity_weight * (weight @ h / weight.sum() - self.sparsity_target)
        if self.visible_offset is not None and params.hidden_offset is not None:
            offsets = (self.visible_offset, params.hidden_offset)
        drawn = negative.samples.visible, self.hidden.mean(negative.samples.field)
        both = jnp.concatenate([weight, negative.weight])
        gap = statistics_gap(machine, (v, h), drawn, both, offsets, push)
        fixed = None if params.hidden_offset is None else jnp.zeros_like(params.hidden_offset)
        return Centred(gap, fixed), Carry(negative.chains, hidden_mean)

    def constrain(self, params: Centred, carry: Carry, key: Key) -> Centred:
        layer, offset = params.layer.floored(self.max_log_precision), params.hidden_offset
        if _has_real_coupling(
            machine := Machine(layer, self.base_field, self.visible, self.hidden)
        ):
            layer = layer._replace(connection=_shrink_coupling(machine, key))
        if offset is None:
            return Centred(layer, None)
        # The offset follows the hidden mean; the bias makes up for it, so the model is unchanged.
        bias = layer.visible_bias + layer.connection.down(carry.hidden_mean - offset)
        return Centred(layer._replace(visible_bias=bias), carry.hidden_mean)
