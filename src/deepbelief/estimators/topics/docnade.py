"""DocNADE: the likelihood of documents, and new ones."""

from collections.abc import Iterator
from typing import Any, Self

import jax
import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from deepbelief.coding.counts import shuffled_tokens
from deepbelief.core.autoregressive import docnade
from deepbelief.core.autoregressive.docnade import Tokens
from deepbelief.core.randomness import new_key
from deepbelief.estimators import rules
from deepbelief.estimators.base import (
    all_or_nothing,
    estimator,
    rng_from,
)
from deepbelief.estimators.topics.model import TopicModel
from deepbelief.messages import InputError
from deepbelief.persistence.tags import saved_as
from deepbelief.rows.views import Examples
from deepbelief.runtime.devices import cast, precisely
from deepbelief.runtime.mapping import block_size, padded


@saved_as("docnade")
@estimator
class DocNADE(TopicModel):
    """A topic model of word counts, dense or sparse, with an exact likelihood for a word order.

    Parameters
    ----------
    {topics}
    {training}

    Attributes
    ----------
    components_ : array of shape (n_components, n_words)
    history_ : list of dict
        An estimate of minus a document's log-likelihood, by epoch.
    """

    @all_or_nothing
    def fit(
        self, X: Any, y: Any = None, *, sample_weight: Any = None, X_val: Any = None,
        y_val: Any = None,
    ) -> Self:  # fmt: skip
        """Train on counts of shape (n_documents, n_words), which are rounded, or on images."""
        counts, weights, _ = self._learn_counts(X, sample_weight)
        given = None if X_val is None else self._counts(X_val)[0]
        validation = None if given is None else Examples({"x": given}, np.ones(given.shape[0]))
        self._train(
            Examples({"x": counts}, weights), validation, self._begin(counts, weights, given)
        )
        return self

    def _word_scores(self, counts: sparse.csr_array, dtype: Any) -> Iterator[np.ndarray]:
        """The log-likelihood of the documents, some at a time."""
        size = min(block_size(2**20, counts.shape[1]), 512)
        with precisely(self.device, dtype):
            model = jax.device_put(cast((self._model_reader(), self.topics_), dtype))
            for first in range(0, counts.shape[0], 1024):
                some = counts[first : first + 1024]
                tokens, logs = shuffled_tokens(some), [np.zeros(0)]
                sums = np.zeros(len(self.components_), dtype), np.zeros((), dtype)
                for start in range(0, len(tokens.word), size):
                    window = Tokens(*(padded(part[start : start + size], size) for part in tokens))
                    sums, each = docnade.token_log_probabilities(model, sums, window)
                    logs.append(np.asarray(each))
                document = np.repeat(np.arange(some.shape[0]), some.sum(axis=1).astype(int))
                yield np.bincount(document, np.concatenate(logs)[: len(document)], some.shape[0])

    def score_samples(self, X: Any) -> np.ndarray:
        """The log-likelihood of each document's words in one random order, given their number.

        The order depends on the document alone. There is no multinomial coefficient, and an empty
        document scores 0.

        Returns
        -------
        array of shape (n_samples,)
        """
        return np.concatenate(list(self._word_scores(*self._counts(X))), dtype=np.float64)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean of ``score_samples``."""
        return float(np.average(self.score_samples(X), weights=sample_weight))

    def perplexity(self, X: Any) -> float:
        """exp of minus the mean, over documents that have words, of the log-likelihood a word."""
        counts, dtype = self._counts(X)
        lengths = counts.sum(axis=1)
        if not lengths.any():
            raise InputError("Perplexity needs at least one document with words.")
        scores = np.concatenate(list(self._word_scores(counts, dtype)))
        return float(np.exp(-np.mean(scores[lengths > 0] / lengths[lengths > 0])))

    def sample(
        self, n_samples: int = 1, random_state: Any = None, n_words: int | None = None
    ) -> Any:
        """Draw the counts of new documents: of ``n_words`` words, or as long as in training."""
        check_is_fitted(self)
        rules.check_count("n_samples", n_samples, "sample")
        rules.check_count("n_words", 0 if n_words is None else n_words, "sample", least=0)
        rng, size, parts = rng_from(random_state), block_size(n_samples, self.n_features_in_), []
        lengths = rng.choice(self.lengths_ if n_words is None else [n_words], n_samples)
        with precisely(self.device):
            model = jax.device_put((self._model_reader(), self.topics_))
            for start in range(0, n_samples, size):
                wanted = padded(lengths[start : start + size], size)
                counts = np.zeros((size, self.n_features_in_), np.float32)
                for position in range(wanted.max()):
                    is_open = (position < wanted).astype(np.float32)
                    counts = docnade.draw_word(model, counts, is_open, new_key(rng))
                parts.append(np.asarray(counts))
        return self.columns_.restore(np.concatenate(parts)[:n_samples].astype(np.int64))
