"""Models of the rows themselves, on the invertible coding of columns as units."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from deepbelief.coding.schema.containers import eager
from deepbelief.coding.unit_coding import UnitCoding, no_values
from deepbelief.core.records import Tree
from deepbelief.estimators import rules
from deepbelief.estimators.base import Trainable, all_or_nothing, rng_from, working_dtype
from deepbelief.persistence.tags import State
from deepbelief.rows.views import (
    Computed,
    Examples,
    Rows,
    Selected,
    any_cell,
    blocks,
    held,
    take,
)
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.run import Run

IMPOSSIBLE_CELL = -100.0
"""The log-probability charged for a cell that the model rules out, such as an unseen category.
The true figure is −∞, which would ruin every mean and ranking."""


def coded_rows(coding: Any, cells: Rows, dtype: Any = np.float32) -> Rows:
    """A view of the cells in a coding."""
    return Computed(lambda part: coding.encode(part, dtype), coding.units.width, cells)


def per_block(function: Callable[[np.ndarray], np.ndarray], rows: Rows) -> np.ndarray:
    """A NumPy function of rows, applied a block at a time."""
    return np.concatenate([function(take(rows, block)) for block in blocks(rows)])


def has_missing(rows: Rows) -> bool:
    return any_cell(np.isnan, rows)


class UnitModel(Trainable):
    """An unsupervised model whose visible units are the coded columns."""

    _pixels_as_probabilities = True

    _state: ClassVar[State] = ("coding_", "coding_parameters_")

    def _visible(self) -> Any:
        return self.visible

    def _fit_units(self, examples: Examples, validation: Examples | None, run: Run) -> None:
        """Train on coded rows, named ``"x"``, and keep the results."""
        raise TypeError(f"{type(self).__name__} is not a model.")

    @all_or_nothing
    def fit(
        self, X: Any, y: Any = None, *, sample_weight: Any = None, X_val: Any = None,
        y_val: Any = None,
    ) -> Self:  # fmt: skip
        """Learn the columns' coding, and train.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            Unscaled. NaN marks a missing cell.
        y, y_val : ignored
        sample_weight : array of shape (n_samples,), default=None
        X_val : like X, default=None
            Rows for the validation curve and for early stopping.

        Returns
        -------
        self
        """
        cells, weights = self._learn_coding(X, sample_weight)
        validation_cells = None if X_val is None else self._more_cells(X_val)
        run = self._begin(cells, weights, validation_cells)
        validation = None if X_val is None else self._examples(validation_cells)
        self._fit_units(self._examples(cells, weights), validation, run)
        return self

    def _learn_coding(self, X: Any, sample_weight: Any) -> tuple[Rows, np.ndarray]:
        cells, weights, _ = self._learn_columns(X, sample_weight)
        for index, column in self.columns_.described.items():
            if column.left_out == "empty":  # Left out, it would stay empty in ``impute``.
                raise no_values(self.columns_.labels[index])
        visible = self._visible()
        summary = self._learn_profile(cells, visible)
        self.coding_ = UnitCoding.learn(
            summary, self.columns_, visible, self._pixels_as_probabilities
        )
        self.coding_parameters_ = self._coding_parameters()
        return cells, weights

    def _coding_parameters(self) -> dict[str, str]:
        given = {"visible": self._visible(), "columns": self.columns, "missing": self.missing}
        return {name: repr(value) for name, value in given.items()}

    @property
    def coded_feature_names_(self) -> np.ndarray:
        """The name of each visible unit."""
        return self.coding_.names(self.columns_)

    def _examples(self, cells: Rows, weights: np.ndarray | None = None) -> Examples:
        as_is = self.coding_.is_identity and cells.dtype == np.float32
        rows = cells if as_is and weights is not None else held(coded_rows(self.coding_, cells))
        return Examples({"x": rows}, np.ones(cells.shape[0]) if weights is None else weights)

    def _cells(self, X: Any, gaps_expected: bool = False) -> Rows:
        cells = super()._cells(X, gaps_expected)
        self.coding_.require_range(cells, self.columns_.labels)
        return cells

    def _map(self, function: Any, model: Tree, cells: Rows, size: int | None = None) -> Tree:
        """A compiled function of coded rows, in the precision of the input."""
        dtype = working_dtype(cells)
        rows = coded_rows(self.coding_, cells, dtype)
        return map_rows(function, model, rows, self.device, dtype, size)


class DensityModel(UnitModel):
    """A model with a normalised likelihood."""

    def _log_density(self, rows: Rows, dtype: Any) -> np.ndarray:
        """The log density of complete coded rows."""
        raise TypeError(f"{type(self).__name__} has no density.")

    def _marginalise(self, rows: Rows, dtype: Any, means: bool) -> np.ndarray:
        """For coded rows with NaN: the other cells' log density, or every unit's posterior mean."""
        return self._log_density(rows, dtype)

    def _draw(self, n_samples: int, rng: np.random.Generator) -> np.ndarray:
        """Coded samples."""
        raise TypeError(f"{type(self).__name__} cannot sample.")

    def _by_completeness(self, cells: Rows, complete: Any, incomplete: Any) -> np.ndarray:
        """One figure a row, from ``complete(rows, dtype)`` or, with NaN, from ``incomplete``."""
        dtype, coding = working_dtype(cells), self.coding_

        def possible(part: np.ndarray) -> np.ndarray:
            return coding.encode(part, dtype, clip=False)

        rows = Computed(possible, coding.units.width, cells)
        gaps = per_block(lambda part: np.isnan(part).any(1), rows)
        result = np.empty(len(gaps), dtype)
        for function, marks in ((complete, ~gaps), (incomplete, gaps)):
            if marks.any():
                result[marks] = function(Selected(rows, np.flatnonzero(marks)), dtype)
        return result + IMPOSSIBLE_CELL * per_block(coding.n_impossible, cells).astype(dtype)

    def score_samples(self, X: Any) -> np.ndarray:
        """The log-likelihood of each row, in nats and in the units of ``X``.

        Missing cells are summed over. A cell that the model rules out, such as an unseen category,
        costs 100 nats. Fractions in binary units count as probabilities, and the score of such a
        row is no true likelihood.

        Returns
        -------
        array of shape (n_samples,)
        """
        cells = self._cells(X)
        scores = self._by_completeness(
            cells, self._log_density, lambda rows, dtype: self._marginalise(rows, dtype, False)
        )
        return scores + per_block(self.coding_.log_jacobian, cells).astype(scores.dtype)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean of ``score_samples``."""
        return float(np.average(self.score_samples(X), weights=sample_weight))

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """Draw new rows, in the values, types, shape and container of the training data.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int, NumPy generator or None, default=None
        """
        check_is_fitted(self)
        rules.check_count("n_samples", n_samples, "sample")
        rng = rng_from(random_state)
        return self._as_rows(self._draw(n_samples, rng), rng)

    def _as_rows(self, states: np.ndarray, rng: np.random.Generator) -> Any:
        cells = self.columns_.rounded(self.coding_.decode(states))
        return self.columns_.restore(self.coding_.with_special(cells, rng))


class Imputer(DensityModel):
    """A density model that fills in missing cells."""

    def impute(self, X: Any) -> Any:
        """A copy of ``X`` with its missing cells filled in, and no other cell changed.

        A real cell gets its mean given the rest of the row, within its column's training range and
        at its precision. A discrete one gets its most probable value. Fills have their column's
        type, and in a column of text its spelling.
        """
        X = eager(X)
        cells = self._cells(X, gaps_expected=True)
        missing = per_block(np.isnan, cells)
        filled, index = np.zeros(missing.shape), np.flatnonzero(missing.any(1))
        if index.size:
            dtype = working_dtype(cells)
            rows = Selected(coded_rows(self.coding_, cells, dtype), index)
            means = self.coding_.decode(self._marginalise(rows, dtype, True))
            filled[index] = self.columns_.rounded(means, bounded=True)
        return self.columns_.fill(X, filled, missing)
