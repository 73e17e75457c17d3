"""Fitting NADE: a network for each ordering."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from deepbelief.core.autoregressive import gaussian
from deepbelief.core.autoregressive.nade import FixedOrder, Likelihood, OrderAgnostic
from deepbelief.core.autoregressive.network import Shape, Weights
from deepbelief.core.connections import Affine, Dense
from deepbelief.core.units import Units
from deepbelief.messages import InputError
from deepbelief.procedures import phases
from deepbelief.procedures.density import autoregressive
from deepbelief.procedures.density.autoregressive import AutoregressiveSettings
from deepbelief.procedures.holdout import Split, hold_out
from deepbelief.procedures.settings import Given, Task, resolve
from deepbelief.rows.examples import Examples
from deepbelief.rows.views import has_missing, subsample, take
from deepbelief.runtime.devices import full_precision
from deepbelief.training.loop import Trained, train
from deepbelief.training.monitor import discard
from deepbelief.training.parallel import in_parallel
from deepbelief.training.run import Run

MAX_JOINT_REALS = 128
"""With more real columns than this, their joint normal distribution costs too much."""

_L1_CANDIDATES = (0.05, 0.35)  # divided by the number of rows
_WORK = 3e10  # rows × columns × hidden units that one network may go through


class FittedNADE(NamedTuple):
    weights: list[Weights]
    orders: np.ndarray
    normals: list[gaussian.Normal | None]
    shape: Shape
    settings: AutoregressiveSettings


def _settings(
    given: Given, units: Units, split: Split, n_reals: int
) -> tuple[AutoregressiveSettings, list[float]]:
    """The settings, and any L1 penalties for held-out rows to choose among."""
    n_rows, sgd = len(split.examples), given["optimizer"] == "sgd"
    plain = units.mask("bernoulli", "spin").all() and not has_missing(split.examples["x"])
    agnostic = given.get("order_agnostic", not plain)
    if not (agnostic or plain):
        raise InputError(
            "order_agnostic=False needs two-valued columns and no missing cells; leave it at "
            "'auto', or give visible='bernoulli' for fractions."
        )
    width = given.get("n_components", int(np.clip(16 * units.width, 32, 256 if agnostic else 500)))
    work = n_rows * (units.width * width + n_reals**3 // 2)
    affordable = work <= _WORK / 10
    shared = partial(resolve, AutoregressiveSettings, given, split, n_components=width)
    if agnostic:
        return shared(
            order_agnostic=True,
            n_orderings=4 if affordable else 1,
            n_epochs=int(np.clip(min(3 * _WORK / work, 2_000_000 / n_rows), 2, 400)),
            batch_size=64 if n_rows < 20_000 else 256,
            rates=(0.003, 0.003),
            averaging=0.0 if sgd else 0.99,
            weight_decay=0.0 if sgd else 0.1,
            n_measurements=40,
        ), []
    settings = shared(
        n_orderings=5 if affordable else 1,
        n_epochs=int(np.clip(_WORK / work, 3, 200)),
        batch_size=32,
        rates=(0.005, 0.05),
        l1=0.1 / n_rows,
        averaging=0.99,
        n_measurements=20,
    )
    searching = "l1" not in given and settings.early_stopping and affordable
    return settings, [scale / n_rows for scale in _L1_CANDIDATES if searching]


def fit(given: Given, task: Task, order: np.ndarray, run: Run) -> FittedNADE:
    units, split = task.visible, hold_out(given, task.examples, task.validation, run)
    settings, penalties = _settings(given, units, split, _joint_reals(units))
    shape = Shape(units, given["n_mixture"], "silu" if settings.order_agnostic else "sigmoid")
    orders = autoregressive.orders(given, order, settings.n_orderings, run)
    turns = max(1, len(split.folds))
    normals = [_joint_normal(units, split.fold(i)[0], run) for i in range(min(turns, len(orders)))]
    normals = [normals[index % turns] for index in range(len(orders))]

    def member(index: int, l1: float, run: Run) -> Trained[Weights]:
        rows, held_out = split.fold(index)
        weights = autoregressive.first_weights(shape, settings.n_components, rows, run)
        objective: Likelihood = FixedOrder(orders[index], shape)
        if settings.order_agnostic:
            objective = OrderAgnostic(normals[index], shape)
            weights = _deepened(weights, units.n_columns, run.rng("deep"))
            # Its loss is a noisy estimate, so few rows are measured several times over.
            held_out = held_out and held_out.select(
                np.tile(np.arange(len(held_out)), max(1, 2048 // len(held_out)))
            )
        return train(objective, weights, rows, replace(settings, l1=l1), run, validation=held_out)

    members: list[Trained[Weights]] = []
    if penalties:
        runs = [run.child(phases.L1_TRIAL, l1) for l1 in penalties]
        trials = in_parallel(lambda i, run: member(0, penalties[i], run), runs, "choosing l1")
        best = int(np.argmin([trial.validation_loss for trial in trials]))
        settings, members = replace(settings, l1=penalties[best]), [trials.pop(best)]
        for trial in trials:
            discard(trial.history)
    rest = range(len(members), len(orders))
    runs = [run.child(phases.ORDERING, index) for index in rest]
    members += in_parallel(lambda i, run: member(rest[i], settings.l1, run), runs, "orderings")
    return FittedNADE([trained.params for trained in members], orders, normals, shape, settings)


def _joint_reals(units: Units) -> int:
    """How many real columns have a joint normal distribution."""
    count = int(units.mask("gaussian").sum())
    return count if 1 < count <= MAX_JOINT_REALS else 0


def _joint_normal(units: Units, examples: Examples, run: Run) -> gaussian.Normal | None:
    if not _joint_reals(units):
        return None
    real = units.mask("gaussian")
    some = examples.select(subsample(len(examples), min(20_000, 2**25 // real.sum() ** 2)))
    with full_precision(run.device):
        return gaussian.fit(take(some["x"], slice(None))[:, real], some.weights)


def _deepened(weights: Weights, n_columns: int, rng: np.random.Generator) -> Weights:
    """An order-agnostic network also learns which columns it was given, and has a second layer."""
    width = len(weights.hidden_bias)
    presence = rng.standard_normal((n_columns, width), np.float32) / n_columns**0.5
    deep = Dense(rng.standard_normal((width, width), np.float32) / width**0.5)
    return weights._replace(presence=presence, deep=(Affine(deep, np.zeros(width, "f")),))
