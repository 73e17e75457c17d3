"""The deep belief network without labels."""

from dataclasses import fields
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from deepbelief.core.boltzmann import stack
from deepbelief.core.boltzmann.stack import Stack
from deepbelief.core.randomness import new_key
from deepbelief.estimators.base import Trainable, estimator
from deepbelief.estimators.boltzmann.layer import Encoder, LayerModel, Role
from deepbelief.estimators.boltzmann.rbm import RBM, default_width
from deepbelief.estimators.boltzmann.stacking import Stacked
from deepbelief.estimators.generative import DensityModel
from deepbelief.persistence.tags import saved_as
from deepbelief.rows.views import Examples, Rows
from deepbelief.runtime.devices import precisely
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.run import Run

_NOT_FOR_LAYERS = ("columns", "missing", "checkpoint", "device", "verbose", "random_state")


def _is_generative(model: "DBN") -> bool:
    layers = [model._first_layer()] if isinstance(model.layers, str) else model.layers
    if any(isinstance(layer, LayerModel) and not isinstance(layer, RBM) for layer in layers):
        raise AttributeError("A stack with an autoencoder in it defines no distribution.")
    if model.skips is not None and len(model.skips):
        raise AttributeError("A stack with skips defines no distribution.")
    return True


@saved_as("dbn")
@estimator
class DBN(Stacked, Encoder, DensityModel):
    """A deep belief network: an RBM on top of directed layers, trained one layer at a time.

    The top RBM is trained as a generative model and those below it cheaply, unless they are given
    other settings. With "grow", each layer is tried cheaply, and the one that ends the growth is
    trained again as the top. The training parameters govern the layers that are given as widths.

    ``score_samples`` is an estimate of the variational lower bound on the log-likelihood.
    It, ``score`` and ``sample`` are absent if the stack has skips or an autoencoder.

    Parameters
    ----------
    {stack}
    {training}

    Attributes
    ----------
    layers_ : list of RBM and DenoisingAutoencoder
        The fitted layers. The first takes rows as the model does, and the others its outputs.
    history_ : list of dict
        The curves of every phase.
    """

    layers: Any = "auto"

    def _visible(self) -> Any:
        return getattr(self._first_layer(), "visible", "auto")

    def _as_layer(self, layer: Any) -> LayerModel:
        if isinstance(layer, LayerModel):
            return layer
        names = [field.name for field in fields(Trainable) if field.name not in _NOT_FOR_LAYERS]
        return RBM(int(layer), **{name: getattr(self, name) for name in names})

    def _fit_units(self, examples: Examples, validation: Examples | None, run: Run) -> None:
        units = self.coding_.units
        width = default_width(units, len(examples))
        top = Role(pretraining=not hasattr(self, "sample"))
        templates = self._layer_list([width, width])
        self.layers_ = self._pretrain_stack(templates, units, examples, validation, run, top)

    def _stack(self) -> Stack:
        return Stack(tuple(self._machines()), self._skips())

    def _codec(self) -> tuple[Any, Any, Any, int]:
        return stack.encode, stack.decode, self._stack(), self.layers_[-1].hidden_units_.width

    def _log_density(self, rows: Rows, dtype: Any) -> np.ndarray:
        top = self.layers_[-1]
        if len(self.layers_) == 1:
            return top._log_density(rows, dtype)
        model = (self._stack(), new_key(0))
        bound = map_rows(stack.unnormalised_bound, model, rows, self.device, dtype)
        return bound - top.log_partition().estimate

    def _marginalise(self, rows: Rows, dtype: Any, means: bool) -> np.ndarray:
        if len(self.layers_) == 1:
            return self.layers_[0]._marginalise(rows, dtype, means)
        return self._log_density(rows, dtype)

    def _draw(self, n_samples: int, rng: np.random.Generator) -> np.ndarray:
        top = self.layers_[-1]._draw(n_samples, rng)
        with precisely(self.device):
            return np.asarray(stack.sample_down(self._stack().machines[:-1], new_key(rng), top))

    score_samples = available_if(_is_generative)(DensityModel.score_samples)
    score = available_if(_is_generative)(DensityModel.score)
    sample = available_if(_is_generative)(DensityModel.sample)
