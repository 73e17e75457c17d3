"""Fitting MADE: one set of weights under a mask for each ordering."""

import jax
import numpy as np
from numpy.typing import DTypeLike

from deepbelief.core.autoregressive import nade
from deepbelief.core.autoregressive.network import Network, Shape, Weights, masked_log_probability
from deepbelief.core.units import Units
from deepbelief.messages import InputError
from deepbelief.procedures.density import autoregressive
from deepbelief.procedures.holdout import Split
from deepbelief.procedures.settings import Given, Settings, resolve
from deepbelief.rows.views import Rows, has_missing
from deepbelief.runtime.devices import full_precision, require_memory
from deepbelief.training.loop import train
from deepbelief.training.run import Run

_masked = jax.jit(nade.Masked.network)


def fit(
    given: Given, units: Units, split: Split, order: np.ndarray, run: Run
) -> tuple[nade.Masked, Weights, Settings]:
    if has_missing(split.examples["x"]):
        raise InputError("MADE cannot train on rows with missing cells (NaN); NADE can.")
    rows, validation = split.fold()
    settings = resolve(
        autoregressive.AutoregressiveSettings,
        given,
        split,
        n_components=np.clip(16 * units.width, 32, 500),
        n_orderings=8,
        n_epochs=int(np.clip(1_500_000 / len(rows), 3, 400)),
        batch_size=64,
        rates=(0.003, 0.02),
        l1=1.5 / len(rows),
        averaging=0.99,
        n_measurements=25,
    )
    shape, width = Shape(units, given["n_mixture"], "relu"), settings.n_components
    orders = autoregressive.orders(given, order, settings.n_orderings, run)
    degrees = run.rng("degrees").integers(1, max(units.n_columns, 2), (len(orders), width), "i4")
    weights = autoregressive.first_weights(shape, width, rows, run)
    if given["direct"]:
        require_memory(len(weights.output_bias) * units.width, "The direct connections")
        weights = weights._replace(direct=np.zeros((len(weights.output_bias), units.width), "f"))
    masks = nade.Masked(orders, degrees, shape)
    return masks, train(masks, weights, rows, settings, run, validation=validation).params, settings


def masked_network(masks: nade.Masked, weights: Weights, device: str, index: int) -> Network:
    with full_precision(device):
        return jax.device_get(_masked(masks, weights, index))


class MaskedDensity(autoregressive.AutoregressiveDensity):
    """Masked networks score a complete row in one pass."""

    def log_density(self, rows: Rows, dtype: DTypeLike) -> np.ndarray:
        return autoregressive.log_mean(self._each(masked_log_probability, rows, dtype))
