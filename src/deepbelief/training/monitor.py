"""Watching a phase of training: its curves, its best state, and divergence."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from deepbelief.core.objective import Batch, Objective
from deepbelief.core.randomness import new_key
from deepbelief.core.records import Tree, aligned_copy, wide_jit
from deepbelief.messages import InputError
from deepbelief.rows.views import Examples, take
from deepbelief.runtime import compiled
from deepbelief.runtime.mapping import block_size, padded
from deepbelief.training.update import Plan


class DivergenceError(InputError):
    """Training made the model worse without bound."""


@wide_jit
def _totals(objective: Objective, params: Tree, batch: Batch, key: jax.Array) -> dict[str, Any]:
    figures = objective.measure(params, batch, key)
    weight = batch["weight"]
    return {name: weight @ jax.numpy.where(weight > 0, rows, 0) for name, rows in figures.items()}


def measurer(objective: Objective, examples: Examples) -> Callable[[Tree], dict[str, float]]:
    """A function from parameters to the objective's mean figures on these rows."""
    width = sum(math.prod(rows.shape[1:]) for rows in examples.sources.values())
    size = min(block_size(256, width), objective.measured_rows)
    sources = {
        **examples.sources,
        "weight": (examples.weights / examples.weights.sum()).astype("f"),
    }
    starts = range(0, len(examples), size)

    def block(start: int) -> tuple[Batch, jax.Array]:
        rows = slice(start, start + size)
        batch = {name: padded(take(source, rows), size) for name, source in sources.items()}
        return jax.device_put(batch), new_key(start)

    kept = [block(start) for start in starts] if len(examples) * width <= 2**24 else None

    def totals(params: Tree, batch: Batch, key: jax.Array) -> dict[str, Any]:
        with compiled.bounded():
            return jax.device_get(_totals(objective, params, batch, key))

    def measure(params: Tree) -> dict[str, float]:
        parts = [totals(params, *part) for part in kept or map(block, starts)]
        return {name: sum(float(part[name]) for part in parts) for name in parts[0]}

    return measure


@dataclass
class Monitor:
    """The record of a phase so far. Every field is plain, so that a checkpoint can hold it."""

    reference: float  # the loss at the start, or with all parameters zero if that is worse
    history: list[dict[str, Any]] = field(default_factory=list)
    best: list[np.ndarray] | None = None
    best_loss: float = math.inf
    best_epoch: int = 0
    improved_epoch: int = 0

    def observe(self, entry: dict[str, Any], params: Tree, plan: Plan) -> bool:
        """Take in an epoch's figures, and say whether to stop."""
        self.history.append(entry)
        loss = entry.get("validation_loss")
        if plan.patience is None or loss is None:
            self.best_epoch = entry["epoch"]
            return False
        if self.best is None or loss < self.best_loss - plan.tolerance * abs(self.best_loss):
            self.improved_epoch = entry["epoch"]
        if self.best is None or loss < self.best_loss:
            self.best = [aligned_copy(leaf) for leaf in jax.tree.leaves(params)]
            self.best_loss, self.best_epoch = loss, entry["epoch"]
        return entry["epoch"] - self.improved_epoch >= plan.patience

    def check(self, loss: float, params: Tree, plan: Plan, phase: str, slack: float) -> None:
        """Raise if the loss is above the reference by more than ``slack`` times its size.

        Bounded units hide a runaway behind a finite loss, so the weights are watched too. Inputs
        are coded to order 1, and no useful model has weights whose typical size is in the tens.
        """
        weights = [np.asarray(leaf) for leaf in jax.tree.leaves(params) if leaf.ndim > 1]
        typical = max((np.abs(w.ravel()[::7]).mean() for w in weights if w.size), default=0.0)
        if loss <= self.reference + slack * max(abs(self.reference), 0.5) and typical < 10:
            return
        rate = f"learning_rate={plan.learning_rate:g} (try {plan.learning_rate / 10:g})"
        raise DivergenceError(
            f"Training diverged in {phase} (the loss went from {self.reference:.3g} to {loss:.3g}, "
            f"and a typical weight is {typical:.3g}): lower "
            f"{rate if isinstance(plan.optimizer, str) else 'the learning rate of the optimizer'}."
        )
