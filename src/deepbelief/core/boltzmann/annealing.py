"""An RBM's partition function, samples and missing cells, by annealing.

Annealed importance sampling (Neal, 2001) moves chains from independent units to the machine, and
weighs them by what they gain on the way. Run backwards from samples of the machine it errs in the
other direction (Burda, Grosse and Salakhutdinov, 2015).
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random
from jaxtyping import Float
from scipy.special import logsumexp, softmax

from deepbelief.core.boltzmann import enumeration
from deepbelief.core.boltzmann.rbm import Chain, Machine, filled, gibbs, gibbs_step
from deepbelief.core.randomness import new_key
from deepbelief.core.records import Hidden, Key, PerRow, Tensor, Visible, wide_jit

_STAGE = 50
"""Temperatures in one compiled call; between calls the user can interrupt."""


class Partition(NamedTuple):
    """The log of an RBM's partition function, in nats."""

    estimate: float
    """Exact, or by annealing, which tends to be too low and so to flatter the likelihood."""
    stderr: float
    """The standard error of ``estimate``. It cannot see a mode that no chain found."""
    reverse_estimate: float
    """By annealing away from the model's samples, which tends to be too high."""
    exact: bool


def _base_log_partition(machine: Machine, clamp: Tensor | None = None) -> Array:
    visible = machine.visible.log_normaliser(machine.base_field)
    if clamp is not None:
        clamped = machine.visible.log_base(clamp) + clamp * machine.base_field
        visible = jnp.where(jnp.isnan(clamp), visible, clamped)
    hidden = machine.hidden.log_normaliser(jnp.zeros_like(machine.layer.hidden_bias))
    return visible.sum() + hidden.sum()


base_log_partition = jax.jit(_base_log_partition)


def _anneal(
    machine: Machine,
    key: Key,
    h: Hidden,
    betas: Float[Array, " temperatures"],
    clamp: Tensor | None = None,
) -> tuple[Hidden, PerRow]:
    """Move hidden states, drawn at ``betas[0]``, along ``betas``: new states and log weights."""

    def step(i: Array, state: tuple[Hidden, Tensor]) -> tuple[Hidden, Tensor]:
        h, log_weight = state
        v, field, _ = gibbs_step(machine, random.fold_in(key, 2 * i), h, betas[i], clamp)
        log_weight += machine.log_weight_change(v, field, betas[i], betas[i + 1])
        h = machine.sample_hidden(random.fold_in(key, 2 * i + 1), field, betas[i + 1])
        return h, log_weight

    return lax.fori_loop(0, len(betas) - 1, step, (h, jnp.zeros(len(h), h.dtype)))


anneal = wide_jit(_anneal)
run_gibbs = wide_jit(gibbs)


@jax.jit
def _hidden_draw(machine: Machine, key: Key, v: Visible) -> Hidden:
    return machine.sample_hidden(key, machine.hidden_field(filled(machine, v)))


def gibbs_from(machine: Machine, v: Visible, rng: np.random.Generator, n_steps: int) -> Visible:
    """The visible states after ``n_steps`` Gibbs steps from these."""
    h = _hidden_draw(machine, new_key(rng), v)
    for done in range(0, n_steps, _STAGE):
        v, _, h = run_gibbs(machine, new_key(rng), h, min(_STAGE, n_steps - done))
        h.block_until_ready()
    return v


def _stages(n_temperatures: int, reverse: bool = False) -> Iterator[np.ndarray]:
    betas = np.linspace(0, 1, n_temperatures + 1, dtype=np.float32)[:: -1 if reverse else 1]
    for start in range(0, n_temperatures, _STAGE):
        yield betas[start : start + _STAGE + 1]


def _cold_start(machine: Machine, n_chains: int) -> np.ndarray:
    # At beta = 0 the first step ignores these states.
    return np.zeros((n_chains, machine.hidden.width), machine.layer.hidden_bias.dtype)


def _log_weights_along(
    machine: Machine, rng: np.random.Generator, h: Hidden, stages: Iterator[np.ndarray]
) -> np.ndarray:
    total = np.zeros(len(h))
    for betas in stages:
        h, gain = anneal(machine, new_key(rng), h, betas)
        total += np.asarray(gain)
    return total


def forward_estimate(
    machine: Machine, rng: np.random.Generator, n_chains: int, n_temperatures: int
) -> tuple[float, float]:
    """log Z by annealed importance sampling, and its standard error."""
    start = _cold_start(machine, n_chains)
    log_weights = _log_weights_along(machine, rng, start, _stages(n_temperatures))
    # The jackknife stays wide when one chain holds most of the weight; the delta method does not.
    others = np.where(np.eye(n_chains, dtype=bool), -np.inf, log_weights)
    stderr = np.sqrt((n_chains - 1) * logsumexp(others, axis=1).var())
    estimate = float(base_log_partition(machine)) + logsumexp(log_weights) - np.log(n_chains)
    return float(estimate), float(stderr)


