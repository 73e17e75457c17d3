"""A mixture of distributions under which the columns are independent."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, random
from jaxtyping import Float

from deepbelief.core.connections import Dense
from deepbelief.core.objective import Objective
from deepbelief.core.records import Batch, Key, PerRow, Tensor, Visible, record, static
from deepbelief.core.units import Units


class Components(NamedTuple):
    logits: Float[Tensor, " components"]
    field: Float[Tensor, "components visible"]  # each one's departure from the base field
    log_precision: Float[Tensor, "components visible"]  # only Gaussian units use it


@record
class Mixture(Objective[Components, None]):
    """The model, and minus its log-likelihood as the loss. NaN cells are summed over exactly."""

    base_field: Tensor
    max_log_precision: float
    units: Units = static()

    def natural(self, params: Components) -> tuple[Tensor, Array]:
        """Each component's field and precisions."""
        precision = jnp.where(self.units.mask("gaussian"), jnp.exp(params.log_precision), 1)
        return self.base_field + params.field, precision

    def joint(self, params: Components, rows: Visible) -> Float[Tensor, "rows components"]:
        """log p(row, component)."""
        field, precision = self.natural(params)
        x, seen = jnp.nan_to_num(rows), (~jnp.isnan(rows)).astype(rows.dtype)
        total = Dense(precision * field).up(x)
        total -= Dense(self.units.log_normaliser(field, precision)).up(seen)
        if self.units.unbounded().any():
            total += Dense(precision).up(self.units.log_base(x))
        return total + jax.nn.log_softmax(params.logits)

    def measure(self, params: Components, batch: Batch, key: Key) -> dict[str, PerRow]:
        return {"loss": -jax.nn.logsumexp(self.joint(params, batch["x"]), axis=1)}

    def weights(self, params: Components) -> list[Tensor]:
        return [params.field]

    def constrain(self, params: Components, carry: None, key: Key) -> Components:
        return params._replace(
            log_precision=jnp.minimum(params.log_precision, self.max_log_precision)
        )


@jax.jit
def posterior(model: tuple[Mixture, Components], rows: Visible) -> tuple[PerRow, Visible]:
    """The observed cells' log-probability, and every unit's mean given them."""
    mixture, params = model
    joint = mixture.joint(params, rows)
    means = mixture.units.mean(mixture.base_field + params.field)
    return jax.nn.logsumexp(joint, axis=1), jax.nn.softmax(joint) @ means


@partial(jax.jit, static_argnames="n_samples")
def sample(model: tuple[Mixture, Components], key: Key, n_samples: int) -> Array:
    mixture, params = model
    pick_key, unit_key = random.split(key)
    pick = random.categorical(pick_key, params.logits, shape=(n_samples,))
    field, precision = mixture.natural(params)
    return mixture.units.sample(unit_key, field[pick], precision[pick])
