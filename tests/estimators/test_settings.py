"""What "auto" became is kept, and the names of phases decide nothing."""

from dataclasses import dataclass

import numpy as np
import optax
import pandas as pd
import pytest
from sklearn.base import clone

import deepbelief as db
from deepbelief.persistence import archive
from deepbelief.procedures import phases

rng = np.random.default_rng(0)
Y = rng.integers(2, size=120)
BINARY = (rng.random((120, 4)) < 0.2 + 0.6 * Y[:, None]).astype(int)
TABLE = pd.DataFrame(
    {"real": rng.normal(Y), "flag": BINARY[:, 0], "pair": 3 + 4 * Y, "kind": np.array([*"ab"])[Y]}
)


@pytest.mark.parametrize(
    ("model", "X", "without_one_value"),
    [
        (db.RBM(), TABLE, ""),
        (db.DenoisingAutoencoder(), BINARY, ""),
        (db.DBNClassifier(quality="fast"), TABLE, "joint_epochs joint_learning_rate"),
        (db.DBNRegressor(joint_pretraining="nested"), TABLE, ""),
        (db.NADE(), BINARY, "ordering"),
        (db.MADE(), TABLE, "ordering"),
        (db.BernoulliMixture(), TABLE, ""),
        (db.DocNADE(), BINARY, ""),
        (db.SupDocNADEClassifier(), BINARY, ""),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_settings_given_as_parameters_give_the_same_model(model, X, without_one_value):
    model.set_params(n_epochs=3, random_state=0).fit(X, Y)
    automatic = {name for name, value in type(model)().get_params().items() if value == "auto"}
    assert set(model.settings_) == automatic - set(without_one_value.split())
    assert "auto" not in model.settings_.values() and model.settings_["n_epochs"] == 3
    again = clone(model).set_params(**model.settings_).fit(X, Y)
    assert again.settings_ == model.settings_
    last = [entry["loss"] for entry in model.history_ if entry["kept"]][-1]
    assert [entry["loss"] for entry in again.history_ if entry["kept"]][-1] == last


def test_the_settings_are_those_that_were_used():
    model = db.DBNClassifier(quality="fast", random_state=0).fit(TABLE, Y)
    assert model.settings_["layers"] == [len(bias) for bias in model.intercepts_[:-1]]
    assert model.settings_["n_networks"] == len(model.network_.members) == 1
    for layer in model.layers_:
        assert layer.settings_["sampler"] == "cd"
        assert layer.settings_["n_epochs"] == layer.history_[-1]["epoch"]
    assert db.RBM(2, n_epochs=0, random_state=0).fit(TABLE).settings_["visible"] == {
        "real": "gaussian",
        "flag": "bernoulli",
    }


def test_settings_follow_the_layer_and_the_optimizer():
    model = db.DenoisingAutoencoder(5, random_state=0).partial_fit(BINARY)
    assert model.set_params(n_components="auto").partial_fit(BINARY).settings_["n_components"] == 5
    model = db.RBM(2, optimizer=optax.sgd(0.1), n_epochs=1, random_state=0).fit(BINARY)
    assert not {"learning_rate", "schedule"} & set(model.settings_)


def test_a_subclass_may_change_a_default():
    @dataclass(eq=False, repr=False)
    class Narrow(db.RBM):
        n_components: int = 2

    assert Narrow(n_epochs=1, random_state=0).fit(BINARY).components_.shape == (2, 4)
    with pytest.raises(db.InputError, match="n_components of Narrow"):
        Narrow(0).fit(BINARY)


def test_what_was_tried_and_lost_is_not_marked_as_kept():
    nade = db.NADE(4, n_orderings=1, n_epochs=3, random_state=0).fit(BINARY)
    grown = db.DBN("grow", grow_layer=3, grow_accuracy=0.1, n_epochs=2, random_state=0).fit(BINARY)
    for model, kept in ((nade, f"ordering 0, l1 {nade.l1_:.2g}"), (grown, "layer 0 as the top")):
        assert len({entry["phase"] for entry in model.history_}) == 2
        assert [entry["phase"] for entry in model.history_ if entry["kept"]] == [kept]


def test_a_failed_or_repeated_fit_keeps_no_old_setting():
    model = db.DBN([3, 2], joint_pretraining="nested", n_epochs=1, random_state=0).fit(BINARY)
    assert "joint_epochs" in model.settings_
    assert "joint_epochs" not in model.set_params(joint_pretraining=None).fit(BINARY).settings_
    with pytest.raises(db.InputError):
        model.set_params(n_epochs=-1).fit(BINARY)
    assert not archive.fitted_names(model)


def test_rewording_the_phases_changes_no_model(monkeypatch):
    def fit():
        layers = [db.RBM(3, init=db.DenoisingAutoencoder()), 2]
        model = db.DBNClassifier(layers, joint_pretraining="nested", n_networks=2, n_epochs=2)
        return model.set_params(random_state=0).fit(BINARY[:80], Y[:80], X_unlabeled=BINARY[80:])

    before = fit()
    for name, phase in vars(phases).items():
        if name.isupper():
            monkeypatch.setattr(phases, name, phase._replace(label="step"))
    after = fit()
    np.testing.assert_array_equal(after.predict_proba(BINARY), before.predict_proba(BINARY))
    assert [entry["kept"] for entry in after.history_] == [e["kept"] for e in before.history_]
    assert all(entry["phase"].startswith("step") for entry in after.history_)
