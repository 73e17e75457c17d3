"""Unit types, as exponential families.

Given its input ``field`` f, a unit of precision λ takes the value x with probability

    exp(λ·x·f + log_base(x) − log_normaliser(f)).

Only Gaussian units have a λ other than 1. Every function answers unit by unit, so that a mask of
missing cells can be laid over the result.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, random
from jax.scipy.special import log_ndtr, ndtr, ndtri

from deepbelief.core.records import Key, Scalar, Tensor

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


def softplus(x: Tensor) -> Array:
    """log(1 + eˣ), without the cost of ``logaddexp``'s special cases."""
    return (x + jnp.abs(x)) / 2 + jnp.log1p(jnp.exp(-jnp.abs(x)))


def _uniform(key: Key, like: Tensor) -> Array:
    return random.uniform(key, like.shape, like.dtype)


@dataclass(frozen=True)
class _Family:
    mean: Callable[[Tensor], Tensor]
    sample: Callable[[Key, Tensor, Tensor], Tensor]
    log_normaliser: Callable[[Tensor, Tensor], Tensor]
    unbounded: bool = False


# Below this field the normal distribution's tail underflows in float32, and is near enough to
# its asymptote.
_FAR_TAIL = -10.0


def _rectified_mean(f: Tensor) -> Array:
    near, far = jnp.maximum(f, _FAR_TAIL), -jnp.minimum(f, _FAR_TAIL)
    hazard = jnp.exp(-(near**2) / 2 - HALF_LOG_TWO_PI) / ndtr(near)
    return jnp.where(f > _FAR_TAIL, near + hazard, 1 / (far + 2 / (far + 3 / far)))


def _rectified_sample(key: Key, f: Tensor, _: Tensor) -> Array:
    u = jnp.maximum(_uniform(key, f), 2.0**-24)
    near = f - ndtri(u * ndtr(f))
    return jnp.maximum(jnp.where(f > _FAR_TAIL, near, -jnp.log(u) * _rectified_mean(f)), 0)


def _categorical_sample(key: Key, f: Tensor, _: Tensor) -> Array:
    return jax.nn.one_hot(random.categorical(key, f), f.shape[-1], dtype=f.dtype)


_FAMILIES = {
    "bernoulli": _Family(
        mean=jax.nn.sigmoid,
        sample=lambda key, f, _: (_uniform(key, f) < jax.nn.sigmoid(f)).astype(f.dtype),
        log_normaliser=lambda f, _: softplus(f),
    ),
    "spin": _Family(
        mean=jnp.tanh,
        sample=lambda key, f, _: 2 * (_uniform(key, f) < jax.nn.sigmoid(2 * f)).astype(f.dtype) - 1,
        log_normaliser=lambda f, _: softplus(2 * f) - f,
    ),
    "categorical": _Family(
        mean=jax.nn.softmax,
        sample=_categorical_sample,
        # Shared out equally among the units of a column.
        log_normaliser=lambda f, _: jnp.broadcast_to(
            jax.nn.logsumexp(f, -1, keepdims=True) / f.shape[-1], f.shape
        ),
    ),
    "gaussian": _Family(
        mean=lambda f: f,
        sample=lambda key, f, precision: (
            f + random.normal(key, f.shape, f.dtype) * jax.lax.rsqrt(precision)
        ),
        log_normaliser=lambda f, precision: (
            precision * f**2 / 2 + HALF_LOG_TWO_PI - jnp.log(precision) / 2
        ),
        unbounded=True,
    ),
    "rectified": _Family(
        mean=_rectified_mean,
        sample=_rectified_sample,
        log_normaliser=lambda f, _: f**2 / 2 + log_ndtr(f) + HALF_LOG_TWO_PI,
        unbounded=True,
    ),
}


@dataclass(frozen=True)
class Block:
    """``count`` columns of one kind; a categorical column takes one unit for each of its states."""

    kind: str
    count: int
    states: int = 1

    def __post_init__(self) -> None:
        if not 0 <= self.width < 2**28:
            raise ValueError(f"{self.count} columns of {self.states} states are impossible sizes")

    @property
    def width(self) -> int:
        return self.count * self.states

    @property
    def _base(self) -> int:
        return self.states if self.kind == "categorical" else 2

    def n_configurations(self) -> float:
        """How many values the block can take, which is infinite for real ones."""
        if _FAMILIES[self.kind].unbounded or self.count > 64:
            return math.inf
        return float(self._base**self.count)

    def configuration(self, index: Array) -> Array:
        """The values that a whole number stands for, one digit a column."""
        base = self._base
        digits = index[:, None] // base ** np.arange(self.count, dtype=np.int32) % base
        if self.kind == "categorical":
            return jax.nn.one_hot(digits, base, dtype=jnp.int32).reshape(len(index), -1)
        return 2 * digits - 1 if self.kind == "spin" else digits


