"""Choosing the rows that training leaves out, for early stopping and calibration."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from deepbelief.messages import InputError
from deepbelief.rows.views import Examples
from deepbelief.training.run import Run

_LEAST_ROWS = 40
_MOST_HELD_OUT = 2500


class Split(NamedTuple):
    """Rows to learn from, with the user's validation rows or with folds of their own."""

    examples: Examples
    validation: Examples | None = None
    folds: Sequence[np.ndarray] = ()
    fraction: float = 0.1

    @property
    def validated(self) -> bool:
        return bool(self.validation or self.folds)

    def fold(self, index: int = 0) -> tuple[Examples, Examples | None]:
        """The training and the validation rows of one network."""
        if not self.folds:
            return self.examples, self.validation
        return self.examples.split(self.folds[index % len(self.folds)])


def hold_out(
    given: Mapping[str, Any], examples: Examples, validation: Examples | None, run: Run,
    by_default: bool = True, fraction: float = 0.1,
) -> Split:  # fmt: skip
    """Follow the ``given`` early_stopping and validation_fraction, or else these defaults."""
    n_rows, y = len(examples), examples.sources.get("y")
    fraction = given.get("validation_fraction", min(fraction, _MOST_HELD_OUT / n_rows))
    if validation or not given.get("early_stopping", by_default and n_rows >= _LEAST_ROWS):
        return Split(examples, validation, (), fraction)
    strata = y if isinstance(y, np.ndarray) and y.ndim == 1 else np.zeros(n_rows, int)
    folds = [fold for fold in _folds(strata, run.rng("folds"), fraction) if len(fold)]
    if not folds and "early_stopping" in given:
        raise InputError("There are too few rows to hold any out: set early_stopping=False.")
    return Split(examples, None, folds, fraction)


def random_tenth(examples: Examples, validation: Examples | None, run: Run) -> Split:
    """For a phase that must have validation rows. Fewer than ten rows validate themselves."""
    if validation or len(examples) < 10:
        return Split(examples, validation or examples)
    rows = run.rng("split").permutation(len(examples))[: min(len(examples) // 10, 2000)]
    return Split(examples, None, [rows])


def _folds(strata: np.ndarray, rng: np.random.Generator, fraction: float) -> list[np.ndarray]:
    """Disjoint sets of about ``fraction`` of the rows, each spread evenly over the strata.

    One row of each stratum is in no set, so that every stratum is always trained on.
    """
    order = rng.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    order = order[np.diff(strata[order], prepend=strata.min() - 1) == 0]
    turn = ((np.arange(len(order)) + 1e-6) % (1 / fraction)).astype(int)
    return [np.sort(order[turn == fold]) for fold in range(max(1, int(1 / fraction + 1e-9)))]
