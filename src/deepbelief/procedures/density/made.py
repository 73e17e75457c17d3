"""Fitting MADE: one set of weights under a mask for each ordering."""

import numpy as np

from deepbelief.core.autoregressive import nade
from deepbelief.core.autoregressive.network import Shape, Weights
from deepbelief.messages import InputError
from deepbelief.procedures.density import autoregressive
from deepbelief.procedures.holdout import hold_out
from deepbelief.procedures.settings import Given, Settings, Task, resolve
from deepbelief.rows.views import has_missing
from deepbelief.runtime.devices import require_memory
from deepbelief.training.loop import train
from deepbelief.training.run import Run


def fit(
    given: Given, task: Task, order: np.ndarray, run: Run
) -> tuple[nade.Masked, Weights, Settings]:
    units, split = task.visible, hold_out(given, task.examples, task.validation, run)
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
