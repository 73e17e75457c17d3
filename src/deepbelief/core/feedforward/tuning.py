"""What fine-tuning minimises, on rows with targets and on rows without."""

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax, random
from jaxtyping import Float

from deepbelief.core.feedforward.link import Link
from deepbelief.core.feedforward.network import Architecture, Layers, jitter
from deepbelief.core.objective import Objective
from deepbelief.core.records import Batch, Key, PerRow, Scalar, Tensor, Visible, record, static

SHARPENING = 3.0
"""The power to which a network's class probabilities are raised to become its own target."""

ANCHORING = 0.75
"""How strongly those targets are pulled towards the expected shares of the classes."""


def pseudo_labels(logits: Float[Tensor, "rows classes"], weight: PerRow, shares: Scalar) -> Array:
    """Targets for unlabelled rows: the network's own predictions, made more decided.

    Left at that, a large class would swallow its neighbours. So each class is marked down by how
    far its weighted share of these predictions exceeds its expected share.
    """
    found = weight @ jax.nn.softmax(logits) / jnp.maximum(weight.sum(), 1e-30)
    slack = 1 / len(logits)  # A batch says nothing about a class that is too rare to be in it.
    return jax.nn.softmax(
        SHARPENING * logits + ANCHORING * jnp.log((shares + slack) / (found + slack))
    )


def _direction(step: Array) -> Array:
    step /= jnp.abs(step).max(-1, keepdims=True) + 1e-30  # Squares of tiny slopes would vanish.
    return step * lax.rsqrt((step**2).sum(-1, keepdims=True) + 1e-6)


@record
class FineTuning(Objective[Layers, None]):
    """Cross-entropy for whole-number targets ``"y"``, half the squared error for real ones.

    With a ``radius``, each row first takes the step of that length that harms its prediction most
    (Goodfellow et al., 2015). If a batch marks rows as ``"unlabelled"``, only those step, and must
    keep the prediction that they had before (virtual adversarial training; Miyato et al., 2018).
    """

    architecture: Architecture
    coupling: tuple[float, float]
    input_noise: float | None
    hidden_noise: float | None
    label_smoothing: float
    radius: float | None
    classify: bool = static()
    shares: Scalar = 1.0  # of the classes among the unlabelled rows, roughly
    link: Link | None = None

    def _target(self, y: Array, n_outputs: int) -> Array:
        return jax.nn.one_hot(y, n_outputs) if self.classify else y

    def _loss(self, output: Tensor, target: Tensor, smoothing: Scalar = 0.0) -> Array:
        if self.link is not None:
            return self.link.loss(output, target).mean(-1)
        if not self.classify:
            return ((output - target) ** 2).mean(-1) / 2
        smoothed = (1 - smoothing) * target + smoothing / output.shape[-1]
        return optax.softmax_cross_entropy(output, smoothed)

    def measure(self, params: Layers, batch: Batch, key: Key) -> dict[str, PerRow]:
        output, y = self.architecture.output(params, batch["x"]), batch["y"]
        target = self._target(y, output.shape[-1])
        figures: dict[str, PerRow] = {"loss": self._loss(output, target, self.label_smoothing)}
        if self.classify:
            figures["error"] = (output.argmax(-1) != y).astype(output.dtype)
        return figures

    def adversarial_examples(
        self, params: Layers, batch: Batch, radius: Scalar, key: Key
    ) -> tuple[Visible, Tensor]:
        """The rows after their adversarial step, and their targets."""
        output, pull_back = jax.vjp(lambda x: self.architecture.output(params, x), batch["x"])
        target = self._target(batch["y"], output.shape[-1])
        if (unlabelled := batch.get("unlabelled")) is not None:
            weight = batch["weight"] * unlabelled
            own = output if self.link is None else self.link.mean(output)
            own = pseudo_labels(output, weight, self.shares) if self.classify else own
            target = jnp.where(unlabelled[:, None], own, target)
            radius = radius * unlabelled[:, None]
        # An output that equals its target has no slope, so the slope is taken a little way off.
        nearby = jitter(key, output, 1.0 if self.classify else 0.1)
        (slope,) = pull_back(jax.grad(lambda output: self._loss(output, target).sum())(nearby))
        return batch["x"] + radius * _direction(slope), target

    def training_loss(self, params: Layers, batch: Batch, key: Key) -> Array:
        input_key, hidden_key, attack_key = (random.fold_in(key, i) for i in range(3))
        x: Visible = batch["x"]
        target: Tensor = self._target(batch["y"], len(params[-1].bias))
        if self.radius is not None:
            x, target = self.adversarial_examples(
                lax.stop_gradient(params), batch, self.radius, attack_key
            )
        if self.input_noise is not None:
            x = jitter(input_key, x, self.input_noise)
        noise = None if self.hidden_noise is None else (hidden_key, self.hidden_noise)
        output = self.architecture.output(params, x, self.coupling, noise)
        return batch["weight"] @ self._loss(output, target, self.label_smoothing)
