"""`X_val` and `y_val` say when to stop, and teach nothing."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier, is_regressor

import deepbelief as db

Y = np.arange(128) % 2
HALVES, STRIPES = np.arange(8) // 4, np.arange(8) % 2


def rows(pattern, seed):
    """A pattern or its opposite, as Y says, with a few cells flipped."""
    return (pattern ^ Y[:, None] ^ (np.random.default_rng(seed).random((128, 8)) < 0.05)) * 1.0


X, ALIKE, UNLIKE = rows(HALVES, 0), rows(HALVES, 1), rows(STRIPES, 2)
TRAINING = {"n_epochs": 12, "batch_size": 16, "learning_rate": 0.02, "random_state": 0}
NETWORK = {"layers": [4], "n_networks": 1, **TRAINING}
MODELS = [
    db.RBM(2, sampler="cd", **TRAINING),
    db.DenoisingAutoencoder(1, **TRAINING),
    db.DBN([2, 2], **TRAINING),
    db.NADE(4, n_orderings=1, l1=0, **TRAINING),
    db.MADE(8, n_orderings=1, **TRAINING),
    db.BernoulliMixture(2, **TRAINING),
    db.DocNADE(4, **TRAINING),
    db.SupDocNADEClassifier(4, **TRAINING),
    db.DBNClassifier(**NETWORK, label_smoothing=0.1),
    db.DBNRegressor(**NETWORK),
    db.PriorKnowledgeClassifier(db.DBNClassifier(**NETWORK, label_smoothing=0.1)),
]
every_family = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def has_targets(model):
    return is_classifier(model) or is_regressor(model)


def fitted(model, given, **settings):
    """The model after a fit; of a wrapper, the one within."""
    model = clone(model)
    getattr(model, "estimator", model).set_params(**settings)
    model.fit(X, Y, **given)
    return getattr(model, "estimator_", model)


def curve(model):
    """The history of the last phase."""
    history = pd.DataFrame(model.history_)
    return history[history["phase"] == history["phase"].iloc[-1]]


def answers(model):
    """Outputs that depend on the weights, but not on calibration."""
    return model.transform(X) if hasattr(model, "transform") else model.score_samples(X)


@every_family
def test_they_are_not_trained_on(model):
    alone = fitted(model, {}, early_stopping=False)
    watched = fitted(model, {"X_val": UNLIKE[:50], "y_val": 1 - Y[:50]}, early_stopping=False)
    np.testing.assert_array_equal(answers(watched), answers(alone))
    assert curve(watched)["validation_loss"].notna().all()


@every_family
def test_they_decide_when_to_stop_and_which_state_is_kept(model):
    contrary = {"X_val": ALIKE, "y_val": 1 - Y} if has_targets(model) else {"X_val": UNLIKE}
    long, short = (
        fitted(model, given, early_stopping=True, patience=3)
        for given in ({"X_val": ALIKE, "y_val": Y}, contrary)
    )
    best = []
    for epochs in (curve(long).set_index("epoch"), curve(short).set_index("epoch")):
        best.append(epochs["validation_loss"].idxmin())
        assert epochs.index[epochs["kept"]].tolist() == best[-1:]
    assert curve(short)["epoch"].max() == best[1] + 3 < curve(long)["epoch"].max()


@pytest.mark.parametrize("model", MODELS[3:6], ids=lambda model: type(model).__name__)
def test_the_kept_loss_is_the_models_own_on_those_rows(model):
    model = fitted(model, {"X_val": UNLIKE}, early_stopping=True, patience=3)
    kept = curve(model).query("kept")["validation_loss"].item()
    assert -model.score(UNLIKE) == pytest.approx(kept, rel=1e-5)
