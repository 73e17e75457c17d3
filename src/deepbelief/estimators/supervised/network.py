"""What the deep belief classifier and regressor share: pretraining, then fine-tuning."""

import math
from dataclasses import KW_ONLY, fields, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from deepbelief.coding import targets
from deepbelief.coding.feature_coding import FeatureCoding
from deepbelief.coding.filled_units import FilledUnits
from deepbelief.coding.schema.containers import eager
from deepbelief.coding.unit_coding import UnitCoding
from deepbelief.core.feedforward import network
from deepbelief.core.feedforward.network import Dense, Ensemble, Wiring
from deepbelief.core.feedforward.tuning import FineTuning
from deepbelief.estimators.base import all_or_nothing, chosen, estimator, is_auto, working_dtype
from deepbelief.estimators.boltzmann.layer import Role
from deepbelief.estimators.boltzmann.stacking import Stacked
from deepbelief.messages import InputError
from deepbelief.persistence.tags import State
from deepbelief.procedures.supervised.fine_tuning import (
    Team,
    Tuner,
    class_shares,
    held_out,
    pretrained_layer,
    random_layers,
    shortfall,
)
from deepbelief.procedures.supervised.settings import SMALL, Choices, Defaults
from deepbelief.rows import storage
from deepbelief.rows.views import Computed, Examples, Rows, Selected, held
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.run import Run

NETWORK_PARAMETERS = """coupling : pair of floats, default=(1.0, 1.0)
        (p, q): at the start of a skip, the gradient is p × what comes back along the main line
        + q × what comes back along skips. Predictions do not depend on it.
    activation : {"auto", "relu", "silu", "sigmoid"}, default="auto"
        "sigmoid" gives the classical network: the pretrained weights as they are, and none of
        the noise, smoothing, binning, ensembles or calibration unless they are asked for.
    pretrain : bool, default=True
        False starts from random weights.
    quality : {"fast", "good", "best"}, default="good"
        Decides the parameters left at "auto". "fast" trains one network briefly; "best" averages
        several, and may take ten times as long as "good".
    coding : {"auto", "bins", "linear"}, default="auto"
        A column of numbers becomes several quantile bins, or one input scaled to its range.
        Unless "bins" is asked for, columns that are like pixels are scaled together.
    input_noise, hidden_noise : float or "auto", default="auto"
        The deviation of uniform noise on the coded inputs and on the hidden units' sums.
    weight_decay : float or "auto", default="auto"
        Each step shrinks the weights by the learning rate times this.
    adversarial_radius : float or "auto", default="auto"
        The step, in coded inputs, over which adversarial training keeps predictions steady; 0
        turns it off. "auto" tries it when there are unlabelled rows, or at "best" on pixel-like
        columns, and lets held-out rows choose between it and plain training.
    batch_norm : bool or "auto", default="auto"
        Standardise each layer's sums in training. The saved network is a plain one.
    n_networks : int or "auto", default="auto"
        How many networks to average. Each holds out other rows."""


