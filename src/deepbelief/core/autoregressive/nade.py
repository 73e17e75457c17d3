"""Three ways to train an autoregressive network: in one order, in every order, and with masks."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random
from jaxtyping import Int

from deepbelief.core.autoregressive.gaussian import Normal
from deepbelief.core.autoregressive.network import WALKED_ROWS, Network, Shape, Weights
from deepbelief.core.objective import Objective
from deepbelief.core.records import Batch, Key, PerRow, Tensor, Visible, record, static


class Likelihood(Objective[Weights, None]):
    """Minus the log-likelihood of an autoregressive network."""

    def weights(self, params: Weights) -> list[Tensor]:
        own = params.inputs, params.outputs, params.presence, params.direct
        return [*(matrix for matrix in own if matrix is not None), *super().weights(params)]


@record
class FixedOrder(Likelihood):
    """NADE on two-valued columns (Larochelle and Murray, 2011)."""

    order: Int[Tensor, " columns"]
    shape: Shape = static()

    measured_rows = WALKED_ROWS

    def measure(self, params: Weights, batch: Batch, key: Key) -> dict[str, PerRow]:
        network = Network(params, self.order, None, self.shape)
        return {"loss": -jax.vmap(network.walk)(batch["x"]).log_probability}

    def gradient(
        self, params: Weights, carry: None, batch: Batch, key: Key
    ) -> tuple[Weights, None]:
        """One sweep from the last column to the first, which stores no activations.

        It starts from the hidden input after all columns, and takes each one's part out again.
        """
        x, weight = batch["x"], batch["weight"]

        def back(state: tuple, column: list[Tensor]) -> tuple[tuple, tuple]:
            (total, pull), (value, inputs, outputs, bias, is_spin) = state, column
            total -= value[:, None] * inputs
            h = (1 + jnp.tanh(total / 2)) / 2
            field = h @ outputs + bias
            error = weight * (jnp.where(is_spin, jnp.tanh(field), jax.nn.sigmoid(field)) - value)
            slopes = (value @ pull, error @ h, error.sum())
            return (total, pull + error[:, None] * outputs * h * (1 - h)), slopes

        total = x @ params.inputs + params.hidden_bias
        columns = (x.T, params.inputs, params.outputs, params.output_bias)
        ordered = [
            part[self.order] for part in (*columns, jnp.asarray(self.shape.units.mask("spin")))
        ]
        (_, pull), slopes = lax.scan(back, (total, jnp.zeros_like(total)), ordered, reverse=True)
        inputs, outputs, output_bias = (part[jnp.argsort(self.order)] for part in slopes)
        return Weights(inputs, pull.sum(0), outputs, output_bias), None


@record
class OrderAgnostic(Likelihood):
    """The mean over all orderings of the observed columns (Uria, Murray and Larochelle, 2014).

    Each row reveals a random part of its cells and is scored on the rest. The loss is an unbiased
    estimate of minus its log-likelihood under a random ordering.
    """

    normal: Normal | None
    shape: Shape = static()

    def measure(self, params: Weights, batch: Batch, key: Key) -> dict[str, PerRow]:
        x = batch["x"]
        observed = ~jnp.isnan(x[:, self.shape.units.first_units()])
        share_key, cell_key = random.split(key)
        # With a uniform share, the number of revealed cells is uniform on 0 … n.
        share = random.uniform(share_key, (len(x), 1))
        revealed = observed & (random.uniform(cell_key, observed.shape) < share)
        scored = observed & ~revealed
        known = jnp.where(revealed[:, self.shape.units.column_of_unit()], x, jnp.nan)
        each = Network(params, None, self.normal, self.shape).column_log_probabilities(known, x)
        scale = (observed.sum(1) + 1) / jnp.maximum(scored.sum(1), 1)
        return {"loss": -scale * jnp.where(scored, each, 0).sum(1)}


@record
class Masked(Likelihood):
    """MADE (Germain et al., 2015). Each update uses one of the masks."""

    orders: Int[Tensor, "masks columns"]
    degrees: Int[Tensor, "masks hidden"]
    shape: Shape = static()

    def network(self, weights: Weights, index: int | Array) -> Network:
        """Under one mask: a hidden unit reads the first ``degree`` columns, and serves the rest."""
        shape, order, degrees = self.shape, self.orders[index], self.degrees[index]
        rank, direct = jnp.argsort(order), weights.direct
        input_rank, output_rank = rank[shape.units.column_of_unit()], rank[shape.column_of_output()]
        weights = weights._replace(
            inputs=weights.inputs * (input_rank[:, None] < degrees),
            outputs=weights.outputs * (output_rank[:, None] >= degrees),
            direct=None if direct is None else direct * (output_rank[:, None] > input_rank),
        )
        return Network(weights, order, None, shape)

    def _log_probability(self, params: Weights, x: Visible, index: Array) -> Array:
        return self.network(params, index).column_log_probabilities(x, x).sum(1)

    def measure(self, params: Weights, batch: Batch, key: Key) -> dict[str, PerRow]:
        count = len(self.orders)
        each = lax.map(lambda i: self._log_probability(params, batch["x"], i), jnp.arange(count))
        return {"loss": np.log(count).item() - jax.nn.logsumexp(each, axis=0)}

    def training_loss(self, params: Weights, batch: Batch, key: Key) -> Array:
        index = random.randint(key, (), 0, len(self.orders))
        return -batch["weight"] @ self._log_probability(params, batch["x"], index)
