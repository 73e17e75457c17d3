"""Rules, category effects, the link and the mixing weights, against exact answers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.metrics import mean_tweedie_deviance

from deepbelief.coding.outliers import tame_range
from deepbelief.core.feedforward.link import Link
from deepbelief.procedures.supervised import effects, mixing, rules
from deepbelief.procedures.supervised.calibration import HeldOut


def test_each_row_reaches_one_leaf_of_each_tree_and_the_leaves_hold_a_sharp_rule():
    rng = np.random.default_rng(0)
    x = rng.integers(10, size=(500, 4)).astype("f")
    y = 1.0 * ((x[:, [1]] > 6) & (x[:, [3]] > 2))
    grown = rules.grow(x, np.array([1, 3]), y, np.ones(500), rng)
    leaves = grown(x)
    assert (leaves.reshape(500, rules.N_TREES, -1).sum(2) == 1).all()
    np.testing.assert_allclose(leaves @ np.linalg.lstsq(leaves, y)[0], y, atol=1e-4)
    np.testing.assert_array_equal(jax.jit(type(grown).__call__)(grown, x), leaves)


def test_an_effect_is_the_categorys_mean_and_a_rows_own_does_not_know_its_target():
    rng, codes = np.random.default_rng(0), np.arange(600)[:, None] % 30
    truth = rng.normal(size=(30, 1))
    found = effects.fit(codes, truth[codes[:, 0]], np.ones(600), np.arange(600), 31, rng)[0]
    np.testing.assert_allclose(found, [*(truth - truth.mean()), [0]], atol=2e-3)
    # Where a category is one unit, nothing else can speak for it.
    table, own = effects.fit(codes, truth[codes[:, 0]], np.ones(600), codes[:, 0], 31, rng)
    assert table.any() and not own.any()


def test_the_links_loss_is_the_tweedie_deviance_and_is_least_at_the_mean():
    y = np.random.default_rng(0).poisson(0.7, (50, 1)) ** 2.0
    link = Link(np.array([True]), np.array([1.5]), y.std(0) / y.mean(), np.array([9.0]))
    coded, output = (y - y.mean()) / y.std(), np.full((50, 1), 0.3)
    predicted = link.mean(output) * y.std() + y.mean()
    deviance = mean_tweedie_deviance(y / y.mean(), predicted / y.mean(), power=1.5)
    assert 2 * 1.5**2 * link.loss(output, coded).mean() == pytest.approx(deviance, rel=1e-5)
    best = output + link.shift(output, coded, np.ones(50))
    np.testing.assert_allclose(link.mean(best), 0, atol=1e-5)
    assert abs(jax.grad(lambda c: link.loss(c + best, jnp.array(coded)).mean())(0.0)) < 1e-4


def test_independent_members_are_weighed_by_their_precision():
    noise, y = np.random.default_rng(0).normal(size=(2, 20_000, 1)), np.zeros((20_000, 1))
    fold = {i: HeldOut(noise[i] * (1 + i), y, np.ones(len(y))) for i in range(2)}
    np.testing.assert_allclose(mixing.fit([fold], 2, None), [0.8, 0.2], atol=0.01)


def test_a_long_tail_is_not_wild():
    rng = np.random.default_rng(0)
    tail, readings = rng.lognormal(0, 2, 2000), rng.normal(20, 1, 2000)
    assert tame_range(tail) == (tail.min(), tail.max())
    claims = rng.lognormal(0, 1.5, (100, 300)) * (rng.random((100, 300)) < 0.03)
    assert np.mean([tame_range(each)[1] < each.max() for each in claims]) <= 0.02
    assert tame_range(np.r_[readings, 999_999, -999]) == (readings.min(), readings.max())
