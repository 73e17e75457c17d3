"""What fitting any one layer has in common, alone or in a stack."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from deepbelief.core.boltzmann.autoencoder import Denoising
from deepbelief.core.boltzmann.rbm import Layer, Machine
from deepbelief.core.connections import Dense
from deepbelief.core.units import Units
from deepbelief.persistence import archive
from deepbelief.procedures.holdout import Split, hold_out
from deepbelief.procedures.settings import Given, Role, Settings, Task, shared_seed
from deepbelief.rows.views import blocks, take
from deepbelief.runtime.devices import require_memory
from deepbelief.training.loop import Continuation
from deepbelief.training.run import Run, fit_fingerprint


class FittedLayer(NamedTuple):
    machine: Machine
    settings: Settings
    history: list[dict[str, Any]]
    continuation: Continuation | None
    chains: np.ndarray | None = None  # hidden states in the data's modes
    init: FittedLayer | None = None


@dataclass(frozen=True)
class LayerTrainer(ABC):
    """A kind of layer, with the parameters that the user gave it."""

    given: Given
    identity: dict[str, Any]  # the parameters that tell its checkpoint from another's

    stochastic: ClassVar[bool]
    """Whether it samples its units, or passes on their means."""

    @abstractmethod
    def settings(self, visible: Units, split: Split, role: Role) -> Settings: ...

    def split(self, task: Task, run: Run) -> Split:
        """The rows that it would hold out."""
        return hold_out(self.for_role(task.role), task.examples, task.validation, run, False)

    @abstractmethod
    def fit(self, task: Task, run: Run) -> FittedLayer: ...

    def denoising(self, machine: Machine) -> Denoising | None:
        """Its loss in joint pretraining, if it follows one and not contrastive divergence."""
        return None

    def fit_within(self, task: Task, outer: Run) -> FittedLayer:
        """Fit as part of a larger model, whose seed, devices and checkpoint yield to its own."""
        given, run = self.given, outer
        if given["random_state"] is not None:
            run = replace(run, seed=shared_seed(given["random_state"]))
        n_devices = run.n_devices if given["n_devices"] == 1 else given["n_devices"]
        device, verbose = given.get("device", run.device), bool(given["verbose"]) or run.verbose
        run = replace(run, device=device, n_devices=n_devices, verbose=verbose)
        if given["checkpoint"] is not None:
            rows, weights = task.examples["x"], task.examples.weights
            data = [archive.fingerprint(take(rows, block)) for block in blocks(rows)]
            fingerprint = fit_fingerprint(self.identity, given.get("n_components"), data, weights)
            run = run.with_checkpoint(given["checkpoint"], fingerprint)
        return self.fit(task, run)

    def for_role(self, role: Role) -> Given:
        one_pass = {"n_epochs": 1, "schedule": "constant", "early_stopping": False}
        return {**self.given, **one_pass} if role is Role.PARTIAL else self.given


def random_machine(task: Task, kind: str, width: int, deviation: float, run: Run) -> Machine:
    """Small random weights, and the data's own visible biases."""
    visible, examples = task.visible, task.examples
    require_memory(width * visible.width, f"A layer of {visible.width:,} × {width:,} weights")
    weights = Dense(run.rng("weights").standard_normal((width, visible.width), "f") * deviation)
    base_field = visible.field_for(examples.mean("x"), len(examples))
    layer = Layer(weights, np.zeros(width, "f"), base_field, np.zeros(visible.width, "f"))
    return Machine(layer, base_field, visible, Units.of(kind, width))


def pretraining_epochs(n_rows: int) -> int:
    """Enough passes for useful features, and no more."""
    return int(np.clip(round(3 * (60_000 / n_rows) ** 0.5), 1, 20))
