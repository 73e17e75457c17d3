"""A joint normal distribution over the real columns, conditioned one cell at a time.

It gives an autoregressive network the linear part of every conditional in closed form, so that
the network has only the rest to learn.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from deepbelief.core.records import Tensor


class Normal(NamedTuple):
    mean: Tensor
    covariance: Tensor

    @property
    def deviation(self) -> Array:
        return jnp.sqrt(jnp.maximum(jnp.diagonal(self.covariance), 1e-8))


def condition(normal: Normal, column: Array, value: Array) -> Normal:
    """The distribution given one more cell; a NaN changes nothing."""
    row, seen = normal.covariance[column], ~jnp.isnan(value)
    gain = seen * row / jnp.maximum(row[column], 1e-8)
    surprise = jnp.where(seen, value - normal.mean[column], 0)
    return Normal(normal.mean + gain * surprise, normal.covariance - jnp.outer(gain, row))


def condition_on_row(normal: Normal, values: Array) -> Normal:
    """The distribution given all the cells of a row that are not NaN."""
    return lax.fori_loop(0, len(values), lambda i, n: condition(n, i, values[i]), normal)


@jax.jit
def _expectations(normal: Normal, rows: Array, share: Array) -> tuple[Array, Array]:
    given = jax.vmap(condition_on_row, (None, 0))(normal, rows)
    return given.mean, jnp.einsum("n,nij->ij", share, given.covariance)


def fit(rows: np.ndarray, weights: np.ndarray) -> Normal:
    """The normal distribution of standardised rows, by EM if cells are missing.

    It is drawn towards independence, the more so the fewer rows there are for each column.
    """
    n_rows, width = rows.shape
    share = (weights / weights.sum()).astype(np.float32)
    shrinkage = np.clip((width / n_rows) ** 2, 1e-4, 0.9)
    normal = Normal(np.zeros(width, np.float32), np.eye(width, dtype=np.float32))
    incomplete = np.isnan(rows).any()
    for _ in range(25 if incomplete else 1):
        filled, doubt = _expectations(normal, rows, share) if incomplete else (rows, 0.0)
        mean = share @ np.asarray(filled, np.float64)
        centred = np.asarray(filled) - mean
        scatter = (share * centred.T) @ centred + np.asarray(doubt)
        covariance = (1 - shrinkage) * scatter + shrinkage * np.eye(width)
        normal = Normal(mean.astype(np.float32), covariance.astype(np.float32))
    return normal
