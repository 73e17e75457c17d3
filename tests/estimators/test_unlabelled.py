import numpy as np
import pytest
from sklearn.datasets import load_digits

import deepbelief as db
from deepbelief.procedures.supervised import calibration
from deepbelief.procedures.supervised.fine_tuning import mixed
from deepbelief.rows.examples import Examples
from deepbelief.rows.views import take


def test_unlabelled_rows_pay_when_their_classes_are_uneven():
    X, y = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    few = np.concatenate([rng.permutation(np.flatnonzero(y == c))[:5] for c in range(10)])
    rest = np.setdiff1d(np.flatnonzero((y < 5) | (rng.random(len(y)) < 0.3)), few)
    model = db.DBNClassifier(n_networks=1, pretrain=False, random_state=0)
    without = 1 - model.fit(X[few], y[few]).score(X[rest], y[rest])
    model.fit(X[few], y[few], X_unlabeled=X[rest])
    assert model.used_unlabeled_
    assert 1 - model.score(X[rest], y[rest]) < 0.7 * without
    assert np.mean(model.predict(X[rest]) < 5) == pytest.approx(np.mean(y[rest] < 5), abs=0.05)


def test_they_are_left_out_where_they_harm():
    X = np.random.default_rng(0).random((600, 12))
    y = np.sin(9 * X[:, 0])
    model = db.DBNRegressor([32], n_networks=2, n_epochs=40, pretrain=False, random_state=0)
    assert not model.fit(X[:200], y[:200], X_unlabeled=X[200:]).used_unlabeled_
    assert {row["phase"][:11] for row in model.history_ if row["kept"]} == {"fine-tuning"}
    guarded = model.score(X[200:], y[200:])
    model.set_params(adversarial_radius=1.0).fit(X[:200], y[:200], X_unlabeled=X[200:])
    assert model.used_unlabeled_ and model.score(X[200:], y[200:]) < guarded


def test_labelled_rows_are_repeated_but_keep_their_weight():
    labelled = Examples({"x": np.array([[1.0], [2]]), "y": np.array([1, 0])}, np.array([1.0, 3]))
    both = mixed(labelled, np.zeros((70, 1)), 3.0)
    x, marks = take(both["x"], slice(None))[:, 0], both["unlabelled"]
    assert np.array_equal(marks, x == 0) and marks.mean() <= 7 / 8
    assert np.array_equal(both["y"][~marks], 2 - x[~marks])
    np.testing.assert_allclose(np.bincount(x.astype(int), both.weights), [6, 0.5, 1.5])


def test_the_paired_statistic():
    rival, zeros = np.random.default_rng(0).normal(size=(50, 1)), np.zeros((50, 1))
    gap = rival[:, 0] ** 2 - 1
    found = calibration.paired_statistic(rival, calibration.HeldOut(zeros + 1, zeros, np.ones(50)))
    assert found == pytest.approx(gap.mean() / gap.std() * 50**0.5)
