"""Models of the rows themselves, on the invertible coding of columns as units."""

from abc import abstractmethod
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from deepbelief.coding.folds import group_numbers
from deepbelief.coding.schema.containers import eager
from deepbelief.coding.unit_coding import UNIT_KINDS, UnitCoding, no_values
from deepbelief.core.randomness import Seed
from deepbelief.estimators import parameters as p
from deepbelief.estimators.base import checked_generator, mean_score
from deepbelief.estimators.trainable import Trainable
from deepbelief.procedures.density.queries import Density, ImputingDensity, coded_log_likelihood
from deepbelief.procedures.settings import Task
from deepbelief.rows.examples import Examples
from deepbelief.rows.views import Cells, Selected, cached, per_block
from deepbelief.runtime.devices import working_dtype
from deepbelief.training.run import Run

visible_parameter = partial(
    p.parameter,
    "auto",
    p.one_of(*UNIT_KINDS) | p.by_column(p.one_of(*UNIT_KINDS)),
    "The kind of unit for every column of numbers, or for the columns that a dict names. 'auto' "
    "chooses for each column. A value outside a named kind's range is an error.",
)
min_variance_parameter = partial(
    p.parameter,
    0.01,
    p.INNER_SHARE,
    "The least variance of a Gaussian, as a share of its column's.",
)


class UnitModel(Trainable):
    """An unsupervised model whose visible units are the coded columns."""

    _pixels_as_probabilities = True

    _state = "coding_ coding_parameters_"

    def _visible(self) -> Any:
        return self.visible

    @abstractmethod
    def _train(self, task: Task, run: Run) -> None:
        """Train on coded rows, and keep the results."""

    def fit(
        self, X: Any, y: Any = None, *, sample_weight: Any = None, X_val: Any = None,
        y_val: Any = None, groups: Any = None,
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
        groups : array of shape (n_samples,), default=None
            Such as each row's subject or run. Rows are held out in whole groups.
        """
        with self._fitting():
            self._train(*self._prepare(X, sample_weight, X_val, groups))
        return self

    def _prepare(
        self, X: Any, sample_weight: Any, X_val: Any = None, groups: Any = None,
        resumable: bool = True,
    ) -> tuple[Task, Run]:  # fmt: skip
        """The arguments of ``_train``. The coding is learned, unless the model already has one."""
        cells, weights, kept = self._training_cells(X, sample_weight)
        groups = group_numbers(groups, kept)
        if hasattr(self, "coding_"):
            self.coding_.require_range(cells, self.columns_.labels, every=True)
        else:
            self._learn_coding(cells)
        more = None if X_val is None else self._more_cells(X_val)
        run = self._begin(cells, weights, more, groups, resumable=resumable)
        as_is = self.coding_.is_identity and cells.dtype == np.float32
        rows = cells if as_is else cached(self.coding_.view(cells))
        examples = Examples({"x": rows}, weights, self._layout(cells, groups))
        validation = None
        if more is not None:
            validation = Examples({"x": cached(self.coding_.view(more))}, np.ones(more.shape[0]))
        return Task(self.coding_.units, examples, validation), run

    def _learn_coding(self, cells: Cells) -> None:
        for index, column in self.columns_.described.items():
            if column.left_out == "empty":  # Left out, it would stay empty in ``impute``.
                raise no_values(self.columns_.labels[index])
        visible, pixels = self._visible(), self._pixels_as_probabilities
        summary = self._learn_profile(cells, visible)
        self.coding_: UnitCoding = UnitCoding.learn(summary, self.columns_, visible, pixels)
        self.coding_parameters_ = self._coding_parameters()
        self._keep_settings({"visible": self.coding_.kinds(self.columns_)})

    def _coding_parameters(self) -> dict[str, str]:
        given = {"visible": self._visible(), "columns": self.columns, "missing": self.missing}
        return {name: repr(value) for name, value in given.items()}

    @property
    def coded_feature_names_(self) -> np.ndarray:
        """The name of each visible unit."""
        return self.coding_.names(self.columns_)

    def _cells(self, X: Any, gaps_expected: bool = False) -> Cells:
        cells = super()._cells(X, gaps_expected)
        self.coding_.require_range(cells, self.columns_.labels)
        return cells


class DensityModel(UnitModel):
    """A model with a normalised likelihood."""

    @abstractmethod
    def _density(self) -> Density: ...

    def score_samples(self, X: Any) -> np.ndarray:
        """The natural logarithm of each row's likelihood, in the units of ``X``.

        Missing cells are summed over. A cell that the model rules out, such as an unseen category,
        takes 100 off the score. Fractions in binary units count as probabilities, and the score of
        such a row is no true likelihood.
        """
        cells = self._cells(X)
        scores = coded_log_likelihood(self._density(), self.coding_, cells)
        return scores + per_block(self.coding_.log_jacobian, cells).astype(scores.dtype)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean of ``score_samples``."""
        return mean_score(self.score_samples(X), sample_weight)

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> Any:
        """Draw new rows, in the values, types, shape and container of the training data."""
        check_is_fitted(self)
        p.whole(1).check("n_samples", n_samples, "sample")
        rng = checked_generator(random_state)
        return self._as_rows(self._density().sample(n_samples, rng), rng)

    def _as_rows(self, states: np.ndarray, rng: np.random.Generator) -> Any:
        cells = self.columns_.rounded(self.coding_.decode(states))
        return self.columns_.restore(self.coding_.with_special(cells, rng))


class Imputer(DensityModel):
    """A density model that fills in missing cells."""

    @abstractmethod
    def _density(self) -> ImputingDensity: ...

    def impute(self, X: Any) -> Any:
        """A copy of ``X`` with its missing cells filled in, and no other cell changed.

        A real cell gets its mean given the rest of the row, within its column's training range and
        at its precision. A discrete one gets its most probable value. Fills have their column's
        type, and in a column of text its spelling.
        """
        X = eager(X)
        cells = self._cells(X, gaps_expected=True)
        missing, dtype = per_block(np.isnan, cells), working_dtype(cells)
        filled, index = np.zeros(missing.shape), np.flatnonzero(missing.any(1))
        if index.size:
            rows = Selected(self.coding_.view(cells, dtype), index)
            means = self.coding_.decode(self._density().posterior_mean(rows, dtype))
            filled[index] = self.columns_.rounded(means, bounded=True)
        return self.columns_.fill(X, filled, missing)
