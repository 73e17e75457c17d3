"""DocNADE: the likelihood of documents, and new ones."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from deepbelief.coding.folds import group_numbers
from deepbelief.core.randomness import Seed
from deepbelief.estimators import parameters as p
from deepbelief.estimators.base import checked_generator, mean_score
from deepbelief.estimators.parameters import estimator
from deepbelief.estimators.topics.model import TopicModel
from deepbelief.messages import InputError
from deepbelief.procedures import topics
from deepbelief.rows.examples import Examples
from deepbelief.rows.layout import Layout


@estimator(tag="docnade")
class DocNADE(TopicModel):
    """A topic model of word counts, dense or sparse, with an exact likelihood for a word order.

    {parameters}

    Attributes
    ----------
    components_ : array of shape (n_components, n_words)
    history_ : list of dict
        An estimate of minus a document's log-likelihood, by epoch.

    Examples
    --------
    >>> DocNADE(2, random_state=0).fit([[3, 1, 0], [0, 1, 4]]).sample(2, n_words=5).sum(axis=1)
    array([5, 5])
    """

    def fit(
        self, X: Any, y: Any = None, *, sample_weight: Any = None, X_val: Any = None,
        y_val: Any = None, groups: Any = None,
    ) -> Self:  # fmt: skip
        """Train on counts of shape (n_documents, n_words), which are rounded, or on images."""
        with self._fitting():
            counts, weights, kept = self._learn_counts(X, sample_weight)
            groups = group_numbers(groups, kept)
            more = None if X_val is None else self._counts(X_val)[0]
            validation = None if more is None else Examples({"x": more}, np.ones(more.shape[0]))
            run = self._begin(counts, weights, more, groups)
            self._train(
                Examples({"x": counts}, weights, Layout.of(counts, None, groups)), validation, run
            )
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """The log-likelihood of each document's words in one random order, given their number.

        The order depends on the document alone. There is no multinomial coefficient, and an empty
        document scores 0.
        """
        return topics.log_likelihoods(*self._counts(X), self._model(), self.device)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean of ``score_samples``."""
        return mean_score(self.score_samples(X), sample_weight)

    def perplexity(self, X: Any) -> float:
        """exp of minus the mean, over documents that have words, of the log-likelihood a word."""
        counts, dtype = self._counts(X)
        lengths = counts.sum(axis=1)
        if not lengths.any():
            raise InputError("Perplexity needs at least one document with words.")
        scores = topics.log_likelihoods(counts, dtype, self._model(), self.device)
        return float(np.exp(-np.mean(scores[lengths > 0] / lengths[lengths > 0])))

    def sample(
        self, n_samples: int = 1, random_state: Seed = None, n_words: int | None = None
    ) -> Any:
        """Draw the counts of new documents: of ``n_words`` words, or as long as in training."""
        check_is_fitted(self)
        p.whole(1).check("n_samples", n_samples, "sample")
        (p.whole(0) | p.NONE).check("n_words", n_words, "sample")
        rng = checked_generator(random_state)
        lengths = rng.choice(self.lengths_ if n_words is None else [n_words], n_samples)
        return self.columns_.restore(topics.sample(self._model(), lengths, rng, self.device))
