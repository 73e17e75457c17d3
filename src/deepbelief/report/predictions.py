"""Predictions beside the truth."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import is_classifier, is_regressor

from deepbelief.coding import targets
from deepbelief.messages import InputError
from deepbelief.report.drawing import BLUE, GREY, axes, literal
from deepbelief.report.inputs import require, some_rows
from deepbelief.selection.evaluation import numeric_targets

MOST_PREDICTED = 20_000
_MOST_CLASSES, _MOST_POINTS = 15, 2000


def plot_confusion_matrix(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Count up to 20,000 rows by actual and predicted class; the shade is the share of the line.

    Of more than 15 classes, those in the most mistakes are shown. A label that training never saw
    gets a line, marked "(new)", and no column.

    Parameters
    ----------
    model : fitted classifier
    X : like the X of ``fit``
    y : array of shape (n_samples,)
    ax : Axes, default=None
    """
    require(is_classifier(model), model, "is no classifier, so it has no confusion matrix")
    X, y = some_rows(X, y, MOST_PREDICTED)
    known = model.classes_
    truth, guess, names = targets.matched(y, model.predict(X), known, "The plot")
    wrong = truth != guess
    mistakes = np.bincount(np.concatenate([truth[wrong], guess[wrong]]), minlength=len(names))
    ranking = np.lexsort((-np.bincount(truth, minlength=len(names)), -mistakes))
    lines = np.sort(ranking[:_MOST_CLASSES])
    columns = lines[lines < len(known)]
    counts = np.array([np.bincount(guess[truth == line], minlength=len(known)) for line in lines])
    shown, heads = counts[:, columns], [literal(names[index], 14) for index in columns]
    if len(columns) < len(known):
        shown, heads = np.column_stack([shown, counts.sum(1) - shown.sum(1)]), [*heads, "(others)"]
    shares = shown / np.maximum(shown.sum(1, keepdims=True), 1)

    ax = axes(ax)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    size = min(10, 380 / shown.shape[1] / max(len(str(shown.max())), 3), 125 / len(lines))
    for line, column in np.argwhere(shown).tolist():
        color = "white" if shares[line, column] > 0.55 else "#1c2530"
        count = str(shown[line, column])
        ax.text(column, line, count, ha="center", va="center", color=color, fontsize=size)
    slanted = len(heads) * max(map(len, heads)) > 40
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(np.arange(len(heads)), heads, fontsize="small", **(slant if slanted else {}))
    sides = [literal(names[index], 14) + " (new)" * int(index >= len(known)) for index in lines]
    ax.set_yticks(np.arange(len(lines)), sides, fontsize="small")
    part = f" ({len(lines)} of {len(names):,} classes)" * (len(lines) < len(names))
    ax.set(xlabel="Predicted", ylabel=f"Actual{part}", frame_on=False)
    ax.tick_params(length=0)
    return ax


def plot_predicted(model: Any, X: Any, y: Any, *, target: int = 0, ax: Axes | None = None) -> Axes:
    """Scatter the predictions for up to 2,000 rows against their actual values.

    Parameters
    ----------
    model : fitted regressor
    X : like the X of ``fit``
    y : array of shape (n_samples,) or (n_samples, n_targets)
    target : int, default=0
        Which of several targets to show.
    ax : Axes, default=None
    """
    require(is_regressor(model), model, "is no regressor, so it predicts no numbers")
    names = list(getattr(y, "columns", [getattr(y, "name", None)]))
    X, y = some_rows(X, y, _MOST_POINTS)
    predicted = model.predict(X)
    y = numeric_targets(model, y, predicted)
    if not 0 <= target < y.shape[1]:
        raise InputError(f"There is no target {target}; the model has {y.shape[1]}.")
    if len(names) != y.shape[1]:
        names = [f"target {index}" for index in range(y.shape[1])]
    points = y[:, target], predicted.reshape(y.shape)[:, target]
    ax, ends = axes(ax), [np.min(points), np.max(points)]
    ax.plot(ends, ends, color=GREY, linewidth=1, zorder=1)
    ax.scatter(*points, s=14, c=BLUE, alpha=0.6, linewidths=0, rasterized=True, zorder=2)
    name = literal(names[target], 36) if names[target] else ""
    ax.set(xlabel=f"Actual {name}".strip(), ylabel="Predicted")
    ax.grid(alpha=0.3)
    return ax
