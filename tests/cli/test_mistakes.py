"""A user's mistake gets one sentence and the status 1; only a bug gets a traceback."""

import numpy as np
import pandas as pd
import pytest

import deepbelief as db

SMALL = "--seed 0 --set layers=4 --set n_networks=1 --set n_epochs=1 --set pretrain=false"
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(24, 3)), columns=["a", "b", "c"])
TABLE = TABLE.assign(state=["hot", "cold"] * 12, rare=["usual"] * 23 + ["odd"])


@pytest.fixture(autouse=True)
def data(cli):
    TABLE.to_csv("data.csv", index=False)


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("fit", "--set missing=-999", "missing of DBNClassifier must be a list"),
        ("fit", "--set columns=a", "columns of DBNClassifier must be a dict"),
        ("fit", "--model prior --set missing=-999", "missing of DBNClassifier must be a list"),
        ("fit", "--set model=rbm", "use --model or --recipe"),
        ("fit", "--recipe dbn --set name=x", "use --model or --recipe"),
        ("fit", "--set grow_layer__l2=1", "100 is no estimator"),
        ("fit", "--set layers=[None] --set layers__n_epochs=1", "n_components of RBM must be"),
        ("fit", "--set layers__init__corruption=0.2", "is no estimator"),
        ("fit", "--model prior --set estimator=dbn", "'dbn' is no estimator"),
        ("fit", "--recipe rpk --set prior_estimator__l2=1", "None is no estimator"),
        ("fit", "--recipe dbn --set batch_size=-1", "batch_size of DBNClassifier must be"),
        ("fit", "--model prior --set estimator=DBNClassifier([]) --set l2=-1", "l2 of"),
        ("fit", "--cv 25", "from 2 to the 24 rows"),
        ("search", "--cv 25", "from 2 to the 24 rows"),
        ("search", "--cv 3 --group rare", "3 folds need as many groups; there are 2"),
        ("fit", "--group state", "cannot also be --group or --time"),
        ("fit", "--time rare", "--time needs dates or numbers"),
        ("fit", "--time a --shuffle", "leave out --shuffle"),
        ("search", "--try l2", "--try takes NAME=VALUE"),
        ("search", "--try rows=1", "Invalid parameter 'rows'"),
        ("search", "-o .", "not a regular file"),
        ("search", "--scheduler 127.0.0.1:port", "tcp://HOST:PORT"),
    ],
)
def test_mistakes_in_training(cli, command, options, message):
    arguments = f"{command} data.csv --target state -o m {SMALL} {options}"
    last = cli(*arguments.split(), status=1).err.splitlines()[-1]
    assert last.startswith("Error: ") and message in last


def test_a_repeated_target_counts_once_and_a_further_one_is_refused(cli):
    cli(*f"fit data.csv --target a --target 1 -o m {SMALL}".split())
    cli("evaluate", "m", "data.csv", "--target", "a", "--target", "A")
    told = cli("evaluate", "m", "data.csv", "--target", "a", "--target", "b", status=1).err
    assert "2 targets, but the model predicts 1" in told


@pytest.mark.filterwarnings("default:The least populated class")
def test_a_search_says_why_a_fold_failed(cli):
    told = cli(*f"search data.csv --target rare -o m {SMALL} --try l2=0".split(), status=1).err
    assert "No trial has a score in every fold. The rows have only one class" in told


@pytest.mark.parametrize("method", ["fit", "score"])
def test_a_search_does_not_hide_a_bug_in_one_trial(cli, monkeypatch, method):
    sound = getattr(db.DBNClassifier, method)

    def faulty(self, *data):
        if self.l2:
            raise ValueError("shapes do not match")
        return sound(self, *data)

    monkeypatch.setattr(db.DBNClassifier, method, faulty)
    arguments = f"search data.csv --target state -o m {SMALL} --try l2=0 --try l2=0.1"
    assert "ValueError: shapes do not match" in cli(*arguments.split(), status=70).err


def test_fixed_settings_may_need_the_tried_ones(cli):
    arguments = f"search data.csv --target state -o m {SMALL} --recipe c-dbn --try skips=None"
    cli(*arguments.split())
    assert db.load("m").skips is None
