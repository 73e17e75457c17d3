"""The usual figures for any fitted model, and cross-validation beside a trivial baseline."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import KFold, StratifiedKFold

from deepbelief.coding import targets
from deepbelief.coding.schema.containers import n_rows, select_rows
from deepbelief.estimators.protocols import offers
from deepbelief.messages import InputError, data_warnings

Fold = tuple[np.ndarray, np.ndarray]
"""The rows to fit on, and those to score."""


def _label_figures(truth: np.ndarray, guess: np.ndarray) -> dict[str, float]:
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, guess, average="macro", zero_division=0
    )
    accuracy, error = float((truth == guess).mean()), float((truth != guess).mean())
    return {
        "accuracy": accuracy,
        "error": error,
        "precision": precision,
        "recall": recall,
        "f1": f1,
    }


def numeric_targets(model: Any, y: Any, predicted: np.ndarray) -> np.ndarray:
    """The targets as numbers, of shape (n_samples, n_targets)."""
    y = targets.numbers(y, len(predicted), type(model).__name__).reshape(len(predicted), -1)
    if y.size != predicted.size:
        count = predicted.size // len(predicted)
        raise InputError(f"y has {y.shape[1]} targets, but the model predicts {count}.")
    return y


def evaluate(model: Any, X: Any, y: Any = None, **options: Any) -> dict[str, float]:
    """Score a fitted model on some rows.

    Returns
    -------
    dict
        For a classifier ``accuracy``, ``error``, and the means over classes of ``precision``,
        ``recall`` and ``f1``; labels match whatever their spelling, and one that training never
        saw counts as an error. For a regressor ``r2`` and ``rmse``. For a density
        ``log_likelihood``, with ``perplexity`` for a topic model.
    """
    owner = type(model).__name__
    if is_classifier(model):
        predicted = model.predict(X, **options)
        return _label_figures(*targets.matched(y, predicted, model.classes_, owner)[:2])
    if is_regressor(model):
        predicted = model.predict(X)
        y = numeric_targets(model, y, predicted)
        rmse = metrics.root_mean_squared_error(y, predicted)
        return {"r2": metrics.r2_score(y, predicted) if len(y) > 1 else np.nan, "rmse": rmse}
    if not offers(model, "score_samples"):
        raise InputError(f"This {owner} has no likelihood and makes no predictions to evaluate.")
    extra = {"perplexity": model.perplexity(X)} if offers(model, "perplexity") else {}
    return {"log_likelihood": model.score(X), **extra}


def folds(model: Any, X: Any, n_folds: int, labels: np.ndarray | None = None) -> list[Fold]:
    """Shuffled folds to score the model on. With ``labels``, each has its share of every class."""
    if not offers(model, "score"):
        raise InputError(f"This {type(model).__name__} has no score to cross-validate.")
    count = n_rows(X)
    if not 2 <= n_folds <= count:
        raise InputError(f"The number of folds must be from 2 to the {count} rows, not {n_folds}.")
    if labels is not None and (most := pd.Series(labels).value_counts().max()) < n_folds:
        raise InputError(f"{n_folds} folds need a class with as many rows; the largest has {most}.")
    kind = KFold if labels is None else StratifiedKFold
    return list(kind(n_folds, shuffle=True, random_state=0).split(np.arange(count), labels))


def rows_of(rows: np.ndarray, *parts: Any) -> list[Any]:
    """The same rows of each part that is not None."""
    return [None if part is None else select_rows(part, rows) for part in parts]


def cross_validate(
    model: Any, X: Any, y: Any, n_folds: int, *, prior: Any = None, **fit_options: Any
) -> pd.DataFrame:
    """Figures over shuffled folds, for the model and for a baseline that ignores the columns.

    The baseline predicts the commonest class or the mean. ``fit_options`` go to every fit whole.

    Returns
    -------
    DataFrame
        A row for each figure, with the columns ``mean``, ``std`` and (with ``y``) ``baseline``.
    """
    scores, baselines = [], []
    for fitting, testing in folds(model, X, n_folds):
        X_fit, y_fit, prior_fit = rows_of(fitting, X, y, prior)
        X_test, y_test, prior_test = rows_of(testing, X, y, prior)
        given = [{} if prior is None else {"prior": part} for part in (prior_fit, prior_test)]
        fitted = clone(model).set_params(checkpoint=None)
        fitted.fit(X_fit, y_fit, **fit_options, **given[0])
        with data_warnings(0):  # A fold's rows are not new data.
            scores.append(evaluate(fitted, X_test, y_test, **given[1]))
        if y is not None:
            dummy = DummyClassifier() if is_classifier(model) else DummyRegressor()
            baselines.append(evaluate(dummy.fit(fitting, y_fit), testing, y_test))
    table = pd.DataFrame(scores).agg(["mean", "std"]).T
    return table.assign(baseline=pd.DataFrame(baselines).mean()) if baselines else table
