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
    ("kind", "n_rows", "counts"),
    [
        (db.DBNClassifier, 4999, [1, 5, 15]),
        (db.DBNClassifier, 5000, [1, 1, 3]),
        (db.DBNRegressor, 100, [1, 10, 20]),
    ],
)
def test_how_many_networks_are_trained(kind, n_rows, counts):
    models = (kind(**SMALL, quality=level, n_epochs=1).fit(*table(n_rows)) for level in LEVELS)
    assert [len(phases(model)) for model in models] == counts


def test_how_long_they_are_trained():
    model = db.DBNClassifier(**SMALL, n_networks=1, early_stopping=False)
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
