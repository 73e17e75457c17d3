"""The loop, on a linear model whose every step can be worked out by hand."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import optax
import pytest

from deepbelief.core.objective import Objective
from deepbelief.core.records import record
from deepbelief.rows.examples import Examples
from deepbelief.training import loop
from deepbelief.training.monitor import DivergenceError
from deepbelief.training.run import Run
from deepbelief.training.update import Plan, run_chunk


@record
class Pull(Objective):
    """½‖w − x‖², whose minimum is the weighted mean of the rows."""

    def measure(self, params, batch, key):
        return {"loss": ((params - batch["x"]) ** 2).sum(1) / 2}

    def weights(self, params):
        return [params]


@record
class Tally(Pull):
    """Adds up the weighted rows."""

    def gradient(self, params, carry, batch, key):
        return -(batch["weight"] @ batch["x"])[None], carry


def fit(rows, weights=None, objective=None, start=0.0, seed=0, validation=None, **settings):
    rows = np.asarray(rows, "f")
    examples = Examples({"x": rows}, np.ones(len(rows)) if weights is None else weights)
    plan, run = (
        replace(Plan(n_epochs=1, batch_size=100, optimizer="sgd", learning_rate=0.5), **settings),
        Run(seed),
    )
    params = np.full((1, rows.shape[1]), start, "f")
    trained = loop.train(objective or Pull(), params, examples, plan, run, validation=validation)
    return trained.params[0], run.history


@pytest.mark.parametrize(("n_rows", "batch_size"), [(101, 100), (5, 64), (300, 1), (64, 32)])
def test_every_row_counts_equally(n_rows, batch_size):
    total, _ = fit(
        np.eye(n_rows), objective=Tally(), batch_size=batch_size, n_epochs=2, learning_rate=0.01
    )
    np.testing.assert_allclose(total, 0.02 / min(n_rows, batch_size), rtol=1e-5)


def test_sample_weights():
    weights = np.array([1.0, 2, 5])
    total, _ = fit(np.eye(3), weights, Tally())
    np.testing.assert_allclose(total, 0.5 * weights / weights.sum(), rtol=1e-6)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"optimizer": "adam", "learning_rate": 0.1, "schedule": "cosine"},
        {"optimizer": optax.sgd(0.3, momentum=0.5)},
    ],
    ids=["sgd", "adam", "optax"],
)
def test_penalties_reach_the_exact_minimum(settings):
    found, _ = fit([[2, 0.2, -1]], l1=0.5, l2=0.5, n_epochs=400, measure_every=100, **settings)
    np.testing.assert_allclose(found[[0, 2]], [1, -1 / 3], atol=0.01)
    assert abs(found[1]) <= (0.3 if settings else 0)


def test_penalties_act_only_on_what_the_objective_calls_weights():
    @record
    class Unpenalised(Pull):
        def weights(self, params):
            return []

    settings = {"l1": 0.5, "l2": 0.5, "weight_decay": 0.5, "n_epochs": 40}
    np.testing.assert_allclose(fit([[2, 0.2]], objective=Unpenalised(), **settings)[0], [2, 0.2])


def test_an_objective_may_supply_the_whole_step():
    @record
    class Fused(Pull):
        def gradient(self, params, carry, batch, key):
            raise AssertionError("The loop asked for a gradient.")

        def step(self, state, batch, key, optimizer):
            pull = batch["weight"] @ (batch["x"] - state.params)
            return state._replace(params=state.params + optimizer.rate * pull)

    rows = np.random.default_rng(0).random((50, 2))
    settings = {"batch_size": 8, "n_epochs": 3, "schedule": "cosine", "averaging": 0.5}
    found, wanted = (fit(rows, objective=each, **settings)[0] for each in (Fused(), Pull()))
    np.testing.assert_allclose(found, wanted, rtol=1e-5)


def test_averaging_is_polyaks():
    live, average = 0.0, 0.0
    for step in range(1, 7):
        live += 0.5 * (1 - live)
        average += max(0.3, 1 / step) * (live - average)
    assert fit([[1]], n_epochs=6, averaging=0.7)[0][0] == pytest.approx(average, rel=1e-6)


def test_early_stopping_restores_the_best_state():
    validation = Examples({"x": np.array([[0.75]], "f")}, np.ones(1))
    found, history = fit([[1]], n_epochs=50, early_stopping=True, patience=3, validation=validation)
    assert found[0] == 0.75
    assert [row["epoch"] for row in history] == [0, 1, 2, 3, 4, 5]
    assert [row["epoch"] for row in history if row["kept"]] == [2]


def test_the_seed_alone_decides_the_result(monkeypatch):
    rows = np.random.default_rng(0).random((500, 2))
    first = fit(rows, batch_size=3)[0]
    monkeypatch.setattr(loop, "CHUNK_SECONDS", 0)
    np.testing.assert_array_equal(fit(rows, batch_size=3)[0], first)
    assert not np.array_equal(fit(rows, batch_size=3, seed=1)[0], first)


def test_divergence_names_the_rate():
    with pytest.raises(DivergenceError, match=r"diverged.*lower learning_rate=3 \(try 0.3\)"):
        fit([[1]], learning_rate=3.0, n_epochs=20)


def test_new_rates_penalties_and_row_counts_do_not_compile():
    fit(jnp.ones((40, 7)), batch_size=4)
    before = run_chunk._cache_size()
    fit(np.ones((90, 7)), batch_size=4, learning_rate=0.1, l1=0.01, l2=0.2, n_epochs=3)
    assert run_chunk._cache_size() == before
