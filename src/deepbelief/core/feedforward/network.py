"""The feed-forward network that a stack becomes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax, random

from deepbelief.core.boltzmann.rbm import affine
from deepbelief.core.boltzmann.stack import Skips, sources
from deepbelief.core.records import Tensor, record, static

ACTIVATIONS = {"sigmoid": jax.nn.sigmoid, "relu": jax.nn.relu, "silu": jax.nn.silu}


class Dense(NamedTuple):
    """One layer. With a ``gain``, it standardises its sums over the batch before the bias."""

    weights: Tensor  # (outputs, inputs)
    bias: Tensor
    gain: Tensor | None = None


Layers = tuple[Dense, ...]


def _scale_gradient(x: Array, scale: Any) -> Array:
    """Exactly ``x``, with its gradient multiplied by ``scale``."""
    return lax.stop_gradient(x) + scale * (x - lax.stop_gradient(x))


def jitter(key: Array, x: Array, deviation: Any) -> Array:
    """``x`` with uniform noise, which serves as well as Gaussian noise and is cheaper to draw."""
    return x + deviation * 12**0.5 * (random.uniform(key, x.shape, x.dtype) - 0.5)


@record
class Wiring:
    """How layers are joined. The last layer is the linear output."""

    activation: str = static()
    skips: Skips = static()

    def run(
        self, layers: Layers, x: Array, coupling: Any = None, noise: tuple[Array, Any] | None = None
    ) -> tuple[dict[int, Array], Layers]:
        """Every layer's output, and the layers with this batch's standardisation folded in.

        ``coupling=(p, q)`` scales the gradient that returns to the start of a skip: p along the
        main line and q along skips. ``noise=(key, scale)`` disturbs the hidden units' sums.
        """
        starts = {low for low, _ in self.skips}
        outputs, folded = {-1: x}, []
        for index, (weights, bias, gain) in enumerate(layers):
            parts = []
            for source in sources(index, self.skips):
                part = outputs[source]
                if coupling is not None and source in starts:
                    part = _scale_gradient(part, coupling[0 if source == index - 1 else 1])
                parts.append(part)
            total = affine(jnp.concatenate(parts, axis=-1), weights)
            if gain is not None:
                mean = total.mean(0)
                scale = gain * lax.rsqrt(((total - mean) ** 2).mean(0) + 1e-5)
                total, weights, bias = total * scale, weights * scale[:, None], bias - mean * scale
            total += bias
            if index < len(layers) - 1:
                if noise is not None:
                    total = jitter(random.fold_in(noise[0], index), total, noise[1])
                total = ACTIVATIONS[self.activation](total)
            outputs[index] = total
            folded.append(Dense(weights, bias))
        return outputs, tuple(folded)

    def output(self, layers: Layers, x: Array, *args: Any) -> Array:
        return self.run(layers, x, *args)[0][len(layers) - 1]


@record
class Ensemble:
    """Networks with the same wiring."""

    members: tuple[Layers, ...]
    wiring: Wiring
    depth: int = static(default=-1)


@jax.jit
def outputs(ensemble: Ensemble, x: Array) -> Array:
    """Every member's outputs, as (rows, members, outputs)."""
    return jnp.stack([ensemble.wiring.output(layers, x) for layers in ensemble.members], axis=1)


@jax.jit
def logits(ensemble: Ensemble, x: Array) -> Array:
    """The mean of the members' outputs."""
    return outputs(ensemble, x).mean(1)


@jax.jit
def features(ensemble: Ensemble, x: Array) -> Array:
    """The first member's activations in the hidden layer ``ensemble.depth``."""
    return ensemble.wiring.run(ensemble.members[0], x)[0][ensemble.depth]


@jax.jit
def fold(wiring: Wiring, layers: Layers, x: Array) -> Layers:
    """Plain layers that standardise as these do on the rows ``x``."""
    return wiring.run(layers, x)[1]
