"""The simplified LeNet-5: 6 and then 12 sigmoid filters of 5 × 5, each followed by averaging."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

from experiments.measuring import clock, figures


def _start(side, n_classes, rng):
    last = ((side - 4) // 2 - 4) // 2
    shapes = [(25, 6), (25 * 6, 12), (12 * last**2, n_classes)]
    return [
        (rng.uniform(-1, 1, shape).astype("f") * (6 / sum(shape)) ** 0.5, np.zeros(shape[1], "f"))
        for shape in shapes
    ]


def _stage(x, weights, bias):
    # As one product of shifted copies, which XLA runs faster than a convolution on a CPU.
    size = x.shape[1] - 4
    strips = jnp.concatenate([x[:, :, j : j + size] for j in range(5)], -1)
    patches = jnp.concatenate([strips[:, i : i + size] for i in range(5)], -1)
    h = jax.nn.sigmoid(patches @ weights + bias)
    return h.reshape(len(x), size // 2, 2, size // 2, 2, -1).mean((2, 4))


@jax.jit
def logits(layers, images):
    h = _stage(_stage(images[..., None] / 255, *layers[0]), *layers[1])
    return h.reshape(len(h), -1) @ layers[2][0] + layers[2][1]


@jax.jit
def _update(layers, images, labels, rate):
    def loss(layers):
        outputs = logits(layers, images)
        return optax.softmax_cross_entropy_with_integer_labels(outputs, labels).mean()

    return jax.tree.map(lambda p, slope: p - rate * slope, layers, jax.grad(loss)(layers))


def train_and_test(data, rate, batch_size, n_epochs, seed):
    """Plain SGD on square images with values up to 255."""
    start, rng, side = clock(), np.random.default_rng(seed), round(data.X[0].size ** 0.5)
    images, test = (X.reshape(-1, side, side) for X in (data.X, data.X_test))
    classes, labels = np.unique(data.y, return_inverse=True)
    layers, curve = _start(side, len(classes), rng), []
    for _ in range(n_epochs):
        order = rng.permutation(len(images))[: len(images) // batch_size * batch_size]
        for batch in order.reshape(-1, batch_size):
            layers = _update(layers, images[batch], labels[batch], rate)
        parts = [logits(layers, test[first : first + 100]) for first in range(0, len(test), 100)]
        result = figures(data.y_test, classes[np.concatenate(parts).argmax(1)])
        curve.append(result["error"])
    return result | {"seconds": clock() - start, "curve": curve}
