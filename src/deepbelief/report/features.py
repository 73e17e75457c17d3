"""What the hidden layers have learned: their weights, and their view of the rows."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from deepbelief.estimators.parameters import whole
from deepbelief.estimators.protocols import (
    HasCoding,
    HasColumns,
    HasTopics,
    inner,
    offers,
    overview_of,
)
from deepbelief.estimators.trainable import Layered
from deepbelief.messages import InputError
from deepbelief.report.drawing import BLUE, GREY, axes, colorbar, legend, literal, sheet, word_lists
from deepbelief.report.inputs import image_shape, require, some_rows

_MOST_COLUMNS, _MOST_TOPICS, _MOST_COLOURS, _MOST_POINTS = 20, 12, 10, 1500


def _by_column(model: HasCoding, weights: np.ndarray) -> tuple[np.ndarray, bool]:
    """Weights by input column, and whether they have signs: several for a column give a norm."""
    source, result = model.coding_.column, np.zeros((model.columns_.count, len(weights)))
    columns, first = np.unique(source, return_index=True)
    # On a shared scale, a column's only other feature marks a missing cell.
    if len(columns) == len(source) or model.coding_.shared:
        result[columns] = weights.T[first]
        return result.T, True
    np.add.at(result, source, weights.T**2)
    return np.sqrt(result.T), False


def plot_filters(model: Any, *, n_filters: int = 48, ax: Axes | None = None) -> Axes:
    """Show the first layer's weights, for the hidden units whose weights are largest.

    They are images for a model of images, words for a topic model, and otherwise a heat map over
    the 20 columns with the most weight.

    Parameters
    ----------
    model : fitted estimator
    n_filters : int, default=48
        The most units to show; for a topic model, no more than 12.
    ax : Axes, default=None
    """
    whole(1).check("n_filters", n_filters, "plot_filters")
    model = inner(model)
    weights = overview_of(model).filters
    require(weights is not None and len(weights), model, "has no filters")
    weights, ax = np.asarray(weights), axes(ax)
    if not isinstance(model, HasColumns):
        image = ax.imshow(weights[:n_filters], cmap="Blues", aspect="auto")
        colorbar(ax, image, "Strength")
        ax.set(xlabel="Descriptor entry", ylabel="Visual word")
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
        return ax
    units = np.argsort(-np.linalg.norm(weights, axis=1), kind="stable")[:n_filters]
    if isinstance(model, HasTopics):
        units = units[:_MOST_TOPICS]
        word_lists(ax, [f"Topic {unit}" for unit in units], model.top_words(5)[units].tolist())
        return ax
    assert isinstance(model, HasCoding)
    weights, signed = _by_column(model, weights[units])
    if shape := image_shape(model):
        weights /= np.abs(weights).max(1, keepdims=True) + 1e-30
        sheet(ax, (weights.reshape(-1, *shape) + 1) / 2, cmap="RdBu_r")
        return ax
    used, labels = model.columns_.used, model.columns_.labels
    strongest = np.argsort(-np.linalg.norm(weights[:, used], axis=0))
    shown = np.sort(used[strongest[:_MOST_COLUMNS]])
    top = np.abs(weights).max() or 1.0
    cmap, low = ("RdBu_r", -top) if signed else ("Blues", 0)
    image = ax.imshow(weights[:, shown].T, cmap, aspect="auto", vmin=low, vmax=top)
    colorbar(ax, image, "Weight" if signed else "Size of the weights")
    ax.set_yticks(np.arange(len(shown)), [literal(labels[i], 20) for i in shown], fontsize="small")
    ax.set(xticks=[], xlabel="Hidden units, strongest first", frame_on=False)
    return ax


def depth(model: Any) -> int:
    """How many layers of features the model can give."""
    layered = isinstance(model, Layered)
    return len(model.overview().widths) if layered else int(offers(model, "transform"))


def _layer_output(model: Any, X: Any, layer: int) -> np.ndarray:
    features: Any = (
        model.layer_output(X, layer) if isinstance(model, Layered) else model.transform(X)
    )
    return features.toarray() if sparse.issparse(features) else np.asarray(features)


def _flattened(features: np.ndarray, method: str) -> np.ndarray:
    if min(features.shape) < 3 or not np.ptp(features, axis=0).any():
        return np.pad(features, ((0, 0), (0, 1)))[:, :2]
    if method == "pca":
        return PCA(2, random_state=0).fit_transform(features)
    perplexity = min(30, (len(features) - 1) / 3)
    return TSNE(perplexity=perplexity, random_state=0).fit_transform(features)


def _scatter_classes(ax: Axes, points: np.ndarray, y: np.ndarray, style: dict[str, Any]) -> None:
    names, codes, counts = np.unique(y.astype(str), return_inverse=True, return_counts=True)
    crowded = len(names) > _MOST_COLOURS
    common = np.sort(np.argsort(-counts, kind="stable")[: _MOST_COLOURS - crowded])
    # The palette's grey is kept for the classes that get no colour of their own.
    colours = colormaps["tab10"](np.array([0, 1, 2, 3, 4, 5, 6, 8, 9, 7]))
    handles = [
        ax.scatter(*points[codes == code].T, color=colour, **style)
        for code, colour in zip(common, colours, strict=False)
    ]
    labels = [literal(name, 16) for name in names[common]]
    if crowded:
        others = points[~np.isin(codes, common)]
        handles.append(ax.scatter(*others.T, color=GREY, zorder=0, **style))
        labels.append(f"{len(names) - len(common)} others")
    place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "handletextpad": 0.1}
    legend(ax, handles, labels, markerscale=1.6, **place)


def plot_features(
    model: Any, X: Any, y: Any = None, *, layer: int = -1, method: str = "pca",
    ax: Axes | None = None,
) -> Axes:  # fmt: skip
    """Scatter up to 1,500 rows by a hidden layer's features, reduced to two dimensions.

    Parameters
    ----------
    model : fitted estimator
    X : like the X of ``fit``
    y : array of shape (n_samples,), default=None
        Labels or numbers that colour the points. Of several targets, the first is used.
    layer : int, default=-1
        Counted from 0 or, from the top, −1.
    method : {"pca", "tsne"}, default="pca"
    ax : Axes, default=None
    """
    model = inner(model)
    count = depth(model)
    require(count, model, "gives no features")
    if not -count <= layer < count:
        raise InputError(f"There is no hidden layer {layer}; the model has {count}.")
    if method not in ("pca", "tsne"):
        raise InputError(f"method must be 'pca' or 'tsne', not {method!r}.")
    X, y = some_rows(X, y, _MOST_POINTS)
    points = _flattened(_layer_output(model, X, layer % count), method)
    ax = axes(ax)
    style: dict[str, Any] = {"s": 14, "alpha": 0.75, "linewidths": 0, "rasterized": True}
    y = None if y is None else y.reshape(len(y), -1)[:, 0]
    if y is None:
        ax.scatter(*points.T, color=BLUE, **style)
    elif is_regressor(model) or (y.dtype.kind == "f" and (y % 1).any()):
        shaded = ax.scatter(points[:, 0], points[:, 1], c=y.astype(float), cmap="viridis", **style)
        colorbar(ax, shaded, "Target")
    else:
        _scatter_classes(ax, points, y, style)
    name = "Principal component" if method == "pca" else "t-SNE"
    ax.set(xlabel=f"{name} 1", ylabel=f"{name} 2", xticks=[], yticks=[])
    return ax
