"""Random keys backed by SplitMix64, for use with every function of ``jax.random``.

With JAX's own generator, random bits are a third of a small Gibbs step on a CPU. SplitMix64
(Steele, Lea and Flood, 2014) passes BigCrush, needs no state but a counter, and fuses into the
loop that consumes it.
"""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.random import define_prng_impl
from jax.typing import ArrayLike

_GOLDEN = 0x9E3779B97F4A7C15
# Derived keys walk the state space with other odd strides than random bits do, so that a key
# and its children, or the children of `split` and of `fold_in`, never share a sequence.
_SPLIT = 0xD1342543DE82EF95
_FOLD = 0xDA942042E4DD58B5


def _outputs(words: Array, positions: Array, stride: int) -> Array:
    state = words[0].astype(jnp.uint64) << 32 | words[1].astype(jnp.uint64)
    z = state + (positions.astype(jnp.uint64) + 1) * np.uint64(stride)
    z = (z ^ z >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> 27) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> 31


def _positions(shape: Sequence[int]) -> Array:
    return jnp.arange(math.prod(shape), dtype=jnp.uint64).reshape(shape)


def _words(state: Array) -> Array:
    return (state[..., None] >> np.array([32, 0], np.uint64)).astype(jnp.uint32)


def _bits(words: Array, bit_width: int, shape: Sequence[int]) -> Array:
    with jax.enable_x64(True):
        top = _outputs(words, _positions(shape), _GOLDEN) >> (64 - bit_width)
        return top.astype(f"uint{bit_width}")


def _split(words: Array, shape: Sequence[int]) -> Array:
    with jax.enable_x64(True):
        return _words(_outputs(words, _positions(shape), _SPLIT))


def _fold_in(words: Array, data: ArrayLike) -> Array:
    with jax.enable_x64(True):
        return _words(_outputs(words, jnp.asarray(data), _FOLD))


_SPLITMIX = define_prng_impl(
    key_shape=(2,),
    seed=lambda seed: _fold_in(jnp.zeros(2, jnp.uint32), seed),
    split=_split,
    random_bits=_bits,
    fold_in=_fold_in,
    name="splitmix64",
    tag="splitmix",
)


def key_from(words: ArrayLike) -> Array:
    """The key whose state is two 32-bit words."""
    return jax.random.wrap_key_data(jnp.asarray(words), impl=_SPLITMIX)


Seed = int | np.random.Generator | np.random.RandomState | None


def generator(random_state: Seed) -> np.random.Generator:
    """A NumPy generator from any of the things that scikit-learn takes as a ``random_state``."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def new_key(rng: np.random.Generator | int) -> Array:
    """A key drawn from a NumPy generator or seed; nothing is compiled."""
    return key_from(jax.device_put(np.random.default_rng(rng).integers(2**32, size=2, dtype="u4")))
