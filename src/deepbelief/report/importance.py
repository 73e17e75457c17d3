"""Permutation importance, at a cost that does not follow the number of columns.

scikit-learn's version predicts once for each column and takes no sparse rows or images.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

from deepbelief.coding import targets
from deepbelief.coding.schema.containers import as_table, container_of, into, select_rows
from deepbelief.estimators.protocols import HasTopics, columns_of, inner
from deepbelief.messages import data_warnings
from deepbelief.report.drawing import axes, bars, colorbar
from deepbelief.report.inputs import image_shape, require, some_rows
from deepbelief.rows.views import BLOCK_CELLS
from deepbelief.selection.evaluation import numeric_targets

_MOST_GROUPS, _MOST_BARS, _MOST_PATCHES_A_SIDE = 64, 15, 14
_CELLS_A_TRIAL = 2**17
_LEAST_PROBABILITY = 1e-6


def _loss(model: Any, X: Any, y: Any) -> Callable[[Any], np.ndarray]:
    """A function from copies of the rows, one after another, to the loss on each copy."""
    if is_classifier(model):
        truth = targets.matched(y, model.predict(X), model.classes_, "The plot")[0]
        known = np.flatnonzero(truth < len(model.classes_))

        def log_loss(copies: Any) -> np.ndarray:
            chances = model.predict_proba(copies).reshape(-1, len(y), len(model.classes_))
            return -np.log(chances[:, known, truth[known]].clip(_LEAST_PROBABILITY)).mean(1)

        return log_loss
    y = numeric_targets(model, y, model.predict(X))
    variance = np.where(y.var(0) > 0, y.var(0), 1)
    return lambda copies: ((model.predict(copies).reshape(-1, *y.shape) - y) ** 2 / variance).mean(
        (1, 2)
    )


class _Shuffler:
    """Measures how much the loss rises when a group of columns is taken from other rows."""

    def __init__(self, model: Any, X: Any, y: Any) -> None:
        self.table, self.loss = as_table(X), _loss(model, X, y)
        self.row_shape, self.container = np.shape(X)[1:], container_of(X)
        order = np.random.default_rng(0).permutation(self.table.shape[0])
        self.both = self._joined([self.table, select_rows(self.table, order)], 1)

    def _joined(self, parts: list[Any], axis: int) -> Any:
        if isinstance(self.table, pd.DataFrame):
            parts = [part.reset_index(drop=True) for part in parts]
            return pd.concat(parts, axis=axis, ignore_index=axis == 0)
        if sparse.issparse(self.table):
            return (sparse.vstack, sparse.hstack)[axis](parts, format="csr")
        return np.concatenate(parts, axis)

    def _losses(self, groups: Sequence[np.ndarray]) -> np.ndarray:
        every, both = np.arange(self.table.shape[1]), getattr(self.both, "iloc", self.both)
        parts = [both[:, every + len(every) * np.isin(every, group)] for group in groups]
        copies = self._joined(parts, 0)
        if isinstance(copies, np.ndarray):
            copies = copies.reshape(-1, *self.row_shape)
        elif self.container != "array":
            copies = into(self.container, copies)  # A prior function expects the user's kind.
        with data_warnings(0):
            return self.loss(copies)

    def rises(self, groups: Sequence[np.ndarray]) -> np.ndarray:
        stored = max(self.table.size, self.table.shape[1], 2**15)
        groups, step = [np.arange(0), *groups], max(1, BLOCK_CELLS // stored)
        losses = np.concatenate(
            [self._losses(groups[start : start + step]) for start in range(0, len(groups), step)]
        )
        return losses[1:] - losses[0]


def _pixel_map(shuffler: _Shuffler, shape: tuple[int, ...]) -> np.ndarray:
    size = math.ceil(max(shape[:2]) / _MOST_PATCHES_A_SIDE)
    row, column, _ = np.indices(shape) // size
    patch = row * (column.max() + 1) + column
    rises = shuffler.rises([np.flatnonzero(patch == index) for index in range(patch.max() + 1)])
    return rises[patch[..., 0]]


def _used_columns(model: Any, table: Any) -> tuple[np.ndarray, list[Any]]:
    """Where the columns that the model reads stand in the table, and the names of all."""
    names = list(getattr(table, "columns", []))
    columns = columns_of(model)
    if not any(isinstance(name, str) for name in names):
        names = columns.labels if columns else [f"x{index}" for index in range(table.shape[1])]
    if columns is None:
        return np.arange(len(names)), names
    return np.array(list(columns.positions(table).values())), names


def _strongest(shuffler: _Shuffler, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Columns by falling importance. Many are first thinned out by shuffling them in groups."""
    rng = np.random.default_rng(0)
    while len(candidates) > 2 * _MOST_GROUPS:
        groups = np.array_split(rng.permutation(candidates), _MOST_GROUPS)
        best = np.argsort(-shuffler.rises(groups))[: _MOST_GROUPS // 4]
        candidates = np.concatenate([groups[index] for index in best])
    rises = shuffler.rises(list(candidates[:, None]))
    order = np.argsort(-rises, kind="stable")
    return candidates[order], rises[order]


def plot_importance(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Show how much worse the predictions get when a column is shuffled among the rows.

    A table gets bars for its 15 most important columns, and images a map over patches of pixels.
    Up to 1,000 rows are used, and fewer of wide data. More than 128 columns are first shuffled in
    random groups, and only those in the groups that matter most are measured alone.

    Parameters
    ----------
    model : fitted classifier or regressor
    X : like the X of ``fit``
    y : array of shape (n_samples,) or (n_samples, n_targets)
    ax : Axes, default=None
    """
    network = inner(model)
    require(is_classifier(model) or is_regressor(model), model, "makes no predictions to explain")
    words = isinstance(network, HasTopics) and network.visual_words_
    require(not words, model, "reads images as visual words, and has no columns to shuffle")
    most = int(np.clip(_CELLS_A_TRIAL // math.prod(np.shape(X)[1:]), 100, 1000))
    shuffler = _Shuffler(model, *some_rows(X, y, most))
    label = "Rise in log loss" if is_classifier(model) else "Fall in R²"
    ax, shape = axes(ax), image_shape(network)
    used, names = _used_columns(network, shuffler.table)
    if shape and np.array_equal(used, np.arange(len(names))):
        colorbar(ax, ax.imshow(_pixel_map(shuffler, shape), cmap="magma", vmin=0), label)
        ax.set(xticks=[], yticks=[], frame_on=False)
        return ax
    if sparse.issparse(shuffler.table) and shuffler.table[:, used].nnz:
        used = np.intersect1d(used, shuffler.table.indices)
    columns, rises = _strongest(shuffler, used)
    bars(ax, [names[index] for index in columns[:_MOST_BARS]], rises[:_MOST_BARS], label)
    return ax
