"""ShapeSet: small grey images of one or two triangles, parallelograms and ellipses."""

from itertools import combinations_with_replacement

import numpy as np

from deepbelief.messages import InputError

SIZE = 32
SHAPES = ("triangle", "parallelogram", "ellipse")
_CONTENTS = [(shape,) for shape in range(3)] + list(combinations_with_replacement(range(3), 2))
CLASSES = tuple("+".join(SHAPES[shape] for shape in shapes) for shapes in _CONTENTS)

_MIN_CONTRAST = 32
_BLOCK = 1024
# Every outline lies within the unit circle.
_TRIANGLE = np.array([[1.0, 0.0], [-0.5, 0.75**0.5], [-0.5, -(0.75**0.5)]])
_SQUARE = np.array([[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]]) * 0.5**0.5


def make_shapeset(
    n_samples: int, random_state: int | np.random.Generator | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Draw images in the manner of Shapeset-3×2.

    One or two shapes are equally likely. Their size, stretch, rotation, position and grey level
    are random. They lie wholly inside the image, and share at most half of the smaller one.
    Grey levels in an image are at least 32 apart, so that no shape is invisible.

    Parameters
    ----------
    n_samples : int
    random_state : int or Generator, optional

    Returns
    -------
    images : uint8 array of shape (n_samples, 32, 32)
    labels : int64 array of shape (n_samples,)
        Positions in `CLASSES`: three single shapes, then six unordered pairs.
    """
    if n_samples < 1:
        raise InputError(f"n_samples must be at least 1, not {n_samples}.")
    rng = np.random.default_rng(random_state)
    blocks = [_draw(rng, min(_BLOCK, n_samples - start)) for start in range(0, n_samples, _BLOCK)]
    images, labels = zip(*blocks, strict=True)
    return np.concatenate(images), np.concatenate(labels)


def _draw(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    labels = np.where(rng.random(n) < 0.5, rng.integers(3, size=n), rng.integers(3, 9, size=n))
    shapes = np.array([(content[0], content[-1]) for content in _CONTENTS])[labels]
    shapes = rng.permuted(shapes, axis=1)
    below = _masks(rng, shapes[:, 0])
    above = np.zeros_like(below)
    pending = np.flatnonzero(labels >= 3)
    while len(pending):
        first, second = below[pending], _masks(rng, shapes[pending, 1])
        smaller = np.minimum(first.sum(axis=(1, 2)), second.sum(axis=(1, 2)))
        above[pending] = second
        pending = pending[2 * (first & second).sum(axis=(1, 2)) > smaller]
        below[pending] = _masks(rng, shapes[pending, 0])
    background, lower, upper = _grey_levels(rng, n).T[:, :, None, None]
    return np.where(above, upper, np.where(below, lower, background)), labels


def _grey_levels(rng: np.random.Generator, n: int) -> np.ndarray:
    levels = np.sort(rng.integers(256 - 2 * _MIN_CONTRAST, size=(n, 3)), axis=1)
    return rng.permuted(levels + _MIN_CONTRAST * np.arange(3), axis=1).astype(np.uint8)


def _rotations(rng: np.random.Generator, n: int) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi, n)
    cos, sin = np.cos(angle), np.sin(angle)
    return np.stack([cos, -sin, sin, cos], axis=1).reshape(n, 2, 2)


def _masks(rng: np.random.Generator, shapes: np.ndarray) -> np.ndarray:
    """Draw random affine images of the regular triangle, the square and the circle."""
    n = len(shapes)
    axes = rng.uniform(7, 13, (n, 1)) * np.stack([np.ones(n), rng.uniform(0.55, 1, n)], axis=1)
    linear = _rotations(rng, n) * axes[:, None, :] @ _rotations(rng, n)
    low, high = -np.linalg.norm(linear, axis=2), np.linalg.norm(linear, axis=2)
    for shape, corners in enumerate((_TRIANGLE, _SQUARE)):
        placed = linear[shapes == shape] @ corners.T
        low[shapes == shape], high[shapes == shape] = placed.min(axis=2), placed.max(axis=2)
    centre = rng.uniform(1 - low, SIZE - 1 - high)

    offset = (np.arange(SIZE) + 0.5 - centre[:, :, None]).astype(np.float32)
    terms = np.linalg.inv(linear).astype(np.float32)[..., None] * offset[:, None]
    u, v = (terms[:, axis, 0, :, None] + terms[:, axis, 1, None, :] for axis in range(2))
    triangle = (u >= -0.5) & (u + 3**0.5 * np.abs(v) <= 1)
    square = np.maximum(np.abs(u), np.abs(v)) <= 0.5**0.5
    shape_of = shapes[:, None, None]
    return (
        triangle & (shape_of == 0) | square & (shape_of == 1) | (u**2 + v**2 <= 1) & (shape_of == 2)
    )
