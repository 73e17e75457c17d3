"""Several networks as one model."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from deepbelief.core.feedforward.derived import Derived, Line, Parts, Reading
from deepbelief.core.feedforward.link import Link
from deepbelief.core.feedforward.network import Architecture, Layers
from deepbelief.core.records import Hidden, Tensor, Visible, record, static

_TRIMMED_FOLDS = 5


@record
class Ensemble:
    """Networks with the same architecture. On a table, each reads inputs of its own."""

    members: tuple[Layers, ...]
    architecture: Architecture
    depth: int = static(default=-1)
    shares: Float[Tensor, " members"] | None = None  # equal, if None; the line has the rest
    widths: tuple[int, ...] = static(default=())  # of a table's ``Parts``
    derived: tuple[Derived, ...] = ()
    readings: tuple[Reading, ...] = ()
    line: Line | None = None
    link: Link | None = None
    shift: Float[Tensor, " outputs"] | None = None

    def inputs(self, x: Visible) -> list[Visible]:
        """For each member."""
        if not self.widths:
            return [x] * len(self.members)
        sources = [derived(Parts(*self.widths).of(x)) for derived in self.derived]
        return [sources[reading.source][:, reading.taken] for reading in self.readings]

    def mixed(self, x: Visible) -> tuple[Array, Array]:
        """The weighted mean of the members' outputs, and their variance."""
        pairs = zip(self.members, self.inputs(x), strict=True)
        outputs = jnp.stack([self.architecture.output(*pair) for pair in pairs], axis=-1)
        count = len(self.members)
        shares = jnp.full(count, 1 / count, x.dtype) if self.shares is None else self.shares
        mean, direct = outputs @ shares, jnp.zeros((), x.dtype)
        if self.line is not None:
            parts = Parts(*self.widths).of(x)
            outputs += self.line.trend(parts)[..., None]
            direct = (1 - shares.sum()) * self.line(parts)
            mean = outputs @ shares + direct
        variance = (outputs - mean[..., None]) ** 2 @ shares
        if self.line is not None:
            mean = self._pooled(outputs, shares) + direct
        return mean if self.shift is None else mean + self.shift, variance

    def _pooled(self, outputs: Array, shares: Tensor) -> Array:
        """Each fold's members are mixed as they were judged, and then the folds are averaged.

        The highest and the lowest are left out: one fold's networks never saw a row's neighbours.
        """
        sources = [reading.source for reading in self.readings]
        weights = shares[:, None] * (np.array(sources)[:, None] == np.unique(sources))
        of_folds, count = weights.sum(0) / shares.sum(), weights.shape[1]
        each = outputs @ (weights / of_folds)
        mean = each @ of_folds
        if count >= _TRIMMED_FOLDS and len(sources) >= 2 * count:
            mean = (each.sum(-1) - each.max(-1) - each.min(-1)) / (count - 2)
        if self.link is None:
            return mean
        return jnp.where(self.link.log, self.link.pooled(each, of_folds), mean)


@jax.jit
def logits(ensemble: Ensemble, x: Visible) -> Float[Array, "rows classes"]:
    return ensemble.mixed(x)[0]


@jax.jit
def estimates(ensemble: Ensemble, x: Visible) -> tuple[Array, Array, Array]:
    """The mixed output, the targets' mean that it stands for, and the members' variance in that."""
    output, variance = ensemble.mixed(x)
    if ensemble.link is None:
        return output, output, variance
    mean, slope = jax.jvp(ensemble.link.mean, (output,), (jnp.ones_like(output),))
    return output, mean, variance * slope**2


@jax.jit
def features(ensemble: Ensemble, x: Visible) -> Hidden:
    """The first member's activations in the hidden layer ``ensemble.depth``."""
    layers = ensemble.members[0]
    activations = ensemble.architecture.run(layers, ensemble.inputs(x)[0])[0]
    return activations[ensemble.depth % (len(layers) - 1)]
