"""The experiments' bookkeeping and statistics. Their training takes too long for this suite."""

import importlib
import shutil
from pathlib import Path

import numpy as np
import pytest

from experiments import measuring, pas_nade, summaries
from experiments.__main__ import PAPERS, main
from experiments.records import Records

RESULTS = Path(__file__).parents[1] / "experiments/results"
AT_FULL_SIZE = ("autoencoder_start", "prior_knowledge", "pas_nade", "coupled")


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


def test_the_search_climbs_each_setting_until_the_score_falls():
    def score(settings):  # The best ρ lies beyond a worse one, where the search does not look.
        return (
            settings["l1"] - abs(settings["learning_rate"] - 0.005) - (settings["averaging"] == 0.5)
        )

    best = pas_nade.search(score, pas_nade.CHOICES)
    assert best == {"learning_rate": 0.005, "l1": 2.5, "averaging": 0.7}


def test_copies_of_a_photograph_stay_on_one_side(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    photographs = np.repeat(np.arange(20), 6)
    X = rng.random((20, 8, 8))[photographs] * rng.uniform(0.5, 1, (120, 1, 1))
    X[:, 0, 0] = photographs / 100
    np.savez(tmp_path / "sign_mnist_testonly.npz", X_test=X, y_test=photographs % 2)
    monkeypatch.setenv("DEEPBELIEF_DATA", str(tmp_path))
    split = measuring.hand_signs.__wrapped__(0)
    assert len(split.X_test) == 24 and not set(split.X[:, 0, 0]) & set(split.X_test[:, 0, 0])


@pytest.mark.parametrize(
    ("paper", "scale"),
    [*((paper, "quick") for paper in PAPERS), *((paper, "paper") for paper in AT_FULL_SIZE)],
)
def test_the_saved_results_give_verdicts_without_training(
    paper, scale, tmp_path, monkeypatch, capsys
):
    monkeypatch.delenv("DEEPBELIEF_DATA", raising=False)
    shutil.copy(RESULTS / f"{paper}.json", tmp_path)
    main([paper, "--scale", scale, "--results", str(tmp_path)])
    printed = capsys.readouterr().out
    assert "| Verdict |" in printed and "nan" not in printed
    assert (tmp_path / f"{paper}-{scale}.png").exists()
    assert importlib.import_module(f"experiments.{paper}").trials("paper")