@estimator
class SupervisedDBN(TransformerMixin, Stacked):
    """A stack that is pretrained on all rows, and fine-tuned on those that have a target."""

    layers: Any = "auto"
    _: KW_ONLY
    coupling: tuple[float, float] = (1.0, 1.0)
    activation: str = "auto"
    pretrain: bool = True
    quality: str = "good"
    coding: str = "auto"
    input_noise: float | str = "auto"
    hidden_noise: float | str = "auto"
    weight_decay: float | str = "auto"
    adversarial_radius: float | str = "auto"
    batch_norm: bool | str = "auto"
    n_networks: int | str = "auto"

    _parameter_docs = ("{network}", NETWORK_PARAMETERS)

    _state: ClassVar[State] = ("coding_", "network_", "used_unlabeled_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _learn_targets(
        self, y: Any, kept: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Keep what describes the targets; give the kept rows' coded targets and weights."""
        raise TypeError(f"{type(self).__name__} has no targets.")

    def _coded_targets(self, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The coded targets and the weights of validation rows."""
        raise TypeError(f"{type(self).__name__} has no targets.")

    def _output_bias(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.zeros(y.shape[1], np.float32)

    def _calibrate(
        self, rows: Rows, outputs: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> None:
        """Learn from each network's outputs on its held-out part of the coded ``rows``."""

    def _check_parameters(self) -> None:
        super()._check_parameters()
        grows = isinstance(self.layers, str) and self.layers == "grow"
        if not self.pretrain and (grows or self.joint_pretraining is not None):
            raise InputError("layers='grow' and joint_pretraining need pretrain=True.")
        if self.coding != "auto" and getattr(self._first_layer(), "visible", "auto") != "auto":
            raise InputError(
                "The first layer's visible decides the coding: leave coding at 'auto'."
            )

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, *, sample_weight: Any = None, X_val: Any = None, y_val: Any = None,
        X_unlabeled: Any = None,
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

        Returns
        -------
        self
        """
        cells, weights, kept = self._learn_columns(X, sample_weight)
        y, weights = self._learn_targets(y, kept, weights)
        targets.require_both(X_val, y_val)
        validation: tuple[Any, ...] = ()
        if X_val is not None:
            validation_cells = self._more_cells(X_val)
            validation = (validation_cells, *self._coded_targets(y_val, validation_cells.shape[0]))
        if X_unlabeled is not None and np.shape(X_unlabeled := eager(X_unlabeled))[0]:
            more = self.columns_.without_unseen(self._more_cells(X_unlabeled))
            cells = storage.one_after_another(cells, more)
        run = self._begin(cells, y, weights, *validation)

        self.coding_ = self._learn_coding(cells, len(y))
        rows = held(self._coded(cells))
        labelled = Examples({"x": Selected(rows, np.arange(len(y))), "y": y}, weights)
        given = None
        if validation:
            coded = held(self._coded(validation[0]))
            given = Examples({"x": coded, "y": validation[1]}, validation[2])
        plain, rival = self._contenders(self._defaults(rows, len(y)))
        self.layers_ = []
        if self.pretrain:
            extra = np.full(rows.shape[0] - len(y), weights.mean())
            everything = Examples({"x": rows}, np.concatenate([weights, extra]))
            templates, role = self._layer_list(plain.widths), Role(pretraining=True)
            self.layers_ = self._pretrain_stack(
                templates, self.coding_.units, everything, given, run, role
            )
        self._fine_tune(rows, labelled, given, plain, rival, run)
        return self

    def _specialise(
        self, parent: Self, depth: int, outer: Run, X: Any, y: Any, sample_weight: Any = None
    ) -> Self:
        """Fit one network on some of the parent's rows, from the first layers of its stack."""
        widths = [len(bias) for bias in parent.intercepts_[:-1][:depth]]
        skips = [skip for skip in parent._skips() if skip[1] < len(widths)]
        self.set_params(layers=widths, skips=skips, joint_pretraining=None, verbose=False)
        self.n_networks = chosen(self.n_networks, 1)
        cells, weights, kept = self._learn_columns(X, sample_weight, parent.columns_)
        y, weights = self._learn_targets(y, kept, weights)
        run = replace(self._begin(cells, y, weights), cancelled=outer.cancelled)
        self.coding_, self.layers_ = parent.coding_, parent.layers_[:depth]
        rows = held(self._coded(cells))
        plain = self._own(self._defaults(rows, len(y)).plain())
        plain = replace(plain, activation=parent.network_.wiring.activation)
        self._fine_tune(rows, Examples({"x": rows, "y": y}, weights), None, plain, None, run)
        self.layers_ = []  # They are the parent's, and are saved once.
        return self

    def _learn_coding(self, cells: Rows, n_labelled: int) -> FeatureCoding | FilledUnits:
        visible = getattr(self._first_layer(), "visible", "auto")
        summary = self._learn_profile(cells, visible)
        if visible != "auto":
            return FilledUnits.learn(
                UnitCoding.learn(summary, self.columns_, visible, True), summary
            )
        coding = chosen(self.coding, "linear" if self.activation == "sigmoid" else "auto")
        return FeatureCoding.learn(summary, self.columns_, coding, n_labelled)

    def _coded(self, cells: Rows, dtype: Any = np.float32) -> Rows:
        def encode(part: np.ndarray) -> np.ndarray:
            if isinstance(self.coding_, FilledUnits):
                self.coding_.coding.require_range(part, self.columns_.labels)
            return self.coding_.encode(part, dtype)

        return Computed(encode, self.coding_.units.width, cells)

    def _defaults(self, rows: Rows, n_labelled: int) -> Defaults:
        shared, classical = self.coding_.shared, self.activation == "sigmoid"
        return Defaults(rows, n_labelled, shared, classical, is_classifier(self), self.quality)

    def _own(self, choices: Choices) -> Choices:
        """The defaults, under the values that the user gave."""
        own: dict[str, Any] = {
            field.name: getattr(self, field.name, "auto") for field in fields(choices)
        }
        return replace(choices, **{name: v for name, v in own.items() if not is_auto(v)})

    def _contenders(self, defaults: Defaults) -> tuple[Choices, Choices | None]:
        """Plain training, and the adversarial training that may replace it."""
        plain = self._own(defaults.plain(not is_auto(self.input_noise)))
        asked = not is_auto(self.adversarial_radius)
        if asked and defaults.rows.shape[0] == defaults.n_labelled:
            return plain, None
        rival = self._own(defaults.adversarial())
        rival = replace(rival, trust=math.inf) if asked else rival
        return replace(plain, adversarial_radius=0.0), rival if rival.adversarial_radius else None

    def _hidden_layers(self, choices: Choices, run: Run) -> list[Dense]:
        if self.layers_:
            return [pretrained_layer(machine, choices.activation) for machine in self._machines()]
        widths = [
            chosen(layer.n_components, choices.widths[-1])
            for layer in self._layer_list(choices.widths)
        ]
        inputs = self.coding_.units.width
        return random_layers(inputs, widths, self._skips(), choices.activation, run.rng("hidden"))

    def _tuner(
        self, choices: Choices, labelled: Examples, validated: bool, unlabelled: Rows | None = None,
        shares: np.ndarray | None = None,
    ) -> Tuner:  # fmt: skip
        classify = labelled["y"].ndim == 1
        # Only held-out rows can undo what smoothing does to the probabilities.
        smooth = validated or not is_auto(getattr(self, "label_smoothing", "auto"))
        objective = FineTuning(
            wiring=Wiring(choices.activation, self._skips()),
            coupling=(float(self.coupling[0]), float(self.coupling[1])),
            input_noise=float(choices.input_noise) or None,
            hidden_noise=float(choices.hidden_noise) or None,
            label_smoothing=float(choices.label_smoothing) if smooth else 0.0,
            radius=float(choices.adversarial_radius) or None,
            classify=classify,
            shares=shares,
        )
        plan = self._plan(
            n_epochs=choices.n_epochs,
            batch_size=choices.batch_size,
            rates=(choices.learning_rate, 0.1 if classify else 0.02),
            stop=validated and choices.stop_early,
            patience_share=0.5,
            weight_decay=choices.weight_decay,
        )
        bias = self._output_bias(labelled["y"], labelled.weights)
        return Tuner(
            objective, plan, bias, bool(choices.batch_norm), unlabelled, choices.unlabelled_weight
        )

    def _fine_tune(
        self, rows: Rows, labelled: Examples, given: Examples | None, plain: Choices,
        rival: Choices | None, run: Run,
    ) -> None:  # fmt: skip
        """``rows`` are the labelled ones, and then any others."""
        y, wiring = labelled["y"], Wiring(plain.activation, self._skips())
        strata = y if y.ndim == 1 else np.zeros(len(y), int)
        share = 0.2 if plain.n_networks >= 5 and plain.n_networks % 10 else 0.1  # whole rounds
        folds = [] if given else self._folds(strata, run, share)
        validated = bool(given or folds)

        def team(title: str, choices: Choices, *unlabelled: Any) -> Team:
            return Team(
                title,
                choices.n_networks,
                self._tuner(choices, labelled, validated, *unlabelled),
                partial(self._hidden_layers, plain),
                lambda i: labelled.split(folds[i % len(folds)]) if folds else (labelled, given),
                run,
            )

        winner = team("fine-tuning", plain)
        self.used_unlabeled_ = False
        if rival is not None and (validated or rival.trust > 0):
            n_tried = round(1 / share) if len(y) < SMALL else 1
            members, rest, shares = winner.first(n_tried), None, None
            if rows.shape[0] > len(y):
                rest = Selected(rows, np.arange(len(y), rows.shape[0]))
                shares = class_shares(members, wiring, rest, run.device) if y.ndim == 1 else None
            other = team("adversarial fine-tuning", rival, rest, shares)
            rivals = other.first(n_tried)
            if not validated or shortfall(rivals, members) < rival.trust:
                winner, other, self.used_unlabeled_ = other, winner, rest is not None
            other.discard()
        members = winner.first(winner.size)
        self.network_ = Ensemble(tuple(member.layers for member in members), wiring)
        if validated:
            self._calibrate(labelled["x"], *held_out(members))

    def _run_network(self, function: Any, X: Any, depth: int = -1) -> np.ndarray:
        cells = self._cells(X)
        dtype, ensemble = working_dtype(cells), replace(self.network_, depth=depth)
        return map_rows(function, ensemble, self._coded(cells, dtype), self.device, dtype)

    @property
    def coefs_(self) -> list[np.ndarray]:
        """The first network's weights, each of shape (inputs, outputs)."""
        return [layer.weights.T for layer in self.network_.members[0]]

    @property
    def intercepts_(self) -> list[np.ndarray]:
        """The first network's biases."""
        return [layer.bias for layer in self.network_.members[0]]

    def layer_output(self, X: Any, layer: int) -> np.ndarray:
        """The first network's activations in a hidden layer: 0 is the lowest, −1 the top."""
        check_is_fitted(self)
        depth = len(self.network_.members[0]) - 1
        if not -depth <= layer < depth:
            raise InputError(f"There is no hidden layer {layer}; the network has {depth}.")
        return self._run_network(network.features, X, layer % depth)

    def transform(self, X: Any) -> np.ndarray:
        """The activations of the top hidden layer, after fine-tuning.

        Returns
        -------
        array of shape (n_samples, width of the top layer)
        """
        return self.layer_output(X, -1)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names for the columns that ``transform`` gives."""
        check_is_fitted(self)
        return self._feature_names(len(self.intercepts_[-2]), input_features)
