"""Probabilities on labels of which a known share is flipped."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logit

import deepbelief as db

SIDES = np.array([[3.0, 0.0], [0.0, 3.0]])  # They also serve as word counts.
# Smoothing pulls the network's own probability of the likelier label from 0.9 to 0.7.
TIMID = {"layers": [8], "pretrain": False, "label_smoothing": 0.5, "n_epochs": 20}


def noisy(n_rows, flipped, seed):
    side = np.arange(n_rows) % 2
    return SIDES[side], side ^ (np.random.default_rng(seed).random(n_rows) < flipped)


def confidence(model):
    return np.diag(model.predict_proba(SIDES)).mean()


def standard_error(share, n_rows):
    return np.sqrt(share * (1 - share) / n_rows)


@pytest.mark.parametrize(("n_networks", "n_held_out"), [(1, 800), (5, 4000)])
def test_held_out_rows_undo_the_smoothing(n_networks, n_held_out):
    model = db.DBNClassifier(**TIMID, n_networks=n_networks, validation_fraction=0.2)
    model.set_params(random_state=0).fit(*noisy(4000, 0.1, seed=0))
    assert confidence(model) == pytest.approx(0.9, abs=4 * standard_error(0.9, n_held_out))
    assert model.temperature_ == pytest.approx(logit(0.7) / logit(0.9), rel=0.25)


@pytest.mark.parametrize(
    "model",
    [db.DBNClassifier(**TIMID, n_networks=1), db.SupDocNADEClassifier(8, n_epochs=20)],
    ids=lambda model: type(model).__name__,
)
def test_the_temperature_makes_the_given_labels_most_likely(model):
    X_val, y_val = noisy(4000, 0.2, seed=1)
    model.set_params(early_stopping=False, random_state=0)
    model.fit(*noisy(1000, 0.05, seed=0), X_val=X_val, y_val=y_val)
    assert confidence(model) == pytest.approx(0.8, abs=4 * standard_error(0.8, 4000))
    logs = model.predict_log_proba(X_val)
    best = minimize_scalar(lambda c: -log_softmax(c * logs, axis=1)[np.arange(4000), y_val].sum())
    assert best.x == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize("settings", [{"early_stopping": False}, {"activation": "sigmoid"}])
def test_no_temperature_without_held_out_rows_or_in_the_classical_network(settings):
    model = db.DBNClassifier(**TIMID, **settings, n_networks=1, learning_rate=0.02, random_state=0)
    assert model.fit(*noisy(4000, 0.1, seed=0)).temperature_ == 1
    assert confidence(model) == pytest.approx(0.7, abs=4 * standard_error(0.9, 3600))
