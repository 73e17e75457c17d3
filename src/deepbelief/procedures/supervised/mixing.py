"""How much each kind of network counts, from its outputs on rows that it did not train on."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from deepbelief.core.feedforward.link import Link
from deepbelief.procedures.supervised.calibration import HeldOut, smoothed_log_loss

_PULL = 10.0
"""The precision of a normal prior that holds the shares near each other."""


def mixed(folds: Sequence[dict[int, HeldOut]], shares: np.ndarray) -> HeldOut:
    """The outputs on each fold's rows, of those kinds that held it out, by their numbers."""
    parts = []
    for fold in folds:
        own, first = shares[list(fold)] + 1e-9, next(iter(fold.values()))
        outputs = np.stack([each.outputs for each in fold.values()], -1) @ (own / own.sum())
        parts.append(first._replace(outputs=outputs))
    return HeldOut(*map(np.concatenate, zip(*parts, strict=True)))


def fit(folds: Sequence[dict[int, HeldOut]], count: int, link: Link | None) -> np.ndarray:
    """The most probable shares of ``count`` kinds. They sum to 1."""
    if max(map(len, folds), default=0) < 2:
        return np.full(count, 1 / count)

    def cost(shares: np.ndarray) -> float:
        outputs, y, weights = held_out = mixed(folds, shares)
        prior = _PULL / 2 * ((shares - shares.mean()) ** 2).sum() / len(y)
        if y.ndim == 1:  # The sum of the shares serves as a temperature.
            return smoothed_log_loss(held_out, shares.sum()) + prior
        losses = (outputs - y) ** 2 if link is None else link.loss(outputs, y)
        fit = np.log(np.average(losses, 0, weights) + 1e-12).mean() / 2
        return float(fit + prior + (shares.sum() - 1) ** 2)

    start, bounds = np.full(count, 1 / count), [(0, 5)] * count
    shares = minimize(cost, start, bounds=bounds, options={"ftol": 1e-7, "gtol": 1e-6}).x + 1e-9
    return shares / shares.sum()
