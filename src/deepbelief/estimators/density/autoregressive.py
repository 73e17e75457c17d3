"""What NADE and MADE share: an equal mixture of autoregressive networks."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from deepbelief.estimators import parameters as p
from deepbelief.estimators.generative import Imputer, visible_parameter
from deepbelief.estimators.parameters import estimator, parameter
from deepbelief.messages import InputError


@estimator()
class Autoregressive(Imputer):
    """A density that is the mean of networks, each with its own ordering of the columns."""

    _: KW_ONLY
    n_orderings: int | p.Auto = parameter("auto", p.whole(1), "How many orderings are averaged.")
    ordering: Any = parameter(
        "auto",
        p.one_of("random", "given") | p.instance("a list of columns", list, tuple, np.ndarray),
        "The order in which columns are predicted. 'auto' takes the table's own order, then its "
        "reverse, then random ones.",
    )
    n_mixture: int = parameter(5, p.whole(1), "Gaussians in the conditional of a real column.")
    visible: str | dict[Any, str] = visible_parameter()

    _pixels_as_probabilities = False

    _state = "shape_ orders_ weights_"

    def _sources(self) -> np.ndarray:
        """For each coded column, its position in the input."""
        return self.coding_.column[self.coding_.units.first_units()]

    def _first_order(self) -> np.ndarray:
        """The user's ordering, or else the table's own, as positions among the coded columns."""
        source = self._sources()
        own = np.argsort(source)
        if isinstance(self.ordering, str):
            return own
        wanted = [self.columns_.position(name) for name in self.ordering]
        if sorted(wanted) != sorted(source):
            raise InputError("ordering must name each column that the model uses, once.")
        return own[np.searchsorted(source[own], wanted)]

    @property
    def orderings_(self) -> np.ndarray:
        """For each network, the positions of the input's columns in the order it predicts them."""
        return self._sources()[self.orders_]
