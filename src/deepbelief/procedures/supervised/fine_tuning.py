"""Turning a pretrained stack into one network, and training it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from deepbelief.core.boltzmann.rbm import Machine
from deepbelief.core.connections import Affine, Dense, sources
from deepbelief.core.feedforward import network
from deepbelief.core.feedforward.ensemble import Ensemble, logits
from deepbelief.core.feedforward.gains import Gained, GainedTuning
from deepbelief.core.feedforward.link import Link
from deepbelief.core.feedforward.network import Architecture, Layers
from deepbelief.core.feedforward.tuning import FineTuning
from deepbelief.procedures.supervised.calibration import HeldOut
from deepbelief.procedures.supervised.settings import NetworkSettings
from deepbelief.procedures.supervised.table import View
from deepbelief.rows.examples import Examples
from deepbelief.rows.layout import Layout
from deepbelief.rows.views import Joined, Rows, Selected, subsample, take
from deepbelief.runtime.devices import require_memory
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.loop import train
from deepbelief.training.run import Run

_SHRINK = 0.25
"""A sigmoid's slope at 0: weights scaled by it give rectifiers about the same response."""

_INHERITED = 0.5
"""The factor on the pretrained weights in a table's networks, beside random ones."""

_UNLABELLED_PER_LABELLED = 7


class Start(NamedTuple):
    """The hidden layers before fine-tuning: pretrained machines, or else widths to draw."""

    architecture: Architecture
    machines: list[Machine]
    widths: list[int]

    def layers(self, n_inputs: int, run: Run) -> list[Affine]:
        sigmoid = self.architecture.activation == "sigmoid"
        return [_pretrained(m, sigmoid) for m in self.machines] or self._drawn(n_inputs, run)

    def on_view(self, view: View, run: Run) -> list[Affine]:
        """The stack knows only the features, so random weights are added to it.

        They give the other inputs a start, and make the networks differ.
        """
        first, *rest = self._drawn(len(view.taken), run)
        padding = (0, 0), (0, view.width - len(view.taken))
        drawn = [first._replace(connection=Dense(np.pad(first.connection.weights, padding))), *rest]
        if not self.machines:
            return drawn
        first, *rest = self.layers(view.width, run)
        learned = [view.adapted(first), *rest]
        return jax.tree.map(lambda old, new: _INHERITED * old + new, learned, drawn)

    def _drawn(self, n_inputs: int, run: Run) -> list[Affine]:
        widths = [machine.hidden.width for machine in self.machines] or self.widths
        size, layers, rng = [n_inputs, *widths], [], run.rng("hidden")
        sigmoid = self.architecture.activation == "sigmoid"
        for index, width in enumerate(widths):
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


def with_unlabelled(labelled: Examples, rows: Rows) -> Examples:
    """All the rows, of which the labelled ones come first, without their targets."""
    count, layout = rows.shape[0] - len(labelled), labelled.layout
    if count and layout is not None:
        groups = layout.origin.groups
        groups = None if groups is None else np.r_[groups, groups.max() + 1 + np.arange(count)]
        layout = Layout.of(layout.origin.cells, None, groups, layout.origin.categories)
    weights = np.r_[labelled.weights, np.full(count, labelled.weights.mean())]
    return Examples({"x": rows}, weights, layout)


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
    taken: np.ndarray = np.zeros(0, np.int32)  # which of a table's inputs it reads


class NetworkTrainer(NamedTuple):
    """Everything that the networks of one ensemble have in common."""

    start: Start
    output_bias: np.ndarray
    link: Link | None = None
    unlabelled: Rows | None = None
    shares: np.ndarray | float = 1.0  # of the classes among the unlabelled rows

    def _with_output(self, hidden: list[Affine], settings: NetworkSettings, run: Run) -> Layers:
        if settings.batch_norm:
            hidden = [Affine(w, np.zeros_like(b), np.ones_like(b)) for w, b, _ in hidden]
        shape = len(self.output_bias), len(hidden[-1].bias)
        weights = run.rng("output").standard_normal(shape, np.float32) * 0.3 / shape[1] ** 0.5
        return (*hidden, Affine(Dense(weights), self.output_bias))

    def _objective(self, settings: NetworkSettings, labelled: Examples) -> FineTuning:
        return FineTuning(
            architecture=self.start.architecture,
            coupling=(float(settings.coupling[0]), float(settings.coupling[1])),
            input_noise=settings.input_noise or None,
            hidden_noise=settings.hidden_noise or None,
            label_smoothing=settings.label_smoothing,
            radius=settings.adversarial_radius or None,
            classify=len(labelled["y"].shape) == 1,
            shares=self.shares,
            link=self.link,
        )

    def _finish(self, settings: NetworkSettings, rows: Examples) -> Callable[[Layers], Layers]:
        """What folds any batch normalisation into plain layers."""
        if not settings.batch_norm:
            return lambda layers: layers
        typical = take(rows["x"], np.resize(subsample(len(rows), 2048), 2048))
        return partial(network.fold, self.start.architecture, x=typical)

    def _held_out(self, layers: Layers, rows: Examples | None, run: Run) -> HeldOut | None:
        if rows is None:
            return None
        alone = Ensemble((layers,), self.start.architecture)
        outputs = map_rows(logits, alone, rows["x"], run.device)
        return HeldOut(outputs, take(rows["y"], slice(None)), rows.weights)

    def fit(
        self, settings: NetworkSettings, labelled: Examples, validation: Examples | None, run: Run
    ) -> Member:
        """A network that reads the features as they are."""
        rows = labelled
        if self.unlabelled is not None:
            rows = mixed(labelled, self.unlabelled, settings.unlabelled_weight)
        start = self._with_output(self.start.layers(rows["x"].shape[1], run), settings, run)
        layers, _, history, _ = train(
            self._objective(settings, labelled), start, rows, settings, run,
            validation=validation, probe=labelled, finish=self._finish(settings, rows),
        )  # fmt: skip
        return Member(layers, self._held_out(layers, validation, run), history)

    def fit_on_view(
        self, settings: NetworkSettings, view: View, rows: Examples, validation: Examples | None,
        run: Run,
    ) -> Member:  # fmt: skip
        """A network that reads a view of a table's inputs, with a learned gain on each."""
        rows, validation = view.of(rows), validation and view.of(validation)
        tuning, plain = self._objective(settings, rows), self._finish(settings, rows)
        objective = GainedTuning(tuning, settings.gain_speed, settings.gain_penalty)
        unchanged = np.zeros(view.width, np.float32)

        def finish(params: Gained) -> Gained:
            if not settings.batch_norm:
                return params
            return Gained(plain(objective.layers(params)), unchanged)

        start = Gained(self._with_output(self.start.on_view(view, run), settings, run), unchanged)
        params, _, history, _ = train(
            objective, start, rows, settings, run, validation=validation, finish=finish
        )
        first, *rest = layers = objective.layers(params)
        held_out = self._held_out(layers, validation, run)
        return Member((view.undone(first), *rest), held_out, history, view.taken)
