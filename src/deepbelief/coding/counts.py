"""Bags of words: checking counts, splitting them at random, and putting words in an order."""

import zlib

import numpy as np
from scipy import sparse

from deepbelief.coding.schema.columns import Columns
from deepbelief.core.autoregressive.docnade import Tokens
from deepbelief.messages import InputError
from deepbelief.rows.views import Cells, blocks

MAX_WORDS = 10_000_000
"""The longest document."""


def as_counts(cells: Cells, columns: Columns) -> sparse.csr_array:
    """The cells rounded to whole numbers, in a sparse matrix of its own."""
    for label, kind in zip(columns.labels, columns.kinds, strict=True):
        if kind not in ("number", "ignore"):
            raise InputError(
                f"Column {label!r} holds no counts; drop it, or count its words first."
            )
    if not sparse.issparse(cells):
        cells = sparse.vstack(
            [sparse.csr_array(cells[b].astype(np.float32)) for b in blocks(cells)]
        )
    counts = sparse.csr_array(cells, dtype=np.float32, copy=True)
    counts.sum_duplicates()
    for wrong, problem in (
        (np.isnan(counts.data), "Input X contains NaN"),
        (counts.data < 0, "Negative values in data"),
    ):
        if wrong.any():
            label = columns.labels[counts.indices[wrong.argmax()]]
            raise InputError(f"{problem} (column {label!r}), where the model needs word counts.")
    counts.data = np.round(counts.data)
    counts.eliminate_zeros()
    if counts.sum(axis=1).max() > MAX_WORDS:
        raise InputError(f"A row counts more than {MAX_WORDS:,} words, the limit for a document.")
    return counts


def random_part(counts: sparse.csr_array, rng: np.random.Generator) -> sparse.csr_array:
    """The words that come before a uniformly random position in a random order of each bag."""
    share = np.repeat(rng.random(counts.shape[0]), np.diff(counts.indptr))
    kept = rng.binomial(counts.data.astype(np.int64), share).astype(np.float32)
    return sparse.csr_array((kept, counts.indices, counts.indptr), shape=counts.shape)


def shuffled_tokens(counts: sparse.csr_array) -> Tokens:
    """All documents' words, each document in a random order that depends on its own words alone."""
    words, occurrences, firsts = [], [], []
    for start, end in zip(counts.indptr[:-1], counts.indptr[1:], strict=True):
        distinct = counts.indices[start:end].astype("<i4")
        times = counts.data[start:end].astype("<i4")
        rng = np.random.default_rng(zlib.crc32(distinct.tobytes() + times.tobytes()))
        word = rng.permutation(np.repeat(distinct, times))
        position, occurrence = np.arange(len(word)), np.empty(len(word), np.int32)
        before = np.repeat(times.cumsum() - times, times)
        occurrence[np.argsort(word, kind="stable")] = position - before + 1
        words.append(word)
        occurrences.append(occurrence)
        firsts.append(position == 0)
    return Tokens(*map(np.concatenate, (words, occurrences, firsts)))
