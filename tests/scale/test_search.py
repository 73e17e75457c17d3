import jax
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.model_selection import GridSearchCV

import deepbelief as db
from deepbelief import recipes
from deepbelief.cli import main
from deepbelief.selection import search

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(rng.normal(size=(120, 2)), columns=["a", "b"])
TABLE["state"] = np.where(TABLE["a"] > 0, "hot", "cold")
SMALL = {"layers": [8], "pretrain": False, "n_networks": 1, "n_epochs": 20, "optimizer": "sgd"}
RATES = [f"--try=learning_rate={rate}" for rate in (1e-6, 0.5, 1e6)]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("data.csv", index=False)

    def command(*more, status=0):
        fixed = [f"--set={name}={value}" for name, value in SMALL.items()]
        with pytest.raises(SystemExit) as ending:
            main(["search", "data.csv", "--target=state", "--seed=0", "--cv=2", *fixed, *more])
        message = capsys.readouterr().err
        assert ending.value.code == status, message
        return message

    return command


def test_the_best_trial_is_saved_and_dask_finds_the_same(run):
    run(*RATES, "-o", "local.safetensors")
    table = pd.read_csv("local.trials.csv")
    assert table["learning_rate"].tolist() == [0.5, 1e-6, 1e6]
    assert table["score"][0] > 0.9 and np.isnan(table["score"][2])
    assert db.load("local.safetensors").learning_rate == 0.5

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **options) as cluster:
        run(*RATES, "-o", "far", "--scheduler", cluster.scheduler_address)
        with Client(cluster) as client:
            done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(done.values()) > 0
    np.testing.assert_allclose(pd.read_csv("far.trials.csv")["score"], table["score"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--try=learning_rate=-1"], "learning_rate of DBNClassifier must be"),
        (["--try=speed=1"], "speed"),
        (["--try=n_epochs=1"], "both --set and --try"),
        (["--try=learning_rate=1e6"], "diverged"),
        (["--table=data.csv"], "data.csv exists"),
    ],
)
def test_mistakes(run, arguments, message):
    assert message in run("-o", "model", *arguments, status=1)


def test_the_usual_grid_holds_the_models_own_settings():
    grid = search.usual_grid(recipes.get("c-dbn"))
    assert grid["layers"][0] == [600, 200, 100] and grid["learning_rate"][0] == 0.1
    some = search.combinations(grid, 4, seed=0)
    assert len({str(trial) for trial in some}) == 4
    assert len(search.combinations(grid, None, None)) == 15


def test_a_search_over_rates_and_penalties_compiles_once(caplog):
    X, y = TABLE[["a", "b"]], TABLE["state"]
    model = db.DBNClassifier(**SMALL | {"pretrain": True}, coding="linear", random_state=0)
    with jax.log_compiles():
        GridSearchCV(model, {"l2": [0.0]}, cv=2).fit(X, y)
        assert "Compiling" in caplog.text
        caplog.clear()
        grid = {"learning_rate": [0.1, 0.2], "l1": [0, 1e-4], "layers__l2": [1e-3]}
        GridSearchCV(model, grid, cv=2).fit(X, y)
    assert "Compiling" not in caplog.text
