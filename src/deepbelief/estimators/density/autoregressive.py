"""What NADE and MADE share: an equal mixture of autoregressive networks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import logsumexp, softmax

from deepbelief.core.autoregressive import network as autoregressive
from deepbelief.core.autoregressive.network import WALKED_ROWS, Network, Shape, Weights
from deepbelief.core.randomness import new_key
from deepbelief.estimators.generative import Imputer
from deepbelief.messages import InputError
from deepbelief.persistence.tags import State
from deepbelief.rows.views import Examples, Rows
from deepbelief.runtime.devices import precisely, require_memory
from deepbelief.runtime.mapping import map_rows

ORDERING_PARAMETERS = """ordering : "auto", "random", "given" or list of columns, default="auto"
        The order in which columns are predicted. "auto" takes the table's own order, then its
        reverse, then random ones.
    n_mixture : int, default=5
        Gaussians in the conditional of a real column.
    visible : str or dict, default="auto"
        The kind of each column, as for ``RBM``."""


@dataclass(eq=False, repr=False, kw_only=True)
class Autoregressive(Imputer):
    """A density that is the mean of networks, each with its own ordering of the columns."""

    n_orderings: int | str = "auto"
    ordering: Any = "auto"
    n_mixture: int = 5
    visible: Any = "auto"

    _pixels_as_probabilities = False

    _parameter_docs = ("{ordering}", ORDERING_PARAMETERS)

    _state: ClassVar[State] = ("shape_", "orders_", "weights_")

    def _networks(self) -> Iterator[Network]:
        raise TypeError(f"{type(self).__name__} has no networks.")

    def _orders(self, shape: Shape, count: int, rng: np.random.Generator) -> np.ndarray:
        """``count`` orderings, as positions among the coded columns."""
        source = self.coding_.column[shape.first_units()]
        given = np.argsort(source)
        if not isinstance(self.ordering, str):
            wanted = [self.columns_.position(name) for name in self.ordering]
            if sorted(wanted) != sorted(source):
                raise InputError("ordering must name each column that the model uses, once.")
            given = given[np.searchsorted(source[given], wanted)]
        orders = [rng.permutation(len(given)) for _ in range(count)]
        if not isinstance(self.ordering, str) or self.ordering == "given":
            orders = [given] * count
        elif self.ordering == "auto":
            orders = [given, given[::-1], *orders][:count]
        return np.array(orders, np.int32)

    @property
    def orderings_(self) -> np.ndarray:
        """For each network, the positions of the input's columns in the order it predicts them."""
        return self.coding_.column[self.shape_.first_units()][self.orders_]

    def _first_weights(
        self, shape: Shape, width: int, examples: Examples, rng: np.random.Generator
    ) -> Weights:
        """Small random weights, and biases that describe independent columns."""
        field = shape.units.field_for(examples.mean("x"), len(examples))
        bias = np.concatenate([span.head.initial_bias(field[span.units]) for span in shape.spans()])
        require_memory((len(field) + len(bias)) * width, f"A network of {width:,} hidden units")
        inputs = rng.standard_normal((len(field), width), np.float32) / len(field) ** 0.5
        outputs = rng.standard_normal((len(bias), width), np.float32) * 0.1 / max(width, 1) ** 0.5
        return Weights(inputs, np.zeros(width, np.float32), outputs, bias.astype(np.float32))

    def _each(self, function: Any, rows: Rows, dtype: Any, size: int | None = None) -> np.ndarray:
        return np.array(
            [map_rows(function, net, rows, self.device, dtype, size) for net in self._networks()]
        )

    def _log_density(self, rows: Rows, dtype: Any) -> np.ndarray:
        return log_mean(self._each(autoregressive.log_probability, rows, dtype, WALKED_ROWS))

    def _marginalise(self, rows: Rows, dtype: Any, means: bool) -> np.ndarray:
        estimates = [
            map_rows(autoregressive.weighted_draws, (net, new_key(i)), rows, self.device, size=16)
            for i, net in enumerate(self._networks())
        ]
        logs, each_mean = map(np.array, zip(*estimates, strict=True))
        return (
            np.einsum("kn,knd->nd", softmax(logs, axis=0), each_mean) if means else log_mean(logs)
        )

    def _draw(self, n_samples: int, rng: np.random.Generator) -> np.ndarray:
        member = rng.integers(len(self.orders_), size=n_samples)
        result = np.empty((n_samples, self.shape_.units.width), np.float32)
        with precisely(self.device):
            for index, network in enumerate(self._networks()):
                own = np.flatnonzero(member == index)
                for part in (own[start : start + 256] for start in range(0, len(own), 256)):
                    drawn = autoregressive.sample(network, new_key(rng), 256)
                    result[part] = np.asarray(drawn)[: len(part)]
        return result


def log_mean(logs: np.ndarray) -> np.ndarray:
    return logsumexp(logs, axis=0, b=1 / len(logs))
