"""Inputs that are worked out from a table's targets: category effects, rules, and a line.

The functions take NumPy arrays in training, and traced arrays in prediction.
"""

from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from jaxtyping import Float, Int

from deepbelief.core.records import Tensor, record, static


class Parts(NamedTuple):
    """A table's coded rows, in the order in which they stand side by side."""

    features: Any  # from 0 to 1; the stack is pretrained on these
    components: Any  # the numbers' principal components, each of unit variance
    codes: Any  # for each many-valued column, a place among all their categories
    straight: Any  # for regression, the standardised numbers
    excess: Any  # for regression, the part of those that lies beyond the training range

    def of(self, x: Tensor) -> Parts:
        """The parts of some rows, if these are their widths."""
        return Parts(*(x[:, a:b] for a, b in pairwise(accumulate(self, initial=0))))


@record
class Rules:
    """Which leaf of each of some small trees a row reaches."""

    inputs: Int[Tensor, "trees splits"]
    thresholds: Float[Tensor, "trees splits"]
    paths: Float[Tensor, "trees splits leaves"]  # 1 or −1 where a leaf lies above or below a split
    depths: Float[Tensor, "trees leaves"]  # how many splits a leaf lies above

    def __call__(self, x: Float[Any, "rows inputs"]) -> Float[Any, "rows all_leaves"]:
        above = (x[:, self.inputs] > self.thresholds).astype(x.dtype)
        scores = (above.swapaxes(0, 1) @ self.paths).swapaxes(0, 1)
        return (scores > self.depths - 0.5).astype(x.dtype).reshape(len(x), self.depths.size)


@record
class Derived:
    """The supervised inputs of the networks that train on the same rows."""

    effects: Float[Tensor, "categories outputs"]
    rules: Rules | None = None

    def __call__(self, parts: Parts, effects: Tensor | None = None) -> Float[Any, "rows inputs"]:
        """Features, components, effects and rules. Training rows bring their own ``effects``."""
        join = parts.features.__array_namespace__().concat
        if effects is None:
            width = parts.codes.shape[1] * self.effects.shape[1]
            effects = self.effects[parts.codes.astype("int32")].reshape(len(parts.codes), width)
        x = join([parts.features, parts.components, effects], axis=1)
        return x if self.rules is None else join([x, self.rules(x)], axis=1)


@record
class Reading:
    """What one network reads: some outputs of one of the ensemble's ``Derived``."""

    taken: Int[Tensor, " inputs"]
    source: int = static()


@record
class Line:
    """A direct path from the columns to the targets, which goes on beyond the training range."""

    weights: Float[Tensor, "inputs targets"]
    intercept: Float[Tensor, " targets"]
    effects: Float[Tensor, "categories targets"]
    slopes: Float[Tensor, "2 numbers targets"]  # that the networks take on below and above it

    def __call__(self, parts: Parts) -> Float[Any, "rows targets"]:
        width = parts.features.shape[1]
        total = parts.features @ self.weights[:width] + parts.straight @ self.weights[width:]
        return total + self.effects[parts.codes.astype("int32")].sum(1) + self.intercept

    def trend(self, parts: Parts) -> Float[Any, "rows targets"]:
        below, above = parts.excess.clip(max=0), parts.excess.clip(min=0)
        return below @ self.slopes[0] + above @ self.slopes[1]
