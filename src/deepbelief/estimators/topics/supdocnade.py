"""SupDocNADE: the classes of documents or images."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.utils import Tags

from deepbelief.coding import targets
from deepbelief.coding.folds import group_numbers
from deepbelief.core.autoregressive import docnade
from deepbelief.estimators import parameters as p
from deepbelief.estimators.parameters import Auto, estimator, parameter
from deepbelief.estimators.supervised.classifier import Labelled
from deepbelief.estimators.topics.model import TopicModel
from deepbelief.procedures.supervised import calibration
from deepbelief.procedures.supervised.calibration import HeldOut
from deepbelief.rows.examples import Examples
from deepbelief.rows.layout import Layout
from deepbelief.runtime.mapping import map_rows


@estimator(tag="supdocnade-classifier")
class SupDocNADEClassifier(Labelled, TopicModel):
    """A classifier of word counts or images, regularised by modelling the words too.

    It minimises −log p(y | x) − λ Σᵢ log p(xᵢ | x_<i). It stops early only if asked to.

    {parameters}

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    components_ : array of shape (n_components, n_words)
    history_ : list of dict
        The labels' loss and the error, by epoch.

    Examples
    --------
    >>> model = SupDocNADEClassifier(random_state=0).fit([[3, 1, 0], [0, 1, 4]], ["tea", "rye"])
    >>> model.predict([[2, 0, 0]]).tolist()
    ['tea']
    """

    _: KW_ONLY
    generative_weight: float | Auto = parameter(
        "auto", p.AMOUNT, "λ. 'auto' falls with the square root of the mean length of a document."
    )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on the checks' real-valued blobs, as counts
        return tags

    def fit(
        self, X: Any, y: Any, *, sample_weight: Any = None, X_val: Any = None, y_val: Any = None,
        groups: Any = None,
    ) -> Self:  # fmt: skip
        """Train on counts of shape (n_documents, n_words), which are rounded, or on images."""
        with self._fitting():
            counts, weights, kept = self._learn_counts(X, sample_weight)
            y, weights = self._learn_targets(y, kept, weights)
            groups = group_numbers(groups, kept)
            targets.require_both(X_val, y_val)
            more: Any = None if X_val is None else self._counts(X_val)[0]
            truth = () if more is None else self._coded_targets(y_val, more.shape[0])
            validation = Examples({"x": more, "y": truth[0]}, truth[1]) if truth else None
            run = self._begin(counts, y, weights, more, groups, *truth)
            examples = Examples({"x": counts, "y": y}, weights, Layout.of(counts, y, groups))
            if rows := self._train(examples, validation, run):
                held_out = HeldOut(self._logits(rows["x"]), rows["y"], rows.weights)
                self.temperature_ = calibration.temperature(held_out)
        return self

    def _logits(self, counts: Any, dtype: Any = np.float32) -> np.ndarray:
        return map_rows(docnade.class_logits, self._model(), counts, self.device, dtype)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of ``predict_proba``, which stays finite where that is 0."""
        return log_softmax(self._logits(*self._counts(X)) / self.temperature_, axis=1)
