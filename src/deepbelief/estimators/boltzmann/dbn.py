"""The deep belief network without labels."""

from dataclasses import fields
from typing import Any

from sklearn.utils.metaestimators import available_if

from deepbelief.core.boltzmann.stack import Stack
from deepbelief.estimators.base import Overview
from deepbelief.estimators.boltzmann.layer import Encoder, LayerModel
from deepbelief.estimators.boltzmann.rbm import RBM
from deepbelief.estimators.boltzmann.stacking import Stacked
from deepbelief.estimators.generative import DensityModel
from deepbelief.estimators.parameters import estimator
from deepbelief.estimators.trainable import Trainable
from deepbelief.procedures.boltzmann.density import RBMDensity, StackDensity
from deepbelief.procedures.boltzmann.rbm import default_width
from deepbelief.procedures.settings import Role, Task
from deepbelief.training.run import Run

_NOT_FOR_LAYERS = ("columns", "missing", "checkpoint", "device", "verbose", "random_state")


@estimator(tag="dbn")
class DBN(Stacked, Encoder, DensityModel):
    """A deep belief network: an RBM on top of directed layers, trained one layer at a time.

    The top RBM is trained as a generative model and those below it cheaply, unless they are given
    other settings. With "grow", each layer is tried cheaply, and the one that ends the growth is
    trained again as the top. The training parameters govern the layers that are given as widths.

    ``score_samples`` is an estimate of the variational lower bound on the log-likelihood.
    It, ``score`` and ``sample`` are absent if the stack has skips or an autoencoder.

    {parameters}

    Attributes
    ----------
    layers_ : list of RBM and DenoisingAutoencoder
        The fitted layers. The first takes rows as the model does, and the others its outputs.
    history_ : list of dict
        The curves of every phase.

    Examples
    --------
    >>> DBN([4, 2], random_state=0).fit([[1, 1, 0], [0, 0, 1]] * 50).sample(5).shape
    (5, 3)
    """

    def _as_layer(self, layer: int | LayerModel) -> LayerModel:
        if isinstance(layer, LayerModel):
            return layer
        names = [field.name for field in fields(Trainable) if field.name not in _NOT_FOR_LAYERS]
        return RBM(layer, **{name: getattr(self, name) for name in names})

    def _train(self, task: Task, run: Run) -> None:
        task = task if hasattr(self, "sample") else task._replace(role=Role.PRETRAINING)
        width = default_width(task.visible, len(task.examples))
        self._pretrain([width, width], task, (self.columns_, self.coding_), run)
        self._keep_settings(self.layers_[-1].settings_ | {"layers": self.overview().widths})

    def _stack(self) -> Stack:
        return Stack(tuple(layer.machine_ for layer in self.layers_), self._skips())

    def overview(self) -> Overview:
        widths, top = (
            [len(layer.components_) for layer in self.layers_],
            self.layers_[-1].overview(),
        )
        filters = self.layers_[0].components_
        return top._replace(filters=filters, widths=widths, score_is_bound=len(widths) > 1)

    def _density(self) -> RBMDensity | StackDensity:
        rbm = self.layers_[-1]
        top = RBMDensity(rbm.machine_, lambda: rbm.log_partition().estimate, self.device)
        return StackDensity(self._stack(), top) if len(self.layers_) > 1 else top

    def _is_generative(self) -> bool:
        layers: Any = [self.grow_layer] if self._grows else self._given().get("layers", [])
        if any(isinstance(layer, LayerModel) and not isinstance(layer, RBM) for layer in layers):
            raise AttributeError("A stack with an autoencoder in it defines no distribution.")
        if self.skips is not None and len(self.skips):
            raise AttributeError("A stack with skips defines no distribution.")
        return True

    score_samples = available_if(_is_generative)(DensityModel.score_samples)
    score = available_if(_is_generative)(DensityModel.score)
    sample = available_if(_is_generative)(DensityModel.sample)
