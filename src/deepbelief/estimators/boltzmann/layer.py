"""What an RBM and an autoencoder share: one layer of weights, alone or in a stack."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from deepbelief.coding import targets
from deepbelief.coding.schema.columns import Columns
from deepbelief.coding.schema.profile import Profile
from deepbelief.coding.unit_coding import UnitCoding
from deepbelief.core.boltzmann import rbm
from deepbelief.core.boltzmann.rbm import Layer, Machine
from deepbelief.core.units import Units
from deepbelief.estimators.base import chosen, working_dtype
from deepbelief.estimators.generative import UnitModel
from deepbelief.messages import InputError
from deepbelief.persistence import archive
from deepbelief.persistence.tags import State
from deepbelief.rows.views import Examples, blocks, take
from deepbelief.runtime.devices import cast, require_memory
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.run import Run, identity
from deepbelief.training.update import Plan


class Role(NamedTuple):
    """Why a layer is being trained, which decides the settings left at "auto"."""

    pretraining: bool = False  # cheaply, as the start of something else
    partial: bool = False  # one pass of many


class Encoder(TransformerMixin, UnitModel):
    """A model that maps rows to hidden activations and back."""

    def _codec(self) -> tuple[Any, Any, Any, int]:
        """The compiled encoder and decoder, the model they take, and the width of the code."""
        raise TypeError(f"{type(self).__name__} encodes nothing.")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def transform(self, X: Any) -> np.ndarray:
        """The mean activations of the (top) hidden units.

        Returns
        -------
        array of shape (n_samples, n_components)
        """
        cells = self._cells(X)
        encode, _, model, _ = self._codec()
        return self._map(encode, model, cells)

    def inverse_transform(self, X: Any) -> Any:
        """Rows from hidden activations, in the values, shape and container of the training data.

        A column of numbers gets its mean, so a binary one gets a probability; a column of
        categories gets the most probable.
        """
        check_is_fitted(self)
        _, decode, model, width = self._codec()
        hidden = check_array(X, dtype=[np.float64, np.float32])
        if hidden.shape[1] != width:
            raise InputError(
                f"X has {hidden.shape[1]} columns, but there are {width} hidden units."
            )
        means = map_rows(decode, model, hidden, self.device, working_dtype(hidden))
        discrete = np.array(self.columns_.kinds) == "category"
        return self.columns_.restore(self.coding_.decode(means, discrete), means=True)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names for the columns that ``transform`` gives."""
        check_is_fitted(self)
        return self._feature_names(self._codec()[3], input_features)


