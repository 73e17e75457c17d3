"""The masked autoencoder for distribution estimation."""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import jax
import numpy as np
from sklearn.utils import Tags

from deepbelief.core.autoregressive import network as autoregressive
from deepbelief.core.autoregressive.nade import Masked, masked
from deepbelief.core.autoregressive.network import Network, Shape
from deepbelief.estimators import rules
from deepbelief.estimators.base import chosen, estimator
from deepbelief.estimators.density.autoregressive import Autoregressive, log_mean
from deepbelief.estimators.generative import has_missing
from deepbelief.messages import InputError
from deepbelief.persistence.tags import State, saved_as
from deepbelief.rows.views import Examples, Rows
from deepbelief.runtime.devices import precisely, require_memory
from deepbelief.training.loop import train
from deepbelief.training.run import Run

_masked = jax.jit(masked, static_argnames="shape")


@saved_as("made")
@estimator
class MADE(Autoregressive):
    """An exact density from one pass through an autoencoder whose weights are masked.

    It trains on complete rows only; ``NADE`` takes rows with missing cells.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The number of hidden units. With 0 the model is one regression for each column on those
        before it: the fully visible sigmoid belief network.
    n_orderings : int or "auto", default="auto"
        How many masks, each with its ordering, share the weights and are averaged.
    direct : bool, default=True
        Also connect the inputs straight to the outputs.
    {ordering}
    {training}

    Attributes
    ----------
    orderings_ : array of shape (n_orderings, n_features)
    weights_ : record
        The shared weights, before masking.
    history_ : list of dict
        Minus the log-likelihood of the coded rows, by epoch.
    """

    n_components: int | str = "auto"
    _: KW_ONLY
    direct: bool = True

    _state: ClassVar[State] = ("degrees_",)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags

    def _own_parameters(self) -> dict[str, Any]:
        parameters = super()._own_parameters()
        if self.direct and rules.is_whole(self.n_components):
            del parameters["n_components"]  # Here it may be 0.
        return parameters

    def _fit_units(self, examples: Examples, validation: Examples | None, run: Run) -> None:
        if has_missing(examples["x"]):
            raise InputError("MADE cannot train on rows with missing cells (NaN); NADE can.")
        examples, validation = self._hold_out(examples, validation, run)
        units = self.coding_.units
        self.shape_ = Shape(units, self.n_mixture, "relu")
        width = chosen(self.n_components, int(np.clip(16 * units.width, 32, 500)))
        self.orders_ = self._orders(self.shape_, chosen(self.n_orderings, 8), run.rng("orders"))
        self.degrees_ = run.rng("degrees").integers(
            1, max(units.n_columns, 2), (len(self.orders_), width), np.int32
        )
        weights = self._first_weights(self.shape_, width, examples, run.rng("weights"))
        if self.direct:
            size = (len(weights.output_bias), units.width)
            require_memory(size[0] * size[1], "The direct connections")
            weights = weights._replace(direct=np.zeros(size, np.float32))
        plan = self._plan(
            n_epochs=int(np.clip(1_500_000 / len(examples), 3, 400)),
            batch_size=64,
            rates=(0.003, 0.02),
            stop=validation is not None,
            l1=1.5 / len(examples),
            averaging=0.99,
            measurements=25,
        )
        objective = Masked(self.orders_, self.degrees_, self.shape_)
        self.weights_ = train(objective, weights, examples, plan, run, validation=validation).params

    def _networks(self) -> Iterator[Network]:
        for order, degrees in zip(self.orders_, self.degrees_, strict=True):
            with precisely(self.device):
                network = jax.device_get(_masked(self.weights_, self.shape_, order, degrees))
            yield network

    def _log_density(self, rows: Rows, dtype: Any) -> np.ndarray:
        return log_mean(self._each(autoregressive.masked_log_probability, rows, dtype))
