"""The feed-forward network that a stack becomes."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax, random
from jaxtyping import Float

from deepbelief.core.connections import ACTIVATIONS, Affine, Skips, sources
from deepbelief.core.records import Key, Scalar, Tensor, Visible, record, static

Layers = tuple[Affine, ...]


def _scale_gradient(x: Tensor, scale: Scalar) -> Tensor:
    """Exactly ``x``, with its gradient multiplied by ``scale``."""
    return lax.stop_gradient(x) + scale * (x - lax.stop_gradient(x))


def jitter(key: Key, x: Tensor, deviation: Scalar) -> Tensor:
    """``x`` with uniform noise, which serves as well as Gaussian noise and is cheaper to draw."""
    return x + deviation * 12**0.5 * (random.uniform(key, x.shape, x.dtype) - 0.5)


@record
class Architecture:
    """The activation and the skips of a network. The last layer is the linear output."""

    activation: str = static()
    skips: Skips = static()

    def run(
        self, layers: Layers, x: Visible, coupling: tuple[float, float] | None = None,
        noise: tuple[Key, float] | None = None,
    ) -> tuple[dict[int, Tensor], Layers]:  # fmt: skip
        """Every layer's output, and the layers with this batch's standardisation folded in.

        ``coupling=(p, q)`` scales the gradient that returns to the start of a skip: p along the
        main line and q along skips. ``noise=(key, scale)`` disturbs the hidden units' sums.
        """
        starts = {low for low, _ in self.skips}
        outputs, folded = {-1: x}, []
        for index, (connection, bias, gain) in enumerate(layers):
            parts = []
            for source in sources(index, self.skips):
                part = outputs[source]
                if coupling is not None and source in starts:
                    part = _scale_gradient(part, coupling[0 if source == index - 1 else 1])
                parts.append(part)
            total = connection.up(jnp.concatenate(parts, axis=-1))
            if gain is not None:
                mean = total.mean(0)
                scale = gain * lax.rsqrt(((total - mean) ** 2).mean(0) + 1e-5)
                total, bias = total * scale, bias - mean * scale
                connection = connection.scaled(outputs=scale)
            total += bias
            if index < len(layers) - 1:
                if noise is not None:
                    total = jitter(random.fold_in(noise[0], index), total, noise[1])
                total = ACTIVATIONS[self.activation](total)
            outputs[index] = total
            folded.append(Affine(connection, bias))
        return outputs, tuple(folded)

    def output(self, layers: Layers, x: Tensor, *args: Any) -> Float[Tensor, "rows outputs"]:
        return self.run(layers, x, *args)[0][len(layers) - 1]


@jax.jit
def fold(architecture: Architecture, layers: Layers, x: Tensor) -> Layers:
    """Plain layers that standardise as these do on the rows ``x``."""
    return architecture.run(layers, x)[1]
