"""The `quality` levels do what the manual's table says."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

import deepbelief as db

LEVELS = ("fast", "good", "best")
SMALL = {"layers": [4], "pretrain": False, "random_state": 0}


def table(n_rows):
    X = np.random.default_rng(0).standard_normal((n_rows, 2))
    return X, (X[:, 0] > 0).astype(int)


def phases(model):
    return {entry["phase"] for entry in model.history_}


@pytest.mark.parametrize(
    ("settings", "n_rows", "counts"),
    [
        ({}, 100, [1, 25, 50]),
        ({}, 12_000, [1, 5, 15]),
        ({"coding": "linear"}, 4999, [1, 5, 15]),
        ({"coding": "linear"}, 5000, [1, 1, 3]),
    ],
)
def test_how_many_networks_are_trained(settings, n_rows, counts):
    model = db.DBNClassifier(**SMALL, **settings, n_epochs=0)
    fitted = (model.set_params(quality=level).fit(*table(n_rows)) for level in LEVELS)
    assert [len(phases(each)) for each in fitted] == counts


def test_how_long_they_are_trained():
    model = db.DBNClassifier(**SMALL, n_networks=1, early_stopping=False, coding="linear")
    fast, good, best = (
        model.set_params(quality=level).fit(*table(64)).history_[-1]["epoch"] for level in LEVELS
    )
    assert 0 < 4 * fast <= good < best <= 2 * good


def test_given_values_override_the_level():
    model = db.DBNClassifier(**SMALL, n_networks=2, n_epochs=3)
    fast, best = (
        model.set_params(quality=level).fit(*table(64)).predict_proba(table(64)[0])
        for level in ("fast", "best")
    )
    np.testing.assert_array_equal(fast, best)


def test_on_pixels_fast_changes_the_noise_and_best_tries_adversarial_training():
    X, y = load_digits(n_class=2, return_X_y=True)
    fast, good, best = (
        db.DBNClassifier(**SMALL, quality=level, n_networks=1, n_epochs=2).fit(X, y)
        for level in LEVELS
    )
    assert phases(fast) == phases(good) == phases(best) - {"adversarial fine-tuning"}
    assert "adversarial fine-tuning" in phases(best)
    assert not np.array_equal(fast.coefs_[0], good.coefs_[0])
