"""DocNADE and SupDocNADE: each word of a bag given the words before it, and the bag's class.

The hidden layer is g(c + φ(counts so far)·W). In the papers φ is the counts themselves. Any other
function of them keeps the model normalised; ours is square-rooted tf-idf of unit length, which
makes documents of very different lengths comparable.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax, random
from jaxtyping import Float

from deepbelief.core.connections import ACTIVATIONS, Affine
from deepbelief.core.objective import Objective
from deepbelief.core.records import Batch, Hidden, Key, PerRow, Tensor, record, static

_LENGTH = 4.0
"""The length of φ, at which Adam's usual rates suit the word vectors."""


class Topics(NamedTuple):
    """The parameters."""

    words: Float[Tensor, "vocabulary hidden"]
    hidden_bias: Float[Tensor, " hidden"]
    next_word: Affine
    label: Affine | None = None


@record
class DocumentEncoder:
    """From counts to the hidden layer."""

    idf: Tensor | None  # None for plain counts
    activation: str = static()

    def value(self, count: Tensor, word: Tensor | slice = slice(None)) -> Tensor:
        """A word's entry in φ, before φ is scaled to its length."""
        return count if self.idf is None else jnp.sqrt(count) * self.idf[word]

    def activate(self, topics: Topics, total: Tensor, squares: Tensor) -> Array:
        """The hidden layer, from Σ value × word vector and Σ value²."""
        if self.idf is not None:
            total *= _LENGTH * lax.rsqrt(jnp.maximum(squares, 1e-12))[..., None]
        return ACTIVATIONS[self.activation](total + topics.hidden_bias)

    def hidden(self, topics: Topics, counts: Array) -> Array:
        values = self.value(counts)
        return self.activate(topics, values @ topics.words, (values**2).sum(-1))


@jax.jit
def hidden(model: tuple[DocumentEncoder, Topics], counts: Array) -> Array:
    return model[0].hidden(model[1], counts)


@jax.jit
def class_logits(model: tuple[DocumentEncoder, Topics], counts: Array) -> Tensor:
    assert model[1].label is not None
    return model[1].label(hidden(model, counts))


@jax.jit
def next_word_logits(model: tuple[DocumentEncoder, Topics], counts: Array) -> Tensor:
    return model[1].next_word(hidden(model, counts))


@jax.jit
def draw_word(
    model: tuple[DocumentEncoder, Topics], counts: Array, open_: Array, key: Key
) -> Array:
    """The counts with one more word in each document that is still open."""
    word = random.categorical(key, next_word_logits(model, counts))
    return counts.at[jnp.arange(len(counts)), word].add(open_)


class Tokens(NamedTuple):
    """A stretch of the words of consecutive documents."""

    word: Tensor
    occurrence: Tensor  # 1 for a word's first in its document
    is_first: Tensor  # the document's first word


@jax.jit
def token_log_probabilities(
    model: tuple[DocumentEncoder, Topics], sums: tuple[Array, Array], tokens: Tokens
) -> tuple[tuple[Array, Array], Array]:
    """Each word's log-probability given those before it; ``sums`` carries over to the next call."""
    encoder, topics = model
    count = tokens.occurrence.astype(topics.words.dtype)
    after, before = encoder.value(count, tokens.word), encoder.value(count - 1, tokens.word)

    def add(sums: tuple[Array, Array], token: tuple) -> tuple[tuple, tuple]:
        is_first, vector, square = token
        total, squares = (jnp.where(is_first, 0, part) for part in sums)
        return (total + vector, squares + square), (total, squares)

    vectors = (after - before)[:, None] * topics.words[tokens.word]
    sums, so_far = lax.scan(add, sums, (tokens.is_first, vectors, after**2 - before**2))
    logits = topics.next_word(encoder.activate(topics, *so_far))
    return sums, -optax.softmax_cross_entropy_with_integer_labels(logits, tokens.word)


@record
class BagOfWords(Objective[Topics, None]):
    """−log p(y | x) − λ Σᵢ log p(xᵢ | x_<i), or without labels the sum alone.

    A batch has the counts ``"x"`` and a random part of them, ``"context"``, whose size is uniform
    on 0 … n. Scoring all other words on that one context estimates the sum, averaged over word
    orders, without bias and with one softmax a document (Zheng, Zhang and Larochelle, 2016).
    """

    encoder: DocumentEncoder
    generative_weight: float
    dropout: float

    def _word_loss(self, topics: Topics, h: Hidden, batch: Batch) -> Array:
        rest = batch["x"] - batch["context"]
        loss = -(rest * jax.nn.log_softmax(topics.next_word(h))).sum(-1)
        return loss * (batch["x"].sum(-1) + 1) / jnp.maximum(rest.sum(-1), 1)

    def weights(self, params: Topics) -> list[Tensor]:
        return [params.words, *super().weights(params)]

    def measure(self, params: Topics, batch: Batch, key: Key) -> dict[str, PerRow]:
        if params.label is None:
            h = self.encoder.hidden(params, batch["context"])
            return {"loss": self._word_loss(params, h, batch)}
        logits = class_logits((self.encoder, params), batch["x"])
        loss = optax.softmax_cross_entropy_with_integer_labels(logits, batch["y"])
        return {"loss": loss, "error": (logits.argmax(-1) != batch["y"]).astype(loss.dtype)}

    def training_loss(self, params: Topics, batch: Batch, key: Key) -> Array:
        def thinned(counts: Array, index: int) -> Array:
            h = self.encoder.hidden(params, counts)
            kept = random.uniform(random.fold_in(key, index), h.shape) >= self.dropout
            return h * kept / (1 - self.dropout)

        loss = self._word_loss(params, thinned(batch["context"], 0), batch)
        if params.label is not None:
            logits = params.label(thinned(batch["x"], 1))
            label_loss = optax.softmax_cross_entropy_with_integer_labels(logits, batch["y"])
            loss = label_loss + self.generative_weight * loss
        return batch["weight"] @ loss
