"""Topic models of word counts, without labels and with them."""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import Any, Self

import jax
import numpy as np
from scipy import sparse
from scipy.special import log_softmax, softmax
from sklearn.base import TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from deepbelief.core import docnade
from deepbelief.core.docnade import BagOfWords, Reader, Tokens, Topics
from deepbelief.core.network import Dense
from deepbelief.core.randomness import new_key
from deepbelief.data import targets
from deepbelief.data.counts import as_counts, random_part, shuffled_tokens
from deepbelief.estimators import calibration, rules
from deepbelief.estimators.base import (
    Trainable,
    all_or_nothing,
    chosen,
    estimator,
    rng_from,
    working_dtype,
)
from deepbelief.estimators.classifier import Labelled
from deepbelief.estimators.visual_words import VisualWords, are_images
from deepbelief.training.devices import (
    block_size,
    cast,
    map_rows,
    padded,
    precisely,
    require_memory,
)
from deepbelief.training.loop import train
from deepbelief.training.rows import Examples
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

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.__doc__ = (cls.__doc__ or "").replace("{topics}", _TOPIC_PARAMETERS)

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
        if self.n_annotations >= counts.shape[1]:
            raise ValueError(
                f"n_annotations must be below the number of columns, {counts.shape[1]}."
            )
        if not counts.nnz:
            raise ValueError("Every count rounds to 0; the model needs word counts, not shares.")
        return counts, weights, kept

    def _counts(self, X: Any) -> tuple[sparse.csr_array, Any]:
        """The counts of new rows, and the dtype to work in."""
        check_is_fitted(self, "columns_")
        cells = self._cells(self.visual_words_.transform(X) if self.visual_words_ else X)
        return as_counts(cells, self.columns_), working_dtype(cells)

    def _train(self, examples: Examples, given: Examples | None, run: Run) -> Examples | None:
        """Train on ``"x"`` and any ``"y"``, and return the validation rows."""
        counts, y = examples["x"], examples.sources.get("y")
        strata = np.zeros(len(examples), int) if y is None else y
        if given is None and (
            folds := self._folds(strata, run, by_default=y is None or len(y) >= 2000)
        ):
            examples, given = (
                _rows(examples, np.delete(np.arange(len(strata)), folds[0])),
                _rows(examples, folds[0]),
            )
        (n_rows, vocabulary), lengths = counts.shape, counts.sum(axis=1)
        self.lengths_ = np.quantile(lengths, np.linspace(0, 1, 101), method="nearest").astype(int)
        self.idf_ = None
        if self.weighting == "tfidf":
            documents = np.bincount(counts.indices, minlength=vocabulary)
            self.idf_ = (1 + np.log((1 + n_rows) / (1 + documents))).astype(np.float32)
        self.activation_ = chosen(self.activation, "relu")
        width = chosen(self.n_components, int(np.clip(2 * vocabulary, 16, 256)))
        require_memory(2 * width * vocabulary, f"{width:,} topics over {vocabulary:,} words")

        rng = run.rng("weights")

        def small(*shape: int) -> np.ndarray:
            return 0.01 * rng.standard_normal(shape, np.float32)

        frequency = examples.weights @ examples["x"] / examples.weights.mean() + 0.5
        start = Topics(
            words=small(vocabulary, width),
            hidden_bias=np.zeros(width, np.float32),
            next_word=Dense(
                small(vocabulary, width), np.log(frequency / frequency.sum(), dtype="f")
            ),
            label=None
            if y is None
            else Dense(small(len(self.classes_), width), self._output_bias(y, np.ones(len(y)))),
        )
        objective = BagOfWords(
            self._model_reader(),
            float(
                chosen(
                    getattr(self, "generative_weight", 1.0), 0.15 / max(lengths.mean(), 1) ** 0.5
                )
            ),
            float(chosen(self.dropout, 0.1 if y is None else 0.5)),
        )
        affordable = 4e11 / (n_rows * vocabulary * width)
        plan = self._plan(
            n_epochs=int(np.clip(min(affordable, 700_000 / n_rows), 3, 200)),
            batch_size=64 if vocabulary < 10_000 else 256,
            rates=(0.003, 0.1 if y is not None else 0.1 / max(lengths.mean(), 1)),
            stop=given is not None,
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
            raise ValueError(f"vocabulary must name all {self.n_features_in_} columns.")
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
            raise ValueError("The model has no annotation words; fit it with n_annotations.")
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
            raise ValueError("Perplexity needs at least one document with words.")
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


@estimator
class SupDocNADEClassifier(Labelled, TopicModel):
    """A classifier of word counts or images, regularised by modelling the words too.

    It minimises −log p(y | x) − λ Σᵢ log p(xᵢ | x_<i).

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
