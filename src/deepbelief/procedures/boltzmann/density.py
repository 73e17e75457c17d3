"""An RBM and a deep belief network as distributions over rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import DTypeLike
from scipy.special import logsumexp

from deepbelief.core.boltzmann import annealing, enumeration, rbm, stack
from deepbelief.core.boltzmann.annealing import Partition
from deepbelief.core.randomness import new_key
from deepbelief.rows.views import Rows
from deepbelief.runtime.devices import cast, full_precision
from deepbelief.runtime.mapping import map_rows


def exact_partition(machine: rbm.Machine, device: str) -> Partition:
    with full_precision(device, np.float64):
        exact = float(logsumexp(enumeration.enumerated_log_weights(cast(machine, np.float64))))
    return Partition(exact, 0.0, exact, True)


@dataclass(frozen=True)
class RBMDensity:
    machine: rbm.Machine
    log_partition: Callable[[], float]  # It is costly, and only likelihoods need it.
    device: str

    def log_density(self, rows: Rows, dtype: DTypeLike) -> np.ndarray:
        energy = map_rows(rbm.free_energy, self.machine, rows, self.device, dtype)
        return -energy - self.log_partition()

    def _posterior(self, rows: Rows, dtype: DTypeLike) -> annealing.Posterior:
        # Blocks of one size give a row the same answer anywhere, so float32 will do.
        model = self.machine, new_key(0)
        return cast(map_rows(annealing.posterior, model, rows, self.device, size=16), dtype)

    def log_marginal(self, rows: Rows, dtype: DTypeLike) -> np.ndarray:
        return -np.asarray(self._posterior(rows, dtype).free_energy) - self.log_partition()

    def posterior_mean(self, rows: Rows, dtype: DTypeLike) -> np.ndarray:
        return np.asarray(self._posterior(rows, dtype).mean)

    def gibbs(self, rows: Rows, n_steps: int, rng: np.random.Generator) -> np.ndarray:
        chains = partial(annealing.gibbs_from, rng=rng, n_steps=n_steps)
        return map_rows(chains, self.machine, rows, self.device, in_turn=True)

    def sample(self, n_samples: int, rng: np.random.Generator) -> np.ndarray:
        with full_precision(self.device):
            return annealing.sample(cast(self.machine, np.float32), rng, n_samples)


@dataclass(frozen=True)
class StackDensity:
    """An RBM on top of directed layers. Its log density is a lower bound."""

    stack: stack.Stack
    top: RBMDensity

    def log_density(self, rows: Rows, dtype: DTypeLike) -> np.ndarray:
        model = self.stack, new_key(0)
        bound = map_rows(stack.unnormalised_bound, model, rows, self.top.device, dtype)
        return bound - self.top.log_partition()

    log_marginal = log_density

    def sample(self, n_samples: int, rng: np.random.Generator) -> np.ndarray:
        top = self.top.sample(n_samples, rng)
        with full_precision(self.top.device):
            return np.asarray(stack.sample_down(self.stack.machines[:-1], new_key(rng), top))
