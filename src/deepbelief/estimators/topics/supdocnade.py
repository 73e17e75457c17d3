"""SupDocNADE: the classes of documents or images."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.utils import Tags

from deepbelief.coding import targets
from deepbelief.core.autoregressive import docnade
from deepbelief.estimators.base import (
    all_or_nothing,
    estimator,
)
from deepbelief.estimators.supervised.classifier import Labelled
from deepbelief.estimators.topics.model import TopicModel
from deepbelief.persistence.tags import saved_as
from deepbelief.procedures.supervised import calibration
from deepbelief.rows.views import Examples


@saved_as("supdocnade-classifier")
@estimator
class SupDocNADEClassifier(Labelled, TopicModel):
    """A classifier of word counts or images, regularised by modelling the words too.

    It minimises −log p(y | x) − λ Σᵢ log p(xᵢ | x_<i). It stops early only if asked to.

    Parameters
    ----------
    {topics}
    generative_weight : float or "auto", default="auto"
        λ. "auto" falls with the square root of the mean length of a document.
    {training}

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    components_ : array of shape (n_components, n_words)
    history_ : list of dict
        The labels' loss and the error, by epoch.
    """

    _: KW_ONLY
    generative_weight: float | str = "auto"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on the checks' real-valued blobs, as counts
        return tags

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, *, sample_weight: Any = None, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Train on counts of shape (n_documents, n_words), which are rounded, or on images."""
        counts, weights, kept = self._learn_counts(X, sample_weight)
        y, weights = self._learn_targets(y, kept, weights)
        targets.require_both(X_val, y_val)
        validation = None
        given: tuple[Any, ...] = ()
        if X_val is not None:
            rows = self._counts(X_val)[0]
            given = (rows, *self._coded_targets(y_val, rows.shape[0]))
            validation = Examples({"x": rows, "y": given[1]}, given[2])
        run = self._begin(counts, y, weights, *given)
        if held_out := self._train(Examples({"x": counts, "y": y}, weights), validation, run):
            logits = self._apply(docnade.class_logits, held_out["x"], np.float32)
            self.temperature_ = calibration.temperature(logits, held_out["y"], held_out.weights)
        return self

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of ``predict_proba``, which stays finite where that is 0."""
        counts, dtype = self._counts(X)
        return log_softmax(self._apply(docnade.class_logits, counts, dtype) / self.temperature_, 1)
