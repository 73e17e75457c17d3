"""The rows, shuffled for each epoch and cut into chunks of batches."""

from collections.abc import Callable

import numpy as np

from deepbelief.core.records import Batch
from deepbelief.rows.examples import Examples
from deepbelief.rows.views import BLOCK_CELLS, MEMORY_CELLS, gather
from deepbelief.runtime.replicas import Replicas

RUN_CELLS = 2**16
"""Large data is shuffled in runs of neighbouring rows with about this many cells."""

WINDOW_RUNS = 512
"""How many of those runs are mixed with each other, and so must be in memory together."""


def shuffled(n_rows: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """The row numbers in a random order. For large data, it is one that a disk can follow."""
    if n_rows * width <= MEMORY_CELLS:
        return rng.permutation(n_rows)
    run = max(1, RUN_CELLS // width)
    order = (rng.permutation(-(-n_rows // run))[:, None] * run + np.arange(run)).ravel()
    order = order[order < n_rows]
    # Windows of equal size, because a small last one would hold too few runs to mix.
    for window in np.array_split(order, max(1, n_rows // (run * WINDOW_RUNS))):
        rng.shuffle(window)
    return order


class Feed:
    """An epoch is ``n_steps`` batches of ``size`` rows, handed out up to ``capacity`` at a time.

    A chunk may go on into the next epoch, but ends after every ``unwatched`` of them.
    """

    def __init__(
        self, examples: Examples | Callable[[np.random.Generator], Examples], batch_size: int,
        replicas: Replicas, rng: Callable[[int], np.random.Generator], unwatched: int = 1,
    ) -> None:  # fmt: skip
        self.source, self.batch_size, self.replicas, self.rng = examples, batch_size, replicas, rng
        self.unwatched = 1 if callable(examples) else unwatched
        self._begin(0)

    def _begin(self, epoch: int) -> None:
        self.epoch, rng = epoch, self.rng(epoch)
        self.examples = examples = self.source(rng) if callable(self.source) else self.source
        # Small data shares a few batch shapes, so that it shares compiled code too.
        size = min(self.batch_size, max(32, 1 << (len(examples) - 1).bit_length()))
        self.size = size + -size % self.replicas.count
        self.n_steps = -(-len(examples) // self.size)
        most = 8 if self.n_steps * self.unwatched <= 8 else 128
        self.capacity = int(np.clip(BLOCK_CELLS // (self.size * examples.width), 1, most))
        # The last batch is filled up with rows of weight 0, and every other row has the same
        # divisor, so each counts equally.
        order = np.resize(shuffled(len(examples), examples.width, rng), self.n_steps * self.size)
        divisor = examples.weights.mean() * min(self.size, len(examples))
        weights = (examples.weights[order] / divisor).astype(np.float32)
        weights[len(examples) :] = 0
        own = self.replicas.own_rows(self.size)
        self.order, self.weights = (x.reshape(-1, self.size)[:, own] for x in (order, weights))

    def room(self, step: int) -> int:
        """The most batches that a chunk from this step may have."""
        period = self.n_steps * self.unwatched
        return min(self.capacity, period - step % period)

    def batches(self, step: int, count: int) -> Batch:
        """Arrays of (capacity, size, …), which start with ``count`` batches."""
        epochs, steps = np.divmod(np.arange(step, step + count), self.n_steps)
        order, weights = [], []
        for epoch in range(epochs[0], epochs[-1] + 1):
            if epoch != self.epoch:
                self._begin(epoch)
            order.append(self.order[steps[epochs == epoch]])
            weights.append(self.weights[steps[epochs == epoch]])
        parts = {
            name: gather(rows, np.concatenate(order), self.capacity)
            for name, rows in self.examples.sources.items()
        }
        parts["weight"] = gather(np.concatenate(weights), np.arange(count), self.capacity)
        return {name: self.replicas.sharded(part, self.size) for name, part in parts.items()}
