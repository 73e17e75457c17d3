"""Every parameter that is given takes effect or is refused, and a trained model can be stored."""

import pickle

import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import deepbelief as db

rng = np.random.default_rng(0)
X = (rng.random((64, 6)) < 0.3).astype(float)
Y = X[:, 0].astype(int)
QUICK = {"n_epochs": 4, "random_state": 0}


def classifier(layers=(4,), **settings):
    return db.DBNClassifier(layers, **{"n_networks": 1} | QUICK | settings)


def test_what_an_optax_optimizer_would_ignore_is_refused():
    with pytest.raises(ValueError, match="leave weight_decay at 'auto'"):
        classifier(optimizer=optax.adam(0.1), weight_decay=0.1).fit(X, Y)
    layers = [db.RBM(3, optimizer=optax.adam(0.1)), 2]
    with pytest.raises(ValueError, match="leave joint_learning_rate at 'auto'"):
        db.DBN(layers, joint_pretraining="nested", joint_learning_rate=0.1).fit(X)
    with pytest.raises(ValueError, match="without a line search"):
        db.RBM(3, optimizer=optax.lbfgs(), **QUICK).fit(X)


def test_an_optimizer_that_watches_the_loss_is_given_it():
    def weights(*more):
        optimizer = optax.chain(optax.sgd(0.1), *more)
        return db.RBM(3, optimizer=optimizer, batch_size=8, **QUICK).fit(X).components_

    assert_allclose(weights(optax.contrib.reduce_on_plateau(patience=1000)), weights(), atol=1e-6)
    assert not np.allclose(weights(optax.contrib.reduce_on_plateau(patience=1)), weights())


def test_a_model_with_an_optax_optimizer_is_saved_pickled_and_checkpointed(tmp_path):
    def model(rate):
        optimizer = optax.adamw(optax.cosine_decay_schedule(rate, 50))
        return classifier(pretrain=False, optimizer=optimizer, checkpoint=tmp_path / "state")

    (fitted := model(0.1).fit(X, Y)).save(tmp_path / "m")
    wanted, loaded = fitted.predict_proba(X), db.load(tmp_path / "m")
    unpickled = pickle.loads(pickle.dumps(fitted))
    for each in (loaded, unpickled, model(0.1).fit(X, Y)):
        assert_array_equal(each.predict_proba(X), wanted)
    assert isinstance(unpickled.optimizer, optax.GradientTransformation)
    with pytest.raises(ValueError, match="other data or settings"):
        model(0.2).fit(X, Y)
    with pytest.raises(ValueError, match="which a model file does not hold"):
        loaded.fit(X, Y)


def test_a_model_with_a_generator_is_saved(tmp_path):
    (model := db.RBM(3, n_epochs=1, random_state=np.random.default_rng(0)).fit(X)).save(
        tmp_path / "m"
    )
    assert_array_equal(db.load(tmp_path / "m").sample(3, 0), model.sample(3, 0))


@pytest.mark.parametrize("cls", [db.RBM, db.DenoisingAutoencoder])
def test_partial_fit_uses_changes_or_refuses_them(cls):
    model = cls(3, random_state=0).partial_fit(X)
    model.components_[:] = wanted = rng.normal(size=(3, 6))
    assert_allclose(model.partial_fit(X).components_, wanted, atol=0.05)
    for change, message in [
        ({"n_components": 5}, "cannot resize"),
        ({"visible": "gaussian"}, "cannot change visible"),
    ]:
        with pytest.raises(ValueError, match=message):
            pickle.loads(pickle.dumps(model)).set_params(**change).partial_fit(X)
    model.components_ = wanted[:2]
    with pytest.raises(ValueError, match=r"intercept_hidden_ must have the shape \(2,\)"):
        model.partial_fit(X)


def test_named_units_take_a_missing_cell_as_the_mean_and_a_mark():
    rows = np.c_[rng.random(200) < 0.8, rng.random(200) < 0.5].astype(float)
    gaps = rng.random(200) < 0.3
    rows[gaps, 0] = np.nan
    model = classifier([db.RBM(8, visible="bernoulli")], n_epochs=150).fit(rows, gaps)
    assert model.score(rows, gaps) == 1
    assert_allclose(model.coding_.encode(np.array([[np.nan, 1]])), [[np.nanmean(rows[:, 0]), 1, 1]])


def test_rows_come_back_in_the_shape_of_training():
    images = X.reshape(-1, 2, 3)
    machine, stack = db.RBM(3, **QUICK).fit(images), db.DBN([3, 2], **QUICK).fit(images)
    for model in (machine, stack):
        rebuilt = model.inverse_transform(model.transform(images[:5]))
        assert rebuilt.shape == model.sample(5, 0).shape == (5, 2, 3)
    assert machine.gibbs(images[:5], random_state=0).shape == (5, 2, 3)
