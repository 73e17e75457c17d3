"""Tables on which a plain network predicts badly, or is too sure. The settings are the defaults."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeCV
from sklearn.metrics import log_loss, r2_score

import deepbelief as db
from deepbelief.procedures.supervised.fine_tuning import NetworkTrainer

pytestmark = pytest.mark.filterwarnings("ignore::deepbelief.DataWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def regressor(X, y, **given):
    return db.DBNRegressor(random_state=0).fit(X, y, **given)


def covered(model, X, y):
    low, high = model.predict_interval(X)
    return (low <= y) & (y <= high)


def width(model, X):
    return np.ptp(model.predict_interval(X), axis=0)


@pytest.mark.parametrize("future_given", [False, True])
def test_a_trend_goes_on_but_a_wild_cell_is_not_followed(rng, future_given):
    X = np.column_stack([np.arange(1000), rng.normal(size=1000)])
    y = 0.1 * X[:, 0] + X[:, 1] + rng.normal(size=1000)
    model = regressor(X[:800], y[:800], X_unlabeled=X[800:] if future_given else None)
    assert np.abs(model.predict(X[800:]) - y[800:]).mean() < 2
    assert covered(model, X[800:], y[800:]).mean() >= 0.8
    assert width(model, [[1000, 0]]) > width(model, [[790, 0]])
    assert abs(model.predict([[400, 999_999]]) - 40) < y.std()


def test_a_skewed_price_with_noise_in_proportion(rng):
    X = rng.normal(size=(7000, 3))
    y = np.exp(8 + X @ [1.2, 0.8, 0.5] + 0.2 * rng.normal(size=7000))
    model, X, y = regressor(X[:2000], y[:2000]), X[2000:], y[2000:]
    mean, std = model.predict(X, return_std=True)
    assert mean.min() > 0 and model.predict_interval(X)[0].min() >= 0
    assert np.median(np.abs(mean / y - 1)) < 0.2
    assert np.mean(y / mean) == pytest.approx(1, abs=0.015)  # The median would give 1.02.
    assert np.median(std / mean) == pytest.approx(0.2, rel=0.15)
    fifths = covered(model, X, y)[np.argsort(mean)].reshape(5, -1).mean(1)
    assert fifths.min() >= 0.85 and fifths.max() <= 0.95
    whole, gap, blank, far = width(model, [[0, 0, 0], [0, 0, np.nan], [np.nan] * 3, [0, 0, 9]])
    assert 1.5 * whole < gap < blank and far > 1.5 * whole


def test_noise_that_follows_a_column(rng):
    X = rng.normal(size=(1000, 3))
    model = regressor(X, X[:, 0] + np.where(X[:, 1] > 0, 1, 0.2) * rng.normal(size=1000))
    calm, noisy = model.predict([[0, -1, 0], [0, 1, 0]], return_std=True)[1]
    assert noisy > 2.5 * calm


def test_counts_that_are_mostly_zero(rng):
    X = rng.normal(size=(4000, 3))
    rate = np.exp(X[:, 0] - 2)
    y = rng.poisson(rate)
    model, X, y, rate = regressor(X[:1000], y[:1000]), X[1000:], y[1000:], rate[1000:]
    assert model.predict(X).min() >= 0 and r2_score(rate, model.predict(X)) > 0.7
    assert covered(model, X, y).mean() > 0.87


def test_a_few_claims_keep_their_mean(rng):
    X, y = rng.normal(size=(3300, 3)), np.zeros(300)
    y[[5, 20, 21, 40, 150, 160]] = rng.uniform(300, 600, 6)
    assert 0.5 < regressor(X[:300], y).predict(X[300:]).mean() / y.mean() < 2


def test_a_wild_cell_and_a_wild_target_do_no_harm(rng):
    X = rng.normal(20, 2, (1500, 3))
    y = X[:, 0] + np.sin(X[:, 1]) + 0.1 * rng.normal(size=1500)
    X[3, 0] = y[7] = 999_999
    with pytest.warns(db.DataWarning, match="target is far from all the others: 999999"):
        model = regressor(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.99


def test_copies_change_nothing(rng):
    X = rng.normal(size=(3500, 3))
    y = X[:, 0] + 1.5 * rng.normal(size=3500) > 0
    once, thrice = (
        log_loss(y[500:], db.DBNClassifier(random_state=0).fit(X[i], y[i]).predict_proba(X[500:]))
        for i in (np.arange(500), rng.permutation(np.arange(1500) % 500))
    )
    assert thrice == pytest.approx(once, rel=0.05)


@pytest.mark.parametrize("together", [True, False], ids=["in order", "as groups"])
def test_intervals_hold_for_new_subjects(rng, together):
    subject = np.arange(4000) // 10
    X = rng.normal(size=(400, 3))[subject] + 0.05 * rng.normal(size=(4000, 3))
    y = X[:, 0] + rng.normal(size=400)[subject] + 0.1 * rng.normal(size=4000)
    rows = np.arange(1000) if together else rng.permutation(1000)
    model = regressor(X[rows], y[rows], groups=None if together else subject[rows])
    assert covered(model, X[1000:], y[1000:]).mean() >= 0.8


def test_every_shop_counts(rng):
    shop, x = rng.integers(600, size=3500), rng.normal(size=3500)
    X = pd.DataFrame({"shop": [f"shop {i}" for i in shop], "x": x})
    y = 3 * rng.normal(size=600)[shop] + x + 0.3 * rng.normal(size=3500)
    model, plain = regressor(X[:2500], y[:2500]), np.column_stack([np.eye(600)[shop], x])
    ridge = RidgeCV([0.01, 0.1, 1]).fit(plain[:2500], y[:2500]).score(plain[2500:], y[2500:])
    assert model.score(X[2500:], y[2500:]) > ridge - 0.01
    known, unseen = width(model, pd.DataFrame({"shop": [X["shop"][0], "new"], "x": 0.0}))
    assert unseen > 3 * known


def test_spectra_with_a_shifting_baseline(rng):
    place, amounts = np.linspace(0, 1, 100), rng.random((400, 3))
    peaks = np.exp(-(((place - np.array([[0.3], [0.45], [0.7]])) / 0.1) ** 2))
    X = amounts @ peaks + rng.normal(0, 5, (400, 2)) @ [place**0, place]
    X, y = X + 0.02 * rng.normal(size=X.shape), amounts[:, 0]
    ridge = RidgeCV(np.logspace(-4, 2)).fit(X[:200], y[:200]).score(X[200:], y[200:])
    assert regressor(X[:200], y[:200]).score(X[200:], y[200:]) > ridge - 0.01


def test_a_file_that_is_sorted_by_its_target(rng):
    X = rng.normal(size=(2000, 3))
    y = X[:, 0] + 0.3 * rng.normal(size=2000)
    rows = np.argsort(y[:1000])
    model = regressor(X[rows], y[rows])
    assert model.score(X[1000:], y[1000:]) > 0.9
    assert covered(model, X[1000:], y[1000:]).mean() == pytest.approx(0.9, abs=0.04)


def test_one_bad_member_does_not_end_a_fit(rng, monkeypatch):
    real, calls = NetworkTrainer.fit_on_view, iter(range(9))

    def first_diverges(*arguments):
        if not next(calls):
            raise db.DivergenceError("By chance.")
        return real(*arguments)

    monkeypatch.setattr(NetworkTrainer, "fit_on_view", first_diverges)
    X = rng.normal(size=(1000, 3))
    model = db.DBNRegressor(n_networks=3, random_state=0).fit(X, X[:, 0] ** 2)
    assert len(model.network_.members) == 2 and model.score(X, X[:, 0] ** 2) > 0.9
