"""The manual's examples run, and its links lead somewhere."""

import doctest
import importlib
import re
import runpy
from pathlib import Path

import pytest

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


def test_the_reference_is_that_of_the_docstrings():
    built = runpy.run_path(str(ROOT / "docs/build_api.py"))["page"]()
    assert built == (ROOT / "docs/api.md").read_text(encoding="utf-8"), "Run `make docs`."


@pytest.mark.parametrize("module", ["recipes", "estimators.supervised.classifier", "data.sources"])
def test_docstrings(module):
    result = doctest.testmod(importlib.import_module(f"deepbelief.{module}"))
    assert result.attempted and not result.failed
