"""The feed-forward network that a stack becomes, and its fine-tuning."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax, random

from deepbelief.core.objective import Batch, Objective
from deepbelief.core.rbm import affine
from deepbelief.core.records import Tensor, record, static
from deepbelief.core.stack import Skips, sources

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


def _jitter(key: Array, x: Array, scale: Any) -> Array:
    return x + scale * random.normal(key, x.shape, x.dtype)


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
                    total = _jitter(random.fold_in(noise[0], index), total, noise[1])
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
def features(ensemble: Ensemble, x: Array) -> Array:
    """The first member's activations in the hidden layer ``ensemble.depth``."""
    return ensemble.wiring.run(ensemble.members[0], x)[0][ensemble.depth]


@jax.jit
def fold(wiring: Wiring, layers: Layers, x: Array) -> Layers:
    """Plain layers that standardise as these do on the rows ``x``."""
    return wiring.run(layers, x)[1]


@record
class Adversary:
    """Virtual adversarial training (Miyato et al., 2018), which needs no labels.

    It finds the step of length ``radius`` that changes a row's prediction most, and penalises
    that change.
    """

    radius: float
    weight: float
    n_labelled: int = static()  # how many of a batch's labelled rows are used


@record
class FineTuning(Objective):
    """Cross-entropy for whole-number targets ``"y"``, half the squared error for real ones."""

    wiring: Wiring
    coupling: tuple[float, float]
    input_noise: float | None
    hidden_noise: float | None
    label_smoothing: float
    adversary: Adversary | None
    classify: bool = static()

    def _loss(self, output: Array, y: Array, smoothing: Any) -> Array:
        if not self.classify:
            return ((output - y) ** 2).mean(-1) / 2
        target = optax.smooth_labels(jax.nn.one_hot(y, output.shape[-1]), smoothing)
        return optax.softmax_cross_entropy(output, target)

    def _distance(self, output: Array, reference: Array) -> Array:
        if self.classify:
            return optax.softmax_cross_entropy(output, jax.nn.softmax(reference))
        return self._loss(output, reference, 0.0)

    def measure(self, params: Layers, batch: Batch, key: Array) -> dict[str, Array]:
        output, y = self.wiring.output(params, batch["x"]), batch["y"]
        figures = {"loss": self._loss(output, y, self.label_smoothing)}
        if self.classify:
            figures["error"] = (output.argmax(-1) != y).astype(output.dtype)
        return figures

    def _noisy_output(self, params: Layers, x: Array, key: Array) -> Array:
        noise = None if self.hidden_noise is None else (key, self.hidden_noise)
        return self.wiring.output(params, x, self.coupling, noise)

    def _roughness(self, params: Layers, x: Array, key: Array, radius: Any) -> Array:
        def direction(step: Array) -> Array:
            step /= jnp.abs(step).max(-1, keepdims=True) + 1e-30
            return step * lax.rsqrt((step**2).sum(-1, keepdims=True) + 1e-6)

        start_key, probe_key, final_key = random.split(key, 3)
        fixed = lax.stop_gradient(params)
        reference = self.wiring.output(fixed, x)
        probe = x + 0.1 * radius * direction(random.normal(start_key, x.shape))
        slope = jax.grad(
            lambda x: self._distance(self._noisy_output(fixed, x, probe_key), reference).sum()
        )(probe)
        moved = x + radius * direction(slope)
        return self._distance(self._noisy_output(params, moved, final_key), reference)

    def training_loss(self, params: Layers, batch: Batch, key: Array) -> Array:
        input_key, hidden_key, adversary_key = (random.fold_in(key, i) for i in range(3))
        x, y, weight = batch["x"], batch["y"], batch["weight"]
        penalty = jnp.zeros(())
        if self.adversary is not None:
            rows = batch.get("unlabelled", x)
            roughness = self._roughness(params, rows, adversary_key, self.adversary.radius)
            penalty = self.adversary.weight * weight @ roughness
            if "unlabelled" in batch:
                kept = slice(self.adversary.n_labelled)
                x, y = x[kept], y[kept]
                weight = batch["label_weight"][kept] * weight.sum() / len(x)
        if self.input_noise is not None:
            x = _jitter(input_key, x, self.input_noise)
        output = self._noisy_output(params, x, hidden_key)
        return weight @ self._loss(output, y, self.label_smoothing) + penalty