@dataclass(frozen=True)
class Units:
    """A layer of units: blocks of different kinds, side by side."""

    blocks: tuple[Block, ...]

    @classmethod
    def of(cls, kind: str, count: int) -> Units:
        return cls((Block(kind, count),))

    def __add__(self, other: Units) -> Units:
        return Units(self.blocks + other.blocks)

    @property
    def width(self) -> int:
        return sum(block.width for block in self.blocks)

    @property
    def n_columns(self) -> int:
        return sum(block.count for block in self.blocks)

    def spans(self) -> Iterator[tuple[Block, slice]]:
        """Each block with the positions of its units."""
        start = 0
        for block in self.blocks:
            yield block, slice(start, start + block.width)
            start += block.width

    def mask(self, *kinds: str) -> np.ndarray:
        """Which units are of one of these kinds."""
        return np.concatenate([np.full(b.width, b.kind in kinds) for b in self.blocks])

    def unbounded(self) -> np.ndarray:
        """Which units take real values."""
        return self.mask(*(kind for kind, family in _FAMILIES.items() if family.unbounded))

    def column_of_unit(self) -> np.ndarray:
        states = [block.states for block in self.blocks for _ in range(block.count)]
        return np.repeat(np.arange(self.n_columns), states)

    def first_units(self) -> np.ndarray:
        """The first unit of each column."""
        return np.flatnonzero(np.diff(self.column_of_unit(), prepend=-1))

    def _by_block(
        self, compute: Callable[..., Array], field: Tensor, precision: Scalar = 1.0
    ) -> Array:
        precision = jnp.broadcast_to(jnp.asarray(precision, field.dtype), field.shape)
        parts = []
        for index, (block, span) in enumerate(self.spans()):
            part = field[..., span]
            grouped = block.kind == "categorical"
            shaped = part.reshape(*part.shape[:-1], block.count, -1) if grouped else part
            result = compute(_FAMILIES[block.kind], index, shaped, precision[..., span])
            parts.append(result.reshape(part.shape))
        return jnp.concatenate(parts, axis=-1)

    def mean(self, field: Tensor) -> Array:
        return self._by_block(lambda family, _, f, __: family.mean(f), field)

    def sample(self, key: Key, field: Tensor, precision: Scalar = 1.0) -> Array:
        return self._by_block(
            lambda family, i, f, p: family.sample(random.fold_in(key, i), f, p), field, precision
        )

    def log_normaliser(self, field: Tensor, precision: Scalar = 1.0) -> Array:
        return self._by_block(lambda family, _, f, p: family.log_normaliser(f, p), field, precision)

    def log_base(self, x: Tensor, precision: Scalar = 1.0) -> Array:
        if not self.unbounded().any():
            return jnp.zeros_like(x)
        return jnp.where(self.unbounded(), -precision * x**2 / 2, 0)

    def log_probability(self, x: Tensor, field: Tensor, precision: Scalar = 1.0) -> Tensor:
        return (
            precision * x * field
            + self.log_base(x, precision)
            - self.log_normaliser(field, precision)
        )

    def mismatch(self, x: Tensor, field: Tensor) -> Tensor:
        """A loss that is never negative: cross-entropy, or half the squared error."""
        if not self.unbounded().any():
            return -self.log_probability(x, field)
        squared = (x - self.mean(field)) ** 2 / 2
        return jnp.where(self.unbounded(), squared, -self.log_probability(x, field))

    def field_for(self, mean: Tensor, n_rows: int) -> np.ndarray:
        """The field that gives independent units this mean, smoothed by one row's worth."""
        share = np.where(self.mask("spin"), (mean + 1) / 2, mean).clip(0, 1)
        share = (share * n_rows + 0.5) / (n_rows + 1)
        logit = np.log(share) - np.log1p(-share)
        field = np.select(
            [self.mask(kind) for kind in ("bernoulli", "spin", "categorical", "gaussian")],
            [logit, logit / 2, np.log(share), mean],
            mean - 1 / np.maximum(mean, 0.01),
        )
        return field.astype(np.float32)

    def n_configurations(self) -> float:
        return math.prod(block.n_configurations() for block in self.blocks)

    def configuration(self, index: Array) -> Array:
        """The states that whole numbers below ``n_configurations`` stand for."""
        parts = []
        for block in self.blocks:
            index, digits = jnp.divmod(index, int(block.n_configurations()))
            parts.append(block.configuration(digits))
        return jnp.concatenate(parts, axis=-1)
