"""The neural autoregressive distribution estimator."""

from collections.abc import Iterator
from dataclasses import KW_ONLY

from deepbelief.core.autoregressive.network import Network
from deepbelief.estimators import parameters as p
from deepbelief.estimators.base import Overview
from deepbelief.estimators.density.autoregressive import Autoregressive
from deepbelief.estimators.parameters import Auto, estimator, parameter
from deepbelief.procedures.density import nade
from deepbelief.procedures.density.autoregressive import AutoregressiveDensity
from deepbelief.procedures.settings import Task
from deepbelief.training.run import Run


@estimator(tag="nade")
class NADE(Autoregressive):
    """An exact density: each column's distribution given those before it, from shared weights.

    Complete tables of two-valued columns train one network for each ordering, as in the original
    model. Other tables, with categories, real columns or missing cells, train order-agnostic
    networks, which answer for any pattern of missing cells in one pass.

    {parameters}

    Attributes
    ----------
    orderings_ : array of shape (n_orderings, n_features)
    weights_ : list of records
        Each network's ``inputs`` (W) and ``outputs`` (V), one row a unit, and their biases.
    l1_ : float
        The L1 penalty. Left at "auto", it is chosen on validation rows.
    history_ : list of dict
        Minus the log-likelihood of the coded rows, by network and epoch.

    Examples
    --------
    >>> model = NADE(random_state=0).fit([[1, 1, 0], [0, 0, 1]] * 50)
    >>> model.score([[1, 1, 0]]) > model.score([[1, 0, 0]])
    True
    """

    n_components: int | Auto = parameter("auto", p.whole(1), "The number of hidden units.")
    _: KW_ONLY
    order_agnostic: bool | Auto = parameter(
        "auto", p.FLAG, "False needs two-valued columns and no missing cells in training."
    )

    _state = "normals_ l1_"

    def _train(self, task: Task, run: Run) -> None:
        fitted = nade.fit(self._given(), task, self._first_order(), run)
        self.weights_, self.orders_, self.normals_, self.shape_, settings = fitted
        self.l1_ = settings.l1
        self._keep_settings(vars(settings))

    def _networks(self) -> Iterator[Network]:
        for parts in zip(self.weights_, self.orders_, self.normals_, strict=True):
            yield Network(*parts, self.shape_)

    def _density(self) -> AutoregressiveDensity:
        count, agnostic = len(self.orders_), self.weights_[0].presence is not None
        return AutoregressiveDensity(self._networks, count, self.device, order_agnostic=agnostic)

    def overview(self) -> Overview:
        filters = self.weights_[0].inputs.T
        return Overview(filters, [len(filters)], {"Orderings": len(self.orders_)})
