"""The neural autoregressive distribution estimator."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar

import numpy as np

from deepbelief.core.autoregressive import gaussian
from deepbelief.core.autoregressive import network as autoregressive
from deepbelief.core.autoregressive.nade import FixedOrder, OrderAgnostic
from deepbelief.core.autoregressive.network import Network, Shape, Weights
from deepbelief.core.feedforward.network import Dense
from deepbelief.estimators.base import chosen, estimator, is_auto
from deepbelief.estimators.density.autoregressive import Autoregressive
from deepbelief.estimators.generative import has_missing
from deepbelief.messages import InputError
from deepbelief.persistence.tags import State, saved_as
from deepbelief.rows.views import Examples, Rows, spread, take
from deepbelief.runtime.devices import precisely
from deepbelief.training.loop import Trained, train
from deepbelief.training.parallel import side_by_side
from deepbelief.training.run import Run
from deepbelief.training.update import Plan

MAX_JOINT_REALS = 128
"""With more real columns than this, their joint normal distribution costs too much."""

_L1_CANDIDATES = (0.05, 0.35)  # divided by the number of rows
_WORK = 3e10  # rows × columns × hidden units that one network may go through


@saved_as("nade")
@estimator
class NADE(Autoregressive):
    """An exact density: each column's distribution given those before it, from shared weights.

    Complete tables of two-valued columns train one network for each ordering, as in the original
    model. Other tables, with categories, real columns or missing cells, train order-agnostic
    networks, which answer for any pattern of missing cells in one pass.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The number of hidden units.
    n_orderings : int or "auto", default="auto"
        How many networks, each with its ordering, are averaged.
    order_agnostic : bool or "auto", default="auto"
        False needs two-valued columns and no missing cells in training.
    {ordering}
    {training}

    Attributes
    ----------
    orderings_ : array of shape (n_orderings, n_features)
    weights_ : list of records
        Each network's ``inputs`` (W) and ``outputs`` (V), one row a unit, and their biases.
    l1_ : float
        The L1 penalty. Left at "auto", it is chosen on validation rows.
    history_ : list of dict
        Minus the log-likelihood of the coded rows, by network and epoch.
    """

    n_components: int | str = "auto"
    _: KW_ONLY
    order_agnostic: bool | str = "auto"

    _state: ClassVar[State] = ("normal_", "l1_")

    def _fit_units(self, examples: Examples, validation: Examples | None, run: Run) -> None:
        units = self.coding_.units
        plain = units.mask("bernoulli", "spin").all() and not has_missing(examples["x"])
        agnostic = chosen(self.order_agnostic, not plain)
        if not (agnostic or plain):
            raise InputError(
                "order_agnostic=False needs two-valued columns and no missing cells; leave it at "
                "'auto', or give visible='bernoulli' for fractions."
            )
        self.shape_ = Shape(units, self.n_mixture, "silu" if agnostic else "sigmoid")
        self.normal_ = self._joint_normal(examples, run)
        most = 256 if agnostic else 500
        width = chosen(self.n_components, int(np.clip(16 * units.width, 32, most)))
        reals = 0 if self.normal_ is None else len(self.normal_.mean)
        work = len(examples) * (units.width * width + reals**3 // 2)
        affordable = work <= _WORK / 10
        self.orders_ = self._orders(
            self.shape_,
            chosen(self.n_orderings, (4 if agnostic else 5) if affordable else 1),
            run.rng("orders"),
        )
        folds = [] if validation else self._folds(np.zeros(len(examples), int), run)
        plan = self._own_plan(len(examples), work, agnostic, bool(validation or folds))

        def member(index: int, l1: float, run: Run) -> Trained:
            rows, held_out = (
                examples.split(folds[index % len(folds)]) if folds else (examples, validation)
            )
            weights = self._first_weights(self.shape_, width, rows, run.rng("weights"))
            objective: Any = FixedOrder(self.orders_[index], self.shape_)
            if agnostic:
                objective = OrderAgnostic(self.normal_, self.shape_)
                weights = _deepened(weights, units.n_columns, run.rng("deep"))
                # Its loss is a noisy estimate, so few rows are measured several times over.
                held_out = held_out and held_out.select(
                    np.tile(np.arange(len(held_out)), max(1, 2048 // len(held_out)))
                )
            return train(objective, weights, rows, replace(plan, l1=l1), run, validation=held_out)

        searching = is_auto(self.l1) and plan.patience is not None and affordable and not agnostic
        penalties = [scale / len(examples) for scale in _L1_CANDIDATES] if searching else [plan.l1]
        members: list[Trained] = []
        self.l1_ = penalties[0]
        if searching:
            names = [f"ordering 0, l1 {l1:.2g}" for l1 in penalties]
            tried = side_by_side(
                lambda i, run: member(0, penalties[i], run), names, run, "choosing l1"
            )
            best = int(np.argmin([trial.validation_loss for trial in tried]))
            self.l1_, members = penalties[best], [tried[best]]
        first = len(members)
        names = [f"ordering {index}" for index in range(first, len(self.orders_))]
        members += side_by_side(
            lambda i, run: member(first + i, self.l1_, run), names, run, "orderings"
        )
        self.weights_: list[Weights] = [trained.params for trained in members]

    def _own_plan(self, n_rows: int, work: int, agnostic: bool, stop: bool) -> Plan:
        if agnostic:
            return self._plan(
                n_epochs=int(np.clip(min(3 * _WORK / work, 2_000_000 / n_rows), 2, 400)),
                batch_size=64 if n_rows < 20_000 else 256,
                rates=(0.003, 0.003),
                stop=stop,
                averaging=0.0 if self.optimizer == "sgd" else 0.99,
                weight_decay=0.0 if self.optimizer == "sgd" else 0.1,
                measurements=40,
            )
        return self._plan(
            n_epochs=int(np.clip(_WORK / work, 3, 200)),
            batch_size=32,
            rates=(0.005, 0.05),
            stop=stop,
            l1=0.1 / n_rows,
            averaging=0.99,
            measurements=20,
        )

    def _joint_normal(self, examples: Examples, run: Run) -> gaussian.Normal | None:
        real = self.coding_.units.mask("gaussian")
        if not 1 < real.sum() <= MAX_JOINT_REALS:
            return None
        some = examples.select(spread(len(examples), min(20_000, 2**25 // real.sum() ** 2)))
        with precisely(run.device):
            return gaussian.fit(take(some["x"], slice(None))[:, real], some.weights)

    def _networks(self) -> Iterator[Network]:
        for weights, order in zip(self.weights_, self.orders_, strict=True):
            yield Network(weights, order, self.normal_, self.shape_)

    def _marginalise(self, rows: Rows, dtype: Any, means: bool) -> np.ndarray:
        if self.weights_[0].presence is None:
            return super()._marginalise(rows, dtype, means)
        if means:
            return self._each(autoregressive.column_means, rows, dtype).mean(0)
        return self._log_density(rows, dtype)


def _deepened(weights: Weights, n_columns: int, rng: np.random.Generator) -> Weights:
    """An order-agnostic network also learns which columns it was given, and has a second layer."""
    width = len(weights.hidden_bias)
    presence = rng.standard_normal((n_columns, width), np.float32) / n_columns**0.5
    deep = Dense(rng.standard_normal((width, width), np.float32) / width**0.5, np.zeros(width, "f"))
    return weights._replace(presence=presence, deep=(deep,))
