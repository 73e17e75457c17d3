"""The deep belief classifier."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin

from deepbelief.coding import targets
from deepbelief.core.feedforward.ensemble import logits
from deepbelief.estimators import parameters as p
from deepbelief.estimators.parameters import Auto, estimator, parameter
from deepbelief.estimators.supervised.network import SupervisedDBN
from deepbelief.messages import InputError, either
from deepbelief.procedures.supervised import calibration
from deepbelief.procedures.supervised.calibration import HeldOut
from deepbelief.rows.views import Cells


class Labelled(ClassifierMixin):
    """Labels and class weights in; probabilities and labels out, from ``predict_log_proba``."""

    _state = "classes_ class_frequency_ class_weight_ temperature_"

    def _learn_targets(
        self, y: Any, kept: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        y = targets.labels(y, len(kept), type(self).__name__)[kept]
        self.classes_, positions = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"The rows have only one class, {y[0]}; a classifier needs two.")
        self.class_frequency_ = np.bincount(positions, weights) / weights.sum()
        class_weight = self._given().get("class_weight")
        self.class_weight_ = targets.class_weights(class_weight, self.classes_, y, weights)
        self.temperature_ = 1.0
        return positions.astype(np.int32), weights * self.class_weight_[positions]

    def _coded_targets(self, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        y = targets.labels(y, n_rows, type(self).__name__)
        positions = targets.class_positions(y, self.classes_, either("y_val", "--valid"))
        return positions, self.class_weight_[positions]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each class, in the order of ``classes_``."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        best = self._scores(X).argmax(1)
        return self.classes_[best]

    def _scores(self, X: Any) -> np.ndarray:
        """Numbers that rank each row's classes."""
        return self.predict_log_proba(X)


@estimator(tag="dbn-classifier")
class DBNClassifier(Labelled, SupervisedDBN):
    """A deep belief network for classification, from raw columns to calibrated probabilities.

    The training parameters govern fine-tuning.

    {parameters}

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        The labels, sorted.
    layers_ : list of RBM and DenoisingAutoencoder
        The layers as pretraining left them. Each takes coded rows.
    coefs_, intercepts_ : lists of arrays
        The (first) fine-tuned network.
    temperature_ : float
        The divisor of the logits, fitted on held-out rows.
    used_unlabeled_ : bool
        Whether the networks that were kept were also fine-tuned on ``X_unlabeled``.
    history_ : list of dict
        One entry for each measured epoch of each phase.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> DBNClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    _: KW_ONLY
    label_smoothing: float | Auto = parameter(
        "auto", p.SHARE, "The share of each label that is spread evenly over all classes."
    )
    class_weight: dict[Any, float] | str | None = parameter(
        None,
        p.one_of("balanced") | p.instance("a dict", dict),
        "Multiplies the weight of each class's rows. Probabilities follow the weighted classes.",
    )

    def _calibrate(self, held_out: HeldOut, cells: Cells) -> None:
        if self.activation != "sigmoid":
            self.temperature_ = calibration.temperature(held_out)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of ``predict_proba``, which stays finite where that is 0."""
        return log_softmax(self._scores(X) / self.temperature_, axis=1)

    def _scores(self, X: Any) -> np.ndarray:
        return self._run_network(logits, X)
