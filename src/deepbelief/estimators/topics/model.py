"""What the topic models of word counts share, with labels and without."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from deepbelief.coding.counts import as_counts
from deepbelief.coding.schema import remarks
from deepbelief.core.autoregressive import docnade
from deepbelief.core.autoregressive.docnade import DocumentEncoder
from deepbelief.core.connections import ACTIVATIONS
from deepbelief.estimators import parameters as p
from deepbelief.estimators.base import Overview, checked_generator
from deepbelief.estimators.parameters import Auto, estimator, parameter
from deepbelief.estimators.topics.visual_words import VisualWords, are_images
from deepbelief.estimators.trainable import Layered
from deepbelief.messages import InputError, warn_of_data
from deepbelief.procedures import topics
from deepbelief.rows.examples import Examples
from deepbelief.runtime.devices import working_dtype
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.run import Run


@estimator()
class TopicModel(Layered):
    """A bag of words as a sequence in a random order, each word given those before it."""

    n_components: int | Auto = parameter("auto", p.whole(1), "The hidden units, or topics.")
    _: KW_ONLY
    activation: str = parameter("auto", p.one_of(*ACTIVATIONS), "That of the hidden units.")
    weighting: str = parameter(
        "tfidf",
        p.one_of("tfidf", "counts"),
        "What the hidden layer reads of the words so far: their square-rooted tf-idf vector at a "
        "fixed length, or, as in the papers, their counts.",
    )
    dropout: float | Auto = parameter("auto", p.SHARE, "The share of units silenced in training.")
    n_annotations: int = parameter(
        0, p.whole(0), "How many of the last columns count annotation words, such as tags."
    )
    visual_words: VisualWords | None = parameter(
        None,
        p.instance("a VisualWords", VisualWords),
        "Turns images into counts, when ``X`` is images. None is ``VisualWords()``.",
    )

    _state = "visual_words_ lengths_ idf_ activation_ topics_"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.positive_only = False, True
        return tags

    def _learn_counts(self, X: Any, sample_weight: Any) -> tuple[Any, np.ndarray, np.ndarray]:
        self.visual_words_ = None
        if are_images(X):
            words = clone(self.visual_words or VisualWords())
            if words.random_state is None:
                # A checkpoint can only resume on the same words.
                seed = 0 if self.checkpoint and self.random_state is None else self.random_state
                words.random_state = int(checked_generator(seed).integers(2**31))
            self.visual_words_ = words.fit(X)
            X = words.transform(X)
        cells, weights, kept = self._training_cells(X, sample_weight)
        counts = as_counts(cells, self.columns_)
        warn_of_data(remarks.on_training(self.columns_))
        if self.n_annotations >= counts.shape[1]:
            raise InputError(
                f"n_annotations must be below the number of columns, {counts.shape[1]}."
            )
        if not counts.nnz:
            raise InputError("Every count rounds to 0; the model needs word counts, not shares.")
        return counts, weights, kept

    def _counts(self, X: Any) -> tuple[sparse.csr_array, Any]:
        """The counts of new rows, and the dtype to work in."""
        check_is_fitted(self, "columns_")
        cells = self._cells(self.visual_words_.transform(X) if self.visual_words_ else X)
        return as_counts(cells, self.columns_), working_dtype(cells)

    def _train(self, examples: Examples, validation: Examples | None, run: Run) -> Examples | None:
        """Train on ``"x"`` and any ``"y"``, and return the validation rows."""
        fitted = topics.fit(self._given(), examples, validation, run)
        encoder, self.topics_ = fitted.model
        self.idf_, self.activation_ = encoder.idf, encoder.activation
        lengths = examples["x"].sum(axis=1)
        self.lengths_ = np.quantile(lengths, np.linspace(0, 1, 101), method="nearest").astype(int)
        self._keep_settings(vars(fitted.settings))
        return fitted.validation

    def _model(self) -> topics.Model:
        return DocumentEncoder(self.idf_, self.activation_), self.topics_

    def _activations(self, X: Any, layer: int) -> np.ndarray:
        counts, dtype = self._counts(X)
        return map_rows(docnade.hidden, self._model(), counts, self.device, dtype)

    def overview(self) -> Overview:
        return Overview(self.components_, [len(self.components_)])

    @property
    def components_(self) -> np.ndarray:
        """Each word's weight in each topic, of shape (n_components, n_words)."""
        return np.asarray(self.topics_.words).T

    def top_words(self, n_words: int = 10, vocabulary: Any = None) -> np.ndarray:
        """The words that raise each topic most, of shape (n_components, n_words).

        ``vocabulary`` names the columns; by default they keep their names from ``fit``.
        """
        check_is_fitted(self)
        p.whole(1).check("n_words", n_words, "top_words")
        names = np.asarray(self.columns_.labels if vocabulary is None else vocabulary)
        if names.shape != (self.n_features_in_,):
            raise InputError(f"vocabulary must name all {self.n_features_in_} columns.")
        return names[np.argsort(-self.components_, axis=1, kind="stable")[:, :n_words]]

    def predict_annotations(self, X: Any) -> np.ndarray:
        """For each annotation word, the probability that it is a document's next annotation.

        ``X`` may leave out the annotation columns, as for a new item that has none.

        Returns
        -------
        array of shape (n_samples, n_annotations)
        """
        check_is_fitted(self)
        if not self.n_annotations:
            raise InputError("The model has no annotation words; fit it with n_annotations.")
        if np.shape(X)[1:] == (self.n_features_in_ - self.n_annotations,):
            if hasattr(X, "assign") and self.columns_.names:
                X = X.assign(**dict.fromkeys(self.columns_.names[-self.n_annotations :], 0))
            else:
                none = sparse.csr_array((np.shape(X)[0], self.n_annotations))
                X = sparse.hstack(
                    [sparse.csr_array(X if sparse.issparse(X) else np.asarray(X)), none]
                )
        head, last = self.topics_.next_word, slice(-self.n_annotations, None)
        return softmax(
            self._activations(X, 0) @ head.connection.weights[last].T + head.bias[last], 1
        )
