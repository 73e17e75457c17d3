"""What the hidden layers have learned: their weights, and their view of the rows."""

import copy
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from deepbelief.estimators.density.mixture import BernoulliMixture
from deepbelief.estimators.rules import check_count
from deepbelief.messages import InputError
from deepbelief.report.drawing import BLUE, GREY, axes, colorbar, legend, literal, sheet, word_lists
from deepbelief.report.inputs import image_shape, inner, require, some_rows

_MOST_COLUMNS, _MOST_TOPICS, _MOST_COLOURS, _MOST_POINTS = 20, 12, 10, 1500


def _first_weights(model: Any) -> np.ndarray:
    """The weights on the coded columns, as (hidden units, coded columns)."""
    if isinstance(model, BernoulliMixture):
        return model.components_.field
    if hasattr(model, "coefs_"):
        return model.coefs_[0].T
    if hasattr(model, "orderings_"):
        return (model.weights_[0] if isinstance(model.weights_, list) else model.weights_).inputs.T
    return getattr(model, "layers_", [model])[0].components_


def _by_column(model: Any, weights: np.ndarray) -> tuple[np.ndarray, bool]:
    """Weights by input column, and whether they have signs: several for a column give a norm."""
    source, result = model.coding_.column, np.zeros((model.n_features_in_, len(weights)))
    columns, first = np.unique(source, return_index=True)
    # On a shared scale, a column's only other feature marks a missing cell.
    if len(columns) == len(source) or getattr(model.coding_, "shared", False):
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

    Returns
    -------
    Axes
    """
    check_count("n_filters", n_filters, "plot_filters")
    model = inner(model)
    if hasattr(model, "centers_"):
        ax = axes(ax)
        image = ax.imshow(model.centers_[:n_filters], cmap="Blues", aspect="auto")
        colorbar(ax, image, "Strength")
        ax.set(xlabel="Descriptor entry", ylabel="Visual word")
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
        return ax
    require(hasattr(model, "columns_"), model, "has no filters")
    weights, ax = np.asarray(_first_weights(model)), axes(ax)
    units = np.argsort(-np.linalg.norm(weights, axis=1), kind="stable")[:n_filters]
    if hasattr(model, "top_words"):
        units = units[:_MOST_TOPICS]
        word_lists(ax, [f"Topic {unit}" for unit in units], model.top_words(5)[units])
        return ax
    weights, signed = _by_column(model, weights[units])
    if shape := image_shape(model):
        weights /= np.abs(weights).max(1, keepdims=True) + 1e-30
        sheet(ax, (weights.reshape(-1, *shape) + 1) / 2, cmap="RdBu_r")
        return ax
    used, labels = model.columns_.used, model.columns_.labels
    shown = np.sort(used[np.argsort(-np.linalg.norm(weights[:, used], axis=0))[:_MOST_COLUMNS]])
    top = np.abs(weights).max() or 1.0
    cmap, low = ("RdBu_r", -top) if signed else ("Blues", 0)
    image = ax.imshow(weights[:, shown].T, cmap, aspect="auto", vmin=low, vmax=top)
    colorbar(ax, image, "Weight" if signed else "Size of the weights")
    ax.set_yticks(np.arange(len(shown)), [literal(labels[i], 20) for i in shown], fontsize="small")
    ax.set(xticks=[], xlabel="Hidden units, strongest first", frame_on=False)
    return ax


def depth(model: Any) -> int:
    """How many layers of features the model can give."""
    if hasattr(model, "layer_output"):
        return len(model.coefs_) - 1
    return len(getattr(model, "layers_", [model])) if hasattr(model, "transform") else 0


def _layer_output(model: Any, X: Any, layer: int) -> np.ndarray:
    if hasattr(model, "layer_output"):
        return model.layer_output(X, layer)
    if layer < depth(model) - 1:
        model = copy.copy(model)
        model.layers_ = model.layers_[: layer + 1]
        if model.skips is not None:
            model.skips = [skip for skip in model.skips if skip[1] <= layer]
    features = model.transform(X)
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
        handles.append(
            ax.scatter(*points[~np.isin(codes, common)].T, color=GREY, zorder=0, **style)
        )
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

    Returns
    -------
    Axes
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
