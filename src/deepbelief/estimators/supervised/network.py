"""What the deep belief classifier and regressor share: pretraining, then fine-tuning."""

from abc import abstractmethod
from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier

from deepbelief.coding import targets
from deepbelief.coding.feature_coding import FeatureCoding
from deepbelief.coding.filled_units import FilledUnits
from deepbelief.coding.folds import group_numbers
from deepbelief.coding.schema.containers import eager
from deepbelief.coding.schema.summary import Summary
from deepbelief.coding.table_coding import TableCoding
from deepbelief.coding.unit_coding import UnitCoding
from deepbelief.core.boltzmann.rbm import Machine
from deepbelief.core.connections import ACTIVATIONS
from deepbelief.core.feedforward.ensemble import features
from deepbelief.core.feedforward.link import Link
from deepbelief.core.feedforward.network import Architecture
from deepbelief.estimators import parameters as p
from deepbelief.estimators.base import Overview
from deepbelief.estimators.boltzmann.stacking import Stacked
from deepbelief.estimators.parameters import Auto, estimator, parameter
from deepbelief.messages import InputError
from deepbelief.procedures.holdout import hold_out
from deepbelief.procedures.settings import Role, Task
from deepbelief.procedures.supervised import ensemble
from deepbelief.procedures.supervised.calibration import HeldOut
from deepbelief.procedures.supervised.fine_tuning import Start, with_unlabelled
from deepbelief.procedures.supervised.settings import Problem
from deepbelief.procedures.supervised.table import Table
from deepbelief.rows import storage
from deepbelief.rows.examples import Examples
from deepbelief.rows.views import Cells, Computed, Rows, Selected, cached
from deepbelief.runtime.devices import working_dtype
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.run import Run


