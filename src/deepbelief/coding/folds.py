"""The one place where rows are set apart: for early stopping, calibration and cross-validation.

Copies of a row stay together, and so does a group. Otherwise a fold is a few stretches of
neighbouring rows, because logs and repeated measurements come in order. It takes its share of each
class, and of each part of a file that is sorted by its target.
"""

from typing import Any

import numpy as np
import pandas as pd

from deepbelief.coding.cells.categories import category_key
from deepbelief.messages import InputError
from deepbelief.rows.layout import Layout

_GOLDEN = (5**0.5 - 1) / 2
_FEW_UNITS = 2000


def group_numbers(groups: Any, kept: np.ndarray) -> np.ndarray | None:
    """A whole number for the group of each row that is ``kept``. Names match as categories do."""
    if groups is None:
        return None
    names, n_rows = np.asarray(groups), len(kept)
    if names.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"groups has the shape {names.shape}, but X has {n_rows} rows.")
    codes, distinct = pd.factorize(names.ravel())
    if (codes < 0).any():
        raise InputError(f"Row {np.argmin(codes) + 1} has no group; give every row one.")
    if names.dtype.kind in "OU":
        codes = pd.factorize(np.array([category_key(name) for name in distinct], object))[0][codes]
    return codes[kept]


def deal(
    layout: Layout, fraction: float, start: float = 0.0, stretches: int = 1
) -> list[np.ndarray]:
    """Disjoint sets of about ``fraction`` of the rows; those nearest to that size come first.

    Each has this many ``stretches`` of every stratum. ``start``, from 0 to 1, moves them all along.
    """
    units = pd.factorize(layout.units)[0]
    sizes, count = np.bincount(units), max(1, int(1 / fraction + 1e-9))
    strata = layout.strata[np.unique(units, return_index=True)[1]]
    order = np.argsort((stretches * _positions(sizes, strata) + start) % 1, kind="stable")
    turn = np.empty(len(sizes), int)
    turn[order] = _positions(sizes[order], strata[order]) / fraction
    uneven = layout.grouped or len(np.unique(turn[turn < count])) < min(count, len(sizes))
    if not (uneven and len(sizes) <= _FEW_UNITS):
        return _sets(turn[units], count)
    shares = np.append(np.full(count, fraction), max(1 - count * fraction, 1e-12))
    sets = _sets(_balanced(sizes, strata, shares)[units], count)
    return sorted(sets, key=lambda rows: round(abs(np.log(len(rows) / fraction / len(units)))))


def in_time(time: Any, n_rows: int, n_folds: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Pairs of earlier rows, in their order in time, and the rows that come next."""
    ranks = time_ranks(time, n_rows)
    if ranks.max() < n_folds:
        raise InputError(
            f"{n_folds} folds in time need {n_folds + 1} different times; there are "
            f"{ranks.max() + 1}."
        )
    order, parts = np.argsort(ranks, kind="stable"), ranks * (n_folds + 1) // (ranks.max() + 1)
    return [(order[parts[order] < i], order[parts[order] == i]) for i in range(1, n_folds + 1)]


def time_ranks(time: Any, n_rows: int) -> np.ndarray:
    """Each row's place among the different times."""
    ranks = pd.factorize(pd.Series(time), sort=True)[0]
    if len(ranks) != n_rows:
        raise InputError(f"There are {len(ranks)} times, but X has {n_rows} rows.")
    if (ranks < 0).any():
        raise InputError(f"Row {np.argmin(ranks) + 1} has no time; give every row one.")
    return ranks


def _sets(turn: np.ndarray, count: int) -> list[np.ndarray]:
    parts = np.split(np.argsort(turn, kind="stable"), np.cumsum(np.bincount(turn))[:-1])
    return [rows for rows in parts[:count] if len(rows)]


def _positions(sizes: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """How far through its stratum each unit lies, from 0 to 1."""
    before = pd.Series(sizes).groupby(strata).cumsum().to_numpy() - sizes
    # Strata of a few rows would all fill the same folds, unless each is shifted differently.
    shift = (0.5 + _GOLDEN * strata) % 1
    return (before + shift * sizes) / np.bincount(strata, sizes)[strata]


def _balanced(sizes: np.ndarray, strata: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Units go, the largest first, to the fold that has least of their stratum for its share."""
    strata = pd.factorize(strata)[0]
    load, turn = np.zeros((strata.max() + 1, len(shares))), np.zeros(len(sizes), int)
    total = np.zeros(len(shares))
    for unit in np.argsort(-sizes, kind="stable"):
        own, size = load[strata[unit]], sizes[unit]
        turn[unit] = fold = np.lexsort((total / shares, (own + size / 2) / shares))[0]
        own[fold] += size
        total[fold] += size
    return turn
