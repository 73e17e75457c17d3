"""Honest uncertainty, from a model's errors on rows that it did not train on."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, ndtri, softmax


class HeldOut(NamedTuple):
    """A model's outputs on validation rows, with those rows' coded targets and weights."""

    outputs: np.ndarray
    y: np.ndarray
    weights: np.ndarray


def temperature(held_out: HeldOut) -> float:
    """The divisor of the logits that makes these labels most likely."""
    logits, y, weights = held_out
    # Labels are smoothed a little, so that a few easy rows cannot call for certainty.
    smoothing = 1 / (len(y) + 2)

    def loss(log_temperature: float) -> float:
        logs = log_softmax(logits.astype(np.float64) / np.exp(log_temperature), axis=1)
        each = (1 - smoothing) * logs[np.arange(len(y)), y] + smoothing * logs.mean(1)
        return -float(np.average(each, weights=weights))

    return float(np.exp(minimize_scalar(loss, bounds=(-2.5, 2.5), method="bounded").x))


def deviation(held_out: HeldOut, disagreement: np.ndarray) -> np.ndarray:
    """For each target, the σ that an ensemble's 90% interval needs, beside its own variance.

    The held-out errors are those of single networks. Their mean errs less, by the usual
    ``disagreement`` (variance) among them; prediction adds that back, row by row.
    """
    errors = np.abs(held_out.outputs - held_out.y)
    reach = np.quantile(errors, 0.9, axis=0, weights=held_out.weights, method="inverted_cdf")
    single = np.maximum(reach / ndtri(0.95), 1e-6) ** 2
    return np.sqrt(np.maximum(single - disagreement, single / 4))


def _squared_errors(held_out: HeldOut) -> np.ndarray:
    outputs, y, _ = held_out
    if y.ndim == 1:
        errors = softmax(outputs / temperature(held_out), axis=1)
        errors[np.arange(len(y)), y] -= 1
        return (errors**2).sum(1)
    return ((outputs - y) ** 2).sum(1)


def paired_statistic(outputs: np.ndarray, other: HeldOut) -> float:
    """By how many standard errors these outputs fit the targets worse than the other model's."""
    gap = _squared_errors(other._replace(outputs=outputs)) - _squared_errors(other)
    share, y = other.weights / other.weights.sum(), other.y
    mean = share @ gap
    # Few labels may show no mistake on either side, so one more mistake is always allowed for.
    least = 1 / len(y) if y.ndim == 1 else 1e-12
    return float(mean / np.sqrt(share**2 @ (gap - mean) ** 2 + least**2))
