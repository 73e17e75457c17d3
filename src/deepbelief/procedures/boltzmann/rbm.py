"""Fitting a restricted Boltzmann machine."""

import math
from dataclasses import dataclass, replace
from functools import partial

import jax
import numpy as np

from deepbelief.core.boltzmann import annealing, rbm, samplers
from deepbelief.core.boltzmann.contrastive import Carry, Centred, Contrastive, normalisable
from deepbelief.core.boltzmann.rbm import Machine
from deepbelief.core.randomness import new_key
from deepbelief.core.records import with_leaves
from deepbelief.core.units import Units
from deepbelief.messages import InputError
from deepbelief.procedures import phases
from deepbelief.procedures.boltzmann import layer
from deepbelief.procedures.boltzmann.layer import FittedLayer, LayerTrainer
from deepbelief.procedures.holdout import Split, hold_out
from deepbelief.procedures.settings import Role, Settings, Task, resolve
from deepbelief.rows.examples import Examples
from deepbelief.rows.views import has_missing, subsample, take
from deepbelief.runtime import compiled
from deepbelief.runtime.devices import full_precision
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.loop import train
from deepbelief.training.run import Run

N_CHAINS = 128
"""The chains that estimate log Z, unless the user says otherwise."""


@dataclass(frozen=True, kw_only=True)
class RBMSettings(Settings):
    hidden: str
    sampler: str
    gibbs_steps: int
    n_temperatures: int
    centered: bool
    sparsity_target: float | None
    sparsity_weight: float
    min_variance: float

    @property
    def negative_phase(self) -> samplers.Sampler:
        return {
            "cd": samplers.ContrastiveDivergence(self.gibbs_steps),
            "pcd": samplers.PersistentChains(self.gibbs_steps),
            "pt": samplers.ParallelTempering(self.gibbs_steps, self.n_temperatures),
        }[self.sampler]


