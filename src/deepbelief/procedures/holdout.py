"""Whether training leaves rows out for early stopping and calibration, and how many."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from deepbelief.coding.folds import deal
from deepbelief.messages import InputError, either
from deepbelief.rows.examples import Examples
from deepbelief.rows.layout import Layout
from deepbelief.training.run import Run

_LEAST_ROWS = 40
_MOST_HELD_OUT = 2500
_STRETCH = 100  # the usual least number of neighbouring rows that are held out together
_MOST_STRETCHES = 10
_SHORT_STRETCH, _FEW_STRETCHES = 40, 4  # so that no network lacks a whole part of a small file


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
    n_rows = len(examples)
    fraction = given.get("validation_fraction", min(fraction, _MOST_HELD_OUT / n_rows))
    if validation or not given.get("early_stopping", by_default and n_rows >= _LEAST_ROWS):
        return Split(examples, validation, (), fraction)
    assert examples.layout is not None
    found = folds(examples.layout, fraction, run)
    if not found and examples.layout.grouped:
        raise InputError(
            "No group can be held out: that needs two groups, and of some class two. Give more "
            "groups, or " + either("X_val, or early_stopping=False.", "--valid, or no --group.")
        )
    if not found and "early_stopping" in given:
        raise InputError("There are too few rows to hold any out: set early_stopping=False.")
    return Split(examples, None, found, fraction)


def folds(layout: Layout, fraction: float, run: Run) -> list[np.ndarray]:
    """Disjoint sets of about ``fraction`` of the rows. None holds all rows, or all of a class."""
    y, units = layout.y, layout.units
    # A density is spread over more stretches, so that it keeps the shares of a file's parts.
    stretches = _MOST_STRETCHES
    if y is not None:
        size = fraction * np.median(np.bincount(layout.strata)[layout.strata])
        least = np.clip(size // _SHORT_STRETCH, 1, _FEW_STRETCHES)
        stretches = int(np.clip(size // _STRETCH, least, _MOST_STRETCHES))
    classes = layout.classes
    counts, found = np.bincount(classes), []
    for rows in deal(layout, fraction, run.rng("folds").random(), stretches):
        present, first, held = np.unique(classes[rows], return_index=True, return_counts=True)
        whole = first[held == counts[present]]  # a row of each class that has none elsewhere
        own = units[rows]
        found.append(rows[~np.isin(own, own[whole])])
    if layout.grouped:  # Whoever reads the errors on them can then treat a group as neighbours.
        found = [rows[np.argsort(units[rows], kind="stable")] for rows in found]
    if y is not None and y.ndim > 1:  # A fold without an event would favour never predicting one.
        found.sort(key=lambda rows: not classes[rows].any())
    return [rows for rows in found if len(rows)]
