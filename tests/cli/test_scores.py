"""Scores that do not flatter, intervals and thresholds, from the command line."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import deepbelief as db

FAST = "--seed 0 --set n_networks=1 --set layers=16 --set n_epochs=30 --set pretrain=false"


def command(cli, line):
    return cli(*line.split(), *FAST.split() * line.startswith("fit"))


def figure(printed, name):
    (line,) = (line for line in printed.out.splitlines() if line.split()[0] == name)
    return float(line.split()[1])


@pytest.fixture
def log(cli):
    """Runs whose readings tell which run it is, and nothing about its state."""
    rng, run = np.random.default_rng(0), np.arange(600) // 20
    readings = rng.normal(size=(30, 6))[run] + 0.01 * rng.normal(size=(600, 6))
    table = pd.DataFrame(readings, columns=list("abcdef"))
    table["state"] = np.where(run % 2, "worn", "sound")
    table.to_csv("log.csv", index=False)
    minutes = pd.date_range("2024-01-01", periods=600, freq="min").strftime("%d.%m.%Y %H:%M")
    table.assign(run=[f"r{i}" for i in run], at=minutes).sample(frac=1, random_state=0).to_csv(
        "mixed.csv", index=False
    )


@pytest.mark.parametrize(
    ("options", "flatters"),
    [
        ("log.csv", False),
        ("log.csv --shuffle", True),
        ("mixed.csv --drop at --group RUN", False),
        ("mixed.csv --drop run --time at", False),
    ],
)
def test_neighbouring_rows_do_not_flatter(cli, log, options, flatters):
    printed = command(cli, f"fit {options} --target state -o m --cv 3 --set early_stopping=false")
    accuracy = figure(printed, "accuracy")
    assert accuracy > 0.9 if flatters else accuracy < 0.7
    assert "run" not in db.load("m").feature_names_in_


@pytest.fixture
def loans(cli):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 2)), columns=["debt", "age"])
    risk = table["debt"] + 0.5 * rng.normal(size=400)
    table = table.assign(risk=risk, outcome=np.where(risk > 1.3, "lost", "paid"))
    table[:300].to_csv("old.csv", index=False)
    table[300:].iloc[:, ::-1].to_csv("new.csv", index=False, sep=";", decimal=",")
    return table


def test_a_rare_class(cli, loans):
    command(cli, "fit old.csv --target outcome --drop risk -o m")
    new, figures = loans[300:], json.loads(command(cli, "evaluate m new.csv --json").out)
    lost, p = new["outcome"] == "lost", db.load("m").predict_proba(new)[:, 0]
    expected = {
        "log_loss": metrics.log_loss(lost, p),
        "auc": metrics.roc_auc_score(lost, p),
        "average_precision": metrics.average_precision_score(lost, p),
        "recall(lost)": metrics.recall_score(lost, p > 0.5),
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected)
    assert figures["baseline"]["average_precision"] == pytest.approx(lost.mean())
    for threshold, chosen in (("0.1", p >= 0.1), ("PAID=0.8", p > 0.2)):
        printed = command(cli, f"predict m new.csv --threshold {threshold}")
        assert ((np.array(printed.out.split()[1:]) == "lost") == chosen).all()
    assert "Name a class" in cli(*["predict", "m", "new.csv", "--threshold", "x=0.1"], status=1).err
    assert "for a regressor" in cli(*["predict", "m", "new.csv", "--interval", "0.9"], status=1).err


def test_validation_rows_and_intervals(cli, loans):
    command(cli, "fit old.csv --target risk --drop outcome --valid new.csv -o m")
    result = pd.read_csv(io.StringIO(command(cli, "predict m new.csv --interval 0.8").out))
    model, X, y = db.load("m"), loans[["debt", "age"]], loans["risk"]
    same = db.DBNRegressor(**model.get_params(deep=False))
    same.fit(X[:300], y[:300], X_val=X[300:], y_val=y[300:])
    assert list(result) == ["prediction", "low", "high"]
    expected = [same.predict(X[300:]), *same.predict_interval(X[300:], 0.8)]
    np.testing.assert_allclose(result.T, expected, atol=1e-5)
    loans.drop(columns="risk").to_csv("blind.csv", index=False)
    told = cli(
        *["fit", "old.csv", "--target", "risk", "--valid", "blind.csv", "-o", "n"], status=1
    ).err
    assert "--valid blind.csv: " in told
    assert "such as 0.9" in cli(*["predict", "m", "new.csv", "--interval", "90"], status=1).err
