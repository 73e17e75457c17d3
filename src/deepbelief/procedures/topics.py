"""Fitting DocNADE and SupDocNADE to word counts, and scoring and drawing documents."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from deepbelief.coding.counts import random_part, shuffled_tokens
from deepbelief.core.autoregressive import docnade
from deepbelief.core.autoregressive.docnade import BagOfWords, DocumentEncoder, Tokens, Topics
from deepbelief.core.connections import Affine, Dense
from deepbelief.core.randomness import new_key
from deepbelief.procedures.holdout import hold_out
from deepbelief.procedures.settings import Given, Settings, resolve
from deepbelief.procedures.supervised.fine_tuning import output_bias
from deepbelief.rows.examples import Examples
from deepbelief.runtime.devices import cast, full_precision, require_memory
from deepbelief.runtime.mapping import block_size, padded
from deepbelief.training.loop import train
from deepbelief.training.run import Run

Model = tuple[DocumentEncoder, Topics]


@dataclass(frozen=True, kw_only=True)
class TopicSettings(Settings):
    activation: str
    dropout: float
    generative_weight: float


class FittedTopics(NamedTuple):
    model: Model
    settings: TopicSettings
    validation: Examples | None


def fit(given: Given, examples: Examples, validation: Examples | None, run: Run) -> FittedTopics:
    """Train on the sparse counts ``"x"``, and on any labels ``"y"``."""
    counts = examples["x"]
    (n_rows, vocabulary), labelled = counts.shape, "y" in examples.sources
    length = max(counts.sum(axis=1).mean(), 1)
    # The labels' validation loss rises long before their accuracy peaks. So by default a
    # classifier holds out only enough rows to calibrate on, and keeps its last state.
    by_default, fraction = (n_rows >= 2000, 0.04) if labelled else (True, 0.1)
    split = hold_out(given, examples, validation, run, by_default, fraction)
    width = given.get("n_components", int(np.clip(2 * vocabulary, 16, 256)))
    settings = resolve(
        TopicSettings,
        given,
        split,
        n_components=width,
        activation="relu",
        dropout=0.5 if labelled else 0.1,
        generative_weight=0.15 / length**0.5 if labelled else 1.0,
        n_epochs=int(np.clip(min(4e11 / (vocabulary * width), 700_000) / n_rows, 3, 200)),
        batch_size=64 if vocabulary < 10_000 else 256,
        rates=(0.01 if labelled and n_rows < 2000 else 0.003, 0.1 if labelled else 0.1 / length),
        stop=given.get("early_stopping", not labelled),
        weight_decay=0.0 if given["optimizer"] == "sgd" else 0.05,
    )
    if split.folds:  # Sparse copies, as a view would give dense rows.
        parts = np.delete(np.arange(n_rows), split.folds[0]), split.folds[0]
        examples, validation = (_copy(examples, index) for index in parts)
    documents = np.bincount(examples["x"].indices, minlength=vocabulary)
    idf = 1 + np.log((1 + len(examples)) / (1 + documents))
    encoder = DocumentEncoder(
        idf.astype(np.float32) if given["weighting"] == "tfidf" else None, settings.activation
    )
    trained = train(
        BagOfWords(encoder, settings.generative_weight, settings.dropout),
        _first_topics(examples, width, run.rng("weights")),
        partial(_with_context, examples),
        settings,
        run,
        validation=validation and _with_context(validation, run.rng("contexts")),
    )
    return FittedTopics((encoder, trained.params), settings, validation)


def _first_topics(examples: Examples, width: int, rng: np.random.Generator) -> Topics:
    """Small random weights, and biases that give the frequencies of words and classes."""
    counts = examples["x"]
    require_memory(2 * width * counts.shape[1], f"{width:,} topics over {counts.shape[1]:,} words")

    def small(count: int) -> np.ndarray:
        return 0.01 * rng.standard_normal((count, width), np.float32)

    frequency = examples.weights @ counts / examples.weights.mean() + 0.5
    words, biases = small(len(frequency)), [np.log(frequency / frequency.sum(), dtype="f")]
    biases += [output_bias(examples)] if "y" in examples.sources else []
    heads = (Affine(Dense(small(len(bias))), bias) for bias in biases)
    return Topics(words, np.zeros(width, np.float32), *heads)


def _copy(examples: Examples, index: np.ndarray) -> Examples:
    sources = {name: rows[index] for name, rows in examples.sources.items()}
    return Examples(sources, examples.weights[index])


def _with_context(examples: Examples, rng: np.random.Generator) -> Examples:
    return examples.with_sources(**examples.sources, context=random_part(examples["x"], rng))


def log_likelihoods(
    counts: sparse.csr_array, dtype: DTypeLike, model: Model, device: str
) -> np.ndarray:
    """Of each document's words, in an order that depends on the document alone."""
    size, parts = min(block_size(2**20, counts.shape[1]), 512), []
    with full_precision(device, dtype):
        model = jax.device_put(cast(model, dtype))
        for first in range(0, counts.shape[0], 1024):
            some = counts[first : first + 1024]
            tokens, logs = shuffled_tokens(some), [np.zeros(0)]
            sums = np.zeros(len(model[1].hidden_bias), dtype), np.zeros((), dtype)
            for start in range(0, len(tokens.word), size):
                window = Tokens(*(padded(part[start : start + size], size) for part in tokens))
                sums, each = docnade.token_log_probabilities(model, sums, window)
                logs.append(np.asarray(each))
            document = np.repeat(np.arange(some.shape[0]), some.sum(axis=1).astype(int))
            parts.append(
                np.bincount(document, np.concatenate(logs)[: len(document)], some.shape[0])
            )
    return np.concatenate(parts, dtype=np.float64)


def sample(model: Model, lengths: np.ndarray, rng: np.random.Generator, device: str) -> np.ndarray:
    """The counts of new documents of these lengths."""
    vocabulary, parts = len(model[1].words), []
    size = block_size(len(lengths), vocabulary)
    with full_precision(device):
        model = jax.device_put(model)
        for start in range(0, len(lengths), size):
            wanted = padded(lengths[start : start + size], size)
            counts = np.zeros((size, vocabulary), np.float32)
            for position in range(wanted.max()):
                is_open = (position < wanted).astype(np.float32)
                counts = docnade.draw_word(model, counts, is_open, new_key(rng))
            parts.append(np.asarray(counts))
    return np.concatenate(parts)[: len(lengths)].astype(np.int64)
