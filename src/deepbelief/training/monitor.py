"""Watching a phase of training: its curves, its best state, and divergence."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from deepbelief.core.objective import Objective
from deepbelief.core.randomness import new_key
from deepbelief.core.records import Batch, Key, host_leaves, wide_jit
from deepbelief.messages import InputError
from deepbelief.rows.examples import Examples
from deepbelief.rows.views import subsample, take
from deepbelief.runtime import cluster, compiled
from deepbelief.runtime.mapping import block_size, padded
from deepbelief.training.run import Run
from deepbelief.training.update import Plan

PROBE_ROWS = 256
"""The training curve is measured on a fixed sample of this many rows."""

_LAST_SLACK = 0.25

type Validator[Params] = Callable[[Params], dict[str, float]]


class DivergenceError(InputError):
    """Training made the model worse without bound."""


@wide_jit
def _totals(objective: Objective, params: object, batch: Batch, key: Key) -> dict[str, jax.Array]:
    figures = objective.measure(params, batch, key)
    weight = batch["weight"]
    return {name: weight @ jnp.where(weight > 0, rows, 0) for name, rows in figures.items()}


def _validator[Params](objective: Objective[Params, Any], examples: Examples) -> Validator[Params]:
    """A function from parameters to the objective's mean figures on these rows."""
    size = min(block_size(256, examples.width), objective.measured_rows)
    weights = (examples.weights / examples.weights.sum()).astype(np.float32)
    sources = {**examples.sources, "weight": weights}
    starts = range(0, len(examples), size)

    def block(start: int) -> tuple[Batch, Key]:
        rows = slice(start, start + size)
        batch = {name: padded(take(source, rows), size) for name, source in sources.items()}
        return jax.device_put(batch), new_key(start)

    kept = [block(start) for start in starts] if len(examples) * examples.width <= 2**24 else None

    def totals(params: Params, batch: Batch, key: Key) -> dict[str, Any]:
        with compiled.bounded():
            return jax.device_get(_totals(objective, params, batch, key))

    def measure(params: Params) -> dict[str, float]:
        parts = [totals(params, *part) for part in kept or map(block, starts)]
        return {name: sum(float(part[name]) for part in parts) for name in parts[0]}

    return measure


@dataclass
class Curve:
    """The record of a phase so far. Every field is plain, so that a checkpoint can hold it."""

    reference: float = math.inf  # the loss at the start, or with zero parameters if that is worse
    history: list[dict[str, Any]] = field(default_factory=list)
    best: list[np.ndarray] | None = None
    best_loss: float = math.inf
    best_epoch: int = 0
    improved_epoch: int = 0

    def snapshot(self) -> dict[str, Any]:
        return vars(self) | {"history": list(self.history)}

    def entries(self) -> list[dict[str, Any]]:
        return [entry | {"kept": entry["epoch"] == self.best_epoch} for entry in self.history]

    def remark(self) -> str:
        """The latest figure, for a progress bar."""
        entry = self.history[-1]
        key = next(key for key in ("validation_error", "validation_loss", "loss") if key in entry)
        value = format(entry[key], ".2%" if "error" in key else ".4g")
        return f"epoch {entry['epoch']}, {key.replace('_', ' ')} {value}"


def discard(history: list[dict[str, Any]]) -> None:
    """Note that no state of a finished phase became the model."""
    for entry in history:
        entry["kept"] = False


class Monitor[Params]:
    """Measures the parameters after an epoch, keeps the best, and says when to stop."""

    def __init__(
        self, objective: Objective[Params, Any], plan: Plan, run: Run, probe: Examples,
        validation: Examples | Validator[Params] | None,
    ) -> None:  # fmt: skip
        self.objective, self.plan, self.run, self.curve = objective, plan, run, Curve()
        self.measure = _validator(objective, probe.select(subsample(len(probe), PROBE_ROWS)))
        if isinstance(validation, Examples):
            validation = _validator(objective, validation)
        self.validate = validation

    def begin(self, params: Params) -> None:
        zeros = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), params)
        figures = self.measure(params)
        self.curve.reference = max(figures["loss"], self.measure(zeros)["loss"])
        self.observe(0, params, figures)

    def observe(self, epoch: int, params: Params, figures: dict[str, float] | None = None) -> bool:
        """Record an epoch, and say whether to stop."""
        plan, curve, figures = self.plan, self.curve, figures or self.measure(params)
        # Training may pass through bad states, but must not end worse than knowing nothing.
        slack = _LAST_SLACK if epoch == plan.n_epochs else self.objective.tolerated_rise
        self._check(figures["loss"], params, slack)
        if self.validate is not None:
            figures |= {f"validation_{key}": value for key, value in self.validate(params).items()}
        figures = cluster.broadcast(figures)
        names = {"phase": self.run.label, "stage": self.run.stage, "epoch": epoch}
        curve.history.append(names | figures)
        if not plan.early_stopping:
            curve.best_epoch = epoch
            return False
        loss = figures["validation_loss"]
        if curve.best is None or loss < curve.best_loss - plan.tolerance * abs(curve.best_loss):
            curve.improved_epoch = epoch
        if curve.best is None or loss < curve.best_loss:
            curve.best, curve.best_loss, curve.best_epoch = host_leaves(params), loss, epoch
        stop = epoch - curve.improved_epoch >= plan.patience
        if stop and not curve.best_epoch:  # Going back to the start would hide the divergence.
            self._check(figures["loss"], params, _LAST_SLACK)
        return stop

    def _check(self, loss: float, params: Params, slack: float) -> None:
        """Raise if the loss is above the reference by more than ``slack`` times its size.

        Bounded units hide a runaway behind a finite loss, so the weights are watched too. Inputs
        are coded to order 1, and no useful model has weights whose typical size is in the tens.
        """
        plan, reference = self.plan, self.curve.reference
        weights = map(np.asarray, self.objective.weights(params))
        typical = max((np.abs(w.ravel()[::7]).mean() for w in weights if w.size), default=0.0)
        if loss <= reference + slack * max(abs(reference), 0.5) and typical < 10:
            return
        rate = f"learning_rate={plan.learning_rate:g} (try {plan.learning_rate / 10:g})"
        raise DivergenceError(
            f"Training diverged in {self.run.label} (the loss went from {reference:.3g} to "
            f"{loss:.3g}, and a typical weight is {typical:.3g}): lower "
            f"{rate if isinstance(plan.optimizer, str) else 'the learning rate of the optimizer'}."
        )
