"""Which plots a report holds, and their drawing as SVG."""

import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from matplotlib import style
from matplotlib.axes import Axes
from sklearn.base import is_regressor

from deepbelief.estimators.protocols import HasTopics, inner
from deepbelief.report.curves import phases, plot_learning_curves
from deepbelief.report.features import depth, plot_features, plot_filters
from deepbelief.report.generated import plot_reconstructions, plot_samples
from deepbelief.report.importance import plot_importance
from deepbelief.report.inputs import NotApplicableError, image_shape
from deepbelief.report.predictions import plot_confusion_matrix, plot_predicted

_MOST_OF_A_KIND = 6
_STYLE = {
    # Text is left to the browser, which has fonts for scripts that matplotlib lacks.
    "svg.fonttype": "none",
    "svg.hashsalt": "deepbelief",
    "font.size": 11,
    "axes.edgecolor": "#b4bcc6",
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], "#39434f"),
}


class Plot(NamedTuple):
    section: str
    title: str
    caption: str
    draw: Callable[[], Axes]


def _predictions(model: Any, X: Any, y: Any) -> Iterator[Plot]:
    plot = partial(Plot, "Predictions")
    yield plot(
        "Confusion matrix",
        "Rows by actual and predicted class. Mistakes lie off the diagonal.",
        partial(plot_confusion_matrix, model, X, y),
    )
    n_targets = model.target_mean_.size if is_regressor(model) else 0
    for target in range(min(n_targets, _MOST_OF_A_KIND)):
        yield plot(
            "Predicted against actual",
            "Exact predictions lie on the line.",
            partial(plot_predicted, model, X, y, target=target),
        )
    yield plot(
        "Importance",
        "How much worse the predictions get when an input is shuffled among the rows. "
        "Inputs that repeat each other share their importance.",
        partial(plot_importance, model, X, y),
    )


def _learned(model: Any, X: Any, y: Any) -> Iterator[Plot]:
    plot, network = partial(Plot, "What the model learned"), inner(model)
    yield plot(
        "Topics" if isinstance(network, HasTopics) else "Filters",
        "What the strongest units of the first layer respond to.",
        partial(plot_filters, model),
    )
    yield plot("Samples", "New rows drawn from the model.", partial(plot_samples, model, X))
    if X is None:
        return
    # Flat rows are only guessed to be images, and may be a table's private records.
    by_column = not (image_shape(network) and network.columns_.row_shape)
    yield plot(
        "Reconstructions",
        "How much of each column comes back from the hidden features."
        if by_column
        else "Images, and what comes back from their hidden features.",
        partial(plot_reconstructions, model, X, by_column=by_column),
    )
    for layer in range(depth(network))[-_MOST_OF_A_KIND:]:
        yield plot(
            f"Features of layer {layer}" if depth(network) > 1 else "Features",
            "Rows that the layer finds alike lie close together.",
            partial(plot_features, model, X, y, layer=layer),
        )


def _training(model: Any) -> Iterator[Plot]:
    for phase, table in list(phases(model).items())[-_MOST_OF_A_KIND:]:
        caption = "Lower is better."
        if "validation_loss" in table:
            caption += " A ring marks the epoch that the model keeps."
        for metric in ("loss", "error"):
            draw = partial(plot_learning_curves, model, phase=phase, metric=metric)
            title = metric if phase == "training" else f"{phase}: {metric}"
            yield Plot("Training", title.capitalize(), caption, draw)


def _svg(plot: Plot) -> bytes:
    buffer, metadata = io.BytesIO(), dict.fromkeys(["Creator", "Date", "Format", "Type"])
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure: Any = plot.draw().figure
        figure.savefig(buffer, format="svg", dpi=170, metadata=metadata)
    return buffer.getvalue()


def pictures(model: Any, X: Any, y: Any) -> Iterator[tuple[Plot, bytes]]:
    """Each plot that applies to the model and the data, with its SVG."""
    predictions = [] if y is None else _predictions(model, X, y)
    for plot in (*predictions, *_learned(model, X, y), *_training(model)):
        try:
            yield plot, _svg(plot)
        except NotApplicableError:
            continue
