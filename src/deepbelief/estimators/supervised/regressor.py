"""The deep belief regressor."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from deepbelief.coding import targets
from deepbelief.coding.unit_coding import mean_and_deviation
from deepbelief.core.feedforward import network
from deepbelief.estimators.parameters import estimator
from deepbelief.estimators.supervised.network import SupervisedDBN
from deepbelief.messages import InputError, either
from deepbelief.procedures.supervised import calibration
from deepbelief.procedures.supervised.calibration import HeldOut
from deepbelief.rows.views import Rows, Selected, subsample
from deepbelief.runtime.mapping import map_rows


@estimator(tag="dbn-regressor")
class DBNRegressor(RegressorMixin, SupervisedDBN):
    """A deep belief network for one or several numeric targets, in their own units.

    The training parameters govern fine-tuning. Like a tree, the model does not extrapolate: beyond
    a column's training range it predicts as at the edge.

    {parameters}

    Attributes
    ----------
    layers_ : list of RBM and DenoisingAutoencoder
        The layers as pretraining left them. Each takes coded rows.
    coefs_, intercepts_ : lists of arrays
        The (first) fine-tuned network, which predicts standardised targets.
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

    _state = "target_mean_ target_scale_ deviation_"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _learn_targets(
        self, y: Any, kept: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        y = targets.numbers(y, len(kept), type(self).__name__)[kept]
        moments = np.array([mean_and_deviation(column) for column in y.reshape(len(y), -1).T])
        self.target_mean_ = moments[:, 0].reshape(y.shape[1:])
        # A target that never varies is predicted exactly.
        self.target_scale_ = (moments[:, 1] * (np.ptp(y, axis=0) > 0)).reshape(y.shape[1:])
        self.deviation_: np.ndarray | None = None
        return self._coded_targets(y, len(y))[0], weights

    def _coded_targets(self, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        y = targets.numbers(y, n_rows, type(self).__name__).reshape(n_rows, -1)
        if y.shape[1] != self.target_mean_.size:
            raise InputError(f"y_val has {y.shape[1]} targets, but y has {self.target_mean_.size}.")
        scale = np.where(self.target_scale_ > 0, self.target_scale_, np.inf)
        return ((y - self.target_mean_) / scale).astype(np.float32), np.ones(n_rows)

    def _calibrate(self, rows: Rows, held_out: HeldOut) -> None:
        some = Selected(rows, subsample(rows.shape[0], 2000))
        outputs = map_rows(network.outputs, self.network_, some, self.device)
        self.deviation_ = calibration.deviation(held_out, outputs.var(1).mean(0))

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the targets.

        Parameters
        ----------
        X : like the X of ``fit``
        return_std : bool, default=False
            Also give a standard deviation, such that prediction ± 1.645 σ holds about 90% of the
            targets of rows like the training rows. It grows where the networks disagree.

        Returns
        -------
        array of shape (n_samples,) or (n_samples, n_targets), or a pair of them
        """
        outputs = self._run_network(network.outputs, X).astype(np.float64)
        shape = (len(outputs), *self.target_mean_.shape)
        mean = outputs.mean(1).reshape(shape) * self.target_scale_ + self.target_mean_
        if not return_std:
            return mean
        if self.deviation_ is None:
            raise InputError(
                either(
                    "return_std needs held-out rows: fit with X_val or early_stopping=True.",
                    "--std needs held-out rows: fit with --set early_stopping=true.",
                )
            )
        variance = self.deviation_**2 + outputs.var(1)
        return mean, np.sqrt(variance).reshape(shape) * self.target_scale_
