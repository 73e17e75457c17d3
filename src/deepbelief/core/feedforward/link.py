"""From a network's output to the mean of a skewed target that cannot be negative."""

from typing import Any

import numpy as np
from jax.nn import logsumexp
from jaxtyping import Bool, Float

from deepbelief.core.records import Tensor, record

Targets = Float[Any, "*rows targets"]


@record
class Link:
    """Where ``log`` holds, a target's mean is its overall mean times exp(stretch × output).

    Targets are standardised on both sides, and arrays may be NumPy's or JAX's.
    """

    log: Bool[Tensor, " targets"]
    stretch: Float[Tensor, " targets"]
    variation: Float[Tensor, " targets"]  # the deviation over the mean
    knee: Float[Tensor, " targets"]  # the exponent of the largest target; a line goes on from it

    def mean(self, output: Targets) -> Targets:
        xp: Any = output.__array_namespace__()
        exponent = self.stretch * output
        ratio = xp.exp(xp.minimum(exponent, self.knee)) * (1 + xp.maximum(exponent - self.knee, 0))
        return xp.where(self.log, (ratio - 1) / self.variation, output)

    def ratio(self, y: Targets) -> Targets:
        """Targets over their mean."""
        return (1 + self.variation * y).clip(min=0)

    def working(self, y: Targets) -> Targets:
        """Targets on about the scale of the outputs, for a model that needs them there."""
        xp: Any = y.__array_namespace__()
        return xp.where(self.log, xp.log(self.ratio(y) + 0.02) / self.stretch, y)

    def pooled(self, outputs: Float[Any, "rows targets parts"], shares: Tensor) -> Targets:
        """Under the link, the output that stands for the mean of these outputs' means."""
        return logsumexp(self.stretch[:, None] * outputs, axis=-1, b=shares) / self.stretch

    def shift(
        self, outputs: Targets, y: Targets, weights: Tensor, prior_events: float = 0.0
    ) -> Float[Tensor, " targets"]:
        """The constant to add to the outputs that makes the loss least.

        ``prior_events`` targets of a typical size are taken to have been predicted exactly.
        """
        root = np.exp((self.stretch * outputs).clip(-30, 30) / 2)
        prior = prior_events * (1 + self.variation**2) * weights.mean() + 1e-6
        factor = (weights @ (self.ratio(y) / root) + prior) / (weights @ root + prior)
        return np.where(self.log, np.log(factor) / self.stretch, 0).astype(np.float32)

    def loss(self, output: Targets, y: Targets) -> Targets:
        """Half the Tweedie deviance of power 1.5, which is least at the mean and allows zeros."""
        xp: Any = output.__array_namespace__()
        root = xp.exp((self.stretch * output).clip(-30, 30) / 2)
        deviance = 2 * (root - xp.sqrt(self.ratio(y) + 1e-12)) ** 2 / root / self.stretch**2
        return xp.where(self.log, deviance, (output - y) ** 2 / 2)
