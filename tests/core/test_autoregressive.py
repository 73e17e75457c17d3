"""NADE, MADE, mixtures and DocNADE are normalised, and sample from what they score."""

import itertools

import jax
import numpy as np
import pytest
from exact import assert_frequencies, dense, states
from scipy import sparse, stats
from scipy.special import expit, logsumexp

from deepbelief.coding.counts import random_part, shuffled_tokens
from deepbelief.core import mixture
from deepbelief.core.autoregressive import docnade, gaussian
from deepbelief.core.autoregressive import network as autoregressive
from deepbelief.core.autoregressive.nade import FixedOrder, Masked, OrderAgnostic
from deepbelief.core.autoregressive.network import Network, Shape, Weights
from deepbelief.core.randomness import new_key
from deepbelief.core.units import Block, Units

BINARY = Units((Block("bernoulli", 3), Block("spin", 1)))
DISCRETE = Units((Block("bernoulli", 2), Block("categorical", 2, 3)))
ORDER = np.array([2, 0, 3, 1], np.int32)


def network_for(kind, units=None, order=ORDER, normal=None):
    rng = np.random.default_rng(0)
    shape = Shape(units or (BINARY if kind == "fixed" else DISCRETE), 2, "sigmoid")
    width, n_outputs = shape.units.width, len(shape.column_of_output())

    def draw(*size):
        return rng.standard_normal(size, "f") * (0.25 if shape.units.unbounded().any() else 1)

    weights = Weights(draw(width, 5), draw(5), draw(n_outputs, 5), draw(n_outputs))
    if kind == "agnostic":
        weights = weights._replace(presence=draw(len(order), 5), deep=(dense(draw(5, 5), draw(5)),))
    if kind == "masked":
        degrees = rng.integers(1, len(order), 5)
        weights = weights._replace(direct=draw(n_outputs, width))
        return Masked(order[None], degrees[None], shape).network(weights, 0)
    return Network(weights, order, normal, shape)


@pytest.mark.parametrize("kind", ["fixed", "agnostic", "masked"])
def test_probabilities_sum_to_one_and_samples_follow_them(kind):
    network = network_for(kind)
    values = states(network.shape.units)[0].astype("f")
    probabilities = np.exp(np.float64(autoregressive.log_probability(network, values)))
    assert probabilities.sum() == pytest.approx(1, abs=1e-5)
    assert_frequencies(autoregressive.sample(network, new_key(0), 40_000), values, probabilities)
    if kind == "masked":
        one_pass = autoregressive.masked_log_probability(network, values)
        np.testing.assert_allclose(one_pass, np.log(probabilities), atol=1e-4)


def test_nade_is_the_papers_formula():
    network, x = network_for("fixed", Units.of("bernoulli", 4)), np.array([1, 0, 1, 1], "f")
    inputs, total, outputs, bias = (np.array(part) for part in network.weights[:4])
    wanted = 0
    for d in ORDER:
        p = expit(outputs[d] @ expit(total) + bias[d])
        wanted, total = wanted + np.log(p if x[d] else 1 - p), total + inputs[d] * x[d]
    assert autoregressive.log_probability(network, x[None])[0] == pytest.approx(wanted, abs=1e-5)


def test_hand_written_gradient_matches_autodiff():
    network = network_for("fixed")
    objective = FixedOrder(ORDER, network.shape)
    batch = {"x": states(BINARY)[0][3:12].astype("f"), "weight": np.linspace(0, 0.2, 9, dtype="f")}
    found = objective.gradient(network.weights, None, batch, new_key(0))[0]
    wanted = jax.grad(objective.training_loss)(network.weights, batch, new_key(0))
    for part, truth in zip(found[:4], wanted[:4], strict=True):
        np.testing.assert_allclose(part, truth, atol=1e-5)


def test_real_columns_integrate_to_one_and_samples_have_their_moments():
    units = Units((Block("bernoulli", 1), Block("gaussian", 2)))
    normal = gaussian.Normal(np.array([0.2, -0.1], "f"), np.array([[1, 0.5], [0.5, 1.2]], "f"))
    network = network_for("agnostic", units, np.array([2, 0, 1], np.int32), normal)
    values, volume = states(units, nodes=250, reach=30)
    mass = np.exp(autoregressive.log_probability(network, values.astype("f")) + volume)
    assert mass.sum() == pytest.approx(1, abs=2e-3)
    samples = np.asarray(autoregressive.sample(network, new_key(0), 40_000))
    np.testing.assert_allclose(samples.mean(0), mass @ values, atol=0.06)
    np.testing.assert_allclose(
        samples.T @ samples / 40_000, values.T * mass @ values, rtol=0.04, atol=0.05
    )


def test_order_agnostic_loss_is_the_mean_over_orderings_of_the_observed_cells():
    network = network_for("agnostic")
    row = np.array([[1, np.nan, 0, 1, 0, 0, 0, 1]], "f")
    wanted = np.mean(
        [
            autoregressive.log_probability(
                network_for("agnostic", order=np.array(order, np.int32)), row
            )
            for order in itertools.permutations(range(4))
        ]
    )
    batch = {"x": np.tile(row, (60_000, 1))}
    losses = OrderAgnostic(None, network.shape).measure(network.weights, batch, new_key(0))["loss"]
    assert -float(losses.mean()) == pytest.approx(
        wanted, abs=4.5 * float(losses.std()) / 60_000**0.5
    )


