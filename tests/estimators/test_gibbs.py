"""`RBM.gibbs` against the exact transition kernel of a tiny machine."""

import itertools

import numpy as np
import pytest
from exact import assert_frequencies
from scipy.special import softmax

import deepbelief as db

HIDDEN = np.array(list(itertools.product([0, 1], repeat=2)))


def machine(values):
    """An RBM that mixes slowly, its visible states, and the chance of a step from each to each."""
    states = np.array(list(itertools.product(values, repeat=3)), float)
    model = db.RBM(2, n_epochs=0, sampler="cd", random_state=0).fit(states)
    scale = 1 / np.ptp(values)
    model.components_ = np.float32([[4, 3, -2], [-1, 3, 4]]) * np.float32(scale)
    model.intercept_hidden_ = np.float32([-2, -2.5]) * np.float32(values[0] == 0)
    model.intercept_visible_ = np.float32([-1, -3, -0.5]) * np.float32(scale)
    logs = (
        states @ model.components_.T @ HIDDEN.T
        + (states @ model.intercept_visible_)[:, None]
        + HIDDEN @ model.intercept_hidden_
    )
    return model, states, softmax(logs, axis=1) @ softmax(logs, axis=0).T


@pytest.mark.parametrize("n_steps", [1, 3])
@pytest.mark.parametrize("values", [(0, 1), (-1, 1)], ids=["bernoulli", "spin"])
def test_chains_follow_the_kernel(values, n_steps):
    model, states, kernel = machine(values)
    ends = model.gibbs(np.tile(states, (5000, 1)), n_steps, random_state=0)
    for start, chances in enumerate(np.linalg.matrix_power(kernel, n_steps)):
        assert_frequencies(ends[start :: len(states)], states, chances)


def test_the_seed_decides_the_chains():
    model, states, _ = machine((0, 1))
    first, again, other = (model.gibbs(states, 2, random_state=seed) for seed in (0, 0, 1))
    np.testing.assert_array_equal(again, first)
    assert (other != first).any()
