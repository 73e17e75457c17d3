"""A model that is added to the registry is known everywhere."""

import ast
import inspect
import re
from pathlib import Path

from sklearn.base import is_classifier, is_regressor

import deepbelief as db
from deepbelief import registry
from deepbelief.persistence import tags


def test_each_entry_is_a_documented_estimator_that_files_can_hold():
    for name, entry in registry.ESTIMATORS.items():
        model = getattr(db, name)()
        assert tags.tag_of(type(model))
        task = "classify" if is_classifier(model) else "regress" if is_regressor(model) else None
        assert task == entry.task
        described = re.findall(r"^(\w+) : .*, default=", model.__doc__, re.MULTILINE)
        assert sorted(described) == sorted(inspect.signature(type(model)).parameters)
        assert ">>>" in model.__doc__


def test_editors_see_the_public_names():
    (block,) = (n for n in ast.parse(Path(db.__file__).read_text()).body if isinstance(n, ast.If))
    assert sorted(alias.name for line in block.body for alias in line.names) == sorted(db.__all__)


def test_the_commands_take_their_models_from_it(cli, monkeypatch):
    monkeypatch.setitem(registry.ESTIMATORS, "MADE", registry.Entry("density.made", "mixture"))
    monkeypatch.delitem(registry.ESTIMATORS, "BernoulliMixture")
    Path("rows.csv").write_text("a,b\n0,1\n1,0\n1,1\n")
    cli("fit", "rows.csv", "--model", "mixture", "--set", "n_epochs=1", "--seed", 0, "-o", "m")
    assert isinstance(db.load("m"), db.MADE)


def test_a_bug_is_not_blamed_on_the_user(cli, monkeypatch):
    Path("rows.csv").write_text("a,b\n0,1\n1,0\n1,1\n")
    command = ("fit", "rows.csv", "--model", "rbm", "--seed", 0, "-q", "-o", "m")
    assert cli(*command, "--set", "n_epochs=-1", status=1).err.count("\n") == 1
    monkeypatch.setattr(db.RBM, "trainer", lambda self: int("not a number"))
    printed = cli(*command, status=70).err
    assert "Traceback" in printed and "a bug in deepbelief" in printed
