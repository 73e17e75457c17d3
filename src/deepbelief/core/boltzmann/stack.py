"""A stack of layers: its wiring, joint pretraining, and the deep belief network as a density."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax, random

from deepbelief.core.boltzmann.autoencoder import Denoising
from deepbelief.core.boltzmann.contrastive import statistics_gap
from deepbelief.core.boltzmann.rbm import Layer, Machine, filled, reconstruction_loss
from deepbelief.core.connections import Skips, sources
from deepbelief.core.objective import Objective
from deepbelief.core.records import Batch, Hidden, Key, PerRow, Tensor, Visible, record, static

SCHEDULES = ("nested", "non-nested", "incremental-nested", "incremental-non-nested")


def joint_groups(schedule: str, depth: int) -> list[tuple[int, ...]]:
    """The runs of neighbouring layers that a schedule visits, in order."""
    lengths = range(2, depth + 1) if schedule.startswith("incremental") else [2]
    return [
        tuple(range(start, start + length))
        for length in lengths
        for start in range(0, depth - length + 1, length if "non-nested" in schedule else 1)
    ]


def _input(outputs: Mapping[int, Tensor], index: int, skips: Skips) -> Array:
    return jnp.concatenate([outputs[source] for source in sources(index, skips)], axis=-1)


def _main_line(values: Tensor, below: Machine) -> Hidden:
    return values[..., -below.hidden.width :]


@record
class Stack:
    """Layers from the bottom up."""

    machines: tuple[Machine, ...]
    skips: Skips = static()


@jax.jit
def encode(stack: Stack, v: Visible) -> Hidden:
    """The top layer's mean activations."""
    outputs = {-1: filled(stack.machines[0], v)}
    for index, machine in enumerate(stack.machines):
        outputs[index] = machine.hidden_mean(_input(outputs, index, stack.skips))
    return outputs[len(stack.machines) - 1]


@jax.jit
def decode(stack: Stack, h: Hidden) -> Visible:
    """Mean activations from the top layer's down to the data, along the main line."""
    for machine in reversed(stack.machines):
        h = machine.visible_mean(_main_line(h, machine))
    return h


@jax.jit
def sample_down(machines: Sequence[Machine], key: Key, h: Hidden) -> Visible:
    """Ancestral sampling through the directed layers."""
    for index, machine in enumerate(reversed(machines)):
        h = machine.sample_visible(random.fold_in(key, index), h)
    return h


@partial(jax.jit, static_argnames="n_draws")
def unnormalised_bound(model: tuple[Stack, Key], rows: Visible, n_draws: int = 128) -> PerRow:
    """E_q[log p*(v, h¹, …) − log q(h¹, … | v)], which less the top RBM's log Z bounds log p(v).

    All rows share the random numbers. NaN cells are summed over.
    """
    stack, key = model
    *directed, top = stack.machines

    def one_draw(key: Key, row: Visible, start: Visible) -> Array:
        below, seen, total = start, ~jnp.isnan(row), jnp.zeros((), row.dtype)
        for index, machine in enumerate(directed):
            field = machine.hidden_field(below)
            h = machine.sample_hidden(random.fold_in(key, index), field)
            fit = machine.visible.log_probability(
                below, machine.visible_field(h), machine.precision
            )
            total += (seen * fit).sum() - machine.hidden.log_probability(h, field).sum()
            below, seen = h, jnp.ones(h.shape, bool)
        return total - top.free_energy(below)

    starts = filled(stack.machines[0], rows)
    draws = lax.map(
        lambda key: jax.vmap(one_draw, (None, 0, 0))(key, rows, starts), random.split(key, n_draws)
    )
    return draws.mean(0)


@record
class JointPretraining(Objective[Layer, None]):
    """Train the lowest layer of a group through the layers above it, which stay fixed.

    A batch holds that layer's input as ``"x"``, and under ``str(i)`` the output of any layer i
    below the group that skips into it.
    """

    lowest: Machine
    upper: tuple[Machine, ...]
    denoising: Denoising | None  # when the lowest layer is an autoencoder
    max_log_precision: float
    first: int = static()
    skips: Skips = static()
    stochastic: tuple[bool, ...] = static()  # for each upper layer, whether it is an RBM

    def _detour(self, h: Hidden, batch: Batch, key: Key | None = None) -> Hidden:
        """Up from the lowest layer's output to the top of the group, and down again.

        With a key, RBMs sample their states; otherwise every layer passes on its means.
        """
        outputs: dict[int, Tensor] = {int(n): rows for n, rows in batch.items() if n.isdigit()}
        outputs[self.first] = h
        levels = list(enumerate(zip(self.upper, self.stochastic, strict=True), self.first + 1))
        for index, (machine, stochastic) in levels:
            field = machine.hidden_field(_input(outputs, index, self.skips))
            if stochastic and key is not None:
                h = machine.sample_hidden(random.fold_in(key, 2 * index), field)
            else:
                h = machine.hidden.mean(field)
            outputs[index] = h
        for index, (machine, stochastic) in reversed(levels):
            h = _main_line(h, machine)
            if stochastic and key is not None:
                h = machine.sample_visible(random.fold_in(key, 2 * index + 1), h)
            else:
                h = machine.visible_mean(h)
        return _main_line(h, self.lowest)

    def measure(self, params: Layer, batch: Batch, key: Key) -> dict[str, PerRow]:
        machine, v = replace(self.lowest, layer=params), batch["x"]
        h = self._detour(machine.hidden_mean(filled(machine, v)), batch)
        return {"loss": reconstruction_loss(machine, v, machine.visible_field(h))}

    def gradient(self, params: Layer, carry: None, batch: Batch, key: Key) -> tuple[Layer, None]:
        if self.denoising is not None:
            detour = partial(self._detour, batch=batch)
            return jax.grad(self.denoising.training_loss)(params, batch, key, detour), None
        machine = replace(self.lowest, layer=params)
        up_key, detour_key, down_key = random.split(key, 3)
        v = filled(machine, batch["x"])
        field = machine.hidden_field(v)
        h = self._detour(machine.sample_hidden(up_key, field), batch, detour_key)
        echo = machine.sample_visible(down_key, h)
        # The paper takes the negative hidden statistic from the downward pass. Nothing then
        # pulls the hidden bias back and training diverges, so it is P(h | echo), as in CD.
        positive, negative = (v, machine.hidden.mean(field)), (echo, machine.hidden_mean(echo))
        return statistics_gap(machine, positive, negative, jnp.tile(batch["weight"], 2)), None

    def constrain(self, params: Layer, carry: None, key: Key) -> Layer:
        return params.floored(self.max_log_precision)