class LayerModel(Encoder):
    """One layer of weights between visible and hidden units."""

    _state: ClassVar[State] = (
        "components_",
        "intercept_hidden_",
        "intercept_visible_",
        "log_precision_",
        "base_field_",
        "hidden_units_",
        "continuation_",
    )

    def _train(self, examples: Examples, validation: Examples | None, run: Run, role: Role) -> None:
        """Train from ``_start``, and ``_keep`` the result."""
        raise TypeError(f"{type(self).__name__} is not a layer.")

    def _fit_units(self, examples: Examples, validation: Examples | None, run: Run) -> None:
        self._train(examples, validation, run, Role())

    def _pretrain(
        self, units: Units, examples: Examples, validation: Examples | None, run: Run, role: Role
    ) -> Self:
        """A copy of this layer, fitted to rows that are already coded, within a larger fit."""
        layer = clone(self)
        layer._check_parameters()
        layer._keep_columns(Columns(units.width, profile=Profile.unknown(units.width)))
        layer.coding_ = UnitCoding.identity(units)
        if self.random_state is not None:
            run = replace(run, seed=self._new_run().seed)
        device, verbose = chosen(self.device, run.device), bool(self.verbose) or run.verbose
        n_devices = run.n_devices if self.n_devices == 1 else self.n_devices
        run = replace(run, device=device, n_devices=n_devices, verbose=verbose)
        if self.checkpoint is not None:
            rows = examples["x"]
            data = [archive.fingerprint(take(rows, block)) for block in blocks(rows)]
            run = run.with_checkpoint(
                self.checkpoint, identity(self._settings(), data, examples.weights)
            )
        known = len(run.history)
        layer._train(examples, validation, run, role)
        layer.history_ = run.history[known:]
        return layer

    def _take_raw_rows(self, columns: Columns, coding: UnitCoding) -> Self:
        """Adopt the columns and the coding of the model whose lowest layer this is."""
        self._keep_columns(columns)
        self.coding_ = coding
        if hasattr(self, "init_"):
            self.init_._take_raw_rows(columns, coding)
        return self

    def partial_fit(self, X: Any, y: Any = None, *, sample_weight: Any = None) -> Self:
        """Make one pass over these rows, going on from where the last call stopped.

        The first call fixes the columns' coding, so its rows should show every category and the
        columns' range. Weights and biases that were changed since the last call are the new start.
        A call that fails leaves the model as it was.

        Returns
        -------
        self
        """
        self._check_parameters()
        before = dict(vars(self))
        try:
            if hasattr(self, "components_"):
                self._take_up_changes()
                cells = self._cells(X)
                weights = targets.weights(sample_weight, cells.shape[0])
                cells, weights = cells[weights > 0], weights[weights > 0]
                self.coding_.require_range(cells, self.columns_.labels, every=True)
            else:
                cells, weights = self._learn_coding(X, sample_weight)
            run = self._new_run()
            self._train(self._examples(cells, weights), None, run, Role(partial=True))
            earlier = getattr(self, "history_", [])
            epoch = earlier[-1]["epoch"] + 1 if earlier else 1
            self.history_ = [*earlier, {**run.history[-1], "epoch": epoch}]
            self.continuation_["layer"] = self._weights_fingerprint()
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _take_up_changes(self) -> None:
        """Go on from the attributes and parameters as they now stand, or say why that cannot be."""
        if not hasattr(self, "coding_"):
            raise InputError(
                "components_ was set before the columns were learned: call partial_fit once first."
            )
        now = self._coding_parameters()
        for name, value in getattr(self, "coding_parameters_", {}).items():
            if now[name] != value:
                raise InputError(f"partial_fit cannot change {name}, which was {value}: call fit.")
        width, n_visible = len(self.components_), self.coding_.units.width
        shapes = {"components_": (width, n_visible), "intercept_hidden_": (width,)}
        for name, shape in (shapes | {"intercept_visible_": (n_visible,)}).items():
            value = np.asarray(getattr(self, name), np.float32)
            if value.shape != shape:
                raise InputError(f"{name} must have the shape {shape}, not {value.shape}.")
            setattr(self, name, value)
        if chosen(self.n_components, width) != width:
            raise InputError(
                f"n_components is {self.n_components}, but the fitted layer has {width} hidden "
                "units, and partial_fit cannot resize it: call fit."
            )
        self.hidden_units_ = self._hidden_units(width)
        layer = self._weights_fingerprint()
        if (self.continuation_ or {}).get("layer", layer) != layer:
            self.continuation_: Any = None  # It holds the weights as they were.

    def _for_role(self, plan: Plan, role: Role) -> Plan:
        return replace(plan, n_epochs=1, schedule="constant") if role.partial else plan

    def _hidden_units(self, count: int) -> Units:
        return Units.of("bernoulli", count)

    def _start(self, examples: Examples, run: Run, default_width: int, spread: float) -> Machine:
        """The layer so far; at first, small random weights and the data's own visible biases."""
        if hasattr(self, "components_"):
            return self._machine()
        visible, width = self.coding_.units, chosen(self.n_components, default_width)
        require_memory(width * visible.width, f"A layer of {visible.width:,} × {width:,} weights")
        weights = run.rng("weights").standard_normal((width, visible.width), np.float32) * spread
        base_field = visible.field_for(examples.mean("x"), len(examples))
        layer = Layer(weights, np.zeros(width, "f"), base_field, np.zeros(visible.width, "f"))
        return Machine(layer, base_field, visible, self._hidden_units(width))

    def _keep(self, machine: Machine) -> None:
        layer = Layer(*map(np.asarray, machine.layer))
        self.components_, self.intercept_hidden_ = layer.weights, layer.hidden_bias
        self.intercept_visible_, self.log_precision_ = layer.visible_bias, layer.log_precision
        self.base_field_, self.hidden_units_ = machine.base_field, machine.hidden

    def _machine(self) -> Machine:
        arrays = self.components_, self.intercept_hidden_, self.intercept_visible_
        layer = Layer(*map(np.asarray, (*arrays, self.log_precision_)))
        return Machine(layer, self.base_field_, self.coding_.units, self.hidden_units_)

    def _weights_fingerprint(self) -> str:
        """Tells whether what was worked out from the weights and biases still holds."""
        return archive.fingerprint(list(cast(self._machine().layer, np.float32)))

    def _codec(self) -> tuple[Any, Any, Any, int]:
        return rbm.encode, rbm.decode, self._machine(), self.hidden_units_.width


def pretraining_epochs(n_rows: int) -> int:
    """Enough passes for useful features, and no more."""
    return int(np.clip(round(3 * (60_000 / n_rows) ** 0.5), 1, 20))
