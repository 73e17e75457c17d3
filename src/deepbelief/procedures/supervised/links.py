"""Which targets are predicted through their logarithm."""

from dataclasses import replace

import numpy as np
from scipy.stats import skew

from deepbelief.core.feedforward.link import Link
from deepbelief.procedures.supervised.line import ridge, sample_of
from deepbelief.procedures.supervised.table import Table
from deepbelief.rows.examples import Examples
from deepbelief.rows.views import take

_SKEWED = 0.5
_CLEARLY_BETTER = 0.8


def choose(table: Table, rows: Examples, variation: np.ndarray) -> Link | None:
    """Skewed targets get the link, unless they are clearly more linear without it.

    ``variation`` is each target's deviation over its mean, or 0 if it has negative values.
    """
    y = take(rows["y"], slice(None)).astype(float)
    log = variation > 0
    if len(y) < 20 or not log.any():
        return None
    log[log] = skew(y[:, log]) > _SKEWED
    if not log.any():
        return None
    ones = np.ones(len(log), np.float32)
    link = Link(log, ones, np.where(log, variation, 1).astype(np.float32), ones)
    stretch, knee = link.working(y).std(0).clip(min=1e-3), np.log(link.ratio(y).max(0))
    link = replace(link, stretch=stretch.astype(np.float32), knee=knee.astype(np.float32))
    index, some = sample_of(rows, table.widths)
    y, weights, indicators = y[index], rows.weights[index], some.features[:, table.indicators]

    def fitted(numbers: np.ndarray, values: np.ndarray) -> np.ndarray:
        x = np.hstack([indicators, numbers])
        found, intercept = ridge(x, values, weights)
        return x @ found + intercept

    def error(mean: np.ndarray) -> np.ndarray:
        return weights @ (link.ratio(mean) ** 0.5 - link.ratio(y) ** 0.5) ** 2

    errors = []
    for numbers in (some.straight, 6 * some.features[:, table.features.is_smooth]):
        outputs = fitted(numbers, link.working(y))
        errors.append(error(link.mean(outputs + link.shift(outputs, y, weights))))
    log = log & (error(fitted(some.straight, y)) > _CLEARLY_BETTER * np.minimum(*errors))
    return replace(link, log=log) if log.any() else None
