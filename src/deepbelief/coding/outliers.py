"""Telling a wild value, such as 999999 among readings near 20, from a long tail."""

import numpy as np

_MOST_WILD_SHARE = 0.005
_LEAST_VALUES = 20
_GAP = 5.0
"""A wild value is this many times further beyond the others than they reach from their middle."""

_SHORT_TAIL = 4.0
"""A normal sample reaches about this many times its typical distance from the middle."""


def tame_range(values: np.ndarray) -> tuple[float, float]:
    """The least and the greatest value, leaving out a few that a wide gap parts from the rest."""
    ordered = np.sort(values)
    if len(ordered) < _LEAST_VALUES:
        return float(ordered[0]), float(ordered[-1])
    return -_tame_end(-ordered[::-1]), _tame_end(ordered)


def are_wild(values: np.ndarray) -> np.ndarray:
    """Which cells of a matrix lie outside their column's tame range."""
    low, high = np.transpose([tame_range(column) for column in values.T])
    return (values < low) | (values > high)


def _tame_end(ordered: np.ndarray) -> float:
    most = max(2, int(_MOST_WILD_SHARE * len(ordered)))
    ends, middle = ordered[-most - 1 :], ordered[len(ordered) // 2]
    reach = np.maximum(ends[:-1] - middle, middle - ordered[most])
    # Where the tail is long, each value may well be several times the last.
    upper = ordered[(ordered > middle) & (ordered <= ends[0])] - middle
    if not upper.size:
        return float(ends[-1])
    stretch = np.maximum(reach / np.median(upper) / _SHORT_TAIL, 1) ** 1.5
    stretch *= max(_LEAST_VALUES / len(upper), 1) ** 3  # A few values cannot show their tail.
    with np.errstate(invalid="ignore"):
        apart = (np.diff(ends) > _GAP * stretch * reach) & (reach > 0)
    return float(ends[apart.argmax()] if apart.any() else ends[-1])
