"""The papers' options on a deep belief network."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import deepbelief as db
from deepbelief import RBM, DenoisingAutoencoder, PriorKnowledgeClassifier, recipes

X, Y = load_digits(n_class=4, return_X_y=True)
X, Y = X[:240] / 16, Y[:240]
PAIRS = (np.eye(4)[Y] + np.eye(4)[Y ^ 1]) / 2
QUICK = {"n_epochs": 3, "random_state": 0}


def test_the_classical_network_starts_as_the_stack_and_takes_plain_sgd_steps():
    options = {"activation": "sigmoid", "optimizer": "sgd", "learning_rate": 0.5, "batch_size": 240}
    start, stepped = (
        db.DBNClassifier([6], n_epochs=n, early_stopping=False, random_state=0, **options).fit(X, Y)
        for n in (0, 1)
    )
    np.testing.assert_array_equal(start.coefs_[0], start.layers_[0].components_.T)
    h = expit(X @ start.coefs_[0] + start.layers_[0].intercept_hidden_)
    p = softmax(h @ start.coefs_[1] + start.intercepts_[1], axis=1)
    np.testing.assert_allclose(start.predict_proba(X), p, atol=1e-10)
    error = (p - np.eye(4)[Y]) / 240
    np.testing.assert_allclose(stepped.coefs_[1], start.coefs_[1] - 0.5 * h.T @ error, atol=1e-6)
    slope = X.T @ (error @ start.coefs_[1].T * h * (1 - h))
    np.testing.assert_allclose(stepped.coefs_[0], start.coefs_[0] - 0.5 * slope, atol=1e-6)


@pytest.mark.parametrize(
    "kinds", [(RBM, RBM, RBM, RBM), (RBM, DenoisingAutoencoder, RBM, DenoisingAutoencoder)]
)
def test_a_joint_step_changes_only_the_lowest_layer_of_its_group(kinds):
    sgd = {"optimizer": "sgd", "learning_rate": 0.3, "batch_size": 10, "n_epochs": 8}
    cd = {"sampler": "cd", "gibbs_steps": 1}
    layers = [kind(8, **sgd, **(cd if kind is RBM else {})) for kind in kinds]
    plain = db.DBN(layers, skips=[(0, 2)], random_state=0).fit(X, X_val=X)
    joint = (
        clone(plain)
        .set_params(joint_pretraining=[(1, 2, 3)], joint_epochs=5, joint_learning_rate=0.05)
        .fit(X, X_val=X)
    )
    same = [
        np.array_equal(a.components_, b.components_)
        for a, b in zip(plain.layers_, joint.layers_, strict=True)
    ]
    assert same == [True, False, True, True]
    assert plain.layers_[2].components_.shape == (8, 16)
    assert [row["epoch"] for row in joint.history_ if "joint" in row["phase"] and row["kept"]] > [0]
    assert joint.inverse_transform(joint.transform(X)).shape == X.shape
    assert not hasattr(joint, "sample") and not hasattr(joint, "score_samples")


def test_the_autoencoders_weights_reach_the_rbm_unchanged():
    model = RBM(
        5, init=DenoisingAutoencoder(n_epochs=3), n_epochs=0, centered=False, random_state=0
    )
    model.fit(X)
    for name in ("components_", "intercept_hidden_", "intercept_visible_"):
        np.testing.assert_array_equal(getattr(model, name), getattr(model.init_, name))
    assert model.init_.history_[-1]["loss"] < model.init_.history_[0]["loss"]


def test_an_init_keeps_its_generator_and_its_checkpoint_knows_the_width(tmp_path):
    init = DenoisingAutoencoder(n_epochs=1, random_state=np.random.default_rng(0))
    model = RBM(4, init=init, n_epochs=1, random_state=0)
    np.testing.assert_array_equal(model.fit(X).components_, model.fit(X).components_)
    assert clone(model).partial_fit(X).init_.continuation_ is None
    model.set_params(init__checkpoint=tmp_path / "state").fit(X)
    with pytest.raises(ValueError, match="other data or settings"):
        model.set_params(n_components=5).fit(X)


def test_a_failure_that_a_specialist_survives_stops_no_other():
    network = db.DBNClassifier([4], n_networks=2, pretrain=False, **QUICK)
    search = GridSearchCV(network, {"learning_rate": [1e4, 0.01]}, cv=2)
    with warnings.catch_warnings(action="ignore"):
        model = PriorKnowledgeClassifier(search, specialists=True).fit(X, Y, prior=PAIRS)
    assert len(model.specialists_) == 2


@pytest.mark.parametrize(("kind", "weight"), [(DenoisingAutoencoder, 3.0), (RBM, 30.0)])
def test_sparsity_targets(kind, weight):
    model = kind(
        8,
        sparsity_target=0.1,
        sparsity_weight=weight,
        n_epochs=150,
        learning_rate=0.03,
        random_state=0,
    )
    assert model.fit(X).transform(X).mean() == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize(("accuracy", "depth"), [(0.5, 1), (0.999999, 3)])
def test_growing_stops_at_the_accuracy_or_the_cap(accuracy, depth):
    model = db.DBN("grow", grow_layer=8, grow_accuracy=accuracy, max_depth=3, **QUICK)
    assert len(model.fit(X).layers_) == depth


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"skips": [(0, 1)]}, "pass over"),
        ({"skips": [(0, 3)]}, "needs at least 4"),
        ({"joint_pretraining": [(0, 2)]}, "neighbours"),
        ({"joint_pretraining": "nest"}, "joint_pretraining of DBNClassifier must be"),
        ({"layers": [RBM(4, init=DenoisingAutoencoder(5))]}, "its init has 5"),
    ],
)
def test_impossible_stacks(options, message):
    with pytest.raises(ValueError, match=message):
        db.DBNClassifier([4, 4, 4], random_state=0).set_params(**options).fit(X, Y)


def test_everything_combines_inside_a_search_and_survives_saving(tmp_path):
    network = db.DBNClassifier(
        [RBM(8, init=DenoisingAutoencoder()), 8, 8],
        joint_pretraining="nested", skips=[(0, 2)], coupling=(0.1, 0.9), n_networks=1, **QUICK,
    )  # fmt: skip
    model = PriorKnowledgeClassifier(network, epsilon=0.01, specialists=True)
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(model, {"estimator__n_epochs": [0, 60]}, cv=2, error_score="raise")
        search.fit(X, Y, prior=PAIRS)
    untrained, trained = search.cv_results_["mean_test_score"]
    assert 0.35 < untrained < trained and trained > 0.9
    best = search.best_estimator_
    assert list(best.specialists_) == [(2, 3), (0, 1)] or list(best.specialists_) == [
        (0, 1),
        (2, 3),
    ]
    assert len(best.specialists_[0, 1].coefs_) < len(best.estimator_.coefs_)
    best.save(tmp_path / "model")
    np.testing.assert_array_equal(
        db.load(tmp_path / "model").predict_proba(X, PAIRS), best.predict_proba(X, PAIRS)
    )


WEAK = LogisticRegression().fit(X[:, 20:23], Y)
PLAIN = PriorKnowledgeClassifier(LogisticRegression()).fit(X[:, 20:23], Y)


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(arrays(float, (40, 4), elements=st.floats(0, 1)))
def test_an_accurate_prior_never_spoils_a_right_answer(prior):
    prior[np.arange(40), Y[:40]] = np.maximum(prior.max(1), 1e-300)
    right = WEAK.predict(X[:40, 20:23]) == Y[:40]
    assert 0 < right.sum() < 40
    assert (PLAIN.predict(X[:40, 20:23], prior) == Y[:40])[right].all()


def test_priors_are_multiplied_in_whatever_their_form():
    prior, rows = np.random.default_rng(0).random((240, 4)), X[:, 20:23]
    wanted = prior * WEAK.predict_proba(rows)
    wanted /= wanted.sum(1, keepdims=True)
    for form in (prior, pd.DataFrame(prior[:, ::-1], columns=list("3210")), lambda _: prior):
        np.testing.assert_allclose(PLAIN.predict_proba(rows, form), wanted)
    remembering = clone(PLAIN).fit(rows, Y, prior=lambda _: prior)
    np.testing.assert_allclose(remembering.predict_proba(rows), wanted)


def test_a_posterior_does_not_count_the_class_frequencies_twice():
    y = (Y == 0).astype(int)
    model = PriorKnowledgeClassifier(LogisticRegression(), prior_estimator=DummyClassifier()).fit(
        X, y
    )
    np.testing.assert_allclose(model.predict_proba(X), model.estimator_.predict_proba(X))
    assert model.set_params(prior_kind="prior").predict_proba(X)[:, 1].sum() < 0.98 * y.sum()


def test_epsilon_and_the_choice_of_specialists():
    prior = np.where(
        (Y < 2)[:, None] | (np.arange(240) % 2 == 0)[:, None], [0.45, 0.45, 0.1, 0], PAIRS
    )
    model = PriorKnowledgeClassifier(
        LogisticRegression(), epsilon=0.1, specialists=True, max_specialists=1
    )
    assert list(model.fit(X, Y, prior=prior).specialists_) == [(0, 1)]
    found = model.predict_proba(X[:2], [[0.45, 0.45, 0.1, 0], [0, 0, 0.5, 0.5]])
    np.testing.assert_allclose(found[0, :2], model.specialists_[0, 1].predict_proba(X[:1])[0])
    general = model.estimator_.predict_proba(X[1:2])[0, 2:]
    np.testing.assert_allclose(found[1], [0, 0, *general / general.sum()])
    emptied = model.set_params(epsilon=0.5).predict_proba(X[:1], [[0.1, 0.2, 0.35, 0.35]])
    assert (emptied[0] > 0).tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ([[1, -1, 1, 1]], "negative value in row 1"),
        ([[1, np.nan, 1, 1]], "NaN"),
        ([[0, 0, 0, 0]], "zero for every class"),
        ([[1, 1, 1]], r"shape \(1, 4\)"),
        (pd.DataFrame([[1, 1, 1, 1]], columns=list("abcd")), "one column for each class"),
    ],
)
def test_bad_priors(prior, message):
    with pytest.raises(ValueError, match=message):
        PLAIN.predict(X[:1, 20:23], prior)


@pytest.mark.parametrize("name", recipes.names())
def test_recipes_train_and_survive_saving(name, tmp_path):
    model, small = recipes.get(name), {"n_epochs": 2, "learning_rate": 0.01, "random_state": 0}
    layers = getattr(getattr(model, "estimator", model), "layers", None)
    if isinstance(layers, list):
        small |= {"layers": [6] * len(layers), "layers__n_epochs": 2}
    model, rows = recipes.get(name, **small), np.round(X[:100])
    model.fit(rows, Y[:100], **({"prior": PAIRS[:100]} if name == "dpk" else {})).save(
        tmp_path / "m"
    )
    assert db.load(tmp_path / "m").score(rows, Y[:100]) == model.score(rows, Y[:100])
    assert recipes.get(name) is not recipes.get(name)


def test_recipes_keep_the_papers_settings_under_overrides():
    layer = recipes.get("mgs-dbn", layers=[300] * 4).layers[3]
    assert (layer.n_components, layer.learning_rate, layer.batch_size) == (300, 0.01, 10)
    assert recipes.get("dbns", batch_size=10).layers[0].init.batch_size == 10
    assert recipes.get("dpk", epsilon=0.2, n_epochs=1).estimator.n_epochs == 1
    with pytest.raises(ValueError, match="no recipe 'dnb'"):
        recipes.get("dnb")
