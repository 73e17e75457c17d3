"""The restricted Boltzmann machine."""

import math
from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import logsumexp
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from deepbelief.core.boltzmann import annealing, enumeration, rbm
from deepbelief.core.boltzmann.annealing import Partition
from deepbelief.core.boltzmann.contrastive import Carry, Centred, Contrastive, normalisable
from deepbelief.core.boltzmann.rbm import Layer, Machine
from deepbelief.core.randomness import new_key
from deepbelief.core.units import Units
from deepbelief.estimators import rules
from deepbelief.estimators.base import chosen, estimator, is_auto, rng_from
from deepbelief.estimators.boltzmann.layer import LayerModel, Role, pretraining_epochs
from deepbelief.estimators.generative import Imputer, coded_rows, has_missing
from deepbelief.messages import InputError
from deepbelief.persistence.tags import State, saved_as
from deepbelief.rows.views import Examples, Rows, spread, take
from deepbelief.runtime import compiled
from deepbelief.runtime.devices import cast, precisely
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.loop import train
from deepbelief.training.run import Run
from deepbelief.training.update import Plan

_REVERSE_CHAINS = 128


@saved_as("rbm")
@estimator
class RBM(LayerModel, Imputer):
    """A restricted Boltzmann machine: features, a likelihood, samples and imputation.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The number of hidden units.
    visible : {"auto", "bernoulli", "spin", "gaussian", "categorical"} or dict, default="auto"
        The kind of unit for every column of numbers, or for the columns that a dict names.
        "auto" chooses for each column. A value outside a named kind's range is an error.
    hidden : {"bernoulli", "rectified"}, default="bernoulli"
        Rectified units are Gaussians cut off below zero.
    sampler : {"auto", "cd", "pcd", "pt"}, default="auto"
        The negative phase: contrastive divergence, persistent chains, or parallel tempering.
        "auto" is "pt" up to 64 visible units and "pcd" beyond, or "cd" in pretraining.
    gibbs_steps : int or "auto", default="auto"
        Gibbs steps an update. "auto" is 10, or 1 in pretraining and with tempering.
    n_temperatures : int, default=10
        The rungs of parallel tempering.
    centered : bool or "auto", default="auto"
        Follow the gradient of the units less their means. "auto" does so except with SGD.
    init : DenoisingAutoencoder, RBM or "uniform", default=None
        A layer to train first, whose weights and biases are the start; it takes this RBM's width.
        "uniform" draws them from (0, 1), which is a poor start. None is small normal weights.
    sparsity_target : float, default=None
        The mean activation towards which each hidden unit is pulled.
    sparsity_weight : float, default=10.0
        The weight of the cross-entropy between the two.
    min_variance : float, default=0.01
        The floor under a Gaussian unit's variance, as a share of its column's.
    {training}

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
    """

    n_components: int | str = "auto"
    _: KW_ONLY
    visible: Any = "auto"
    hidden: str = "bernoulli"
    sampler: str = "auto"
    gibbs_steps: int | str = "auto"
    n_temperatures: int = 10
    centered: bool | str = "auto"
    init: Any = None
    sparsity_target: float | None = None
    sparsity_weight: float = 10.0
    min_variance: float = 0.01

    _state: ClassVar[State] = ("init_", "partition_", "chains_")

    def _hidden_units(self, count: int) -> Units:
        return Units.of(self.hidden, count)

    def _role_plan(self, n_rows: int, role: Role, stop: bool) -> Plan:
        if role.pretraining:
            return self._plan(
                n_epochs=pretraining_epochs(n_rows),
                batch_size=32 if n_rows < 10_000 else 128,
                rates=(0.01 if n_rows < 10_000 else 0.003, 0.05),
                stop=stop and self.early_stopping is True,
            )
        # On few rows, large weights grow spurious modes that the chains never visit.
        l2 = min(max(1 / n_rows, 1e4 / n_rows**2), 5e-3)
        plan = self._plan(
            n_epochs=int(np.clip(3_000_000 // n_rows, 3, 400)),
            batch_size=100,
            rates=(0.002 if role.partial else 0.005, 0.05),
            l2=0.0 if role.partial or self.optimizer == "sgd" else l2,
            stop=stop,
            patience_share=0.5,
            measurements=20,
        )
        return self._for_role(plan, role)

    def _first_machine(self, examples: Examples, validation: Examples | None, run: Run) -> Machine:
        visible = self.coding_.units
        machine = self._start(examples, run, default_width(visible, len(examples)), 0.01)
        if self.init is None or hasattr(self, "components_"):
            return machine
        if isinstance(self.init, str):
            drawn = (
                run.rng("uniform", i).random(p.shape, "f") for i, p in enumerate(machine.layer)
            )
            return replace(machine, layer=Layer(*drawn)._replace(log_precision=machine.layer[3]))
        width = chosen(self.n_components, chosen(self.init.n_components, machine.hidden.width))
        if chosen(self.init.n_components, width) != width:
            raise InputError(
                f"The RBM has {width} hidden units but its init has {self.init.n_components}."
            )
        self.init_ = (
            clone(self.init)
            .set_params(n_components=width)
            ._pretrain(
                visible, examples, validation, run.child("initialisation"), Role(pretraining=True)
            )
        )
        self.init_._take_raw_rows(self.columns_, self.coding_)
        return replace(self.init_._machine(), hidden=self._hidden_units(width))

    def _objective(self, machine: Machine, examples: Examples, run: Run, role: Role) -> Contrastive:
        # Plain chains can miss a spurious mode that holds most of the mass. Tempering finds it,
        # but in a wide model its rungs are too far apart to exchange states.
        generative = "pt" if machine.visible.width <= 64 else "pcd"
        sampler = chosen(self.sampler, "cd" if role.pretraining else generative)
        offset = None
        if chosen(self.centered, self.optimizer != "sgd"):
            with precisely(run.device):
                mean = np.asarray(rbm.base_mean(machine))
            offset = mean * ~machine.visible.mask("gaussian")
        return Contrastive(
            base_field=machine.base_field,
            visible_offset=offset,
            max_log_precision=-math.log(self.min_variance),
            sparsity_target=self.sparsity_target,
            sparsity_weight=float(self.sparsity_weight),
            visible=machine.visible,
            hidden=machine.hidden,
            sampler=sampler,
            gibbs_steps=int(
                chosen(self.gibbs_steps, 1 if role.pretraining or sampler == "pt" else 10)
            ),
            missing=has_missing(examples["x"]),
        )

    def _train(self, examples: Examples, validation: Examples | None, run: Run, role: Role) -> None:
        if not role.partial:
            by_default = not role.pretraining and is_auto(self.n_epochs) and len(examples) >= 200
            examples, validation = self._hold_out(examples, validation, run, by_default)
        machine = self._first_machine(examples, validation, run)
        objective = self._objective(machine, examples, run, role)
        plan = self._role_plan(len(examples), role, validation is not None)

        n_chains = min(plan.batch_size, 256)
        probabilities = self._hidden_means(machine, examples, n_chains, run)
        chains = {
            "cd": None,
            "pcd": probabilities,
            "pt": np.tile(probabilities, (self.n_temperatures, 1, 1)),
        }[objective.sampler]
        hidden_mean = probabilities.mean(0)

        def likelihood(params: Centred) -> dict[str, float]:
            assert validation is not None
            return {"loss": _quick_loss(objective.machine(params), validation, run)}

        trained = train(
            objective,
            objective.centre(machine.layer, hidden_mean),
            examples,
            plan,
            run,
            validation=validation if validation is None or role.pretraining else likelihood,
            carry=Carry(chains, hidden_mean),
            continuation=getattr(self, "continuation_", None),
        )
        machine = objective.machine(trained.params)
        self._keep(machine)
        self.continuation_ = trained.continuation if role.partial else None
        self.partition_: dict[str, Any] = {}
        self.chains_ = (
            None if role.pretraining else self._chains_near(self._machine(), examples, run)
        )

    def _keep(self, machine: Machine) -> None:
        super()._keep(replace(machine, layer=normalisable(machine)))

    def _hidden_means(
        self, machine: Machine, examples: Examples, count: int, run: Run
    ) -> np.ndarray:
        share = examples.weights / examples.weights.sum()
        rows = take(examples["x"], run.rng("chains").choice(len(examples), count, p=share))
        return map_rows(rbm.encode, machine, rows, run.device)

    def _chains_near(self, machine: Machine, examples: Examples, run: Run) -> np.ndarray:
        """Hidden states in the modes that hold the data, from which to anneal in reverse.

        They are a few Gibbs steps away from the rows, which the model must not carry around.
        """
        start = self._hidden_means(machine, examples, _REVERSE_CHAINS, run)
        with precisely(run.device):
            return np.asarray(
                annealing.run_gibbs(machine, new_key(run.rng("away")), start, 5).hidden
            )

    def free_energy(self, X: Any) -> np.ndarray:
        """Minus the unnormalised log density of each coded row: a cheap score, high if unusual.

        Returns
        -------
        array of shape (n_samples,)
        """
        cells, machine = self._cells(X), self._machine()
        return -self._by_completeness(
            cells,
            lambda rows, dtype: -map_rows(rbm.free_energy, machine, rows, self.device, dtype),
            lambda rows, dtype: -_posterior(machine, rows, self.device, dtype).free_energy,
        )

    def gibbs(self, X: Any, n_steps: int = 1, random_state: Any = None) -> Any:
        """Run a Markov chain from each row, and give the rows at which the chains end.

        Short chains stay near their starts; ``sample`` draws from the model itself.

        Parameters
        ----------
        X : like the X of ``fit``
        n_steps : int, default=1
            How many times to sample the hidden units and then the visible ones.
        random_state : int, NumPy generator or None, default=None
        """
        cells, rng = self._cells(X), rng_from(random_state)
        rules.check_count("n_steps", n_steps, "gibbs")

        def chains(machine: Machine, rows: np.ndarray) -> Any:
            return annealing.gibbs_from(machine, rng, rows, n_steps)

        rows = coded_rows(self.coding_, cells)
        states = map_rows(chains, self._machine(), rows, self.device, in_turn=True)
        return self._as_rows(states, rng)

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
        machine = cast(self._machine(), np.float32)
        identity = self._weights_fingerprint()
        if n_chains is None and n_temperatures is None and identity in self.partition_:
            return self.partition_[identity]
        if n_chains is None and n_temperatures is None and enumeration.is_enumerable(machine):
            with precisely(self.device, np.float64):
                exact = float(logsumexp(enumeration.enumerated_log_weights(cast(machine, "d"))))
            result = Partition(exact, 0.0, exact, True)
        else:
            n_chains = _REVERSE_CHAINS if n_chains is None else n_chains
            n_temperatures = 10_000 if n_temperatures is None else n_temperatures
            rules.check_count("n_chains", n_chains, "log_partition", least=2)
            rules.check_count("n_temperatures", n_temperatures, "log_partition")
            with precisely(self.device):
                result = annealing.estimate(machine, self.chains_, n_chains, n_temperatures)
        self.partition_.clear()
        self.partition_[identity] = result
        return result

    def _log_density(self, rows: Rows, dtype: Any) -> np.ndarray:
        energy = map_rows(rbm.free_energy, self._machine(), rows, self.device, dtype)
        return -energy - self.log_partition().estimate

    def _marginalise(self, rows: Rows, dtype: Any, means: bool) -> np.ndarray:
        posterior = _posterior(self._machine(), rows, self.device, dtype)
        return posterior.mean if means else -posterior.free_energy - self.log_partition().estimate

    def _draw(self, n_samples: int, rng: np.random.Generator) -> np.ndarray:
        with precisely(self.device):
            return annealing.sample(cast(self._machine(), np.float32), rng, n_samples)


def default_width(visible: Units, n_rows: int) -> int:
    return int(np.clip(min(4 * visible.width, max(n_rows // 8, 100)), 16, 500))


def _posterior(machine: Machine, rows: Rows, device: str, dtype: Any) -> annealing.Posterior:
    # Blocks of one size give a row the same answer anywhere, so float32 will do.
    result = map_rows(annealing.posterior, (machine, new_key(0)), rows, device, size=16)
    return cast(result, dtype)


def _quick_loss(machine: Machine, validation: Examples, run: Run) -> float:
    """Minus the mean log-likelihood, with a short annealing and the same draws each time."""
    machine = replace(machine, layer=normalisable(machine))
    some = validation.select(spread(len(validation), 5000))
    rows = take(some["x"], slice(None))
    energy = map_rows(annealing.quick_free_energy, (machine, new_key(0)), rows, run.device)
    with compiled.bounded():
        log_partition, _ = annealing.forward_estimate(machine, run.rng("annealing"), 64, 500)
    return float(np.average(energy, weights=some.weights)) + log_partition