@estimator()
class SupervisedDBN(Stacked):
    """A stack that is pretrained on all rows, and fine-tuned on those that have a target."""

    _: KW_ONLY
    coupling: tuple[float, float] = parameter(
        (1.0, 1.0),
        p.list_of(p.AMOUNT, "a pair of numbers from 0", 2),
        "(p, q): at the start of a skip, the gradient is p × what comes back along the main line "
        "+ q × what comes back along skips. Predictions do not depend on it.",
    )
    activation: str = parameter(
        "auto",
        p.one_of(*ACTIVATIONS),
        "'sigmoid' gives the classical network: the pretrained weights as they are, and none of "
        "the noise, smoothing, binning, ensembles or calibration unless they are asked for.",
    )
    pretrain: bool = parameter(True, p.FLAG, "False starts from random weights.")
    quality: str = parameter(
        "good",
        p.one_of("fast", "good", "best"),
        "Decides the parameters left at 'auto'. 'fast' trains one network briefly; 'best' averages "
        "more, and may take ten times as long as 'good'.",
    )
    coding: str = parameter(
        "auto",
        p.one_of("bins", "linear"),
        "A column of numbers becomes several quantile bins, or one input scaled to its range; "
        "'linear' also gives plain networks, without trees, effects of categories or a line. "
        "Unless 'bins' is asked for, columns that are like pixels are scaled together.",
    )
    input_noise: float | Auto = parameter(
        "auto", p.AMOUNT, "The deviation of uniform noise on the coded inputs."
    )
    hidden_noise: float | Auto = parameter(
        "auto", p.AMOUNT, "The deviation of uniform noise on the hidden units' sums."
    )
    weight_decay: float | Auto = parameter(
        "auto", p.AMOUNT, "Each step shrinks the weights by the learning rate times this."
    )
    adversarial_radius: float | Auto = parameter(
        "auto",
        p.AMOUNT,
        "The step, in coded inputs, over which adversarial training keeps predictions steady; 0 "
        "turns it off. 'auto' tries it when there are unlabelled rows, or at 'best' on pixel-like "
        "columns, and lets held-out rows choose between it and plain training.",
    )
    batch_norm: bool | Auto = parameter(
        "auto", p.FLAG, "Standardise each layer's sums in training. The saved network is plain."
    )
    n_networks: int | Auto = parameter(
        "auto", p.whole(1), "How many networks to mix. They take turns at holding out rows."
    )

    _state = "coding_ table_coding_ network_ used_unlabeled_"

    @abstractmethod
    def _learn_targets(
        self, y: Any, kept: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Keep what describes the targets; give the kept rows' coded targets and weights."""

    @abstractmethod
    def _coded_targets(self, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The coded targets and the weights of validation rows."""

    def _wild_targets(self, y: Any, kept: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Which of the kept rows to leave out for their target, and a remark on them."""
        return np.zeros(np.count_nonzero(kept), bool), []

    def _link(self, table: Table, labelled: Examples) -> Link | None:
        return None

    @abstractmethod
    def _calibrate(self, held_out: HeldOut, cells: Cells) -> None:
        """Learn from the networks' outputs on rows that they did not train on, which are these."""

    def check_parameters(self) -> None:
        super().check_parameters()
        if not self.pretrain and (self._grows or self.joint_pretraining is not None):
            raise InputError("layers='grow' and joint_pretraining need pretrain=True.")
        if self.coding != "auto" and self._visible() != "auto":
            raise InputError(
                "The first layer's visible decides the coding: leave coding at 'auto'."
            )

    def fit(
        self, X: Any, y: Any, *, sample_weight: Any = None, X_val: Any = None, y_val: Any = None,
        X_unlabeled: Any = None, groups: Any = None,
    ) -> Self:  # fmt: skip
        """Learn the columns' coding, pretrain the layers, and fine-tune them.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            Unscaled, with any categories, dates and missing cells.
        y : array of shape (n_samples,), or for regression also (n_samples, n_targets)
        sample_weight : array of shape (n_samples,), default=None
        X_val, y_val : like X and y, default=None
            Rows for early stopping and calibration. Without them some rows are held out.
        X_unlabeled : like X, default=None
            Rows without a target, for pretraining and for virtual adversarial training.
        groups : array of shape (n_samples,), default=None
            Such as each row's subject or run. Rows are held out in whole groups.
        """
        with self._fitting():
            return self._fit(X, y, sample_weight, groups, X_val, y_val, X_unlabeled)

    def fit_from(
        self, other: SupervisedDBN, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Fit with another model's coding, and its pretrained layers up to this one's depth."""
        with self._fitting():
            self._keep_columns(other.columns_)
            self.coding_: FeatureCoding | FilledUnits = other.coding_
            self.table_coding_: TableCoding | None = other.table_coding_
            machines = [layer.machine_ for layer in other.layers_[: len(self.layers)]]
            return self._fit(X, y, sample_weight, groups, machines=machines)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, X_val: Any = None,
        y_val: Any = None, X_unlabeled: Any = None, machines: list[Machine] | None = None,
    ) -> Self:  # fmt: skip
        cells, weights, kept = self._training_cells(X, sample_weight)
        wild, remarks = self._wild_targets(y, kept)
        kept[kept], cells, weights = ~wild, storage.subset(cells, ~wild), weights[~wild]
        y, weights = self._learn_targets(y, kept, weights)
        groups = group_numbers(groups, kept)
        targets.require_both(X_val, y_val)
        more = None if X_val is None else self._more_cells(X_val)
        truth = () if more is None else self._coded_targets(y_val, more.shape[0])
        if X_unlabeled is not None and np.shape(X_unlabeled := eager(X_unlabeled))[0]:
            unlabelled = self.columns_.without_unseen(self._more_cells(X_unlabeled))
            cells = storage.one_after_another(cells, unlabelled)
        run = self._begin(cells, y, weights, more, groups, *truth)
        if not hasattr(self, "coding_"):
            self._learn_coding(cells, len(y), remarks)
        rows, validation = cached(self._coded(cells)), None
        sources = {"x": Selected(rows, np.arange(len(y))), "y": y}
        labelled = Examples(sources, weights, self._layout(cells, groups, y))
        if more is not None and truth:
            validation = Examples({"x": cached(self._coded(more)), "y": truth[0]}, truth[1])
        if held_out := self._train(rows, labelled, validation, machines, run):
            outputs, judged = held_out
            self._calibrate(outputs, more if judged is None else cells[judged])
        return self

    def _train(
        self, rows: Rows, labelled: Examples, validation: Examples | None,
        machines: list[Machine] | None, run: Run,
    ) -> tuple[HeldOut, np.ndarray | None] | None:  # fmt: skip
        """Give any held-out outputs, and their rows' numbers unless they are X_val's."""
        given, coding, table, distinct = self._given(), self.coding_, self._table, labelled
        if table is not None:
            distinct = labelled.merged()
            table = replace(table, link=self._link(table, distinct))
        pixels = isinstance(coding, FeatureCoding) and coding.shared
        problem = Problem(given, rows, len(labelled), pixels, is_classifier(self), table)
        split = hold_out(given, distinct, validation, run, fraction=problem.validation_fraction)
        plain, adversarial = problem.settings(split)
        widths, self.layers_ = plain[0].widths, []
        if self.pretrain and machines is None:
            as_units = isinstance(coding, FilledUnits) and not coding.marked.size
            inputs = (self.columns_, coding.coding) if as_units else None  # type: ignore[union-attr]
            others = validation and (validation if table is None else table.on_features(validation))
            every = with_unlabelled(labelled, cached(problem.features))
            self._pretrain(widths, Task(coding.units, every, others, Role.PRETRAINING), inputs, run)
            machines = [layer.machine_ for layer in self.layers_]
        layers = (layer.trainer().given for layer in self._templates(widths))
        widths = [layer.get("n_components", widths[-1]) for layer in layers]
        start = Start(Architecture(plain[0].activation, self._skips()), machines or [], widths)
        fitted = ensemble.fit(problem, start, split, plain, adversarial, run)
        self.network_, self.used_unlabeled_ = fitted.ensemble, fitted.used_unlabelled
        if not self.network_.widths:
            self.table_coding_ = None
        self._keep_settings(vars(fitted.settings) | {"layers": self.overview().widths})
        assert distinct.layout is not None
        judged = None if fitted.judged is None else distinct.layout.index[fitted.judged]
        return None if fitted.held_out is None else (fitted.held_out, judged)

    def _learn_coding(self, cells: Cells, n_labelled: int, remarks: list[str]) -> None:
        visible = self._visible()
        if n_labelled < cells.shape[0] and visible == "auto" and not self._are_pixels(cells):
            # Trends and doubts begin where the targets end, so other rows must not set the ranges.
            cells = storage.subset(cells, np.arange(cells.shape[0]) < n_labelled)
        summary = self._learn_profile(cells, visible, remarks)
        self.table_coding_ = None
        if visible != "auto":
            units = UnitCoding.learn(summary, self.columns_, visible, True)
            self.coding_ = FilledUnits.learn(units, summary)
            return
        classical = self.activation == "sigmoid"
        asked = self._given().get("coding", "linear" if classical else None)
        self.coding_ = coding = FeatureCoding.learn(summary, self.columns_, asked, n_labelled)
        self._keep_settings({"coding": asked or ("linear" if coding.shared else "bins")})
        if coding.ranges is not None and not classical:
            regress = not is_classifier(self)
            self.table_coding_ = TableCoding.learn(cells, self.columns_, coding, regress)

    def _are_pixels(self, cells: Cells) -> bool:
        profile = self.columns_.profiled(Summary.of(cells), ()).profile
        return profile is not None and profile.shared is not None

    def _coded(self, cells: Cells, dtype: Any = np.float32) -> Rows:
        coding = self.coding_
        if isinstance(coding, FilledUnits):
            coding.coding.require_range(cells, self.columns_.labels)
        elif (table := self.table_coding_) is not None:
            width = sum(table.widths(coding))
            return Computed(lambda part: table.encode(part, coding, dtype), width, cells)
        return Computed(lambda part: coding.encode(part, dtype), coding.units.width, cells)

    @property
    def _table(self) -> Table | None:
        coding, table = self.coding_, self.table_coding_
        return Table(coding, table) if table and isinstance(coding, FeatureCoding) else None

    def _run_network(self, function: Any, X: Any, depth: int = -1) -> np.ndarray:
        cells = self._cells(X)
        dtype, networks = working_dtype(cells), replace(self.network_, depth=depth)
        return map_rows(function, networks, self._coded(cells, dtype), self.device, dtype)

    def _activations(self, X: Any, layer: int) -> np.ndarray:
        return self._run_network(features, X, layer)

    @property
    def coefs_(self) -> list[np.ndarray]:
        """The first network's weights, each of shape (inputs, outputs)."""
        first, *rest = (
            np.asarray(layer.connection.weights).T for layer in self.network_.members[0]
        )
        if not self.network_.readings:
            return [first, *rest]
        taken, n_features = self.network_.readings[0].taken, self.network_.widths[0]
        every = np.zeros((max(n_features, taken[-1] + 1), first.shape[1]), first.dtype)
        every[taken] = first
        return [every, *rest]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        """The first network's biases."""
        return [np.asarray(layer.bias) for layer in self.network_.members[0]]

    def overview(self) -> Overview:
        widths = [len(bias) for bias in self.intercepts_[:-1]]
        filters = self.coefs_[0][: self.coding_.units.width].T
        return Overview(filters, widths, {"Networks": len(self.network_.members)})
