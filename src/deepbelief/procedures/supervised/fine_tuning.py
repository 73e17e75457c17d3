"""Turning a pretrained stack into networks, and training them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from deepbelief.core.boltzmann.rbm import Machine
from deepbelief.core.boltzmann.stack import Skips, sources
from deepbelief.core.feedforward import network
from deepbelief.core.feedforward.network import Dense, Ensemble, Layers, Wiring
from deepbelief.core.feedforward.tuning import FineTuning
from deepbelief.procedures.supervised import calibration
from deepbelief.rows.views import Examples, Joined, Rows, Selected, spread, take
from deepbelief.runtime.devices import require_memory
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.loop import train
from deepbelief.training.parallel import side_by_side
from deepbelief.training.run import Run
from deepbelief.training.update import Plan

_SHRINK = 0.25
"""A sigmoid's slope at 0: weights scaled by it give rectifiers about the same response."""

_UNLABELLED_PER_LABELLED = 7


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


def held_out(members: list[Member]) -> tuple[np.ndarray, ...]:
    """All the networks' outputs on their validation rows, with those rows' targets and weights."""
    return tuple(map(np.concatenate, zip(*(member.held_out for member in members), strict=True)))


def shortfall(rivals: list[Member], members: list[Member]) -> float:
    """By how many standard errors the rivals do worse, on the rows that both sides held out."""
    count = min(len(rivals), len(members))
    return calibration.shortfall(held_out(rivals[:count])[0], *held_out(members[:count]))


def class_shares(members: list[Member], wiring: Wiring, rows: Rows, device: str) -> np.ndarray:
    """The share of these rows that the networks give to each class."""
    ensemble = Ensemble(tuple(member.layers for member in members), wiring)
    sample = Selected(rows, spread(rows.shape[0], 10_000))
    logits = map_rows(network.logits, ensemble, sample, device)
    return (np.bincount(logits.argmax(1), minlength=logits.shape[1]) / len(logits)).astype("f")


def mixed(labelled: Examples, unlabelled: Rows, weight: float) -> Examples:
    """Both kinds of row, with the labelled ones repeated until every batch has enough of them.

    Together, the unlabelled rows weigh ``weight`` times the labelled ones, or less if few.
    """
    count, y = unlabelled.shape[0], take(labelled["y"], slice(None))
    repeats = -(-count // (_UNLABELLED_PER_LABELLED * len(y)))
    index = np.tile(np.arange(len(y)), repeats)
    weights = labelled.weights[index] / (labelled.weights.mean() * repeats)
    sources = {
        "x": Joined(Selected(labelled["x"], index), unlabelled),
        "y": np.concatenate([y[index], np.zeros((count, *y.shape[1:]), y.dtype)]),
        "unlabelled": np.arange(len(index) + count) >= len(index),
    }
    return Examples(
        sources, np.concatenate([weights, np.full(count, min(1, weight * len(y) / count))])
    )


@dataclass(frozen=True)
class Tuner:
    """Everything that the networks of one model have in common."""

    objective: FineTuning
    plan: Plan
    output_bias: np.ndarray
    batch_norm: bool
    unlabelled: Rows | None
    unlabelled_weight: float

    def _start(self, hidden: list[Dense], rng: np.random.Generator) -> Layers:
        if self.batch_norm:
            hidden = [Dense(w, np.zeros_like(b), np.ones_like(b)) for w, b, _ in hidden]
        width = len(hidden[-1].bias)
        weights = rng.standard_normal((len(self.output_bias), width), np.float32) * 0.3 / width**0.5
        return (*hidden, Dense(weights, self.output_bias))

    def train(
        self, hidden: list[Dense], labelled: Examples, validation: Examples | None, run: Run
    ) -> Member:
        """One network, from these hidden layers and a new output layer."""
        wiring = self.objective.wiring
        examples = (
            labelled
            if self.unlabelled is None
            else mixed(labelled, self.unlabelled, self.unlabelled_weight)
        )
        if self.batch_norm:
            typical = take(examples["x"], np.resize(spread(len(examples), 2048), 2048))

        def finish(layers: Layers) -> Layers:
            return network.fold(wiring, layers, typical) if self.batch_norm else layers

        layers = train(
            self.objective,
            self._start(hidden, run.rng("output")),
            examples,
            self.plan,
            run,
            validation=validation,
            probe=labelled,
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


@dataclass
class Team:
    """Networks that are trained alike, and only when they are asked for."""

    title: str
    size: int
    tuner: Tuner
    hidden: Callable[[Run], list[Dense]]
    rows: Callable[[int], tuple[Examples, Examples | None]]  # each one's training and held-out rows
    run: Run
    members: list[Member] = field(default_factory=list)

    def first(self, count: int) -> list[Member]:
        """Up to ``count`` of the networks."""
        new = range(len(self.members), min(count, self.size))

        def member(index: int, run: Run) -> Member:
            return self.tuner.train(self.hidden(run), *self.rows(new[index]), run)

        names = [f"{self.title} {index}" if self.size > 1 else self.title for index in new]
        self.members += side_by_side(member, names, self.run, self.title)
        return self.members[:count]

    def discard(self) -> None:
        """Note in the history that none of these networks became the model."""
        for entry in self.run.history:
            entry["kept"] &= not entry["phase"].startswith(self.title)
