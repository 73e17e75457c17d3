"""The manual's examples run, and its links lead somewhere."""

import argparse
import doctest
import importlib
import re
import runpy
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command

import experiments.__main__
from deepbelief.cli import app
from deepbelief.registry import ESTIMATORS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, names)
    for target in re.findall(r"\]\((?!https:|#)([^)#]+)", text):
        assert (page.parent / target).exists()


# One installs PyTorch, and the other cannot even read its options without it.
UNCHECKED = ["pip install '.[bench]'", "python -m benchmarks --repeats 1"]


def shell_examples():
    """Each block of shell lines, as lists of words."""
    for page in PAGES:
        text = page.read_text(encoding="utf-8").replace("\\\n", "")
        for number, block in enumerate(re.findall(r"```(?:ba)?sh\n(.*?)```", text, re.DOTALL), 1):
            lines = [shlex.split(line, comments=True) for line in block.splitlines()]
            yield pytest.param([words for words in lines if words], id=f"{page.name}-{number}")


@pytest.fixture
def named_files(cli):
    """Small files with the names and the columns that the examples use."""
    heat, load = np.random.default_rng(0).normal(100, 10, (2, 30)).round(1)
    inputs = pd.DataFrame({"serial": [f"A{i:03d}" for i in range(30)], "heat": heat, "load": load})
    readings = inputs.assign(strength=heat + load, state=np.where(heat > 100, "hot", "cold"))
    readings.to_excel("readings.xlsx", index=False)
    tables = {
        "readings": readings,
        "held_out": readings,
        "next_week": readings,
        "normal": inputs,
        "today": inputs.assign(timestamp=pd.date_range("2024-01-01", periods=30, freq="min")),
        "survey": inputs.assign(heat=inputs["heat"].mask(inputs.index % 5 == 0)),
    }
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)


def brief(command, options):
    """Further options, which make a command quick and repeatable."""
    if command not in ("fit", "search"):
        return ["--seed=0"] if command == "sample" else []
    single = "n_orderings=1" if "nade" in options else "n_networks=1"
    trials = ["--trials=2", "--cv=2"] if command == "search" else []
    return ["--seed=0", "--set=n_epochs=2", f"--set={single}", *trials]


def parse_experiment(options, monkeypatch):
    """Let the program read its options, and stop it there."""
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser, arguments):
        parse(parser, arguments)
        parser.exit(0)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"^0$"):
        patch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
        experiments.__main__.main(options)


@pytest.mark.parametrize("lines", list(shell_examples()))
def test_shell_example(lines, cli, named_files, monkeypatch):
    for words in lines:
        match words:
            case ["deepbelief", command, *options]:
                if re.search("--coordinator|--scheduler", shlex.join(options)):
                    # It would contact other machines, so its options are only parsed.
                    get_command(app).commands[command].make_context(command, options)
                else:
                    cli(command, *options, *brief(command, options))
            case ["make", target]:
                subprocess.run(["make", "--dry-run", target], cwd=ROOT, check=True)
            case ["python", "-m", "experiments", *options]:
                parse_experiment(options, monkeypatch)
            case _:
                assert shlex.join(words) in UNCHECKED, "Run this line here, or list it."


def test_the_reference_is_that_of_the_docstrings():
    built = runpy.run_path(str(ROOT / "docs/build_api.py"))["page"]()
    assert built == (ROOT / "docs/api.md").read_text(encoding="utf-8"), "Run `make docs`."


@pytest.mark.parametrize(
    "module",
    ["recipes", "data.sources", *(f"estimators.{entry.module}" for entry in ESTIMATORS.values())],
)
def test_docstrings(module):
    result = doctest.testmod(importlib.import_module(f"deepbelief.{module}"))
    assert result.attempted and not result.failed
