import jax
import numpy as np
from scipy import stats

from deepbelief.core.randomness import key_from, new_key


def test_bits_are_those_of_splitmix64():
    state, mask, expected = 0x0123456789ABCDEF, 2**64 - 1, []
    for _ in range(5):
        z = state = (state + 0x9E3779B97F4A7C15) & mask
        z = ((z ^ z >> 30) * 0xBF58476D1CE4E5B9) & mask
        z = ((z ^ z >> 27) * 0x94D049BB133111EB) & mask
        expected.append((z ^ z >> 31) >> 32)
    key = key_from(np.array([0x01234567, 0x89ABCDEF], "u4"))
    assert jax.random.bits(key, (5,)).tolist() == expected


def test_derived_keys_give_independent_uniform_numbers():
    key = new_key(0)
    keys = [key, *jax.random.split(key, 3), *(jax.random.fold_in(key, i) for i in range(3))]
    draws = np.array([jax.random.uniform(k, (20_000,)) for k in keys])
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 1e-3
    shifted = np.vstack([draws[:, 1:], draws[:, :-1]])
    assert np.abs(np.corrcoef(shifted) - np.eye(len(shifted))).max() < 4.5 / np.sqrt(20_000)
