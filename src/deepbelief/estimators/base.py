"""What all estimators share: checked parameters, an all-or-nothing ``fit``, and saving."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from deepbelief.coding import targets
from deepbelief.core.randomness import Seed, generator
from deepbelief.core.records import Tensor
from deepbelief.estimators.parameters import AUTO, NONE, SEED, declared
from deepbelief.messages import data_warnings
from deepbelief.persistence import archive
from deepbelief.procedures.settings import Given
from deepbelief.runtime import cluster


class Overview(NamedTuple):
    """What a fitted model tells a report about itself."""

    filters: Tensor | None = None  # the first layer's weights, as (hidden units, inputs)
    widths: Sequence[int] = ()  # of the hidden layers
    counts: Mapping[str, int] = {}  # of other things, by their headings
    score_is_bound: bool = False
    validates_likelihood: bool = False  # while its last training curve is of reconstruction


class Model(BaseEstimator, ABC):
    """An estimator of this package."""

    _state = "n_features_in_ feature_names_in_ settings_ source_"
    """The fitted attributes that a model file holds, beside those that the base classes name."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one safetensors file, which ``deepbelief.load`` reads.

        An existing file is replaced only once the new one is complete.

        Raises
        ------
        ValueError
            If the model needs another library's estimator, or a function, to predict.
        """
        check_is_fitted(self)
        archive.write(path, "model", self)

    def check_savable(self) -> None:
        """Raise now the error that ``save`` would raise about a parameter after training."""
        archive.pack(self, "", {})

    def check_parameters(self) -> None:
        """Raise now the error that ``fit`` would raise about a parameter."""
        for each in declared(type(self)).values():
            value = getattr(self, each.name)
            each.metadata["rule"].check(each.name, value, type(self).__name__)
            if isinstance(value, Model):
                value.check_parameters()

    @abstractmethod
    def overview(self) -> Overview:
        """What a report may show of the fitted model."""

    def submodels(self) -> list[Any]:
        """The fitted estimators that compute for this one."""
        return []

    def _given(self) -> Given:
        """The parameters that were not left at "auto"."""
        unset = [name for name in self._automatic() if AUTO.accepts(getattr(self, name))]
        return {name: getattr(self, name) for name in declared(type(self)) if name not in unset}

    def _automatic(self) -> list[str]:
        return [name for name, each in declared(type(self)).items() if AUTO.accepts(each.default)]

    def _keep_settings(self, values: Mapping[str, Any]) -> None:
        """Add to ``settings_`` those of the values whose parameters default to "auto"."""
        values = vars(self).get("settings_", {}) | dict(values)
        self.settings_ = {name: values[name] for name in self._automatic() if name in values}

    @contextmanager
    def _fitting(self, warm: bool = False) -> Iterator[None]:
        """Surround a fit. If it fails, the model is unfitted or, if ``warm``, as it was."""
        for name in () if warm else archive.fitted_names(self):
            delattr(self, name)
        self.check_parameters()
        before = dict(vars(self))
        try:
            with cluster.reporting_losses(), data_warnings(1):
                yield
        except BaseException:
            self.__dict__ = before
            raise


def checked_generator(random_state: Seed) -> np.random.Generator:
    (SEED | NONE).check("random_state", random_state, "this call")
    return generator(random_state)


def mean_score(scores: np.ndarray, sample_weight: Any) -> float:
    return float(np.average(scores, weights=targets.weights(sample_weight, len(scores))))
