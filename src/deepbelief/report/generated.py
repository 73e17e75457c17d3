"""Rows that a model makes: samples, and reconstructions of the user's rows."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from deepbelief.coding.schema.columns import Columns
from deepbelief.estimators.protocols import HasTopics, inner, offers
from deepbelief.report.drawing import BLUE, GREY, axes, bars, legend, literal, sheet, word_lists
from deepbelief.report.inputs import image_shape, require, some_rows
from deepbelief.rows.views import BLOCK_CELLS, take

_MOST_PANELS, _MOST_BARS, _MOST_ROWS = 9, 20, 1000
_YEAR = 365.2425 * 86400


def _cells(model: Any, X: Any) -> np.ndarray:
    return take(model.columns_.cells(X, type(model).__name__), slice(None)).astype(float)


def _affordable_rows(model: Any) -> int:
    return int(np.clip(4 * BLOCK_CELLS // model.n_features_in_, 20, _MOST_ROWS))


def _as_images(model: Any, cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Cells as images, with the training range from 0 to 1 where the coding records it."""
    coding = model.coding_
    if coding.units.mask("bernoulli").all():
        low, high = coding.offset.min(), (coding.offset + coding.scale).max()
    else:
        low, high = np.nanquantile(cells, [0.01, 0.99])
    return ((cells - low) / (high - low or 1)).reshape(-1, *shape)


def _histogram(ax: Axes, columns: Columns, index: int, sources: list[np.ndarray]) -> None:
    """One column's distribution in the samples, over that in the data if there is any."""
    values = [cells[~np.isnan(cells[:, index]), index] for cells in sources]
    if columns.kinds[index] == "date":
        values = [1970 + seconds / _YEAR for seconds in values]
        ax.ticklabel_format(axis="x", useOffset=False)
    pooled = np.concatenate(values)
    if index in columns.categories:
        edges = np.arange(len(columns.categories[index]) + 1) - 0.5
        ax.set_xticks([])
    else:
        low, high = np.quantile(pooled, [0.002, 0.998])
        margin = max(0.02 * (high - low) or 1, 1e-12 * abs(low))
        edges = np.linspace(low - margin, high + margin, 21)
        ax.xaxis.set_major_locator(MaxNLocator(3))
    styles: list[dict[str, Any]] = [{"color": BLUE, "lw": 1.4, "zorder": 2}]
    styles.append({"color": GREY, "alpha": 0.45, "fill": True})
    for part, style in zip(values, styles, strict=False):
        ax.stairs(np.histogram(part, edges)[0] / max(len(part), 1), edges, **style)
    ax.set_title(literal(columns.labels[index], 18), fontsize="small", pad=3)
    ax.set_yticks([])
    ax.tick_params(labelsize="x-small", length=2, pad=1)
    ax.xaxis.get_offset_text().set_fontsize("xx-small")
    ax.spines[["top", "right", "left"]].set_visible(False)