def estimate(machine: Machine, h: Hidden | None, n_chains: int, n_temperatures: int) -> Partition:
    """log Z by annealing both ways. The way back starts near the hidden states ``h``, if given."""
    rng = np.random.default_rng(0)
    forward, stderr = forward_estimate(machine, rng, n_chains, n_temperatures)
    if h is None:
        h = np.asarray(_population(machine, rng, n_chains).hidden)
    h = np.resize(h, (n_chains, h.shape[1]))
    for _ in range(1 + n_temperatures // (20 * _STAGE)):
        h = run_gibbs(machine, new_key(rng), h, _STAGE).hidden
    log_weights = _log_weights_along(machine, rng, h, _stages(n_temperatures, reverse=True))
    # The mean of the logs, not the log of the mean, which the most flattering chain would decide.
    reverse = float(base_log_partition(machine)) - float(log_weights.mean())
    return Partition(forward, stderr, reverse, exact=False)


def sample(machine: Machine, rng: np.random.Generator, n_samples: int) -> np.ndarray:
    """Visible states: exact and independent if enumerable, else by population annealing."""
    size = 1024
    n_rounds = -(-n_samples // size)
    if enumeration.is_enumerable(machine):
        rounds = enumeration.samples(machine, rng, n_rounds, size)
    else:
        rounds = [_population(machine, rng, size).visible for _ in range(n_rounds)]
    return np.concatenate(rounds)[:n_samples]


def _population(machine: Machine, rng: np.random.Generator, size: int) -> Chain:
    """Anneal chains together, copying the heavy ones, so that each mode gets its true share."""
    h, log_weights = _cold_start(machine, size), np.zeros(size)
    for betas in _stages(1000):
        h, gain = anneal(machine, new_key(rng), h, betas)
        log_weights += np.asarray(gain)
        share = softmax(log_weights)
        if 1 / (share @ share) < size / 2 or betas[-1] == 1:
            comb = (rng.random() + rng.permutation(size)) / size
            h = np.asarray(h)[np.searchsorted(share.cumsum()[:-1], comb)]
            log_weights[:] = 0
    for _ in range(4):  # Let the copies drift apart.
        chain = run_gibbs(machine, new_key(rng), h, _STAGE)
        h = np.asarray(chain.hidden)
    return chain


class Posterior(NamedTuple):
    """What a machine makes of rows with missing cells."""

    free_energy: PerRow
    mean: Visible


@partial(jax.jit, static_argnames=("n_chains", "n_temperatures", "n_steps"))
def posterior(
    model: tuple[Machine, Key], rows: Visible,
    n_chains: int = 32, n_temperatures: int = 100, n_steps: int = 100,
) -> Posterior:  # fmt: skip
    """Sum over the NaN cells of each row, by annealing with the other cells held.

    All rows share the random numbers, so a row's answer does not depend on its neighbours.
    """
    machine, key = model
    anneal_key, gibbs_key = random.split(key)
    betas = jnp.linspace(0, 1, n_temperatures + 1, dtype=rows.dtype)

    def of_row(row: Visible) -> Posterior:
        start = jnp.asarray(_cold_start(machine, n_chains))
        h, log_weights = _anneal(machine, anneal_key, start, betas, row)

        def step(i: Array, state: tuple[Hidden, Tensor]) -> tuple[Hidden, Tensor]:
            h = gibbs_step(machine, random.fold_in(gibbs_key, i), state[0], clamp=row).hidden
            return h, state[1] + jax.nn.softmax(log_weights) @ machine.visible_mean(h)

        total = lax.fori_loop(0, n_steps, step, (h, jnp.zeros_like(row)))[1]
        gain = jax.nn.logsumexp(log_weights) - np.log(n_chains).item()
        return Posterior(-_base_log_partition(machine, row) - gain, total / n_steps)

    return jax.vmap(of_row)(rows)


@jax.jit
def quick_free_energy(model: tuple[Machine, Key], rows: Visible) -> PerRow:
    """The free energy; where cells are missing, a rough estimate that suits a learning curve."""
    machine = model[0]
    return lax.cond(
        jnp.isnan(rows).any(),
        lambda: posterior(model, rows, n_chains=4, n_temperatures=30, n_steps=1).free_energy,
        lambda: machine.free_energy(rows),
    )
