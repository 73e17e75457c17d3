"""Adversarial training, on linear models whose worst step is known."""

import numpy as np
import pytest
from exact import dense
from scipy.special import softmax

from deepbelief.core.feedforward import tuning
from deepbelief.core.feedforward.network import Architecture, jitter
from deepbelief.core.randomness import new_key

rng = np.random.default_rng(0)
X = rng.normal(size=(6, 3)).astype("f")
UNLABELLED = np.arange(6) >= 2


def attack(weights, y, **marks):
    shares = np.array([0.5, 0.5], "f")
    objective = tuning.FineTuning(
        Architecture("relu", ()), (1, 1), None, None, 0.0, 0.5, y.ndim == 1, shares
    )
    layers = (dense(np.array(weights, "f"), np.zeros(len(weights), "f")),)
    batch = {"x": X, "y": y, "weight": np.full(6, 1 / 6, "f"), **marks}
    return map(np.asarray, objective.adversarial_examples(layers, batch, 0.5, new_key(0)))


def test_a_labelled_row_steps_straight_towards_the_other_class():
    y = np.arange(6) % 2
    moved, _ = attack([[0, 0, 0], [0.6, 0, -0.8]], y)
    np.testing.assert_allclose(moved - X, np.outer(0.5 - y, [0.6, 0, -0.8]), atol=1e-5)


def test_an_unlabelled_row_steps_along_the_slope_and_keeps_its_prediction():
    y = np.full((6, 1), 7, "f")
    moved, target = attack([[3, 4, 0]], y, unlabelled=UNLABELLED)
    np.testing.assert_allclose(np.abs(moved - X), np.outer(UNLABELLED, [0.3, 0.4, 0]), atol=1e-5)
    np.testing.assert_allclose(target[:, 0], np.where(UNLABELLED, X @ [3, 4, 0], 7), atol=1e-5)


def test_guesses_favour_no_class_that_has_its_expected_share():
    logits, weight = X + np.array([3, 0, -2], "f"), UNLABELLED.astype("f")
    shares, sharp = softmax(logits[2:], axis=1).mean(0), softmax(3 * logits, axis=1)
    np.testing.assert_allclose(tuning.pseudo_labels(logits, weight, shares), sharp, atol=1e-5)
    assert (
        tuning.pseudo_labels(logits, weight, np.array([0.1, 0.45, 0.45]))[:, 0] < sharp[:, 0]
    ).all()


def test_noise_has_the_deviation_asked_for():
    noise = np.asarray(jitter(new_key(0), np.zeros(100_000, "f"), 0.3))
    assert noise.mean() == pytest.approx(0, abs=0.004)
    assert noise.std() == pytest.approx(0.3, rel=0.01)
