"""What NADE and MADE share: their orderings, their start, and their density once trained."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from numpy.typing import DTypeLike
from scipy.special import logsumexp, softmax

from deepbelief.core.autoregressive import network
from deepbelief.core.autoregressive.nade import Masked
from deepbelief.core.autoregressive.network import WALKED_ROWS, Network, Shape, Weights
from deepbelief.core.randomness import new_key
from deepbelief.procedures.settings import Given, Settings
from deepbelief.rows.examples import Examples
from deepbelief.rows.views import Rows
from deepbelief.runtime.devices import full_precision, require_memory
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.run import Run

_masked = jax.jit(Masked.network)


@dataclass(frozen=True, kw_only=True)
class AutoregressiveSettings(Settings):
    n_orderings: int
    order_agnostic: bool = False


def orders(given: Given, first: np.ndarray, count: int, run: Run) -> np.ndarray:
    """``count`` orderings of the coded columns. ``first`` is the user's, or else the table's."""
    rng = run.rng("orders")
    drawn = [rng.permutation(len(first)) for _ in range(count)]
    if "ordering" not in given:
        return np.array([first, first[::-1], *drawn][:count], np.int32)
    is_random = isinstance(given["ordering"], str) and given["ordering"] == "random"
    return np.array(drawn if is_random else [first] * count, np.int32)


def first_weights(shape: Shape, width: int, examples: Examples, run: Run) -> Weights:
    """Small random weights, and biases that describe independent columns."""
    field, rng = shape.units.field_for(examples.mean("x"), len(examples)), run.rng("weights")
    bias = np.concatenate([span.head.initial_bias(field[span.units]) for span in shape.spans()])
    require_memory((len(field) + len(bias)) * width, f"A network of {width:,} hidden units")
    inputs = rng.standard_normal((len(field), width), np.float32) / len(field) ** 0.5
    outputs = rng.standard_normal((len(bias), width), np.float32) * 0.1 / max(width, 1) ** 0.5
    return Weights(inputs, np.zeros(width, np.float32), outputs, bias.astype(np.float32))


def masked_networks(masks: Masked, weights: Weights, device: str) -> Iterator[Network]:
    for index in range(len(masks.orders)):
        with full_precision(device):
            masked = jax.device_get(_masked(masks, weights, index))
        yield masked


def _log_mean(logs: np.ndarray) -> np.ndarray:
    return logsumexp(logs, axis=0, b=1 / len(logs))


@dataclass(frozen=True)
class AutoregressiveDensity:
    """An equal mixture of ``count`` networks, which ``networks`` makes one at a time."""

    networks: Callable[[], Iterator[Network]]
    count: int
    device: str
    masked: bool = False  # Such networks score a complete row in one pass.
    order_agnostic: bool = False  # Such networks put missing cells last; others must sample them.

    def _each(self, function: Any, rows: Rows, *options: Any) -> np.ndarray:
        each = [map_rows(function, net, rows, self.device, *options) for net in self.networks()]
        return np.array(each)

    def _importance_sampled(self, rows: Rows) -> list[np.ndarray]:
        """For each network: the estimates of the rows' log marginals, and of their means."""
        models = ((net, new_key(index)) for index, net in enumerate(self.networks()))
        each = [map_rows(network.weighted_draws, m, rows, self.device, size=16) for m in models]
        return [np.array(part) for part in zip(*each, strict=True)]

    def log_density(self, rows: Rows, dtype: DTypeLike) -> np.ndarray:
        if self.masked:
            return _log_mean(self._each(network.masked_log_probability, rows, dtype))
        return _log_mean(self._each(network.log_probability, rows, dtype, WALKED_ROWS))

    def log_marginal(self, rows: Rows, dtype: DTypeLike) -> np.ndarray:
        if self.order_agnostic:
            return self.log_density(rows, dtype)
        return _log_mean(self._importance_sampled(rows)[0])

    def posterior_mean(self, rows: Rows, dtype: DTypeLike) -> np.ndarray:
        if self.order_agnostic:
            return self._each(network.column_means, rows, dtype).mean(0)
        logs, means = self._importance_sampled(rows)
        return np.einsum("kn,knd->nd", softmax(logs, axis=0), means)

    def sample(self, n_samples: int, rng: np.random.Generator) -> np.ndarray:
        member, drawn = rng.integers(self.count, size=n_samples), []
        with full_precision(self.device):
            for index, net in enumerate(self.networks()):
                for left in range(np.count_nonzero(member == index), 0, -256):
                    drawn.append(np.asarray(network.sample(net, new_key(rng), 256))[:left])
        return np.concatenate(drawn)[np.argsort(np.argsort(member, kind="stable"))]
