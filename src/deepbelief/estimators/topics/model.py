"""What the topic models of word counts share, with labels and without."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from deepbelief.coding.counts import as_counts, random_part
from deepbelief.coding.schema import remarks
from deepbelief.core.autoregressive import docnade
from deepbelief.core.autoregressive.docnade import BagOfWords, Reader, Topics
from deepbelief.core.feedforward.network import Dense
from deepbelief.estimators import rules
from deepbelief.estimators.base import (
    Trainable,
    chosen,
    estimator,
    rng_from,
    working_dtype,
)
from deepbelief.estimators.topics.visual_words import VisualWords, are_images
from deepbelief.messages import InputError, warn_of_data
from deepbelief.persistence.tags import State
from deepbelief.rows.views import Examples
from deepbelief.runtime.devices import require_memory
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.loop import train
from deepbelief.training.run import Run

_TOPIC_PARAMETERS = """n_components : int or "auto", default="auto"
        The number of hidden units, or topics.
    activation : {"auto", "relu", "silu", "sigmoid"}, default="auto"
    weighting : {"tfidf", "counts"}, default="tfidf"
        What the hidden layer reads of the words so far: their square-rooted tf-idf vector at a
        fixed length, or, as in the papers, their counts.
    dropout : float or "auto", default="auto"
        The share of hidden units silenced in training.
    n_annotations : int, default=0
        How many of the last columns count annotation words, such as an image's tags.
    visual_words : VisualWords, default=None
        Turns images into counts, when ``X`` is images. None is ``VisualWords()``."""


@estimator
class TopicModel(TransformerMixin, Trainable):
    """A bag of words as a sequence in a random order, each word given those before it."""

    n_components: int | str = "auto"
    _: KW_ONLY
    activation: str = "auto"
    weighting: str = "tfidf"
    dropout: float | str = "auto"
    n_annotations: int = 0
    visual_words: Any = None

    _parameter_docs = ("{topics}", _TOPIC_PARAMETERS)

    _state: ClassVar[State] = ("visual_words_", "lengths_", "idf_", "activation_", "topics_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.positive_only = False, True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _learn_counts(self, X: Any, sample_weight: Any) -> tuple[Any, np.ndarray, np.ndarray]:
        self.visual_words_ = None
        if are_images(X):
            words = clone(self.visual_words or VisualWords())
            if words.random_state is None:
                # A checkpoint can only resume on the same words.
                seed = 0 if self.checkpoint and self.random_state is None else self.random_state
                words.random_state = int(rng_from(seed).integers(2**31))
            self.visual_words_ = words.fit(X)
            X = words.transform(X)
        cells, weights, kept = self._learn_columns(X, sample_weight)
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

    def _first_topics(self, examples: Examples, rng: np.random.Generator) -> Topics:
        """Small random weights, and biases that give the frequencies of words and classes."""
        vocabulary = examples["x"].shape[1]
        width = chosen(self.n_components, int(np.clip(2 * vocabulary, 16, 256)))
        require_memory(2 * width * vocabulary, f"{width:,} topics over {vocabulary:,} words")

        def small(count: int) -> np.ndarray:
            return 0.01 * rng.standard_normal((count, width), np.float32)

        frequency = examples.weights @ examples["x"] / examples.weights.mean() + 0.5
        words = small(vocabulary)
        next_word = Dense(small(vocabulary), np.log(frequency / frequency.sum(), dtype="f"))
        label = None
        if "y" in examples.sources:
            bias = self._output_bias(examples["y"], examples.weights)
            label = Dense(small(len(bias)), bias)
        return Topics(words, np.zeros(width, np.float32), next_word, label)

    def _train(self, examples: Examples, given: Examples | None, run: Run) -> Examples | None:
        """Train on ``"x"`` and any ``"y"``, and return the validation rows."""
        counts, supervised = examples["x"], "y" in examples.sources
        (n_rows, vocabulary), lengths = counts.shape, counts.sum(axis=1)
        self.lengths_ = np.quantile(lengths, np.linspace(0, 1, 101), method="nearest").astype(int)
        documents = np.bincount(counts.indices, minlength=vocabulary)
        idf = (1 + np.log((1 + n_rows) / (1 + documents))).astype(np.float32)
        self.idf_ = idf if self.weighting == "tfidf" else None
        self.activation_ = chosen(self.activation, "relu")

        strata = examples["y"] if supervised else np.zeros(n_rows, int)
        # The labels' validation loss rises long before their accuracy peaks. So by default a
        # classifier holds out only enough rows to calibrate on, and keeps its last state.
        share, by_default = (0.04, n_rows >= 2000) if supervised else (0.1, True)
        folds = [] if given else self._folds(strata, run, share, by_default)
        if folds:
            rest = np.delete(np.arange(n_rows), folds[0])
            examples, given = _rows(examples, rest), _rows(examples, folds[0])

        start, length = self._first_topics(examples, run.rng("weights")), max(lengths.mean(), 1)
        objective = BagOfWords(
            self._model_reader(),
            float(chosen(self.generative_weight, 0.15 / length**0.5)) if supervised else 1.0,
            float(chosen(self.dropout, 0.5 if supervised else 0.1)),
        )
        affordable = 4e11 / (n_rows * start.words.size)
        plan = self._plan(
            n_epochs=int(np.clip(min(affordable, 700_000 / n_rows), 3, 200)),
            batch_size=64 if vocabulary < 10_000 else 256,
            rates=(
                0.01 if supervised and n_rows < 2000 else 0.003,
                0.1 if supervised else 0.1 / length,
            ),
            stop=given is not None and bool(chosen(self.early_stopping, not supervised)),
            weight_decay=0.0 if self.optimizer == "sgd" else 0.05,
        )
        self.topics_: Topics = train(
            objective,
            start,
            lambda rng: _with_context(examples, rng),
            plan,
            run,
            validation=given and _with_context(given, run.rng("contexts")),
        ).params
        return given

    def _model_reader(self) -> Reader:
        return Reader(self.idf_, self.activation_)

    def _apply(self, function: Any, counts: sparse.csr_array, dtype: Any) -> np.ndarray:
        return map_rows(function, (self._model_reader(), self.topics_), counts, self.device, dtype)

    @property
    def components_(self) -> np.ndarray:
        """Each word's weight in each topic, of shape (n_components, n_words)."""
        return self.topics_.words.T

    def transform(self, X: Any) -> np.ndarray:
        """The hidden layer after all of each document's words.

        Returns
        -------
        array of shape (n_samples, n_components)
        """
        counts, dtype = self._counts(X)
        return self._apply(docnade.hidden, counts, dtype)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names for the columns that ``transform`` gives."""
        check_is_fitted(self)
        return self._feature_names(len(self.components_), input_features)

    def top_words(self, n_words: int = 10, vocabulary: Any = None) -> np.ndarray:
        """The words that raise each topic most, of shape (n_components, n_words).

        ``vocabulary`` names the columns; by default they keep their names from ``fit``.
        """
        check_is_fitted(self)
        rules.check_count("n_words", n_words, "top_words")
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
        counts, dtype = self._counts(X)
        head, last = self.topics_.next_word, slice(-self.n_annotations, None)
        hidden = self._apply(docnade.hidden, counts, dtype)
        return softmax(hidden @ head.weights[last].T + head.bias[last], axis=1)


def _rows(examples: Examples, index: np.ndarray) -> Examples:
    return Examples(
        {name: rows[index] for name, rows in examples.sources.items()}, examples.weights[index]
    )


def _with_context(examples: Examples, rng: np.random.Generator) -> Examples:
    return examples.having(**examples.sources, context=random_part(examples["x"], rng))
