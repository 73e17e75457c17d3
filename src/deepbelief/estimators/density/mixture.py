"""The mixture of Bernoulli distributions."""

import math
from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from scipy.special import softmax

from deepbelief.core.mixture import Mixture
from deepbelief.estimators import parameters as p
from deepbelief.estimators.base import Overview
from deepbelief.estimators.generative import Imputer, min_variance_parameter, visible_parameter
from deepbelief.estimators.parameters import Auto, estimator, parameter
from deepbelief.procedures.density import mixture
from deepbelief.procedures.settings import Task
from deepbelief.training.run import Run


@estimator(tag="bernoulli-mixture")
class BernoulliMixture(Imputer):
    """A mixture whose components each treat the columns as independent.

    Columns that are not binary get a categorical or a Gaussian distribution in each component.
    The likelihood, the marginals and the imputed values are all exact.

    {parameters}

    Attributes
    ----------
    weights_ : array of shape (n_components,)
        Each component's share.
    history_ : list of dict
        Minus the log-likelihood of the coded rows, by epoch.

    Examples
    --------
    >>> BernoulliMixture(2, random_state=0).fit([[1, 1, 0], [0, 0, 1]] * 50).weights_.round(1)
    array([0.5, 0.5])
    """

    n_components: int | Auto = parameter("auto", p.whole(1), "The number of components.")
    _: KW_ONLY
    visible: str | dict[Any, str] = visible_parameter()
    min_variance: float = min_variance_parameter()

    _state = "components_ base_field_"

    @property
    def weights_(self) -> np.ndarray:
        return softmax(self.components_.logits.astype(np.float64))

    def _train(self, task: Task, run: Run) -> None:
        model, self.components_, settings = mixture.fit(self._given(), task, run)
        self.base_field_ = model.base_field
        self._keep_settings(vars(settings))

    def _density(self) -> mixture.MixtureDensity:
        model = Mixture(self.base_field_, -math.log(self.min_variance), self.coding_.units)
        return mixture.MixtureDensity((model, self.components_), self.device)

    def overview(self) -> Overview:
        return Overview(self.components_.field, counts={"Components": len(self.weights_)})
