"""The negative phase of training an RBM: where the samples of the model come from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import random

from deepbelief.core.boltzmann.rbm import Chain, Machine, gibbs
from deepbelief.core.records import Hidden, Key, PerRow, Tensor


class Negative(NamedTuple):
    """Samples of the model with their weights, and the chains that the next update starts from."""

    samples: Chain
    weight: PerRow
    chains: Tensor | None


@dataclass(frozen=True)
class Sampler(ABC):
    """A way to sample, with ``n_steps`` Gibbs steps an update."""

    n_steps: int

    def start(self, h: Hidden) -> Tensor | None:
        """The first chains, from the hidden means of some rows."""
        return h

    @abstractmethod
    def draw(
        self, machine: Machine, key: Key, chains: Any, field: Hidden, weight: PerRow
    ) -> Negative:
        """The negative phase for a batch that has this hidden field and these row weights."""


class ContrastiveDivergence(Sampler):
    """CD-k (Hinton, 2002): a new chain from each row of the batch."""

    def start(self, h: Hidden) -> None:
        return None

    def draw(
        self, machine: Machine, key: Key, chains: Any, field: Hidden, weight: PerRow
    ) -> Negative:
        h = machine.sample_hidden(random.fold_in(key, 0), field)
        return Negative(gibbs(machine, random.fold_in(key, 1), h, self.n_steps), weight, None)


class PersistentChains(Sampler):
    """PCD (Tieleman, 2008): chains that go on from one update to the next."""

    def draw(
        self, machine: Machine, key: Key, chains: Any, field: Hidden, weight: PerRow
    ) -> Negative:
        samples = gibbs(machine, random.fold_in(key, 1), chains, self.n_steps)
        return Negative(samples, jnp.full(len(chains), weight.sum() / len(chains)), samples.hidden)


@dataclass(frozen=True)
class ParallelTempering(Sampler):
    """Persistent chains at several temperatures that swap states (Desjardins et al., 2010).

    The chains have the shape (temperatures, chains, hidden), and index 0 is the model's own.
    """

    n_temperatures: int

    def start(self, h: Hidden) -> Tensor:
        return np.tile(h, (self.n_temperatures, 1, 1))

    def draw(
        self, machine: Machine, key: Key, chains: Any, field: Hidden, weight: PerRow
    ) -> Negative:
        every, count = self.advance(machine, random.fold_in(key, 1), chains), chains.shape[1]
        own = Chain(*(part[0] for part in every))
        return Negative(own, jnp.full(count, weight.sum() / count), every.hidden)

    def advance(self, machine: Machine, key: Key, h: Tensor) -> Chain:
        """Gibbs steps at each temperature, then exchanges between neighbours."""
        gibbs_key, swap_key, parity_key, hidden_key = random.split(key, 4)
        rung = jnp.arange(len(h))
        beta = (1 - rung / (len(h) - 1)).astype(h.dtype)[:, None, None]
        v, field, _ = gibbs(machine, gibbs_key, h, self.n_steps, beta)

        upward = (rung + random.randint(parity_key, (), 0, 2)) % 2 == 0
        partner = jnp.clip(jnp.where(upward, rung + 1, rung - 1), 0, len(h) - 1)
        change = machine.log_weight_change(v, field, beta, beta[partner])
        threshold = jnp.log(random.uniform(swap_key, change.shape))[jnp.minimum(rung, partner)]
        swap = (threshold < change + change[partner])[..., None]
        v, field = jnp.where(swap, v[partner], v), jnp.where(swap, field[partner], field)
        return Chain(v, field, machine.sample_hidden(hidden_key, field, beta))
