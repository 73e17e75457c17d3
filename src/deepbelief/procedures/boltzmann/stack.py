"""Pretraining a stack of layers: greedily, and then jointly."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from deepbelief.core.boltzmann import rbm
from deepbelief.core.boltzmann.contrastive import normalisable
from deepbelief.core.boltzmann.stack import JointPretraining
from deepbelief.core.connections import Skips, sources
from deepbelief.procedures import phases
from deepbelief.procedures.boltzmann.layer import FittedLayer, LayerTrainer
from deepbelief.procedures.holdout import Split, hold_out
from deepbelief.procedures.settings import Given, Role, Task
from deepbelief.rows.examples import Examples
from deepbelief.rows.storage import is_large
from deepbelief.rows.views import Computed, Rows, cached, subsample, take
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.loop import train
from deepbelief.training.monitor import discard
from deepbelief.training.run import Run

Group = tuple[int, ...]
"""Neighbouring layers that are pretrained jointly, from the lowest up."""


class _Activations:
    """The output of each layer of a stack on some rows, computed when first needed."""

    def __init__(self, rows: Examples, layers: list[FittedLayer], skips: Skips, run: Run) -> None:
        self.examples, self.layers, self.skips, self.device = rows, layers, skips, run.device
        self.outputs: dict[int, Rows] = {-1: rows["x"]}

    def output(self, index: int) -> Rows:
        if index not in self.outputs:
            machine = self.layers[index].machine
            rows = Computed(
                lambda x: map_rows(rbm.encode, machine, x, self.device),
                machine.hidden.width,
                self.input(index)["x"],
            )
            # Data that is streamed may have been left on disk for want of memory.
            self.outputs[index] = cached(rows, 1 / 8 if is_large(self.examples["x"].shape) else 1)
            needed = {low for low, _ in self.skips} | {-1, index}
            self.outputs = {i: rows for i, rows in self.outputs.items() if i in needed}
        return self.outputs[index]

    def input(self, index: int, side: tuple[int, ...] = ()) -> Examples:
        """A layer's input as ``"x"``, and the ``side`` layers' outputs under their numbers."""
        parts = [self.output(source) for source in sources(index, self.skips)]
        width = sum(part.shape[1] for part in parts)
        rows = parts[0] if len(parts) == 1 else Computed(lambda *p: np.hstack(p), width, *parts)
        return self.examples.with_sources(x=rows, **{str(i): self.output(i) for i in side})

    def forget(self, index: int) -> None:
        """Drop what depends on a layer that has changed."""
        self.outputs = {i: rows for i, rows in self.outputs.items() if i < index}


@dataclass(frozen=True)
class StackTrainer:
    """Layers from the bottom up. Above the first ``least_depth``, they are added while needed."""

    layers: list[LayerTrainer]
    least_depth: int
    skips: Skips
    groups: Callable[[int], list[Group]]  # of a stack of this depth
    given: Given

    def fit(self, task: Task, run: Run) -> tuple[list[FittedLayer], dict[str, float]]:
        """The layers, and the settings of joint pretraining. The task's role is the top layer's."""
        fitted: list[FittedLayer] = []
        task = self._held_out(task, run)
        rows = _Activations(task.examples, fitted, self.skips, run)
        validation = task.validation and _Activations(task.validation, fitted, self.skips, run)
        for index, trainer in enumerate(self.layers):
            units = [task.visible, *(layer.machine.hidden for layer in fitted)]
            below = [units[source + 1] for source in sources(index, self.skips)]
            role = task.role if index == len(self.layers) - 1 else Role.PRETRAINING
            inputs = rows.input(index), validation.input(index) if validation else None
            own, phase = (
                Task(sum(below[1:], below[0]), *inputs, role),
                run.child(phases.LAYER, index),
            )
            fitted.append(trainer.fit_within(own, phase))
            if self.least_depth <= len(fitted) < len(self.layers) and (
                _accuracy(fitted[-1].machine, own.examples["x"], run) >= self.given["grow_accuracy"]
            ):
                if role is not task.role:  # Only now is it known to be the top.
                    phase = replace(run.child(phases.TOP_LAYER, index), seed=phase.seed)
                    discard(fitted[-1].history)
                    fitted[-1] = trainer.fit_within(own._replace(role=task.role), phase)
                break
        joint = {}
        for turn, group in enumerate(self.groups(len(fitted))):
            phase = run.child(phases.JOINT, turn, group[0], group[-1])
            joint = self._fit_group(group, fitted, rows, validation or None, phase)
        return fitted, joint

    def _held_out(self, task: Task, run: Run) -> Task:
        """Rows that will judge the top layer or a group are kept from the lower layers too."""
        if len(self.layers) == 1:
            return task
        split = self.layers[-1].split(task, run)
        if self.groups(len(self.layers)) and not split.validated:
            split = hold_out({}, task.examples, None, run)
        examples, validation = split.fold()
        return task._replace(examples=examples, validation=validation)

    def _fit_group(
        self, group: Group, fitted: list[FittedLayer], rows: _Activations,
        validation: _Activations | None, run: Run,
    ) -> dict[str, float]:  # fmt: skip
        first, trainer, machine = group[0], self.layers[group[0]], fitted[group[0]].machine
        side = tuple({low for low, high in self.skips if low < first < high <= group[-1]})
        # A few rows cannot spare any, and must judge themselves.
        split = Split(rows.input(first, side), (validation or rows).input(first, side))
        objective = JointPretraining(
            lowest=machine,
            upper=tuple(fitted[index].machine for index in group[1:]),
            denoising=trainer.denoising(machine),
            max_log_precision=-math.log(trainer.given.get("min_variance", 1.0)),
            first=first,
            skips=self.skips,
            stochastic=tuple(self.layers[index].stochastic for index in group[1:]),
        )
        own = trainer.settings(machine.visible, split, Role.PRETRAINING)
        # A layer whose rate had already fallen to zero would be thrown off by its full rate.
        rate = own.learning_rate / (10 if own.schedule == "cosine" else 1)
        rate = float(self.given.get("joint_learning_rate", rate))
        n_epochs = int(self.given.get("joint_epochs", max(1, own.n_epochs // 2)))
        plan = replace(own, n_epochs=n_epochs, learning_rate=rate, schedule="constant")
        plan = replace(plan, early_stopping=True, patience=1, tolerance=1e-3, measure_every=1)
        examples, held_out = split.fold()
        layer = train(objective, machine.layer, examples, plan, run, validation=held_out).params
        fitted[first] = fitted[first]._replace(machine=normalisable(replace(machine, layer=layer)))
        for activations in filter(None, (rows, validation)):
            activations.forget(first)
        return {"joint_epochs": n_epochs, "joint_learning_rate": rate}


def _accuracy(machine: rbm.Machine, rows: Rows, run: Run) -> float:
    """1 − the mean squared error a unit of the layer's reconstructions."""
    sample = take(rows, subsample(rows.shape[0], 5000))
    hidden = map_rows(rbm.encode, machine, sample, run.device)
    return 1 - float(np.nanmean((map_rows(rbm.decode, machine, hidden, run.device) - sample) ** 2))
