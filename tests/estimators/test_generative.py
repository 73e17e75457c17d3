"""Fitted generative models, through their public methods."""

import itertools

import numpy as np
import pandas as pd
import pytest
from exact import Exact, assert_frequencies, tiny_machine
from scipy import sparse
from scipy.special import logsumexp
from sklearn.datasets import load_digits

import deepbelief as db

TRUTH = Exact(tiny_machine())
ROWS = TRUTH.draw(3000)
BEST = TRUTH.p_v @ np.log(TRUTH.p_v)


@pytest.mark.parametrize(
    "model",
    [
        db.RBM(4, sampler="cd", n_epochs=30),
        db.RBM(4, sampler="pcd", n_epochs=30, centered=False),
        db.RBM(4, sampler="pt", n_epochs=30, hidden="rectified"),
        db.NADE(8, n_epochs=10, n_orderings=2, ordering="random"),
        db.NADE(16, n_epochs=20, n_orderings=2, order_agnostic=True),
        db.MADE(8, n_epochs=20),
        db.BernoulliMixture(6, n_epochs=30),
    ],
    ids=repr,
)
def test_models_are_normalised_learn_the_truth_and_sample_it(model):
    logs = model.set_params(random_state=0).fit(ROWS).score_samples(TRUTH.v)
    assert logsumexp(logs) == pytest.approx(0, abs=1e-6)
    assert TRUTH.p_v @ logs > BEST - 0.02
    assert_frequencies(model.sample(8000, random_state=0), TRUTH.v, np.exp(logs))
    partial = model.score_samples([[1, np.nan, np.nan, 0]])[0]
    assert partial == pytest.approx(
        logsumexp(logs[(TRUTH.v[:, 0] == 1) & (TRUTH.v[:, 3] == 0)]), abs=0.15
    )


def test_missing_cells_do_not_bias_an_rbm():
    rng = np.random.default_rng(0)
    first = rng.random(3000) < 0.5
    rows = np.c_[first, first ^ (rng.random(3000) < 0.1)].astype(float)
    rows[first & (rng.random(3000) < 0.8), 1] = np.nan
    model = db.RBM(4, n_epochs=40, learning_rate=0.03, random_state=0).fit(rows)
    found = np.exp(model.score_samples(list(itertools.product([0, 1], repeat=2))))
    np.testing.assert_allclose(found, [0.45, 0.05, 0.05, 0.45], atol=0.03)


def test_the_partition_function_is_computed_when_needed_and_follows_the_weights():
    model = db.RBM(3, n_epochs=2, random_state=0).fit(ROWS)
    assert not model.partition_
    result = model.log_partition()
    assert result.exact and result is model.log_partition()
    connection, model.intercept_hidden_, model.intercept_visible_, _ = TRUTH.machine.layer
    model.components_ = connection.weights
    assert model.log_partition().estimate == pytest.approx(TRUTH.log_z, abs=1e-5)
    annealed = model.log_partition(n_temperatures=200)
    assert not annealed.exact and abs(annealed.estimate - TRUTH.log_z) < 4 * annealed.stderr


def test_a_gaussian_variance_has_a_floor():
    t = np.random.default_rng(0).integers(2, size=(300, 1))
    rows = t + 1e-6 * np.random.default_rng(1).standard_normal((300, 3))
    model = db.RBM(
        2,
        n_epochs=300,
        learning_rate=0.05,
        l2=0,
        min_variance=0.3,
        early_stopping=False,
        random_state=0,
    ).fit(rows)
    assert np.exp(-model.log_precision_).min() == pytest.approx(0.3, rel=0.02)


@pytest.mark.parametrize("kind", [db.RBM, db.DenoisingAutoencoder])
def test_partial_fit_goes_on_across_saving_and_survives_bad_rows(kind, tmp_path):
    model = kind(4, random_state=0).partial_fit(ROWS[:500])
    model.save(tmp_path / "m")
    with pytest.raises(ValueError, match="outside the range"):
        model.partial_fit(5 * ROWS[:500])
    again = db.load(tmp_path / "m").partial_fit(ROWS[500:1000])
    np.testing.assert_array_equal(model.partial_fit(ROWS[500:1000]).components_, again.components_)
    for _ in range(30):
        model.partial_fit(ROWS)
    assert model.history_[-1]["epoch"] == 32
    if kind is db.RBM:
        assert model.score(ROWS) > again.score(ROWS)
    else:
        assert model.history_[-1]["loss"] < model.history_[1]["loss"]


def test_a_deep_belief_networks_bound_sums_to_nearly_one():
    model = db.DBN([4, 3], n_epochs=20, random_state=0).fit(ROWS)
    assert -0.3 < logsumexp(model.score_samples(TRUTH.v)) < 0.02
    np.testing.assert_allclose(model.sample(4000, 0).mean(0), ROWS.mean(0), atol=0.05)


def test_intervals_cover_what_they_claim():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2600, 3))
    y = np.c_[100 * X[:, 0], X[:, 1]] + rng.standard_normal((2600, 2)) * [30, 0.5]
    model = db.DBNRegressor(n_epochs=30, random_state=0).fit(X[:600], y[:600])
    mean, std = model.predict(X[600:], return_std=True)
    np.testing.assert_allclose((np.abs(mean - y[600:]) < 1.645 * std).mean(0), 0.9, atol=0.05)


def two_topics(n_documents=200):
    rng = np.random.default_rng(0)
    topic = np.arange(n_documents) % 2
    rates = np.where(topic[:, None], [3, 3, 3, 0.1, 0.1, 0.1, 1, 0], [0.1, 0.1, 0.1, 3, 3, 3, 0, 1])
    return pd.DataFrame(rng.poisson(rates), columns=list("abcxyz12")), topic


def test_topics_annotations_and_perplexity():
    counts, topic = two_topics()
    counts.iloc[0] = 0
    model = db.DocNADE(6, n_annotations=2, learning_rate=0.02, random_state=0).fit(counts)
    scores, lengths = model.score_samples(counts), counts.sum(axis=1)
    assert scores[0] == 0
    assert model.perplexity(counts) == pytest.approx(np.exp(-(scores / lengths).mean()))
    assert model.perplexity(counts) < 5.5
    assert {"".join(sorted(words)) for words in model.top_words(2)} & {
        "ab",
        "ac",
        "bc",
        "xy",
        "xz",
        "yz",
        "1a",
        "1b",
        "1c",
    }
    assert (model.predict_annotations(counts.iloc[1:, :6]).argmax(1) != topic[1:]).mean() > 0.97
    assert (model.sample(5, 0, n_words=7).sum(axis=1) == 7).all()


def test_long_documents_cross_the_scoring_windows():
    counts = sparse.csr_array(two_topics(20)[0].to_numpy() * 150)
    model = db.DocNADE(4, n_epochs=2, random_state=0).fit(counts)
    assert model.score_samples(counts)[7] == pytest.approx(model.score_samples(counts[[7]])[0])


def test_images_become_visual_words():
    digits = load_digits(n_class=2)
    images = [
        np.kron(image, np.ones((3 + i % 2, 3))) / 16 for i, image in enumerate(digits.images[:80])
    ]
    model = db.SupDocNADEClassifier(visual_words=db.VisualWords(50, grid=(2, 1)), random_state=0)
    model.fit(images[:60], digits.target[:60])
    assert model.visual_words_.transform(images).shape == (80, 100)
    assert model.score(images[60:], digits.target[60:80]) >= 0.9
