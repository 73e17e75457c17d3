"""`class_weight` and `weight_decay`, against exact answers."""

import numpy as np
import pytest

import deepbelief as db

CLASSES = np.array(["a", "b", "c"])
COUNTS = np.array([[120, 30, 10], [40, 40, 16]])  # of each class, where the input is 0 and 1
X = np.repeat([[0.0], [1.0]], COUNTS.sum(1), axis=0)
Y = np.repeat(np.tile(CLASSES, 2), COUNTS.ravel())
PLAIN = {
    "layers": [8],
    "pretrain": False,
    "n_networks": 1,
    "input_noise": 0,
    "hidden_noise": 0,
    "batch_size": len(X),
    "early_stopping": False,
    "random_state": 0,
}


@pytest.mark.parametrize("given", [{}, {"X_val": X, "y_val": Y}], ids=["alone", "calibrated"])
@pytest.mark.parametrize(
    ("class_weight", "factors"),
    [
        (None, [1, 1, 1]),
        ({"c": 6, "a": 0.5}, [0.5, 1, 6]),
        ("balanced", 1 / COUNTS.sum(0)),
    ],
    ids=["none", "dict", "balanced"],
)
def test_probabilities_are_the_weighted_frequencies(class_weight, factors, given):
    model = db.DBNClassifier(**PLAIN, n_epochs=200, learning_rate=0.03, label_smoothing=0)
    model.set_params(weight_decay=0, class_weight=class_weight).fit(X, Y, **given)
    weighted = COUNTS * factors
    np.testing.assert_allclose(
        model.predict_proba([[0.0], [1.0]]), weighted / weighted.sum(1, keepdims=True), atol=0.01
    )


def test_balanced_classes_count_the_rows_weights():
    weights = np.where((Y == "c") & (X[:, 0] == 0), 9.0, 1.0)
    model = db.DBNClassifier(**PLAIN, n_epochs=200, learning_rate=0.03, weight_decay=0)
    model.set_params(class_weight="balanced").fit(X, Y, sample_weight=weights)
    counts = COUNTS * [[1, 1, 9], [1, 1, 1]]
    weighted = counts / counts.sum(0)
    np.testing.assert_allclose(
        model.predict_proba([[0.0], [1.0]]), weighted / weighted.sum(1, keepdims=True), atol=0.01
    )


@pytest.mark.parametrize(
    ("kind", "y", "optimizer"),
    [(db.DBNClassifier, Y, "adam"), (db.DBNRegressor, np.arange(len(X)), "sgd")],
    ids=["classifier", "regressor"],
)
def test_a_step_shrinks_the_weights_by_the_rate_times_the_decay(kind, y, optimizer):
    settings = PLAIN | {"optimizer": optimizer, "learning_rate": 0.01, "schedule": "constant"}
    settings["coding"] = "linear"  # Otherwise each input's learned gain takes a step too.
    start, free, decayed = (
        kind(**settings, batch_norm=False, n_epochs=n_epochs, weight_decay=decay).fit(X, y)
        for n_epochs, decay in ((0, 0), (1, 0), (1, 3))
    )
    for first, without, shrunk in zip(start.coefs_, free.coefs_, decayed.coefs_, strict=True):
        np.testing.assert_allclose(without - shrunk, 0.01 * 3 * first, atol=1e-6)
    for without, untouched in zip(free.intercepts_, decayed.intercepts_, strict=True):
        np.testing.assert_array_equal(untouched, without)
