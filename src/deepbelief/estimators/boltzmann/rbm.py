"""The restricted Boltzmann machine."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from deepbelief.core.boltzmann import annealing, enumeration
from deepbelief.core.boltzmann.annealing import Partition
from deepbelief.core.randomness import Seed
from deepbelief.estimators import parameters as p
from deepbelief.estimators.base import Overview, checked_generator
from deepbelief.estimators.boltzmann.layer import LAYER, Inputs, LayerModel
from deepbelief.estimators.generative import Imputer, min_variance_parameter
from deepbelief.estimators.parameters import Auto, estimator, parameter
from deepbelief.procedures.boltzmann.density import RBMDensity, exact_partition
from deepbelief.procedures.boltzmann.layer import FittedLayer
from deepbelief.procedures.boltzmann.rbm import N_CHAINS, RBMTrainer
from deepbelief.procedures.density.queries import coded_log_likelihood
from deepbelief.runtime.devices import cast, full_precision


@estimator(tag="rbm")
class RBM(LayerModel, Imputer):
    """A restricted Boltzmann machine: features, a likelihood, samples and imputation.

    {parameters}

    Attributes
    ----------
    components_ : array of shape (n_components, n_coded_features)
    intercept_hidden_ : array of shape (n_components,)
    intercept_visible_, log_precision_ : arrays of shape (n_coded_features,)
    coded_feature_names_ : array of shape (n_coded_features,)
    init_ : the fitted ``init``, if that is an estimator
    history_ : list of dict
        ``loss`` is the reconstruction loss. ``validation_loss`` is a quick estimate of minus the
        log-likelihood of the coded validation rows; in pretraining, their reconstruction loss.

    Examples
    --------
    >>> model = RBM(4, random_state=0).fit([[1, 1, 0], [0, 0, 1]] * 50)
    >>> model.impute([[1, float("nan"), 0]])
    array([[1., 1., 0.]])
    """

    _: KW_ONLY
    hidden: str = parameter(
        "bernoulli", p.one_of("bernoulli", "rectified"), "Rectified units are normal, cut off at 0."
    )
    sampler: str = parameter(
        "auto",
        p.one_of("cd", "pcd", "pt"),
        "The negative phase: contrastive divergence, persistent chains, or parallel tempering. "
        "'auto' is 'pt' up to 64 visible units and 'pcd' beyond, or 'cd' in pretraining.",
    )
    gibbs_steps: int | Auto = parameter(
        "auto", p.whole(1), "Steps an update. 'auto' is 10, or 1 in pretraining and with tempering."
    )
    n_temperatures: int = parameter(10, p.whole(2), "The temperatures of parallel tempering.")
    centered: bool | Auto = parameter(
        "auto",
        p.FLAG,
        "Centre the units on their means in the gradient. 'auto' does, but not with SGD.",
    )
    init: LayerModel | str | None = parameter(
        None,
        LAYER | p.one_of("uniform"),
        "A layer to train first, whose weights and biases are the start; it takes this RBM's "
        "width. 'uniform' draws them from (0, 1), a poor start. None is small normal weights.",
    )
    sparsity_weight: float = parameter(
        10.0,
        p.AMOUNT,
        "The weight of the cross-entropy between ``sparsity_target`` and the mean activations.",
    )
    min_variance: float = min_variance_parameter()

    _state = "init_ partition_ chains_"

    def trainer(self) -> RBMTrainer:
        init = clone(self.init).trainer() if isinstance(self.init, LayerModel) else None
        return RBMTrainer(self._given(), self._identity(), init)

    def adopt(self, fitted: FittedLayer, inputs: Inputs | None = None) -> Self:
        self.partition_: dict[str, Partition] = {}
        self.chains_ = fitted.chains
        if fitted.init is not None:
            width = fitted.machine.hidden.width
            self.init_ = clone(self.init).set_params(n_components=width).adopt(fitted.init, inputs)
        return super().adopt(fitted, inputs)

    def overview(self) -> Overview:
        return super().overview()._replace(validates_likelihood=self.chains_ is not None)

    def _density(self) -> RBMDensity:
        return RBMDensity(self.machine_, lambda: self.log_partition().estimate, self.device)

    def free_energy(self, X: Any) -> np.ndarray:
        """Minus the unnormalised log density of each coded row: a cheap score, high if unusual."""
        cells, unnormalised = self._cells(X), RBMDensity(self.machine_, lambda: 0.0, self.device)
        return -coded_log_likelihood(unnormalised, self.coding_, cells)

    def gibbs(self, X: Any, n_steps: int = 1, random_state: Seed = None) -> Any:
        """Run a Markov chain from each row, and give the rows at which the chains end.

        A step samples the hidden units and then the visible ones. Short chains stay near their
        starts; ``sample`` draws from the model itself.
        """
        cells, rng = self._cells(X), checked_generator(random_state)
        p.whole(1).check("n_steps", n_steps, "gibbs")
        return self._as_rows(self._density().gibbs(self.coding_.view(cells), n_steps, rng), rng)

    def log_partition(
        self, *, n_chains: int | None = None, n_temperatures: int | None = None
    ) -> Partition:
        """The log of the constant that normalises the model.

        It is exact when a layer has few enough states to sum over, and otherwise comes from
        annealed importance sampling in both directions. The truth tends to lie between the two
        estimates; if they differ by more than a few nats, raise ``n_temperatures``. The result is
        remembered, and ``score_samples`` uses it.

        Parameters
        ----------
        n_chains, n_temperatures : int, default=None
            Giving either one runs the annealing again. Left out, they are 128 and 10,000.

        Returns
        -------
        Partition
            With ``estimate``, ``stderr``, ``reverse_estimate`` and ``exact``.
        """
        check_is_fitted(self)
        machine, weights = cast(self.machine_, np.float32), self._hash()
        unasked = n_chains is None and n_temperatures is None
        if unasked and weights in self.partition_:
            return self.partition_[weights]
        if unasked and enumeration.is_enumerable(machine):
            result = exact_partition(machine, self.device)
        else:
            n_chains = N_CHAINS if n_chains is None else n_chains
            n_temperatures = 10_000 if n_temperatures is None else n_temperatures
            p.whole(2).check("n_chains", n_chains, "log_partition")
            p.whole(1).check("n_temperatures", n_temperatures, "log_partition")
            with full_precision(self.device):
                result = annealing.estimate(machine, self.chains_, n_chains, n_temperatures)
        self.partition_.clear()
        self.partition_[weights] = result
        return result
