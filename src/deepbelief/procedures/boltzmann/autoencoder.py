"""Fitting a denoising autoencoder."""

import numpy as np

from deepbelief.core.boltzmann.autoencoder import Denoising
from deepbelief.core.boltzmann.rbm import Machine
from deepbelief.core.units import Units
from deepbelief.procedures.boltzmann import layer
from deepbelief.procedures.boltzmann.layer import FittedLayer
from deepbelief.procedures.holdout import Split
from deepbelief.procedures.settings import Role, Settings, Task, resolve
from deepbelief.training.loop import train
from deepbelief.training.run import Run


class AutoencoderTrainer(layer.LayerTrainer):
    stochastic = False

    def settings(self, visible: Units, split: Split, role: Role) -> Settings:
        n_rows, partial = len(split.fold()[0]), role is Role.PARTIAL
        return resolve(
            Settings,
            self.for_role(role),
            split,
            n_components=np.clip(2 * visible.width, 16, 256),
            n_epochs=layer.pretraining_epochs(n_rows) * (1 if role is Role.PRETRAINING else 10),
            batch_size=32 if n_rows < 10_000 and not partial else 128,
            rates=(0.003 if partial else 0.01, 0.5),
        )

    def denoising(self, machine: Machine) -> Denoising:
        given, units = self.given, (machine.visible, machine.hidden)
        penalty = given["sparsity_target"], float(given["sparsity_weight"])
        corruption = float(given["corruption"])
        return Denoising(machine.base_field, corruption, *penalty, *units, given["noise"])

    def fit(self, task: Task, run: Run) -> FittedLayer:
        split = self.split(task, run)
        settings, (rows, validation) = self.settings(task.visible, split, task.role), split.fold()
        task, width = task._replace(examples=rows), settings.n_components
        deviation = task.visible.width**-0.5
        start = task.start or layer.random_machine(task, "bernoulli", width, deviation, run)
        objective, more = self.denoising(start), task.continuation
        result = train(
            objective, start.layer, rows, settings, run, validation=validation, continuation=more
        )
        machine = objective.machine(result.params)
        return FittedLayer(machine, settings, result.history, result.continuation)
