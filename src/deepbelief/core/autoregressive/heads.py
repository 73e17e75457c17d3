"""How a network's outputs describe one column: a logit, a softmax, or a mixture of Gaussians."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, random

from deepbelief.core.records import Key, Scalar, Tensor
from deepbelief.core.units import HALF_LOG_TWO_PI, Block, Units

MIN_DEVIATION = 0.005
"""The floor under a mixture component's deviation, as a share of its column's."""


@dataclass(frozen=True)
class Head:
    """The distribution of any column of a block.

    Outputs have the shape (…, size) and values (…, states). A mixture describes the value less
    ``centre``, in units of ``scale``.
    """

    block: Block
    n_mixture: int

    @property
    def is_real(self) -> bool:
        return self.block.kind == "gaussian"

    @property
    def size(self) -> int:
        return 3 * self.n_mixture if self.is_real else self.block.states

    @property
    def _column(self) -> Units:
        return Units((Block(self.block.kind, 1, self.block.states),))

    def initial_bias(self, base_field: np.ndarray) -> np.ndarray:
        """Outputs for the whole block that describe its columns as independent."""
        if not self.is_real:
            return base_field
        offsets = np.linspace(-1, 1, self.n_mixture + 2)[1:-1]
        log_scales = np.where(np.arange(self.n_mixture) % 2, 0.1, -0.3) * (self.n_mixture > 1)
        return np.tile(np.concatenate([0 * offsets, offsets / 2, log_scales]), self.block.count)

    def _mixture(
        self, outputs: Tensor, centre: Scalar, scale: Scalar
    ) -> tuple[Array, Tensor, Tensor]:
        logits, means, log_scales = jnp.split(outputs, 3, axis=-1)
        deviations = MIN_DEVIATION + scale * jnp.exp(jnp.minimum(log_scales, 5))
        return jax.nn.log_softmax(logits), centre + scale * means, deviations

    def log_probability(self, outputs: Tensor, x: Array, centre: Scalar, scale: Scalar) -> Tensor:
        if not self.is_real:
            return self._column.log_probability(x, outputs).sum(-1)
        log_shares, means, deviations = self._mixture(outputs, centre, scale)
        each = log_shares - ((x - means) / deviations) ** 2 / 2 - jnp.log(deviations)
        return jax.nn.logsumexp(each, axis=-1) - HALF_LOG_TWO_PI

    def mean(self, outputs: Tensor, centre: Scalar, scale: Scalar) -> Tensor:
        if not self.is_real:
            return self._column.mean(outputs)
        log_shares, means, _ = self._mixture(outputs, centre, scale)
        return (jnp.exp(log_shares) * means).sum(-1, keepdims=True)

    def sample(self, key: Key, outputs: Tensor, centre: Scalar, scale: Scalar) -> Tensor:
        """One value, from the outputs for one column of one row."""
        if not self.is_real:
            return self._column.sample(key, outputs)
        log_shares, means, deviations = self._mixture(outputs, centre, scale)
        pick_key, noise_key = random.split(key)
        pick = random.categorical(pick_key, log_shares)
        return means[pick] + deviations[pick] * random.normal(noise_key, (1,), means.dtype)
