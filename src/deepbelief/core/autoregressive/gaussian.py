"""A joint normal distribution over the real columns, conditioned one cell at a time.

It gives an autoregressive network the linear part of every conditional in closed form, so that
the network has only the rest to learn.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from deepbelief.core.records import Tensor, Visible

_SHRINKAGES = (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 0.6)  # Less would not survive float32.


class Normal(NamedTuple):
    mean: Float[Tensor, " reals"]
    covariance: Float[Tensor, "reals reals"]

    @property
    def deviation(self) -> Array:
        return jnp.sqrt(jnp.maximum(jnp.diagonal(self.covariance), 1e-8))


def condition(normal: Normal, column: Array, value: Tensor) -> Normal:
    """The distribution given one more cell; a NaN changes nothing."""
    row, seen = normal.covariance[column], ~jnp.isnan(value)
    gain = seen * row / jnp.maximum(row[column], 1e-8)
    surprise = jnp.where(seen, value - normal.mean[column], 0)
    return Normal(normal.mean + gain * surprise, normal.covariance - jnp.outer(gain, row))


def condition_on_row(normal: Normal, values: Tensor) -> Normal:
    """The distribution given all the cells of a row that are not NaN."""
    return lax.fori_loop(0, len(values), lambda i, n: condition(n, i, values[i]), normal)


@jax.jit
def _expectations(normal: Normal, rows: Visible, share: Array) -> tuple[Tensor, Array]:
    given = jax.vmap(condition_on_row, (None, 0))(normal, rows)
    return given.mean, jnp.einsum("n,nij->ij", share, given.covariance)


def _shrunk(scatter: np.ndarray, shrinkage: float) -> np.ndarray:
    return (1 - shrinkage) * scatter + shrinkage * np.eye(len(scatter))


def _best_shrinkage(centred: np.ndarray, unexplained: np.ndarray | float) -> float:
    """How far towards independence makes a fifth of the rows most likely given the others."""
    if len(centred) < 20:
        return _SHRINKAGES[-1]
    held_out = np.random.default_rng(0).permutation(len(centred)) < len(centred) // 5
    fitted, tested = (
        part.T @ part / len(part) + unexplained for part in (centred[~held_out], centred[held_out])
    )

    def loss(shrinkage: float) -> float:
        covariance = _shrunk(fitted, shrinkage)
        return np.linalg.slogdet(covariance)[1] + np.trace(np.linalg.solve(covariance, tested))

    return min(_SHRINKAGES, key=loss)


def fit(rows: np.ndarray, weights: np.ndarray) -> Normal:
    """The normal distribution of standardised rows, by EM if cells are missing."""
    share, width = (weights / weights.sum()).astype(np.float32), rows.shape[1]
    normal = Normal(np.zeros(width, np.float32), np.eye(width, dtype=np.float32))
    incomplete = np.isnan(rows).any()
    for _ in range(25 if incomplete else 1):
        filled, unexplained = (
            jax.device_get(_expectations(normal, rows, share)) if incomplete else (rows, 0.0)
        )
        mean = share @ filled.astype(np.float64)
        centred = filled - mean
        covariance = _shrunk(
            (share * centred.T) @ centred + unexplained, _best_shrinkage(centred, unexplained)
        )
        normal = Normal(mean.astype(np.float32), covariance.astype(np.float32))
    return normal
