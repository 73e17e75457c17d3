"""The usual figures for any fitted model, and those of a constant prediction."""

from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import is_classifier, is_regressor

from deepbelief.coding import targets
from deepbelief.coding.schema.containers import n_rows
from deepbelief.estimators.protocols import offers
from deepbelief.messages import InputError

_LEAST_PROBABILITY = 1e-15


def _label_figures(model: Any, y: Any, probabilities: np.ndarray) -> dict[str, float]:
    classes = model.classes_
    predicted = classes[probabilities.argmax(1)]
    truth, guess, labels = targets.matched(y, predicted, classes, type(model).__name__)
    probabilities = np.pad(probabilities, ((0, 0), (0, len(labels) - len(classes))))
    met, counts = np.union1d(truth, guess), np.bincount(truth, minlength=len(labels))
    each = metrics.precision_recall_fscore_support(
        truth, guess, labels=met, average=None, zero_division=0
    )
    by_class = {
        name: dict(zip(met, values, strict=True))
        for name, values in zip(("precision", "recall", "f1"), each, strict=False)
    }
    ranked = np.flatnonzero((counts > 0) & (counts < len(truth)))
    for name, figure in (
        ("auc", metrics.roc_auc_score),
        ("average_precision", metrics.average_precision_score),
    ):
        by_class[name] = {i: figure(truth == i, probabilities[:, i]) for i in ranked}
    overall = {name: np.mean([*v.values()] or np.nan) for name, v in by_class.items()}
    if len(ranked) == len(classes) == 2:  # The common class is easy to find, and would flatter.
        overall["average_precision"] = by_class["average_precision"][
            min(ranked[::-1], key=counts.__getitem__)
        ]
    likelihoods = np.maximum(probabilities[np.arange(len(truth)), truth], _LEAST_PROBABILITY)
    figures = {"accuracy": (truth == guess).mean(), "error": (truth != guess).mean(), **overall}
    figures["log_loss"] = -np.log(likelihoods).mean()
    figures |= {
        f"{name}({labels[i]})": values[i]
        for i in met
        for name, values in by_class.items()
        if i in values and name != "auc"
    }
    return {name: float(value) for name, value in figures.items()}


def _number_figures(model: Any, y: Any, predicted: np.ndarray) -> dict[str, float]:
    y = numeric_targets(model, y, predicted)
    rmse = metrics.root_mean_squared_error(y, predicted)
    return {"r2": metrics.r2_score(y, predicted) if len(y) > 1 else np.nan, "rmse": rmse}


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
        For a classifier ``accuracy``, ``error``, ``log_loss``, and the means over classes of
        ``precision``, ``recall``, ``f1``, ``auc`` and ``average_precision``; of two classes, the
        last is the rarer one's. Each class's own follow, as ``recall(label)``. Labels match
        whatever their spelling, and one that training never saw counts as an error. For a
        regressor ``r2`` and ``rmse``. For a density ``log_likelihood``, with ``perplexity`` for a
        topic model.
    """
    owner = type(model).__name__
    if is_classifier(model):
        return _label_figures(model, y, model.predict_proba(X, **options))
    if is_regressor(model):
        return _number_figures(model, y, model.predict(X))
    if not offers(model, "score_samples"):
        raise InputError(f"This {owner} has no likelihood and makes no predictions to evaluate.")
    extra = {"perplexity": model.perplexity(X)} if offers(model, "perplexity") else {}
    return {"log_likelihood": model.score(X), **extra}


def baseline(model: Any, y: Any, known: Any = None) -> dict[str, float]:
    """The figures on ``y`` of always predicting the classes' shares or the mean.

    Those are taken from the ``known`` targets, or else from ``y`` itself.
    """
    known, count, owner = y if known is None else known, n_rows(y), type(model).__name__
    if not is_classifier(model):
        mean = targets.numbers(known, n_rows(known), owner).mean(0)
        return _number_figures(model, y, np.broadcast_to(mean, (count, *mean.shape)))
    classes = model.classes_
    places = targets.matched(known, classes[:1].repeat(n_rows(known)), classes, owner)[0]
    counts = np.bincount(places, minlength=len(classes))[: len(classes)]
    return _label_figures(model, y, np.tile(counts / counts.sum(), (count, 1)))
