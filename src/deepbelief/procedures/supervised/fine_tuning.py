"""Turning a pretrained stack into one network, and training it."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from deepbelief.core.boltzmann.rbm import Machine
from deepbelief.core.connections import Affine, Dense, sources
from deepbelief.core.feedforward import network
from deepbelief.core.feedforward.network import Architecture, Ensemble, Layers
from deepbelief.core.feedforward.tuning import FineTuning
from deepbelief.procedures.supervised.calibration import HeldOut
from deepbelief.procedures.supervised.settings import NetworkSettings
from deepbelief.rows.views import Examples, Joined, Rows, Selected, subsample, take
from deepbelief.runtime.devices import require_memory
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.loop import train
from deepbelief.training.run import Run

_SHRINK = 0.25
"""A sigmoid's slope at 0: weights scaled by it give rectifiers about the same response."""

_UNLABELLED_PER_LABELLED = 7


class Start(NamedTuple):
    """The hidden layers before fine-tuning: pretrained machines, or else widths to draw."""

    architecture: Architecture
    machines: list[Machine]
    widths: list[int]

    def layers(self, n_inputs: int, run: Run) -> list[Affine]:
        sigmoid = self.architecture.activation == "sigmoid"
        if self.machines:
            return [_pretrained(machine, sigmoid) for machine in self.machines]
        size, layers, rng = [n_inputs, *self.widths], [], run.rng("hidden")
        for index, width in enumerate(self.widths):
            fan_in = sum(size[source + 1] for source in sources(index, self.architecture.skips))
            require_memory(width * fan_in, f"A layer of {fan_in:,} × {width:,} weights")
            variance = 32 / (fan_in + width) if sigmoid else 1 / fan_in
            weights = rng.standard_normal((width, fan_in), np.float32) * variance**0.5
            layers.append(Affine(Dense(weights), np.zeros(width, np.float32)))
        return layers


def _pretrained(machine: Machine, sigmoid: bool) -> Affine:
    """A layer of the stack as a layer of the network; for sigmoid units, exactly."""
    layer, scale = machine.layer, 1.0 if sigmoid or machine.hidden.unbounded().any() else _SHRINK
    connection = layer.connection.scaled(np.exp(layer.log_precision), scale)
    return Affine(connection, scale * layer.hidden_bias)


def output_bias(labelled: Examples) -> np.ndarray:
    """The best constant output: the classes' log shares, or the mean of standardised targets."""
    y = take(labelled["y"], slice(None))
    if y.ndim > 1:
        return np.zeros(y.shape[1], np.float32)
    logs = np.log(np.bincount(y, labelled.weights))
    return (logs - logs.mean()).astype(np.float32)


def mixed(labelled: Examples, unlabelled: Rows, weight: float) -> Examples:
    """Both kinds of row, with the labelled ones repeated until every batch has enough of them.

    Together, the unlabelled rows weigh ``weight`` times the labelled ones, or less if few.
    """
    count, y = unlabelled.shape[0], take(labelled["y"], slice(None))
    repeats = -(-count // (_UNLABELLED_PER_LABELLED * len(y)))
    index = np.tile(np.arange(len(y)), repeats)
    weights = labelled.weights[index] / (labelled.weights.mean() * repeats)
    parts: dict[str, Rows] = {
        "x": Joined(Selected(labelled["x"], index), unlabelled),
        "y": np.concatenate([y[index], np.zeros((count, *y.shape[1:]), y.dtype)]),
        "unlabelled": np.arange(len(index) + count) >= len(index),
    }
    return Examples(
        parts, np.concatenate([weights, np.full(count, min(1, weight * len(y) / count))])
    )


class Member(NamedTuple):
    """A trained network."""

    layers: Layers
    held_out: HeldOut | None
    history: list[dict[str, Any]]


class NetworkTrainer(NamedTuple):
    """Everything that the networks of one ensemble have in common."""

    start: Start
    settings: NetworkSettings
    output_bias: np.ndarray
    unlabelled: Rows | None = None
    shares: np.ndarray | float = 1.0  # of the classes among the unlabelled rows

    def _first_layers(self, n_inputs: int, run: Run) -> Layers:
        hidden = self.start.layers(n_inputs, run)
        if self.settings.batch_norm:
            hidden = [Affine(w, np.zeros_like(b), np.ones_like(b)) for w, b, _ in hidden]
        shape = len(self.output_bias), len(hidden[-1].bias)
        weights = run.rng("output").standard_normal(shape, np.float32) * 0.3 / shape[1] ** 0.5
        return (*hidden, Affine(Dense(weights), self.output_bias))

    def fit(self, labelled: Examples, validation: Examples | None, run: Run) -> Member:
        settings, architecture, rows = self.settings, self.start.architecture, labelled
        objective = FineTuning(
            architecture=architecture,
            coupling=(float(settings.coupling[0]), float(settings.coupling[1])),
            input_noise=settings.input_noise or None,
            hidden_noise=settings.hidden_noise or None,
            label_smoothing=settings.label_smoothing,
            radius=settings.adversarial_radius or None,
            classify=len(labelled["y"].shape) == 1,
            shares=self.shares,
        )
        if self.unlabelled is not None:
            rows = mixed(labelled, self.unlabelled, settings.unlabelled_weight)
        options: dict[str, Any] = {"validation": validation, "probe": labelled}
        if settings.batch_norm:
            typical = take(rows["x"], np.resize(subsample(len(rows), 2048), 2048))
            options["finish"] = partial(network.fold, architecture, x=typical)
        start = self._first_layers(rows["x"].shape[1], run)
        layers, _, history, _ = train(objective, start, rows, settings, run, **options)
        if validation is None:
            return Member(layers, None, history)
        alone, y = Ensemble((layers,), architecture), take(validation["y"], slice(None))
        outputs = map_rows(network.outputs, alone, validation["x"], run.device)[:, 0]
        return Member(layers, HeldOut(outputs, y, validation.weights), history)
