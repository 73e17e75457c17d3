"""What an RBM and an autoencoder share: one layer of weights, alone or in a stack."""

from abc import abstractmethod
from dataclasses import KW_ONLY, replace
from typing import Any, Self

import jax
import numpy as np
from sklearn.utils.validation import check_array, check_is_fitted

from deepbelief.coding.schema.columns import Columns
from deepbelief.coding.schema.profile import Profile
from deepbelief.coding.unit_coding import UnitCoding
from deepbelief.core.boltzmann import stack
from deepbelief.core.boltzmann.rbm import Layer, Machine
from deepbelief.core.connections import Dense
from deepbelief.core.units import Units
from deepbelief.estimators import parameters as p
from deepbelief.estimators.base import Overview
from deepbelief.estimators.generative import UnitModel, visible_parameter
from deepbelief.estimators.parameters import Auto, estimator, parameter
from deepbelief.estimators.trainable import Layered
from deepbelief.messages import InputError, input_errors
from deepbelief.persistence import archive
from deepbelief.procedures.boltzmann.layer import FittedLayer, LayerTrainer
from deepbelief.procedures.settings import Role, Task
from deepbelief.runtime.devices import cast, working_dtype
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.run import Run

Inputs = tuple[Columns, UnitCoding]


class Encoder(Layered, UnitModel):
    """A model that maps rows to hidden activations and back."""

    @abstractmethod
    def _stack(self) -> stack.Stack: ...

    def _activations(self, X: Any, layer: int) -> np.ndarray:
        cells, whole = self._cells(X), self._stack()
        dtype, lower = (
            working_dtype(cells),
            replace(whole, machines=whole.machines[: layer + 1 or None]),
        )
        return map_rows(stack.encode, lower, self.coding_.view(cells, dtype), self.device, dtype)

    def inverse_transform(self, X: Any) -> Any:
        """Rows from hidden activations, in the values, shape and container of the training data.

        A column of numbers gets its mean, so a binary one gets a probability; a column of
        categories gets the most probable.
        """
        check_is_fitted(self)
        with input_errors():
            h, width = check_array(X, dtype=[np.float64, np.float32]), self.overview().widths[-1]
        if h.shape[1] != width:
            raise InputError(f"X has {h.shape[1]} columns, but there are {width} hidden units.")
        means = map_rows(stack.decode, self._stack(), h, self.device, working_dtype(h))
        discrete = np.array(self.columns_.kinds) == "category"
        return self.columns_.restore(self.coding_.decode(means, discrete), means=True)


@estimator()
class LayerModel(Encoder):
    """One layer of weights between visible and hidden units.

    A larger model fits it through ``trainer``, and hands the result to a clone with ``adopt``.
    """

    n_components: int | Auto = parameter("auto", p.whole(1), "The number of hidden units.")
    _: KW_ONLY
    visible: str | dict[Any, str] = visible_parameter()
    sparsity_target: float | None = parameter(
        None, p.INNER_SHARE, "The mean activation towards which each hidden unit is pulled, if any."
    )

    _state = (
        "components_ intercept_hidden_ intercept_visible_ log_precision_ base_field_ "
        "hidden_units_ continuation_"
    )

    @abstractmethod
    def trainer(self) -> LayerTrainer:
        """The procedure that fits a layer with these parameters."""

    def adopt(self, fitted: FittedLayer, inputs: Inputs | None = None) -> Self:
        """Become this fitted layer, which reads these ``inputs``, or else its own visible units."""
        machine, units = fitted.machine, fitted.machine.visible
        columns, self.coding_ = inputs or (
            Columns(units.width, profile=Profile.unknown(units.width)),
            UnitCoding.identity(units),
        )
        self._keep_columns(columns)
        self._keep_settings(vars(fitted.settings) | {"n_components": machine.hidden.width})
        layer = jax.device_get(machine.layer)
        self.components_, self.intercept_hidden_ = layer.connection.weights, layer.hidden_bias
        self.intercept_visible_, self.log_precision_ = layer.visible_bias, layer.log_precision
        self.base_field_, self.hidden_units_ = machine.base_field, machine.hidden
        self.history_ = fitted.history
        self.continuation_ = fitted.continuation and {**fitted.continuation, "layer": self._hash()}
        return self

    @property
    def machine_(self) -> Machine:
        """The fitted attributes as the record that the mathematics takes."""
        rest = self.intercept_hidden_, self.intercept_visible_, self.log_precision_
        layer = Layer(Dense(np.asarray(self.components_)), *map(np.asarray, rest))
        return Machine(layer, self.base_field_, self.coding_.units, self.hidden_units_)

    def _stack(self) -> stack.Stack:
        return stack.Stack((self.machine_,), ())

    def overview(self) -> Overview:
        return Overview(self.components_, [self.hidden_units_.width])

    def _hash(self) -> str:
        """Tells whether what was worked out from the weights and biases still holds."""
        return archive.fingerprint(jax.tree.leaves(cast(self.machine_.layer, np.float32)))

    def _train(self, task: Task, run: Run) -> None:
        self.adopt(self.trainer().fit(task, run), (self.columns_, self.coding_))

    def partial_fit(self, X: Any, y: Any = None, *, sample_weight: Any = None) -> Self:
        """Make one pass over these rows, going on from where the last call stopped.

        The first call fixes the columns' coding, so its rows should show every category and the
        columns' range. Weights and biases that were changed since the last call are the new start.
        A call that fails leaves the model as it was.
        """
        with self._fitting(warm=True):
            earlier = vars(self).get("history_", [])
            start, last = self._as_it_stands() if hasattr(self, "components_") else (None, {})
            task, run = self._prepare(X, sample_weight, resumable=False)
            self._train(task._replace(role=Role.PARTIAL, start=start, continuation=last), run)
            epoch = earlier[-1]["epoch"] + 1 if earlier else 1
            self.history_ = [*earlier, self.history_[-1] | {"epoch": epoch}]
        return self

    def _as_it_stands(self) -> tuple[Machine, dict[str, Any]]:
        """The layer and the optimiser's state to go on from, after any changes by the user."""
        if not hasattr(self, "coding_"):
            raise InputError(
                "components_ was set before the columns were learned: call partial_fit once first."
            )
        now = self._coding_parameters()
        for name, value in vars(self).get("coding_parameters_", {}).items():
            if now[name] != value:
                raise InputError(f"partial_fit cannot change {name}, which was {value}: call fit.")
        width, n_visible = len(self.components_), self.coding_.units.width
        shapes = {"components_": (width, n_visible), "intercept_hidden_": (width,)}
        for name, shape in (shapes | {"intercept_visible_": (n_visible,)}).items():
            setattr(self, name, value := np.asarray(getattr(self, name), np.float32))
            if value.shape != shape:
                raise InputError(f"{name} must have the shape {shape}, not {value.shape}.")
        if self._given().get("n_components", width) != width:
            raise InputError(
                f"n_components is {self.n_components}, but the fitted layer has {width} hidden "
                "units, and partial_fit cannot resize it: call fit."
            )
        self.hidden_units_ = Units.of(self._given().get("hidden", "bernoulli"), width)
        last, own = self.continuation_ or {}, self._hash()
        return self.machine_, last if last.get("layer", own) == own else {}


LAYER = p.instance("an RBM, a DenoisingAutoencoder", LayerModel)
