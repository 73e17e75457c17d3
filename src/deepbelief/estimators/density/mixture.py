"""The mixture of Bernoulli distributions."""

import math
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from deepbelief.core import mixture
from deepbelief.core.mixture import Components, Mixture
from deepbelief.core.randomness import new_key
from deepbelief.estimators.base import chosen, estimator
from deepbelief.estimators.generative import Imputer
from deepbelief.persistence.tags import State, saved_as
from deepbelief.rows.views import Examples, Rows, take
from deepbelief.runtime.devices import precisely, require_memory
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.loop import train
from deepbelief.training.run import Run


@saved_as("bernoulli-mixture")
@estimator
class BernoulliMixture(Imputer):
    """A mixture whose components each treat the columns as independent.

    Columns that are not binary get a categorical or a Gaussian distribution in each component.
    The likelihood, the marginals and the imputed values are all exact.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
    visible : str or dict, default="auto"
        The kind of each column, as for ``RBM``.
    min_variance : float, default=0.01
        The floor under a Gaussian's variance, as a share of its column's.
    {training}

    Attributes
    ----------
    weights_ : array of shape (n_components,)
        Each component's share.
    history_ : list of dict
        Minus the log-likelihood of the coded rows, by epoch.
    """

    n_components: int | str = "auto"
    _: KW_ONLY
    visible: Any = "auto"
    min_variance: float = 0.01

    _state: ClassVar[State] = ("components_", "base_field_")

    @property
    def weights_(self) -> np.ndarray:
        return softmax(self.components_.logits.astype(np.float64))

    def _fit_units(self, examples: Examples, validation: Examples | None, run: Run) -> None:
        examples, validation = self._hold_out(examples, validation, run)
        units, n_rows = self.coding_.units, len(examples)
        count = chosen(self.n_components, int(np.clip(math.sqrt(n_rows) / 1.5, 1, 128)))
        require_memory(2 * count * units.width, f"A mixture of {count:,} components")
        mean = examples.mean("x")
        self.base_field_ = units.field_for(mean, n_rows)
        # Each component starts by leaning towards one row.
        rng = run.rng("start")
        rows = take(examples["x"], rng.choice(n_rows, count, replace=count > n_rows))
        lean = np.nan_to_num(rows - mean) + 0.1 * rng.standard_normal(rows.shape, np.float32)
        start = Components(np.zeros(count, np.float32), lean, np.zeros_like(lean))
        plan = self._plan(
            n_epochs=int(np.clip(1_000_000 / n_rows, 3, 200)),
            batch_size=128,
            rates=(0.05, 0.5),
            stop=validation is not None,
            l2=0.2 / n_rows,
        )
        trained = train(self._mixture(), start, examples, plan, run, validation=validation)
        self.components_: Components = trained.params

    def _mixture(self) -> Mixture:
        return Mixture(self.base_field_, -math.log(self.min_variance), self.coding_.units)

    def _marginalise(self, rows: Rows, dtype: Any, means: bool) -> np.ndarray:
        model = (self._mixture(), self.components_)
        return map_rows(mixture.posterior, model, rows, self.device, dtype)[means]

    def _log_density(self, rows: Rows, dtype: Any) -> np.ndarray:
        return self._marginalise(rows, dtype, means=False)

    def _draw(self, n_samples: int, rng: np.random.Generator) -> np.ndarray:
        model = (self._mixture(), self.components_)
        with precisely(self.device):
            parts = [mixture.sample(model, new_key(rng), 1024) for _ in range(0, n_samples, 1024)]
        return np.concatenate(parts)[:n_samples]
