"""Learning curves."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from deepbelief.estimators.protocols import HasColumns, inner, overview_of
from deepbelief.messages import InputError, listing
from deepbelief.report.drawing import BLUE, ORANGE, axes, legend
from deepbelief.report.inputs import require


def phases(model: Any) -> dict[str, pd.DataFrame]:
    """The history by phase, in order. The networks of an ensemble make one phase."""
    if not isinstance(model := inner(model), HasColumns):
        return {}
    stages = pd.DataFrame(model.history_).groupby("stage", sort=False)
    return {str(name): table.dropna(axis=1, how="all") for name, table in stages}


def plot_learning_curves(
    model: Any, *, phase: str | None = None, metric: str = "loss", ax: Axes | None = None
) -> Axes:
    """Plot one phase of training by epoch, with a line for each network of an ensemble.

    Parameters
    ----------
    model : fitted estimator
    phase : str, default=None
        Such as "layer 0" or "fine-tuning". None is the last.
    metric : {"loss", "error"}, default="loss"
        Only classifiers record an error.
    ax : Axes, default=None
    """
    known = phases(model)
    require(known, model, "has no learning curves")
    if phase is None:
        phase = [name for name, table in known.items() if table["kept"].any()][-1]
    if phase not in known:
        raise InputError(f"There is no phase {phase!r}; the phases are {listing(list(known))}.")
    table = known[phase]
    require(metric in table, model, f"recorded no {metric!r} in {phase}")
    ax = axes(ax)
    handles: dict[str, Any] = {}
    runs = table.groupby("phase", sort=False)
    alpha = 1 if len(runs) == 1 else 0.65
    curves = [("training", metric, BLUE), ("validation", f"validation_{metric}", ORANGE)]
    for _, run in runs:
        style: dict[str, Any] = {"alpha": alpha, "marker": "." if len(run) < 4 else ""}
        for label, key, color in curves:
            if key in run:
                (handles[label],) = ax.plot(run["epoch"], run[key], color=color, **style)
        if "validation" in handles:
            kept = run[run["kept"]]
            point = kept["epoch"], kept[f"validation_{metric}"]
            handles["kept"] = ax.scatter(*point, s=28, c="white", edgecolors="black", zorder=3)
    labels = list(handles)
    unlike = overview_of(inner(model)).validates_likelihood and phase == list(known)[-1]
    if unlike and "validation" in handles:
        labels[:2] = "training (reconstruction)", "validation (−log-likelihood)"
    legend(ax, list(handles.values()), labels)
    ax.set(xlabel="Epoch", ylabel=metric.capitalize())
    ax.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1))
    ax.grid(alpha=0.3)
    return ax
