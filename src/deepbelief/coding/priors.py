"""Checking the prior that comes with each row, and cutting it off at ε."""

from typing import Any

import numpy as np
import pandas as pd

from deepbelief.coding.cells.categories import Vocabulary
from deepbelief.coding.schema.containers import as_table, container_of
from deepbelief.messages import InputError, listing


def _by_class(frame: pd.DataFrame, classes: np.ndarray) -> pd.DataFrame:
    """The columns in the order of the classes: by exact name, else whatever the spelling."""
    names, wanted = frame.columns.tolist(), classes.tolist()
    exact = set(names) == set(wanted)
    places = np.array([*map(wanted.index, names)]) if exact else Vocabulary(wanted).places(names)
    if sorted(places) != list(range(len(wanted))):
        raise InputError(
            f"The prior must have one column for each class ({listing(classes.tolist())}), but its "
            f"columns are {listing(frame.columns.tolist())}."
        )
    return frame.iloc[:, np.argsort(places)]


def as_prior(prior: Any, classes: np.ndarray, n_rows: int) -> np.ndarray:
    """One row of probabilities for each row of X, in the order of ``classes``."""
    if isinstance(prior, pd.Series):
        prior = pd.DataFrame([prior] * n_rows)
    if container_of(prior) != "array":
        prior = _by_class(as_table(prior), classes).astype(object).fillna(np.nan)
    try:
        values = np.asarray(prior, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The prior must be numbers ({error}).") from None
    if values.shape != (n_rows, len(classes)):
        raise InputError(
            f"The prior must have the shape {(n_rows, len(classes))}, a row for each row of X and "
            f"a column for each class, not {values.shape}."
        )
    for wrong, problem in (
        (~np.isfinite(values).all(1), "has a NaN, empty or infinite value"),
        ((values < 0).any(1), "has a negative value"),
        (~values.any(1), "is zero for every class"),
    ):
        if wrong.any():
            raise InputError(f"The prior {problem} in row {wrong.argmax() + 1}.")
    values = values / values.max(1, keepdims=True)
    return values / values.sum(1, keepdims=True)


def survivors(prior: np.ndarray, epsilon: float) -> np.ndarray:
    """The classes whose prior is above ε; in a row that has none, its most probable ones."""
    slack = 1 + 1e-9  # for the rounding in normalising the rows
    return (prior > epsilon * slack) | (prior * slack >= prior.max(1, keepdims=True))
