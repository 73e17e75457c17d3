"""Kinds of input on which other libraries go wrong, for every estimator that they can touch."""

import functools
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.utils.validation import check_is_fitted

import deepbelief as db
from deepbelief.training import loop, run

QUICK = {"n_epochs": 6, "random_state": 0}
NETWORK = {"layers": [8, 8], "n_networks": 2, **QUICK}
MODELS = {
    type(model).__name__: model
    for model in (
        db.RBM(5, **QUICK),
        db.DenoisingAutoencoder(5, **QUICK),
        db.DBN([5, 3], **QUICK),
        db.DBNClassifier(**NETWORK, joint_pretraining="nested"),
        db.DBNRegressor(**NETWORK),
        db.PriorKnowledgeClassifier(db.DBNClassifier(**NETWORK)),
        db.NADE(5, n_orderings=2, **QUICK),
        db.MADE(5, n_orderings=2, **QUICK),
        db.BernoulliMixture(3, **QUICK),
        db.DocNADE(5, **QUICK),
        db.SupDocNADEClassifier(5, **QUICK),
    )
}
DENSITIES = ["RBM", "DBN", "NADE", "MADE", "BernoulliMixture"]
every_model = pytest.mark.parametrize("name", MODELS)

rng = np.random.default_rng(0)
Y = rng.integers(2, size=101)
X = (rng.random((101, 6)) < 0.2 + 0.6 * Y[:, None]).astype(float)


def fresh(name, **settings):
    model = clone(MODELS[name])
    getattr(model, "estimator", model).set_params(**settings)
    return model


@functools.cache
def fitted(name):
    return fresh(name).fit(X, Y)


def outputs(model, rows):
    methods = ("predict_proba", "predict", "transform", "score_samples")
    return np.column_stack([getattr(model, m)(rows) for m in methods if hasattr(model, m)])


@every_model
def test_rows_score_the_same_whole_in_sevens_singly_and_twice(name):
    model = fitted(name)
    whole = outputs(model, X[:21])
    np.testing.assert_array_equal(outputs(model, X[:21]), whole)
    for size in (7, 1):
        parts = [outputs(model, X[start : start + size]) for start in range(0, 21, size)]
        np.testing.assert_allclose(np.vstack(parts), whole, atol=1e-10)


@every_model
def test_sparse_input_and_progress_bars_give_the_same_model(name, capsys):
    model = fresh(name, verbose=True).fit(sparse.csr_array(X), Y)
    np.testing.assert_array_equal(outputs(model, sparse.csr_array(X)), outputs(fitted(name), X))
    printed = capsys.readouterr()
    assert "100%" in printed.err and not printed.out


@every_model
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_a_learning_rate_of_100_is_an_error(name, optimizer):
    model = fresh(name, learning_rate=100, optimizer=optimizer)
    with pytest.raises(db.DivergenceError, match="lower learning_rate"):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        check_is_fitted(model)


@every_model
def test_five_rows_of_one_feature(name):
    model = fresh(name, batch_size=64).fit([[0], [1], [1], [0], [1]], [0, 1, 1, 0, 1])
    assert np.isfinite(outputs(model, [[1], [0]])).all()


@every_model
def test_asking_for_a_missing_gpu(name):
    import jax

    if jax.default_backend() == "gpu":
        pytest.skip("this machine has a GPU")
    with pytest.raises(ValueError, match="no GPU"):
        fresh(name, device="gpu").fit(X, Y)


@every_model
def test_an_interrupted_fit_is_not_fitted_and_resumes_to_the_same_model(
    name, tmp_path, monkeypatch
):
    monkeypatch.setattr(run.Checkpoint, "is_due", lambda self: True)
    real, calls, stop_at = loop.run_chunk, [], None

    def counted(*args):
        calls.append(None)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        return real(*args)

    monkeypatch.setattr(loop, "run_chunk", counted)
    fresh(name).fit(X, Y)
    total, model = len(calls), fresh(name, checkpoint=tmp_path / "state")
    for stop_at in (2, total // 3, total // 4):  # noqa: B007
        calls.clear()
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, Y)
        with pytest.raises(NotFittedError):
            check_is_fitted(model)
    calls.clear()
    stop_at = None
    np.testing.assert_array_equal(outputs(model.fit(X, Y), X), outputs(fitted(name), X))
    assert len(calls) < total
    assert getattr(model, "history_", None) == getattr(fitted(name), "history_", None)
    with pytest.raises(ValueError, match="other data or settings"):
        model.fit(X[::-1], Y[::-1])
    with pytest.raises(ValueError, match="other data or settings"):
        fresh(name, checkpoint=tmp_path / "state", l2=0.5).fit(X, Y)


def test_ctrl_c_stops_networks_that_train_in_threads(monkeypatch, request):
    # A process that a shell started in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    real, calls = loop.run_chunk_alone, []

    def interrupting(*args):
        calls.append(None)
        if len(calls) == 5:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return real(*args)

    monkeypatch.setattr(loop, "run_chunk_alone", interrupting)
    model = fresh("DBNRegressor", pretrain=False, n_epochs=10_000, early_stopping=False)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    assert len(calls) < 5000


