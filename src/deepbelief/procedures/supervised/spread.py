"""How far each row's target may lie from its prediction, learned from held-out errors.

All values are in the units of standardised targets.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from deepbelief.persistence.tags import saved_as

SCORES = np.linspace(-4, 4, 33)
"""The normal scores at which the errors' quantiles are kept."""

_ROWS_A_KNOT, _MOST_KNOTS = 50, 8
_ROWS_A_RANGE, _MOST_RANGES = 200, 5
_PENALTIES, _STRETCHES = np.logspace(3, -3, 13), 5
_CHOICES = 12  # about how many numbers the held-out rows decide
_LEAST_DOUBT = 0.05
_WORST_ERROR = 8.0  # in scales; a larger one must not decide its neighbours' scale


class Evidence(NamedTuple):
    """What is known of some rows without their targets."""

    output: np.ndarray  # before the link
    mean: np.ndarray
    disagreement: np.ndarray  # the members' variance
    inputs: np.ndarray  # those on which the noise may depend
    strangeness: np.ndarray  # of each group of columns: 1 for a missing or an unseen cell
    blank: np.ndarray  # the share of the cells that are either


@saved_as("spread")
@dataclass(frozen=True)
class Spread:
    """For one target: log σ is linear in the inputs and piecewise linear in the output."""

    knots: np.ndarray
    levels: np.ndarray  # log σ at the knots
    weights: np.ndarray
    centres: np.ndarray  # the typical output in each of a few ranges
    quantiles: np.ndarray  # of the errors over σ, for each range and normal score
    doubts: np.ndarray  # the variance, over σ², that the loss of a column adds in each group
    least_shares: np.ndarray  # of the targets in each range that have the least value
    least: float = 0.0
    all_lost: float = 0.0  # what the loss of all columns adds beyond the sum of those
    own_share: float = 1.0  # of σ², which the members' disagreement does not already give

    def _doubt(self, rows: Evidence) -> np.ndarray:
        doubt = rows.strangeness[:, : len(self.doubts)] @ self.doubts
        return doubt + self.all_lost * rows.blank**2

    def noise(self, rows: Evidence) -> np.ndarray:
        level = np.interp(rows.output, self.knots, self.levels)
        return np.exp(level + rows.inputs[:, : len(self.weights)] @ self.weights)

    def deviation(self, rows: Evidence) -> np.ndarray:
        variance = (self.own_share + self._doubt(rows)) * self.noise(rows) ** 2
        return np.sqrt(variance + rows.disagreement)

    def quantile(self, rows: Evidence, probability: float) -> np.ndarray:
        by_range = [np.interp(ndtri(probability), SCORES, each) for each in self.quantiles]
        found = rows.mean + self.deviation(rows) * np.interp(rows.output, self.centres, by_range)
        if probability > 0.5:
            return found
        # A bound just above a common least value, such as 0, would miss every one of those.
        common = np.interp(rows.output, self.centres, self.least_shares) > probability
        return np.where(common, np.minimum(found, self.least), found)

    def refitted(self, rows: Evidence, y: np.ndarray, weights: np.ndarray) -> Spread:
        """With the scale and the shape of these held-out errors, given the doubts."""
        errors = (y - rows.mean) / np.sqrt(1 + self._doubt(rows))
        count = int(np.clip(len(y) // _ROWS_A_KNOT, 1, _MOST_KNOTS))
        knots = np.unique(np.quantile(rows.output, np.linspace(0, 1, count + 1)))
        steps = np.tri(len(knots), len(knots) - 1, -1)  # the ramps between the knots, at the knots
        steps = np.column_stack([steps, 2 * (knots - knots[0]) / (np.ptp(knots) or 1)])
        ramps = np.column_stack([np.interp(rows.output, knots, step) for step in steps.T])
        sizes = np.abs(errors) + 1e-6
        slopes, level = _log_linear(ramps, sizes, weights, 6)
        sizes /= np.exp(ramps @ slopes + level)
        found, more = _log_linear(rows.inputs, sizes, weights, 2)
        result = replace(self, knots=knots, levels=steps @ slopes + level + more, weights=found)
        scaled = errors / result.noise(rows)
        reach = np.quantile(np.abs(scaled), 0.9, weights=weights, method="inverted_cdf")
        factor = max(reach / ndtri(0.95), 1e-3)
        count = int(np.clip(len(y) // _ROWS_A_RANGE, 1, _MOST_RANGES))
        ranges = np.array_split(np.argsort(rows.output, kind="stable"), count)
        return replace(
            result,
            levels=result.levels + np.log(factor * _optimism(scaled, weights)),
            least=float(y.min()) - 1e-6,  # The targets were in single precision.
            least_shares=np.array([np.mean(y[some] == y.min()) - 1 / len(some) for some in ranges]),
            centres=np.array([np.median(rows.output[some]) for some in ranges]),
            quantiles=np.array([_quantiles(scaled[i] / factor, weights[i]) for i in ranges]),
        )


def _optimism(errors: np.ndarray, weights: np.ndarray) -> float:
    """How much larger new errors are than these, which chose the epochs, shares and scales.

    That depends on how many independent ones there are: neighbours that err alike count less.
    """
    errors = errors.clip(-_WORST_ERROR, _WORST_ERROR) - errors.mean()
    alike = np.clip(errors[1:] @ errors[:-1] / (errors @ errors + 1e-12), 0, 0.9)
    count = weights.sum() ** 2 / (weights**2).sum()
    count = max(count * (1 - alike) / (1 + alike), min(count, 2 * _CHOICES))
    return float(np.sqrt(1 + _CHOICES / count))


def _log_linear(
    x: np.ndarray, sizes: np.ndarray, weights: np.ndarray, n_steps: int
) -> tuple[np.ndarray, float]:
    """A gamma regression of the errors' sizes, with a logarithmic link, by Fisher scoring."""
    found, level = np.zeros(x.shape[1]), float(np.log(np.average(sizes, weights=weights)))
    for _ in range(n_steps):
        logs = x @ found + level
        working = logs + np.minimum(sizes / np.exp(logs), _WORST_ERROR) - 1
        found, level = _cautious_ridge(x, working, weights / weights.mean())
    return found, level


def _cautious_ridge(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """With the largest penalty that is within a standard error of the best.

    They are judged on whole stretches of rows, because neighbours err alike.
    """

    def solutions(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centre, mean = np.average(x, 0, weights), np.average(y, weights=weights)
        weighted = (x - centre).T * weights
        values, axes = np.linalg.eigh(weighted @ (x - centre))
        found = (axes.T @ weighted @ y / (values + len(y) * _PENALTIES[:, None])) @ axes.T
        return found, mean - found @ centre

    errors = np.zeros((_STRETCHES, len(_PENALTIES)))
    part = np.arange(len(y)) * _STRETCHES // len(y)
    for left_out in np.unique(part) if len(y) > 1 else ():
        found, levels = solutions(weights * (part != left_out))
        rows = part == left_out
        errors[left_out] = weights[rows] @ (x[rows] @ found.T + levels - y[rows, None]) ** 2
    excess = errors - errors[:, [errors.sum(0).argmin()]]
    chosen = np.argmax(excess.mean(0) <= excess.std(0, ddof=1) / _STRETCHES**0.5)
    found, levels = solutions(weights)
    return found[chosen], float(levels[chosen])


def _quantiles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """At the ``SCORES``. Beyond what the values can show, they go on as a normal law's do."""
    order, share = np.argsort(values), weights / weights.mean()
    scores = ndtri((np.cumsum(share[order]) - share[order] / 2 + 0.5) / (len(values) + 1))
    return np.interp(SCORES, scores, values[order]) + SCORES - SCORES.clip(scores[0], scores[-1])


def fit(
    held_out: Evidence, y: np.ndarray, weights: np.ndarray, sample: Evidence,
    without: Callable[[int | None], Evidence], least_doubts: np.ndarray,
) -> Spread:  # fmt: skip
    """``without(group)`` is the ``sample`` with that group's columns blank, or all of them."""
    none, count = np.zeros(0), len(least_doubts)
    spread = Spread(none, none, none, none, none, none, none).refitted(held_out, y, weights)

    def doubt(rows: Evidence) -> float:
        changed = np.maximum(rows.strangeness - sample.strangeness, 0).sum(1).mean()
        moved = np.mean(((rows.mean - sample.mean) / spread.noise(rows)) ** 2)
        return float(moved / changed) if changed else 0.0

    doubts = np.array([doubt(without(group)) for group in range(count)])
    doubts += least_doubts + _LEAST_DOUBT / max(sample.strangeness.shape[1] / 8, 1)
    blank = without(None)
    total = np.average((y - blank.mean[0]) ** 2, weights=weights) / spread.noise(blank)[0] ** 2
    spread = replace(
        spread, doubts=doubts, all_lost=max(total - 1 - blank.strangeness[0] @ doubts, 0)
    )
    if held_out.strangeness.any():
        spread = spread.refitted(held_out, y, weights)
    explained = np.mean(np.minimum(sample.disagreement / spread.noise(sample) ** 2, 1))
    return replace(spread, own_share=max(1 - float(explained), 0.25))
