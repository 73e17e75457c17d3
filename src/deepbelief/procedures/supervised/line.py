"""The linear part of a regression: a ridge model, and the slopes at the ends of each range."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import RidgeCV, ridge_regression

from deepbelief.core.feedforward.derived import Line, Parts
from deepbelief.procedures.supervised import effects
from deepbelief.rows.examples import Examples
from deepbelief.rows.views import per_block, subsample, take

_PENALTIES = np.logspace(-7, 2, 19)  # for each row
_SAMPLE_CELLS = 2**20
_END = 0.3  # the share of a column's rows at either end that gives its slope there


def ridge(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights as (inputs, targets) and intercepts, with the least leave-one-out error."""
    if len(x) < 3 or not x.shape[1]:
        return np.zeros((x.shape[1], y.shape[1])), np.average(y, 0, weights)
    model = RidgeCV(_PENALTIES * len(x)).fit(x.astype(float), y, weights / weights.mean())
    return model.coef_.reshape(y.shape[1], -1).T, np.reshape(model.intercept_, -1)


def sample_of(rows: Examples, widths: Parts) -> tuple[np.ndarray, Parts]:
    index = subsample(len(rows), max(2000, _SAMPLE_CELLS // rows["x"].shape[1]))
    return index, widths.of(take(rows["x"], index))


def fit(
    rows: Examples, y: np.ndarray, widths: Parts, indicators: np.ndarray, n_codes: int,
    rng: np.random.Generator,
) -> tuple[Line, np.ndarray]:  # fmt: skip
    """The line on the numbers, some ``indicators`` and the effects; and the rows' own effects."""
    assert rows.layout is not None
    index, some = sample_of(rows, widths)
    x = np.hstack([2 * some.features[:, indicators], some.straight])
    codes = per_block(lambda x: widths.of(x).codes.astype(int), rows["x"])
    table = np.zeros((n_codes, y.shape[1]), np.float32)
    unseen = np.zeros((len(y), 0, y.shape[1]), np.float32)
    weights = np.zeros((widths.features + widths.straight, y.shape[1]), np.float32)
    slopes = np.zeros((2, widths.straight, y.shape[1]), np.float32)
    for last in (False, False, True)[-3 if widths.codes else -1 :]:
        found, intercept = ridge(x, y[index] - table[codes[index]].sum(1), rows.weights[index])
        weights[indicators], weights[widths.features :] = np.split(found, [len(indicators)])
        weights[indicators] *= 2
        line = Line(weights, intercept.astype(np.float32), np.zeros_like(table), slopes)
        if widths.codes and not last:
            left = y - per_block(lambda x, line=line: line(widths.of(x)), rows["x"])  # type: ignore[misc]
            table, unseen = effects.fit(codes, left, rows.weights, rows.layout.units, n_codes, rng)
    return replace(line, effects=table), unseen


def with_slopes(
    line: Line, rows: Examples, y: np.ndarray, widths: Parts, indicators: np.ndarray
) -> Line:
    """A trend goes on as steeply as it runs both near that end and over the whole range."""
    index, some = sample_of(rows, widths)
    x, weights = some.straight, rows.weights[index] / rows.weights[index].mean()
    left = y[index] - line.effects[some.codes.astype(int)].sum(1)
    low, high = np.quantile(x, [_END, 1 - _END], axis=0)

    def slopes(*parts: np.ndarray) -> list[np.ndarray]:
        inputs = np.hstack([*parts, some.features[:, indicators]], dtype=float)
        inputs, centred = (each - np.average(each, 0, weights) for each in (inputs, left))
        # Enough of a penalty that columns which repeat each other get no large, opposed slopes.
        found = ridge_regression(inputs, centred, 1 + len(x) / 100, sample_weight=weights)
        return np.split(found.reshape(y.shape[1], -1).T[: len(parts) * x.shape[1]], len(parts))

    if not x.size:
        return line
    (whole,), (middle, *bends) = slopes(x), slopes(x, (x - low).clip(max=0), (x - high).clip(min=0))
    ends = np.clip(middle + np.array(bends), whole.clip(max=0), whole.clip(min=0))
    return replace(line, slopes=ends.astype(np.float32))
