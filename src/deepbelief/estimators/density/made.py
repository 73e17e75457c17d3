"""The masked autoencoder for distribution estimation."""

from dataclasses import KW_ONLY
from functools import partial

from sklearn.utils import Tags

from deepbelief.core.autoregressive.nade import Masked
from deepbelief.estimators import parameters as p
from deepbelief.estimators.base import Overview
from deepbelief.estimators.density.autoregressive import Autoregressive
from deepbelief.estimators.parameters import Auto, estimator, parameter
from deepbelief.procedures.density import made
from deepbelief.procedures.density.autoregressive import AutoregressiveDensity, masked_networks
from deepbelief.procedures.settings import Task
from deepbelief.training.run import Run


@estimator(tag="made")
class MADE(Autoregressive):
    """An exact density from one pass through an autoencoder whose weights are masked.

    The orderings share the weights. With no hidden units, the model is one regression for each
    column on those before it: the fully visible sigmoid belief network. It trains on complete rows
    only; ``NADE`` takes rows with missing cells.

    {parameters}

    Attributes
    ----------
    orderings_ : array of shape (n_orderings, n_features)
    weights_ : record
        The shared weights, before masking.
    history_ : list of dict
        Minus the log-likelihood of the coded rows, by epoch.

    Examples
    --------
    >>> MADE(n_orderings=2, random_state=0).fit([[1, 1, 0], [0, 0, 1]] * 50).orderings_.tolist()
    [[0, 1, 2], [2, 1, 0]]
    """

    n_components: int | Auto = parameter("auto", p.whole(0), "The number of hidden units.")
    _: KW_ONLY
    direct: bool = parameter(True, p.FLAG, "Also connect the inputs straight to the outputs.")

    _state = "degrees_"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags

    def check_parameters(self) -> None:
        super().check_parameters()
        if not self.direct:
            (p.whole(1) | p.AUTO).check("n_components", self.n_components, "MADE(direct=False)")

    def _train(self, task: Task, run: Run) -> None:
        masks, self.weights_, settings = made.fit(self._given(), task, self._first_order(), run)
        self.orders_, self.degrees_, self.shape_ = masks.orders, masks.degrees, masks.shape
        self._keep_settings(vars(settings))

    def _density(self) -> AutoregressiveDensity:
        masks = Masked(self.orders_, self.degrees_, self.shape_)
        networks = partial(masked_networks, masks, self.weights_, self.device)
        return AutoregressiveDensity(networks, len(self.orders_), self.device, masked=True)

    def overview(self) -> Overview:
        filters = self.weights_.inputs.T
        return Overview(filters, [len(filters)], {"Orderings": len(self.orders_)})