def test_importance_sampling_finds_marginals_and_means():
    network, values = network_for("fixed"), states(BINARY)[0].astype("f")
    logs = np.asarray(autoregressive.log_probability(network, values))
    agree = (values[:, 1] == 1) & (values[:, 3] == -1)
    row = np.array([[np.nan, 1, np.nan, -1]], "f")
    total, mean = autoregressive.weighted_draws((network, new_key(0)), row, n_draws=20_000)
    assert total[0] == pytest.approx(logsumexp(logs[agree]), abs=0.03)
    np.testing.assert_allclose(
        mean[0], np.average(values[agree], 0, np.exp(logs[agree])), atol=0.03
    )


def test_conditioning_a_normal_distribution():
    root = np.random.default_rng(0).standard_normal((3, 6))
    covariance = root @ root.T
    found = gaussian.condition_on_row(
        gaussian.Normal(np.zeros(3, "f"), jax.numpy.array(covariance)),
        jax.numpy.array([1, np.nan, -2]),
    )
    slope = np.linalg.solve(covariance[np.ix_([0, 2], [0, 2])], covariance[[0, 2], 1])
    assert found.mean[1] == pytest.approx(slope @ [1, -2], abs=1e-4)
    assert found.deviation[1] ** 2 == pytest.approx(
        covariance[1, 1] - slope @ covariance[[0, 2], 1], abs=1e-4
    )


def test_a_normal_distribution_is_not_biased_by_cells_that_are_missing_at_random():
    rows = (
        np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 6000).astype("f")
    )
    rows[rows[:, 0] > 0.5, 1] = np.nan
    found = gaussian.fit(rows, np.ones(6000))
    np.testing.assert_allclose([found.mean[1], found.covariance[0, 1]], [0, 0.8], atol=0.06)


def test_mixture():
    rng, units = np.random.default_rng(0), Units((Block("bernoulli", 2), Block("gaussian", 1)))
    params = mixture.Components(*(0.6 * rng.standard_normal(s, "f") for s in (3, (3, 3), (3, 3))))
    model = (mixture.Mixture(np.zeros(3, "f"), 5.0, units), params)
    values, volume = states(units)
    mass = np.exp(mixture.posterior(model, values.astype("f"))[0] + volume)
    assert mass.sum() == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(
        mixture.sample(model, new_key(0), 40_000).mean(0), mass @ values, atol=0.03
    )
    total, mean = mixture.posterior(model, np.array([[1, np.nan, np.nan]], "f"))
    agree = values[:, 0] == 1
    assert np.exp(total[0]) == pytest.approx(mass[agree].sum(), abs=1e-3)
    np.testing.assert_allclose(
        mean[0, 1:], np.average(values[agree], 0, mass[agree])[1:], atol=1e-3
    )


def topic_model(idf):
    rng = np.random.default_rng(0)
    words, outputs = rng.standard_normal((2, 3, 4), "f") / 2
    head = dense(outputs, rng.standard_normal(3, "f"))
    return docnade.DocumentEncoder(idf, "sigmoid"), docnade.Topics(
        words, np.ones(4, "f"), head, None
    )


def sequence_log_probability(model, sequence):
    word = np.array(sequence)
    occurrence = np.array([sequence[: i + 1].count(w) for i, w in enumerate(sequence)])
    tokens = docnade.Tokens(word, occurrence, np.arange(len(word)) == 0)
    return float(
        docnade.token_log_probabilities(model, (np.ones(4, "f"), np.float32(7)), tokens)[1].sum()
    )


@pytest.mark.parametrize("idf", [None, np.array([1, 2, 0.5], "f")], ids=["counts", "tfidf"])
def test_docnade(idf):
    model, sequences = topic_model(idf), list(itertools.product(range(3), repeat=3))
    logs = np.array([sequence_log_probability(model, s) for s in sequences])
    assert np.exp(logs).sum() == pytest.approx(1, abs=1e-5)

    bags, which = np.unique(
        [np.bincount(s, minlength=3) for s in sequences], axis=0, return_inverse=True
    )
    counts = np.zeros((20_000, 3), "f")
    for position in range(3):
        counts = docnade.draw_word(model, counts, np.ones(20_000, "f"), new_key(position))
    assert_frequencies(counts, bags, np.bincount(which, np.exp(logs)))

    x = np.tile(np.array([2, 0, 1], "f"), (60_000, 1))
    context = random_part(sparse.csr_array(x), np.random.default_rng(0)).toarray()
    objective = docnade.BagOfWords(model[0], 1.0, 0.0)
    losses = objective.measure(model[1], {"x": x, "context": context}, new_key(0))["loss"]
    wanted = logs[(bags[which] == x[0]).all(1)].mean()
    assert -float(losses.mean()) == pytest.approx(
        wanted, abs=4.5 * float(losses.std()) / 60_000**0.5
    )


def test_word_orders_are_uniform_and_count_occurrences():
    counts = np.zeros((600, 601), "f")
    counts[:, 0], counts[np.arange(600), np.arange(1, 601)] = 2, 1
    tokens = shuffled_tokens(sparse.csr_array(counts))
    words = tokens.word.reshape(600, 3)
    assert stats.chisquare(np.bincount(words.argmax(1))).pvalue > 1e-3
    np.testing.assert_array_equal(tokens.occurrence[tokens.word == 0], [1, 2] * 600)
