"""The restricted Boltzmann machine.

With λ the precisions of the visible units, the energy is

    E(v, h) = −log_base(v) − log_base(h) − a·λv − b·h − hᵀW λv,

which for binary units is −a·v − b·h − hᵀWv.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax, random

from deepbelief.core.records import Tensor, Tree, record, static
from deepbelief.core.units import Units


class Layer(NamedTuple):
    """The parameters of an RBM, or of an autoencoder with tied weights."""

    weights: Tensor  # (hidden, visible)
    hidden_bias: Tensor
    visible_bias: Tensor
    log_precision: Tensor  # 0 but for Gaussian units


def floored(params: Tree, max_log_precision: Any) -> Tree:
    """A record of parameters, with no Gaussian unit's variance below the floor."""
    return params._replace(log_precision=jnp.minimum(params.log_precision, max_log_precision))


def affine(x: Array, weights: Tensor, bias: Any = 0.0) -> Array:
    """x Wᵀ + b, for weights laid out as (outputs, inputs)."""
    return jnp.einsum("...i,oi->...o", x, weights) + bias


@record
class Machine:
    """A layer with its unit types.

    Methods that take ``beta`` work on the path from independent units with the field
    ``base_field`` and precision 1 (``beta=0``) to the machine itself (``beta=1`` or ``None``).
    """

    layer: Layer
    base_field: Tensor
    visible: Units = static()
    hidden: Units = static()

    @property
    def precision(self) -> Any:
        return jnp.exp(self.layer.log_precision) if self.visible.mask("gaussian").any() else 1.0

    def hidden_field(self, v: Array) -> Array:
        return affine(v * self.precision, self.layer.weights, self.layer.hidden_bias)

    def visible_field(self, h: Array) -> Array:
        return h @ self.layer.weights + self.layer.visible_bias

    def hidden_mean(self, v: Array) -> Array:
        return self.hidden.mean(self.hidden_field(v))

    def visible_mean(self, h: Array) -> Array:
        return self.visible.mean(self.visible_field(h))

    def tempered(self, field: Array, beta: Any = None) -> tuple[Array, Any]:
        """The field and the precision of the visible units at an inverse temperature."""
        if beta is None:
            return field, self.precision
        precision = 1 + beta * (self.precision - 1)
        return ((1 - beta) * self.base_field + beta * self.precision * field) / precision, precision

    def sample_visible(self, key: Array, h: Array, beta: Any = None) -> Array:
        return self.visible.sample(key, *self.tempered(self.visible_field(h), beta))

    def sample_hidden(self, key: Array, field: Array, beta: Any = None) -> Array:
        return self.hidden.sample(key, field if beta is None else beta * field)

    def log_weight_terms(self, v: Array, field: Array, beta: Any = None) -> tuple[Array, Array]:
        """Each visible and each hidden unit's part in −free energy; ``field`` is the hidden one."""
        bias, precision = self.tempered(self.layer.visible_bias, beta)
        own = self.visible.log_base(v, precision) + precision * v * bias
        return own, self.hidden.log_normaliser(field if beta is None else beta * field)

    def log_weight_change(self, v: Array, field: Array, start: Any, end: Any) -> Array:
        """How much −free energy gains from one inverse temperature to another."""
        before, after = (self.log_weight_terms(v, field, beta) for beta in (start, end))
        # Subtracting before summing keeps small changes accurate in float32.
        return (after[0] - before[0]).sum(-1) + (after[1] - before[1]).sum(-1)

    def free_energy(self, v: Array) -> Array:
        """−log Σₕ exp(−E(v, h))."""
        own, hidden = self.log_weight_terms(v, self.hidden_field(v))
        return -own.sum(-1) - hidden.sum(-1)

    def hidden_free_energy(self, h: Array) -> Array:
        """−log Σᵥ exp(−E(v, h))."""
        own = self.hidden.log_base(h) + h * self.layer.hidden_bias
        visible = self.visible.log_normaliser(self.visible_field(h), self.precision)
        return -own.sum(-1) - visible.sum(-1)


class Chain(NamedTuple):
    """The state after a Gibbs step: visible values, their hidden field, and a draw from it."""

    visible: Array
    field: Array
    hidden: Array


def gibbs_step(
    machine: Machine, key: Array, h: Array, beta: Any = None, clamp: Array | None = None
) -> Chain:
    """Sample down, then up. Visible units keep the value in ``clamp`` where it is not NaN."""
    v = machine.sample_visible(random.fold_in(key, 0), h, beta)
    if clamp is not None:
        v = jnp.where(jnp.isnan(clamp), v, clamp)
    field = machine.hidden_field(v)
    return Chain(v, field, machine.sample_hidden(random.fold_in(key, 1), field, beta))


def gibbs(
    machine: Machine,
    key: Array,
    h: Array,
    n_steps: Any,
    beta: Any = None,
    clamp: Array | None = None,
) -> Chain:
    """Run ``n_steps`` Gibbs steps from hidden states, each with its own random numbers."""

    def step(i: Any, h: Array) -> Chain:
        return gibbs_step(machine, random.fold_in(key, i), h, beta, clamp)

    if not isinstance(n_steps, int) or n_steps > 1:
        h = lax.fori_loop(1, n_steps, lambda i, h: step(i, h).hidden, h)
    return step(0, h)


def mean_field_fill(machine: Machine, v: Array, n_steps: int = 10) -> Array:
    """Replace NaN by mean-field estimates: cheap, and free of random numbers."""

    def refill(_: Any, filled: Array) -> Array:
        return jnp.where(jnp.isnan(v), machine.visible_mean(machine.hidden_mean(filled)), v)

    start = jnp.where(jnp.isnan(v), base_mean(machine), v)
    return lax.fori_loop(0, n_steps, refill, start)


def filled(machine: Machine, v: Array) -> Array:
    """``v`` with any NaN filled in; complete batches pay only for the check."""
    return lax.cond(jnp.isnan(v).any(), mean_field_fill, lambda _, v: v, machine, v)


def reconstruction_loss(machine: Machine, v: Array, field: Array) -> Array:
    """The mismatch between rows and a visible field, summed over the cells that are not NaN."""
    mismatch = machine.visible.mismatch(jnp.nan_to_num(v), field)
    return jnp.where(jnp.isnan(v), 0, mismatch).sum(-1)


@jax.jit
def encode(machine: Machine, v: Array) -> Array:
    return machine.hidden_mean(filled(machine, v))


@jax.jit
def base_mean(machine: Machine) -> Array:
    """The mean of the visible units in the training data."""
    return machine.visible.mean(machine.base_field)


decode = jax.jit(Machine.visible_mean)
free_energy = jax.jit(Machine.free_energy)