def test_models_give_identical_output_in_a_new_process(tmp_path):
    np.save(tmp_path / "X.npy", X)
    for name in MODELS:
        fitted(name).save(tmp_path / f"{name}.safetensors")
    script = """
import pathlib, numpy as np, deepbelief
for path in pathlib.Path().glob("*.safetensors"):
    model, X = deepbelief.load(path), np.load("X.npy")
    methods = ("predict_proba", "predict", "transform", "score_samples")
    outputs = np.column_stack([getattr(model, m)(X) for m in methods if hasattr(model, m)])
    samples = model.sample(3, 0) if hasattr(model, "sample") else 0
    np.savez(path.stem, outputs=outputs, samples=samples)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for name in MODELS:
        found, model = np.load(tmp_path / f"{name}.npz"), fitted(name)
        np.testing.assert_array_equal(found["outputs"], outputs(model, X))
        assert vars(db.load(tmp_path / f"{name}.safetensors")).keys() == vars(model).keys()
        assert repr(db.load(tmp_path / f"{name}.safetensors")) == repr(model)
        if hasattr(model, "sample"):
            np.testing.assert_array_equal(found["samples"], model.sample(3, 0))


@pytest.mark.parametrize("name", [name for name in MODELS if is_classifier(MODELS[name])])
def test_labels_of_any_kind_give_the_same_model(name):
    wanted = fitted(name).predict_proba(X)
    for labels in (np.array(["apple", "pear"]), np.array([-1, 1]), np.array([False, True])):
        model = fresh(name).fit(X, labels[Y])
        np.testing.assert_array_equal(model.predict_proba(X), wanted)
        assert model.predict(X).tolist() == labels[wanted.argmax(1)].tolist()
    with pytest.warns(UserWarning, match="column-vector"):
        np.testing.assert_array_equal(fresh(name).fit(X, Y[:, None]).predict_proba(X), wanted)
    flipped = fresh(name, n_epochs=100).fit(X, np.array(["pear", "apple"])[Y])
    assert flipped.classes_.tolist() == ["apple", "pear"]
    assert flipped.predict_proba(X)[Y == 1, 0].mean() > 0.7


@pytest.mark.parametrize("name", DENSITIES)
def test_spins_and_duplicate_rows(name):
    rows = np.repeat([[1, 1, -1], [-1, -1, 1]], [180, 20], axis=0)
    samples = fresh(name, n_epochs=200).fit(rows).sample(2000, random_state=0)
    assert set(np.unique(samples)) == {-1, 1}
    assert (samples[:, 0] == 1).mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("name", DENSITIES)
def test_scores_follow_the_columns_units(name):
    rows = np.c_[np.random.default_rng(0).standard_normal((101, 3)), np.full(101, 5.0)]
    scale, shift = np.array([1e-3, 1e30, 1, 1]), np.array([0, 0, 1e9, 0])
    clean, scaled = fresh(name).fit(rows), fresh(name).fit(rows * scale + shift)
    found = scaled.score_samples(rows * scale + shift)
    np.testing.assert_allclose(found + np.log(scale).sum(), clean.score_samples(rows), atol=0.02)
    np.testing.assert_allclose(scaled.sample(50, 0)[:, 3], 5, atol=0.1)
    for far in (50, -1e6, 1e300):
        assert clean.score_samples([[0, far, 0, 5]])[0] < clean.score_samples(rows).min() - 10


def test_regression_in_the_targets_units_on_columns_of_any_scale():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((700, 8))
    y = 5000 + 300 * rows[:, 0] - 200 * rows[:, 1] + 20 * rng.standard_normal(700)
    wild = np.c_[rows * [1e-3, 1, 1e6, 1e30, 1, 1, 1, 1] + [0, 1e9, 0, 0, 0, 0, 0, 0], np.ones(700)]
    model = db.DBNRegressor(n_networks=2, n_epochs=60, random_state=0)
    scores = [model.fit(A[:500], y[:500]).score(A[500:], y[500:]) for A in (rows, wild)]
    assert scores[0] > 0.95
    assert scores[1] == pytest.approx(scores[0], abs=0.005)


def test_regression_on_columns_that_hardly_vary():
    rare = np.zeros_like(X)
    rare[:2] = 1
    predicted = fresh("DBNRegressor", n_epochs=50).fit(rare, Y).predict(rare)
    assert predicted[2] == pytest.approx(Y.mean(), abs=0.1) and np.abs(predicted - 0.5).max() < 1


@pytest.mark.parametrize("layers", [(1, 5), (7, 13, 3)])
def test_odd_layer_widths(layers):
    assert db.DBNClassifier(layers, **QUICK).fit(X, Y).transform(X).shape == (101, layers[-1])


def test_a_parallel_search_reaches_the_layers():
    model = db.DBNClassifier([db.RBM(4, l2=0.01), 6], n_networks=1, **QUICK)
    grid = {"layers__0__n_components": [6], "layers__1__n_epochs": [2, 3]}
    best = GridSearchCV(model, grid, cv=2, n_jobs=2, error_score="raise").fit(X, Y).best_estimator_
    assert best.layers_[0].components_.shape == (6, 6) and best.layers_[0].l2 == 0.01
    assert best.layers_[1].history_[-1]["epoch"] in (2, 3)
    assert model.layers[0].n_components == 4


@pytest.mark.parametrize("name", [name for name in MODELS if hasattr(MODELS[name], "transform")])
def test_set_output(name):
    frame = pd.DataFrame(X, columns=list("abcdef"), index=range(5, 106))
    model = fresh(name).set_output(transform="pandas").fit(frame, Y)
    result = model.transform(frame)
    assert result.index.equals(frame.index) and result.columns[0] == f"{name.lower()}0"
    assert model.feature_names_in_.tolist() == list("abcdef")
