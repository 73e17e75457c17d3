"""The experiments' bookkeeping and statistics. Their training takes too long for this suite."""

import importlib
import shutil
from pathlib import Path

import numpy as np
import pytest

from experiments import summaries
from experiments.__main__ import PAPERS, main
from experiments.records import Records

RESULTS = Path(__file__).parents[1] / "experiments/results"


@pytest.mark.parametrize(
    ("gains", "claimed", "expected"),
    [  # With three seeds, the interval reaches 2.92 standard errors: here 1.69.
        ([1, 2, 3], 5, ("+2.00 (+0.31 to +3.69)", "reproduced")),
        ([0, 1, 2], 2, ("+1.00 (-0.69 to +2.69)", "within noise")),
        ([0, 1, 2], 3, ("+1.00 (-0.69 to +2.69)", "not reproduced")),
    ],
)
def test_verdicts(gains, claimed, expected):
    assert summaries.verdict(gains, claimed) == expected


def test_a_finished_trial_is_remembered(tmp_path):
    Records(tmp_path, "paper").add({"seed": 0, "width": 5}, {"curve": np.float32([0.1, 2])})
    again = Records(tmp_path, "paper")
    assert {"width": 5, "seed": 0} in again and {"width": 5, "seed": 1} not in again
    assert again.table([{"seed": 0, "width": 5}]).curve[0] == [0.1, 2]


@pytest.mark.parametrize("paper", PAPERS)
def test_the_saved_results_give_verdicts_without_training(paper, tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("DEEPBELIEF_DATA", raising=False)
    shutil.copy(RESULTS / f"{paper}.json", tmp_path)
    main([paper, "--results", str(tmp_path)])
    printed = capsys.readouterr().out
    assert "| Verdict |" in printed and "nan" not in printed
    assert (tmp_path / f"{paper}-quick.png").exists()
    assert importlib.import_module(f"experiments.{paper}").trials("paper")
