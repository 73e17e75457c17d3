"""What each of many categories adds to the target, shrunk where its rows are few."""

import numpy as np

_PRIOR_ROWS = np.logspace(-2, 3, 11)
_PARTS = 10


def _shrinkage(codes: np.ndarray, values: np.ndarray, weights: np.ndarray) -> float:
    """The number of rows of value 0 to add to each category, by leave-one-out error."""
    counts, sums = (np.bincount(codes, each)[codes] for each in (weights, weights * values))
    others, rest = counts - weights, sums - weights * values
    errors = [weights @ (values - rest / (others + prior)) ** 2 for prior in _PRIOR_ROWS[::-1]]
    return float(_PRIOR_ROWS[::-1][np.argmin(errors)])


def fit(
    codes: np.ndarray, values: np.ndarray, weights: np.ndarray, units: np.ndarray, n_codes: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """The effects, as (codes, outputs); and as (rows, columns, outputs), each row's without it.

    A network that trained on effects which knew a row's own target would trust them too much.
    Rows of one unit are left out together.
    """
    weights, n_columns = weights / weights.mean(), codes.shape[1]
    table = np.zeros((n_codes, values.shape[1]), np.float32)
    unseen = np.zeros((len(codes), n_columns, values.shape[1]), np.float32)
    part = rng.integers(_PARTS, size=units.max() + 1)[units]
    for output, left in enumerate((values - np.average(values, 0, weights)).T):
        # Each column in turn explains what the others leave.
        for column in list(range(n_columns)) * min(n_columns, 2):
            own = codes[:, column]
            left += table[own, output]
            prior, cell = _shrinkage(own, left, weights), own * _PARTS + part
            counts, sums = (
                np.bincount(cell, each, n_codes * _PARTS).reshape(n_codes, _PARTS)
                for each in (weights, weights * left)
            )
            count, total = counts.sum(1)[own], sums.sum(1)[own]
            table[own, output] = total / (count + prior)
            unseen[:, column, output] = (total - sums[own, part]) / (
                count - counts[own, part] + prior
            )
            left -= table[own, output]
    return table, unseen
