"""The deep belief regressor."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from deepbelief.coding import targets
from deepbelief.coding.outliers import are_wild
from deepbelief.coding.unit_coding import mean_and_deviation
from deepbelief.core.feedforward.ensemble import estimates
from deepbelief.core.feedforward.link import Link
from deepbelief.estimators.parameters import INNER_SHARE, estimator
from deepbelief.estimators.supervised.network import SupervisedDBN
from deepbelief.messages import InputError, either, listing
from deepbelief.procedures.supervised import links, uncertainty
from deepbelief.procedures.supervised.calibration import HeldOut
from deepbelief.procedures.supervised.spread import Evidence, Spread
from deepbelief.procedures.supervised.table import Table
from deepbelief.rows.examples import Examples
from deepbelief.rows.views import Cells
from deepbelief.runtime.devices import working_dtype
from deepbelief.runtime.mapping import map_rows


@estimator(tag="dbn-regressor")
class DBNRegressor(RegressorMixin, SupervisedDBN):
    """A deep belief network for one or several numeric targets, in their own units.

    The training parameters govern fine-tuning. Beyond a column's training range, a trend that holds
    up to that end goes on.

    {parameters}

    Attributes
    ----------
    layers_ : list of RBM and DenoisingAutoencoder
        The layers as pretraining left them. Each takes coded rows.
    coefs_, intercepts_ : lists of arrays
        The (first) fine-tuned network, which predicts standardised targets, or for a skewed one
        a multiple of its logarithm.
    target_mean_, target_scale_ : arrays of the shape of one row of y
    used_unlabeled_ : bool
        Whether the networks that were kept were also fine-tuned on ``X_unlabeled``.
    history_ : list of dict
        One entry for each measured epoch of each phase.

    Examples
    --------
    >>> X = np.linspace(0, 1, 200)[:, None]
    >>> DBNRegressor(n_networks=1, random_state=0).fit(X, 50 * X[:, 0]).score(X, 50 * X[:, 0]) > 0.9
    True
    """

    _state = "target_mean_ target_scale_ target_floor_ spreads_"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _wild_targets(self, y: Any, kept: np.ndarray) -> tuple[np.ndarray, list[str]]:
        y = targets.numbers(y, len(kept), type(self).__name__).reshape(len(kept), -1)[kept]
        wild = are_wild(y)
        values = listing(np.unique(y[wild]).tolist(), 3)
        remark = f"Left out rows whose target is far from all the others: {values}."
        return wild.sum(1) > 0, [remark] * bool(wild.any())

    def _learn_targets(
        self, y: Any, kept: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        y = targets.numbers(y, len(kept), type(self).__name__)[kept]
        moments = np.array([mean_and_deviation(column) for column in y.reshape(len(y), -1).T])
        self.target_mean_ = moments[:, 0].reshape(y.shape[1:])
        # A target that never varies is predicted exactly.
        self.target_scale_ = (moments[:, 1] * (np.ptp(y, axis=0) > 0)).reshape(y.shape[1:])
        # Amounts that come near zero and never pass it are taken to be unable to.
        low, middle, high = np.quantile(y, [0, 0.5, 1], axis=0)
        near = (low <= 0.05 * high) | (high - middle > 2 * (middle - low))
        self.target_floor_ = np.where((low >= 0) & near, 0.0, -np.inf)
        self.spreads_: list[Spread] | None = None
        return self._coded_targets(y, len(y))[0], weights

    def _coded_targets(self, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        y = targets.numbers(y, n_rows, type(self).__name__).reshape(n_rows, -1)
        if y.shape[1] != self.target_mean_.size:
            raise InputError(f"y_val has {y.shape[1]} targets, but y has {self.target_mean_.size}.")
        scale = np.where(self.target_scale_ > 0, self.target_scale_, np.inf)
        return ((y - self.target_mean_) / scale).astype(np.float32), np.where(
            are_wild(y).any(1), 0.0, 1.0
        )

    def _link(self, table: Table, labelled: Examples) -> Link | None:
        mean, scale = self.target_mean_.ravel(), self.target_scale_.ravel()
        amounts = (self.target_floor_.ravel() == 0) & (scale > 0)
        return links.choose(
            table, labelled, np.divide(scale, mean, np.zeros(len(mean)), where=amounts)
        )

    def _evidence(self, cells: Cells) -> list[Evidence]:
        """For each target."""
        dtype = working_dtype(cells)
        coded = self._coded(cells, dtype)
        estimated = map_rows(estimates, self.network_, coded, self.device, dtype)
        shared = uncertainty.circumstances(cells, coded, self.columns_, self._table)
        by_target = np.array(estimated, np.float64).transpose(2, 0, 1)
        return [Evidence._make([*parts, *shared]) for parts in by_target]

    def _calibrate(self, held_out: HeldOut, cells: Cells) -> None:
        self.spreads_ = uncertainty.learn(
            held_out, cells, self._evidence, self.network_, self.columns_, self._table
        )

    def _in_own_units(self, values: np.ndarray) -> np.ndarray:
        values = values.astype(np.float64).reshape(len(values), *self.target_mean_.shape)
        return np.maximum(values * self.target_scale_ + self.target_mean_, self.target_floor_)

    def _uncertain(self, X: Any) -> list[tuple[Spread, Evidence]]:
        cells = self._cells(X)
        if self.spreads_ is None:
            raise InputError(
                either(
                    "return_std and intervals need held-out rows: fit with X_val or "
                    "early_stopping=True.",
                    "--std and --interval need held-out rows: fit with --set early_stopping=true.",
                )
            )
        return list(zip(self.spreads_, self._evidence(cells), strict=True))

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the targets.

        Parameters
        ----------
        X : like the X of ``fit``
        return_std : bool, default=False
            Also give a standard deviation, such that prediction ± 1.645 σ holds about 90% of the
            targets of rows like the training rows. It follows the noise, and grows for missing,
            unseen and out-of-range cells.

        Returns
        -------
        array of shape (n_samples,) or (n_samples, n_targets), or a pair of them
        """
        if not return_std:
            return self._in_own_units(self._run_network(estimates, X)[1])
        pairs = self._uncertain(X)
        mean = self._in_own_units(np.column_stack([rows.mean for _, rows in pairs]))
        deviation = np.column_stack([spread.deviation(rows) for spread, rows in pairs])
        return mean, deviation.reshape(mean.shape) * self.target_scale_

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """For each row, a range that holds its target with about the probability ``coverage``.

        It takes the shape of the held-out errors, so it need not be symmetric. It always holds the
        prediction.

        Returns
        -------
        low, high : arrays of the shape of the predictions
        """
        INNER_SHARE.check("coverage", coverage, "predict_interval")
        pairs, tail = self._uncertain(X), (1 - coverage) / 2
        low = [np.minimum(spread.quantile(rows, tail), rows.mean) for spread, rows in pairs]
        high = [np.maximum(spread.quantile(rows, 1 - tail), rows.mean) for spread, rows in pairs]
        return self._in_own_units(np.column_stack(low)), self._in_own_units(np.column_stack(high))