def default_width(visible: Units, n_rows: int) -> int:
    return int(np.clip(min(4 * visible.width, max(n_rows // 8, 100)), 16, 500))


@dataclass(frozen=True)
class RBMTrainer(LayerTrainer):
    init: LayerTrainer | None = None  # trained first, to give the starting weights

    stochastic = True

    def settings(self, visible: Units, split: Split, role: Role) -> RBMSettings:
        given, n_rows = self.for_role(role), len(split.fold()[0])
        sgd, width = given["optimizer"] == "sgd", default_width(visible, n_rows)
        width = self.init.given.get("n_components", width) if self.init else width
        settings = partial(resolve, RBMSettings, given, split, n_components=width, centered=not sgd)
        if role is Role.PRETRAINING:
            return settings(
                sampler="cd",
                gibbs_steps=1,
                n_epochs=layer.pretraining_epochs(n_rows),
                batch_size=32 if n_rows < 10_000 else 128,
                rates=(0.01 if n_rows < 10_000 else 0.003, 0.05),
                stop=given.get("early_stopping", False),
            )
        # Plain chains can miss a spurious mode that holds most of the mass. Tempering finds it,
        # but in a wide model its rungs are too far apart to exchange states.
        sampler = given.get("sampler", "pt" if visible.width <= 64 else "pcd")
        # On few rows, large weights grow spurious modes that the chains never visit.
        l2 = min(max(1 / n_rows, 1e4 / n_rows**2), 5e-3)
        return settings(
            sampler=sampler,
            gibbs_steps=1 if sampler == "pt" else 10,
            n_epochs=int(np.clip(3_000_000 // n_rows, 3, 400)),
            batch_size=100,
            rates=(0.002 if role is Role.PARTIAL else 0.005, 0.05),
            l2=0.0 if role is Role.PARTIAL or sgd else l2,
            patience_share=0.5,
            n_measurements=20,
        )

    def split(self, task: Task, run: Run) -> Split:
        given, enough = self.for_role(task.role), len(task.examples) >= 200
        by_default = task.role is not Role.PRETRAINING and "n_epochs" not in given and enough
        return hold_out(given, task.examples, task.validation, run, by_default)

    def fit(self, task: Task, run: Run) -> FittedLayer:
        split, pretraining = self.split(task, run), task.role is Role.PRETRAINING
        settings, (rows, validation) = self.settings(task.visible, split, task.role), split.fold()
        task = task._replace(examples=rows, validation=validation)
        start, init = (task.start, None) if task.start else self._start(task, settings, run)
        objective = _objective(start, settings, rows, run)
        h = _hidden_means(start, rows, min(settings.batch_size, 256), run)
        likelihood = validation and partial(_quick_loss, objective, validation, run)
        result = train(
            objective,
            objective.centre(start.layer, h.mean(0)),
            rows,
            settings,
            run,
            validation=validation if pretraining else likelihood,
            carry=Carry(objective.sampler.start(h), h.mean(0)),
            continuation=task.continuation,
        )
        machine = normalisable(objective.machine(result.params))
        chains = None if pretraining else _chains_near(machine, rows, run)
        history = [*(init.history if init else ()), *result.history]
        return FittedLayer(machine, settings, history, result.continuation, chains, init)

    def _start(self, task: Task, to: RBMSettings, run: Run) -> tuple[Machine, FittedLayer | None]:
        width = to.n_components
        if self.init is not None:
            given = {"n_components": width, **self.init.given}
            if given["n_components"] != width:
                raise InputError(
                    f"The RBM has {width} hidden units but its init has {given['n_components']}."
                )
            task = task._replace(role=Role.PRETRAINING, continuation=None)
            init = replace(self.init, given=given).fit_within(
                task, run.child(phases.INITIALISATION)
            )
            return replace(init.machine, hidden=Units.of(to.hidden, width)), init
        machine = layer.random_machine(task, to.hidden, width, 0.01, run)
        if self.given["init"] == "uniform":
            *leaves, log_precision = jax.tree.leaves(machine.layer)
            drawn = [run.rng("uniform", i).random(p.shape, "f") for i, p in enumerate(leaves)]
            machine = replace(machine, layer=with_leaves(machine.layer, [*drawn, log_precision]))
        return machine, None


def _objective(machine: Machine, settings: RBMSettings, rows: Examples, run: Run) -> Contrastive:
    offset = None
    if settings.centered:
        with full_precision(run.device):
            offset = np.asarray(rbm.base_mean(machine)) * ~machine.visible.mask("gaussian")
    return Contrastive(
        base_field=machine.base_field,
        visible_offset=offset,
        max_log_precision=-math.log(settings.min_variance),
        sparsity_target=settings.sparsity_target,
        sparsity_weight=settings.sparsity_weight,
        visible=machine.visible,
        hidden=machine.hidden,
        sampler=settings.negative_phase,
        missing=has_missing(rows["x"]),
    )


def _hidden_means(machine: Machine, examples: Examples, count: int, run: Run) -> np.ndarray:
    share = examples.weights / examples.weights.sum()
    rows = take(examples["x"], run.rng("chains").choice(len(examples), count, p=share))
    return map_rows(rbm.encode, machine, rows, run.device)


def _chains_near(machine: Machine, examples: Examples, run: Run) -> np.ndarray:
    """Hidden states in the modes that hold the data, from which to anneal in reverse.

    They are a few Gibbs steps away from the rows, which the model must not carry around.
    """
    start = _hidden_means(machine, examples, N_CHAINS, run)
    with full_precision(run.device):
        return np.asarray(annealing.run_gibbs(machine, new_key(run.rng("away")), start, 5).hidden)


def _quick_loss(objective: Contrastive, rows: Examples, run: Run, params: Centred) -> dict:
    """Minus the mean log-likelihood, with a short annealing and the same draws each time."""
    machine, some = normalisable(objective.machine(params)), rows.select(subsample(len(rows), 5000))
    model, x = (machine, new_key(0)), take(some["x"], slice(None))
    energy = map_rows(annealing.quick_free_energy, model, x, run.device)
    with compiled.bounded():
        log_partition, _ = annealing.forward_estimate(machine, run.rng("annealing"), 64, 500)
    return {"loss": float(np.average(energy, weights=some.weights)) + log_partition}
