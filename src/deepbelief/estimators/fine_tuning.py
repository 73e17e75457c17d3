"""Turning a pretrained stack into networks, and training them on labelled rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deepbelief.core import network
from deepbelief.core.network import Dense, Ensemble, FineTuning, Layers
from deepbelief.core.rbm import Machine
from deepbelief.core.stack import Skips, sources
from deepbelief.training.devices import map_rows, require_memory
from deepbelief.training.loop import train
from deepbelief.training.rows import Examples, Rows, Selected, spread, take
from deepbelief.training.run import Run
from deepbelief.training.update import Plan

_SHRINK = 0.25
"""A sigmoid's slope at 0: weights scaled by it give rectifiers about the same response."""


def pretrained_layer(machine: Machine, activation: str) -> Dense:
    """A layer of the stack as a layer of the network; for sigmoid units, exactly."""
    layer = machine.layer
    scale = 1.0 if activation == "sigmoid" or machine.hidden.unbounded().any() else _SHRINK
    return Dense(scale * layer.weights * np.exp(layer.log_precision), scale * layer.hidden_bias)


def random_layers(
    n_inputs: int, widths: list[int], skips: Skips, activation: str, rng: np.random.Generator
) -> list[Dense]:
    """Hidden layers whose sums start with a spread that suits their units."""
    size, layers = dict(enumerate(widths)) | {-1: n_inputs}, []
    for index, width in enumerate(widths):
        fan_in = sum(size[source] for source in sources(index, skips))
        require_memory(width * fan_in, f"A layer of {fan_in:,} × {width:,} weights")
        variance = 32 / (fan_in + width) if activation == "sigmoid" else 1 / fan_in
        weights = rng.standard_normal((width, fan_in), np.float32) * variance**0.5
        layers.append(Dense(weights, np.zeros(width, np.float32)))
    return layers


class Member(NamedTuple):
    """A trained network."""

    layers: Layers
    held_out: tuple[np.ndarray, ...]  # outputs, targets and weights of any validation rows


@dataclass(frozen=True)
class Tuner:
    """Everything that the networks of one model have in common."""

    objective: FineTuning
    plan: Plan
    output_bias: np.ndarray
    batch_norm: bool
    unlabelled: Rows | None

    def _start(self, hidden: list[Dense], rng: np.random.Generator) -> Layers:
        if self.batch_norm:
            hidden = [Dense(w, np.zeros_like(b), np.ones_like(b)) for w, b, _ in hidden]
        width = len(hidden[-1].bias)
        weights = rng.standard_normal((len(self.output_bias), width), np.float32) * 0.3 / width**0.5
        return (*hidden, Dense(weights, self.output_bias))

    def _paired(self, labelled: Examples, rng: np.random.Generator) -> Examples:
        """An epoch over the unlabelled rows, with the labelled ones repeated beside them."""
        assert self.unlabelled is not None
        count = self.unlabelled.shape[0]
        index = np.resize(rng.permutation(len(labelled)), count)
        weight = (labelled.weights / labelled.weights.mean()).astype(np.float32)
        beside = {**labelled.sources, "label_weight": weight}
        paired = {name: Selected(rows, index) for name, rows in beside.items()}
        return Examples({**paired, "unlabelled": self.unlabelled}, np.ones(count))

    def train(
        self, hidden: list[Dense], examples: Examples, validation: Examples | None, run: Run
    ) -> Member:
        """One network, from these hidden layers and a new output layer."""
        wiring, rows = self.objective.wiring, examples["x"]
        if self.batch_norm:
            rows = rows if self.unlabelled is None else self.unlabelled
            typical = take(rows, np.resize(spread(rows.shape[0], 2048), 2048))

        def finish(layers: Layers) -> Layers:
            return network.fold(wiring, layers, typical) if self.batch_norm else layers

        layers = train(
            self.objective,
            self._start(hidden, run.rng("output")),
            examples if self.unlabelled is None else lambda rng: self._paired(examples, rng),
            self.plan,
            run,
            validation=validation,
            finish=finish,
        ).params
        if validation is None:
            return Member(layers, ())
        outputs = map_rows(
            network.outputs, Ensemble((layers,), wiring), validation["x"], run.device
        )
        return Member(
            layers, (outputs[:, 0], take(validation["y"], slice(None)), validation.weights)
        )
