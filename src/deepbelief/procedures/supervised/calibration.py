"""Honest uncertainty, from a model's errors on rows that it did not train on."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, ndtri, softmax


def temperature(logits: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """The divisor of the logits that makes these labels most likely."""
    # A little doubt about every label, so that a few easy rows cannot call for certainty.
    doubt = 1 / (len(y) + 2)

    def loss(log_temperature: float) -> float:
        logs = log_softmax(logits.astype(np.float64) / np.exp(log_temperature), axis=1)
        each = (1 - doubt) * logs[np.arange(len(y)), y] + doubt * logs.mean(1)
        return -float(np.average(each, weights=weights))

    return float(np.exp(minimize_scalar(loss, bounds=(-2.5, 2.5), method="bounded").x))


def deviation(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each column, the σ of the normal distribution whose 90% interval holds 90% of them."""
    reach = np.quantile(np.abs(errors), 0.9, axis=0, weights=weights, method="inverted_cdf")
    return np.maximum(reach / ndtri(0.95), 1e-6)


def _squared_errors(outputs: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    if y.ndim == 1:
        errors = softmax(outputs / temperature(outputs, y, weights), axis=1)
        errors[np.arange(len(y)), y] -= 1
        return (errors**2).sum(1)
    return ((outputs - y) ** 2).sum(1)


def shortfall(rival: np.ndarray, outputs: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """By how many standard errors a rival's outputs fit these targets worse than ``outputs``."""
    gap = _squared_errors(rival, y, weights) - _squared_errors(outputs, y, weights)
    share = weights / weights.sum()
    mean = share @ gap
    # Few labels may show no mistake on either side, so one more mistake is always allowed for.
    least = 1 / len(y) if y.ndim == 1 else 1e-12
    return float(mean / np.sqrt(share**2 @ (gap - mean) ** 2 + least**2))