def plot_samples(
    model: Any, X: Any = None, *, random_state: Any = 0, ax: Axes | None = None
) -> Axes:
    """Show rows drawn from the model.

    Images are shown as they are, documents by their commonest words, and a table by histograms of
    its first nine columns.

    Parameters
    ----------
    model : fitted estimator with ``sample``
    X : like the X of ``fit``, default=None
        Rows to compare the histograms with.
    random_state : int, NumPy generator or None, default=0
    ax : Axes, default=None
    """
    model = inner(model)
    require(offers(model, "sample"), model, "cannot draw samples")
    ax, columns, draw = axes(ax), model.columns_, model.sample
    if isinstance(model, HasTopics):
        counts, labels = _cells(model, draw(10, random_state)), columns.labels
        words = [[labels[i] for i in np.argsort(-row)[:5] if row[i]] for row in counts]
        word_lists(ax, [f"Sample {index}" for index in range(len(words))], words)
        return ax
    if shape := image_shape(model):
        sheet(ax, _as_images(model, _cells(model, draw(48, random_state)), shape))
        return ax
    sources = [_cells(model, draw(_affordable_rows(model) // 2, random_state))]
    if X is not None:
        sources.append(_cells(model, some_rows(X, None, _affordable_rows(model))[0]))
    shown = columns.used[:_MOST_PANELS]
    across = math.ceil(math.sqrt(len(shown)))
    width, height = 1 / across, 0.93 / math.ceil(len(shown) / across)
    for place, index in enumerate(shown):
        left, bottom = place % across * width, 0.93 - (place // across + 1) * height
        panel = ax.inset_axes((left + 0.025, bottom + 0.06, width - 0.05, height - 0.13))
        _histogram(panel, columns, index, sources)
    handles = [Patch(fill=False, edgecolor=BLUE), Patch(facecolor=GREY, alpha=0.45)]
    count = len(sources)
    place_options = {"loc": "upper center", "ncols": 2, "borderaxespad": 0}
    legend(ax, handles[:count], ["samples", "data"][:count], **place_options)
    ax.set_axis_off()
    return ax


def _share_recovered(original: np.ndarray, rebuilt: np.ndarray, is_category: bool) -> float:
    """One minus the error over that of the best constant; NaN for a column that does not vary."""
    seen = ~np.isnan(original)
    original, rebuilt = original[seen], rebuilt[seen]
    if not original.size or np.ptp(original) == 0:
        return np.nan
    if is_category:
        commonest = np.unique(original, return_counts=True)[1].max()
        return 1 - (original != rebuilt).sum() / (len(original) - commonest)
    return 1 - np.mean((original - rebuilt) ** 2) / original.var()


def plot_reconstructions(
    model: Any, X: Any, *, by_column: bool = False, ax: Axes | None = None
) -> Axes:
    """Compare rows with what comes back from their hidden features.

    Images are shown above their reconstructions. A table gets a bar for each column: one minus the
    reconstruction's error over that of a constant, which for numbers is R². Of more than 20
    columns, the best and the worst 10 are shown.

    Parameters
    ----------
    model : fitted estimator with ``inverse_transform``
    X : like the X of ``fit``
    by_column : bool, default=False
        Draw the bars for images too, so that no single row is shown.
    ax : Axes, default=None
    """
    model = inner(model)
    require(offers(model, "inverse_transform"), model, "cannot reconstruct rows")
    shape = None if by_column else image_shape(model)
    X, _ = some_rows(X, None, 24 if shape else _affordable_rows(model))
    original, columns = _cells(model, X), model.columns_
    rebuilt = _cells(model, model.inverse_transform(model.transform(X)))
    if shape:
        across = min(8, len(original))
        lines = len(original) // across
        pairs = [
            cells[: lines * across].reshape(lines, across, -1) for cells in (original, rebuilt)
        ]
        ax = axes(ax)
        sheet(ax, _as_images(model, np.stack(pairs, axis=1), shape), across)
        middles = (np.arange(2 * lines) + 0.5) * ax.get_ylim()[0] / (2 * lines) - 0.5
        ax.set_yticks(middles, ["given", "rebuilt"] * lines, fontsize="small")
        ax.tick_params(length=0)
        return ax
    shares = np.full(model.n_features_in_, np.nan)
    for i in columns.used:
        shares[i] = _share_recovered(original[:, i], rebuilt[:, i], i in columns.categories)
    order = np.argsort(-shares)[: np.isfinite(shares).sum()]
    require(order.size, model, "was given no column that varies, so there is nothing to recover")
    if len(order) > _MOST_BARS:
        order = np.delete(order, slice(_MOST_BARS // 2, -_MOST_BARS // 2))
    ax, labels = axes(ax), columns.labels
    bars(ax, [labels[i] for i in order], shares[order].clip(0), "Share of the variation recovered")
    ax.set_xlim(0, 1)
    return ax
