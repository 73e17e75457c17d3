"""One epoch's rows, shuffled and cut into chunks of batches."""

import math
from typing import Any

import numpy as np

from deepbelief.rows.views import BLOCK_CELLS, HELD_CELLS, Examples, gather
from deepbelief.runtime.replicas import Replicas

RUN_CELLS = 2**16
"""Large data is shuffled in runs of neighbouring rows with about this many cells."""

WINDOW_RUNS = 512
"""How many of those runs are mixed with each other, and so must be in memory together."""


def shuffled(n_rows: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """The row numbers in a random order. For large data, it is one that a disk can follow."""
    if n_rows * width <= HELD_CELLS:
        return rng.permutation(n_rows)
    run = max(1, RUN_CELLS // width)
    order = (rng.permutation(-(-n_rows // run))[:, None] * run + np.arange(run)).ravel()
    order = order[order < n_rows]
    # Windows of equal size, because a small last one would hold too few runs to mix.
    for window in np.array_split(order, max(1, n_rows // (run * WINDOW_RUNS))):
        rng.shuffle(window)
    return order


class Feed:
    """``n_steps`` batches of ``size`` rows, handed out up to ``capacity`` at a time."""

    def __init__(
        self, examples: Examples, batch_size: int, replicas: Replicas, rng: np.random.Generator
    ) -> None:
        self.examples, self.replicas = examples, replicas
        # Small data shares a few batch shapes, so that it shares compiled code too.
        size = min(batch_size, max(32, 1 << (len(examples) - 1).bit_length()))
        self.size = size + -size % replicas.count
        self.n_steps = -(-len(examples) // self.size)
        width = max(1, sum(math.prod(rows.shape[1:]) for rows in examples.sources.values()))
        most = 8 if self.n_steps <= 8 else 128
        self.capacity = int(np.clip(BLOCK_CELLS // (self.size * width), 1, most))
        # The last batch is filled up with rows of weight 0, and every other row has the same
        # divisor, so each counts equally.
        order = np.resize(shuffled(len(examples), width, rng), self.n_steps * self.size)
        divisor = examples.weights.mean() * min(self.size, len(examples))
        weights = (examples.weights[order] / divisor).astype(np.float32)
        weights[len(examples) :] = 0
        own = replicas.own_rows(self.size)
        self.order, self.weights = (x.reshape(-1, self.size)[:, own] for x in (order, weights))

    def batches(self, first: int, n_steps: int) -> dict[str, Any]:
        """Arrays of (capacity, size, …), of which the first ``n_steps`` are filled."""
        steps = np.arange(first, first + n_steps)
        parts = {
            name: gather(rows, self.order[steps], self.capacity)
            for name, rows in self.examples.sources.items()
        }
        parts["weight"] = gather(self.weights, steps, self.capacity)
        return {name: self.replicas.shared_out(part, self.size) for name, part in parts.items()}
