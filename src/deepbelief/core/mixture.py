"""A mixture of distributions under which the columns are independent."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, random

from deepbelief.core.boltzmann.rbm import affine, floored
from deepbelief.core.objective import Batch, Objective
from deepbelief.core.records import Tensor, record, static
from deepbelief.core.units import Units


class Components(NamedTuple):
    logits: Tensor  # (components,)
    field: Tensor  # (components, units): each one's departure from the base field
    log_precision: Tensor  # likewise shaped; only Gaussian units use it


@record
class Mixture(Objective):
    """The model, and minus its log-likelihood as the loss. NaN cells are summed over exactly."""

    base_field: Tensor
    max_log_precision: float
    units: Units = static()

    def _natural(self, params: Components) -> tuple[Array, Any]:
        precision = jnp.where(self.units.mask("gaussian"), jnp.exp(params.log_precision), 1)
        return self.base_field + params.field, precision

    def joint(self, params: Components, rows: Array) -> Array:
        """log p(row, component), as (rows, components)."""
        field, precision = self._natural(params)
        x, seen = jnp.nan_to_num(rows), (~jnp.isnan(rows)).astype(rows.dtype)
        total = affine(x, precision * field) - affine(
            seen, self.units.log_normaliser(field, precision)
        )
        if self.units.unbounded().any():
            total += affine(self.units.log_base(x), precision)
        return total + jax.nn.log_softmax(params.logits)

    def measure(self, params: Components, batch: Batch, key: Array) -> dict[str, Array]:
        return {"loss": -jax.nn.logsumexp(self.joint(params, batch["x"]), axis=1)}

    def constrain(self, params: Components, carry: None, key: Array) -> Components:
        return floored(params, self.max_log_precision)


@jax.jit
def posterior(model: tuple[Mixture, Components], rows: Array) -> tuple[Array, Array]:
    """The observed cells' log-probability, and every unit's mean given them."""
    mixture, params = model
    joint = mixture.joint(params, rows)
    means = mixture.units.mean(mixture.base_field + params.field)
    return jax.nn.logsumexp(joint, axis=1), jax.nn.softmax(joint) @ means


@partial(jax.jit, static_argnames="n_samples")
def sample(model: tuple[Mixture, Components], key: Array, n_samples: int) -> Array:
    mixture, params = model
    pick_key, unit_key = random.split(key)
    pick = random.categorical(pick_key, params.logits, shape=(n_samples,))
    field, precision = mixture._natural(params)
    return mixture.units.sample(unit_key, field[pick], precision[pick])
