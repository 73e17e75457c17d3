"""The restricted Boltzmann machine.

With λ the precisions of the visible units, the energy is

    E(v, h) = −log_base(v) − log_base(h) − a·λv − b·h − hᵀW λv,

which for binary units is −a·v − b·h − hᵀWv.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax, random
from jaxtyping import Float

from deepbelief.core.connections import Connection
from deepbelief.core.records import Hidden, Key, PerRow, Scalar, Tensor, Visible, record, static
from deepbelief.core.units import Units


class Layer(NamedTuple):
    """The parameters of an RBM, or of an autoencoder with tied weights."""

    connection: Connection
    hidden_bias: Float[Tensor, " hidden"]
    visible_bias: Float[Tensor, " visible"]
    log_precision: Float[Tensor, " visible"]  # 0 but for Gaussian units

    def floored(self, max_log_precision: float) -> Layer:
        """With no Gaussian unit's variance below the floor."""
        return self._replace(log_precision=jnp.minimum(self.log_precision, max_log_precision))


@record
class Machine:
    """A layer with its unit types.

    Methods that take ``beta`` work on the path from independent units with the field
    ``base_field`` and precision 1 (``beta=0``) to the machine itself (``beta=1`` or ``None``).
    """

    layer: Layer
    base_field: Float[Tensor, " visible"]
    visible: Units = static()
    hidden: Units = static()

    @property
    def precision(self) -> Scalar:
        return jnp.exp(self.layer.log_precision) if self.visible.mask("gaussian").any() else 1.0

    def hidden_field(self, v: Visible) -> Hidden:
        return self.layer.connection.up(v * self.precision) + self.layer.hidden_bias

    def visible_field(self, h: Hidden) -> Visible:
        return self.layer.connection.down(h) + self.layer.visible_bias

    def hidden_mean(self, v: Visible) -> Hidden:
        return self.hidden.mean(self.hidden_field(v))

    def visible_mean(self, h: Hidden) -> Visible:
        return self.visible.mean(self.visible_field(h))

    def tempered(self, field: Visible, beta: Scalar | None = None) -> tuple[Visible, Scalar]:
        """The field and the precision of the visible units at an inverse temperature."""
        if beta is None:
            return field, self.precision
        precision = 1 + beta * (self.precision - 1)
        return ((1 - beta) * self.base_field + beta * self.precision * field) / precision, precision

    def sample_visible(self, key: Key, h: Hidden, beta: Scalar | None = None) -> Visible:
        return self.visible.sample(key, *self.tempered(self.visible_field(h), beta))

    def sample_hidden(self, key: Key, field: Hidden, beta: Scalar | None = None) -> Hidden:
        return self.hidden.sample(key, field if beta is None else beta * field)

    def log_weight_terms(
        self, v: Visible, field: Hidden, beta: Scalar | None = None
    ) -> tuple[Visible, Hidden]:
        """Each visible and each hidden unit's part in −free energy; ``field`` is the hidden one."""
        bias, precision = self.tempered(self.layer.visible_bias, beta)
        own = self.visible.log_base(v, precision) + precision * v * bias
        return own, self.hidden.log_normaliser(field if beta is None else beta * field)

    def log_weight_change(self, v: Visible, field: Hidden, start: Scalar, end: Scalar) -> PerRow:
        """How much −free energy gains from one inverse temperature to another."""
        before, after = (self.log_weight_terms(v, field, beta) for beta in (start, end))
        # Subtracting before summing keeps small changes accurate in float32.
        return (after[0] - before[0]).sum(-1) + (after[1] - before[1]).sum(-1)

    def free_energy(self, v: Visible) -> PerRow:
        """−log Σₕ exp(−E(v, h))."""
        own, hidden = self.log_weight_terms(v, self.hidden_field(v))
        return -own.sum(-1) - hidden.sum(-1)

    def hidden_free_energy(self, h: Hidden) -> PerRow:
        """−log Σᵥ exp(−E(v, h))."""
        own = self.hidden.log_base(h) + h * self.layer.hidden_bias
        visible = self.visible.log_normaliser(self.visible_field(h), self.precision)
        return -own.sum(-1) - visible.sum(-1)


class Chain(NamedTuple):
    """The state after a Gibbs step: visible values, their hidden field, and a draw from it."""

    visible: Visible
    field: Hidden
    hidden: Hidden


def gibbs_step(
    machine: Machine, key: Key, h: Hidden, beta: Scalar | None = None, clamp: Tensor | None = None
) -> Chain:
    """Sample down, then up. Visible units keep the value in ``clamp`` where it is not NaN."""
    v = machine.sample_visible(random.fold_in(key, 0), h, beta)
    if clamp is not None:
        v = jnp.where(jnp.isnan(clamp), v, clamp)
    field = machine.hidden_field(v)
    return Chain(v, field, machine.sample_hidden(random.fold_in(key, 1), field, beta))


def gibbs(
    machine: Machine,
    key: Key,
    h: Hidden,
    n_steps: int | Array,
    beta: Scalar | None = None,
    clamp: Tensor | None = None,
) -> Chain:
    """Run ``n_steps`` Gibbs steps from hidden states, each with its own random numbers."""

    def step(i: int | Array, h: Hidden) -> Chain:
        return gibbs_step(machine, random.fold_in(key, i), h, beta, clamp)

    if not isinstance(n_steps, int) or n_steps > 1:
        h = lax.fori_loop(1, n_steps, lambda i, h: step(i, h).hidden, h)
    return step(0, h)


def mean_field_fill(machine: Machine, v: Visible, n_steps: int = 10) -> Visible:
    """Replace NaN by mean-field estimates: cheap, and free of random numbers."""

    def refill(_: Array, filled: Visible) -> Visible:
        return jnp.where(jnp.isnan(v), machine.visible_mean(machine.hidden_mean(filled)), v)

    start = jnp.where(jnp.isnan(v), base_mean(machine), v)
    return lax.fori_loop(0, n_steps, refill, start)


def filled(machine: Machine, v: Visible) -> Visible:
    """``v`` with any NaN filled in; complete batches pay only for the check."""
    return lax.cond(jnp.isnan(v).any(), mean_field_fill, lambda _, v: v, machine, v)


def reconstruction_loss(machine: Machine, v: Visible, field: Visible) -> PerRow:
    """The mismatch between rows and a visible field, summed over the cells that are not NaN."""
    mismatch = machine.visible.mismatch(jnp.nan_to_num(v), field)
    return jnp.where(jnp.isnan(v), 0, mismatch).sum(-1)


@jax.jit
def encode(machine: Machine, v: Visible) -> Hidden:
    return machine.hidden_mean(filled(machine, v))


@jax.jit
def base_mean(machine: Machine) -> Visible:
    """The mean of the visible units in the training data."""
    return machine.visible.mean(machine.base_field)


decode = jax.jit(Machine.visible_mean)
free_energy = jax.jit(Machine.free_energy)
