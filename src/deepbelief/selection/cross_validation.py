"""Scores on rows that a model did not see, beside those of a constant prediction."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from deepbelief.coding import targets
from deepbelief.coding.folds import deal, group_numbers, in_time
from deepbelief.coding.schema.columns import Columns
from deepbelief.coding.schema.containers import eager, n_rows, select_rows
from deepbelief.estimators.protocols import offers
from deepbelief.estimators.topics.visual_words import are_images
from deepbelief.messages import InputError, data_warnings
from deepbelief.rows.layout import Layout
from deepbelief.rows.views import Cells
from deepbelief.selection.evaluation import baseline, evaluate

BY_ROW = ("prior", "groups", "sample_weight")
"""The keywords of ``fit`` that have a value for each row."""


class Fold(NamedTuple):
    """The rows to fit on, and those to score."""

    fitting: np.ndarray
    testing: np.ndarray

    def fit(self, model: Any, X: Any, y: Any, options: dict[str, Any]) -> Any:
        """A clone of the model, fitted on this fold's part of whatever comes row by row."""
        own = {k: _rows(v, self.fitting) if k in BY_ROW else v for k, v in options.items()}
        model = clone(model).set_params(checkpoint=None)
        return model.fit(_rows(X, self.fitting), _rows(y, self.fitting), **own)

    def unseen(self, *parts: Any) -> list[Any]:
        return [_rows(part, self.testing) for part in parts]


def _rows(part: Any, rows: np.ndarray) -> Any:
    return part if part is None or callable(part) else select_rows(part, rows)


def _cells(model: Any, X: Any) -> Cells:
    """The rows as the model reads them, so that two copies match whatever their serial numbers."""
    if are_images(X) and len({np.shape(image) for image in X}) > 1:
        return np.array([[hash(np.asarray(image).tobytes())] for image in X])
    own = {name.removeprefix("estimator__"): value for name, value in model.get_params().items()}
    return Columns.learn(X, own.get("columns"), own.get("missing") or ())[1]


def folds(
    model: Any, X: Any, y: Any, n_folds: int, groups: Any = None, time: Any = None,
    shuffle: bool = False,
) -> list[Fold]:  # fmt: skip
    """Folds of whole ``groups``; or else of rows later in ``time``; or else of neighbours.

    With ``shuffle`` the rows' order counts for nothing, though copies still stay together.
    """
    count, owner = n_rows(X), type(model).__name__
    if not offers(model, "score"):
        raise InputError(f"This {owner} has no score to cross-validate.")
    if not 2 <= n_folds <= count:
        raise InputError(f"The number of folds must be from 2 to the {count} rows, not {n_folds}.")
    if y is not None and is_classifier(model):
        y = np.unique(targets.labels(y, count, owner), return_inverse=True)[1]
    elif y is not None:
        y = targets.numbers(y, count, owner).reshape(count, -1)
    if time is not None and groups is None:
        pairs = [Fold(*pair) for pair in in_time(time, count, n_folds)]
        # Failures often come late, and a classifier cannot learn before the first.
        pairs = [fold for fold in pairs if not is_classifier(model) or np.ptp(y[fold.fitting])]
        if not pairs:
            raise InputError("No fold can be scored: only the latest rows have a second class.")
        return pairs
    groups = group_numbers(groups, np.ones(count, bool))
    order = np.random.default_rng(0).permutation(count) if shuffle else np.arange(count)
    layout = Layout.of(_cells(model, X), y, groups).select(order)
    sets = [np.sort(order[rows]) for rows in deal(layout, 1 / n_folds)]
    if len(sets) < n_folds:
        things = "different rows" if groups is None else "groups"
        raise InputError(f"{n_folds} folds need as many {things}; there are {len(sets)}.")
    return [Fold(np.delete(np.arange(count), rows), rows) for rows in sets]


def cross_validate(
    model: Any, X: Any, y: Any, n_folds: int, *, time: Any = None, shuffle: bool = False,
    **fit_options: Any,
) -> pd.DataFrame:  # fmt: skip
    """The figures of ``evaluate`` over folds.

    Returns
    -------
    DataFrame
        A row for each figure, with the columns ``mean``, ``std`` and (with ``y``) ``baseline``.
    """
    X, scores, baselines = eager(X), [], []
    for fold in folds(model, X, y, n_folds, fit_options.get("groups"), time, shuffle):
        fitted = fold.fit(model, X, y, fit_options)
        X_test, y_test, prior = fold.unseen(X, y, fit_options.get("prior"))
        given = {} if prior is None else {"prior": prior}
        with data_warnings(0):  # A fold's rows are not new data.
            scores.append(evaluate(fitted, X_test, y_test, **given))
        if y is not None:
            baselines.append(baseline(fitted, y_test, _rows(y, fold.fitting)))
    table = pd.DataFrame(scores).agg(["mean", "std"]).T
    return table.assign(baseline=pd.DataFrame(baselines).mean()) if baselines else table
