"""Honest probabilities, from a model's errors on rows that it did not train on."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax


class HeldOut(NamedTuple):
    """A model's outputs on validation rows, with those rows' coded targets and weights."""

    outputs: np.ndarray
    y: np.ndarray
    weights: np.ndarray


def smoothed_log_loss(held_out: HeldOut, factor: float) -> float:
    """Of the logits times a factor. Smoothing keeps a few easy rows from calling for certainty."""
    logits, y, weights = held_out
    smoothing, logs = 1 / (len(y) + 2), log_softmax(factor * logits.astype(np.float64), axis=1)
    each = (1 - smoothing) * logs[np.arange(len(y)), y] + smoothing * logs.mean(1)
    return -float(np.average(each, weights=weights))


def temperature(held_out: HeldOut) -> float:
    """The divisor of the logits that makes these labels most likely."""
    best = minimize_scalar(
        lambda log: smoothed_log_loss(held_out, np.exp(-log)), bounds=(-2.5, 2.5), method="bounded"
    )
    return float(np.exp(best.x))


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
