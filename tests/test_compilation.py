"""`make test` runs the numerical tests on the code that users get."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "path", ["tests/core", "tests/training", "tests/formats", "tests/estimators/test_generative.py"]
)
def test_make_runs_the_numerical_tests_optimised_and_only_so(path):
    recipe = subprocess.check_output(["make", "--dry-run", "test"], cwd=ROOT, text=True)
    runs = [line.split() for line in recipe.splitlines() if "bin/pytest " in line]
    (run,) = (words for words in runs if f"--ignore={path}" not in words)
    assert path in run and "--optimised" in run


def test_the_option_leaves_xla_at_its_defaults(pytestconfig):
    assert ("XLA_FLAGS" not in os.environ) == pytestconfig.getoption("optimised")
