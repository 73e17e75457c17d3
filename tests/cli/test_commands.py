import io
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import deepbelief as db

FAST = ["--seed", "0", "--set", "n_networks=1", "--set", "layers=16", "--set", "n_epochs=40"]
rng = np.random.default_rng(0)
HEAT = np.round(rng.normal(1500, 200, 120), 2)
TABLE = pd.DataFrame(
    {
        "Id": [f"{i:04d}" for i in range(120)],
        "heat": HEAT,
        "site": rng.choice(["north", "south"], 120),
        "day": pd.date_range("2024-01-01", periods=120),
        "state": np.where(HEAT > 1500, "=hot()", "cold"),
    }
)


@pytest.fixture(autouse=True)
def data(cli):
    TABLE.to_csv("data.csv", index=False)


def read(printed):
    return pd.read_csv(io.StringIO(printed.out), dtype={"Id": str})


def test_a_messy_file_gives_the_model_of_a_clean_one(cli, tmp_path):
    told = cli("fit", "data.csv", "--target", "state", "-o", "clean", *FAST).err
    assert "Id    identifier" in told and "classify 'state' into 2 classes" in told
    messy = TABLE.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    (tmp_path / "messy.csv").write_text("\ufeffWeekly export\n\n" + messy.replace("\n", "\n\n", 3))
    cli("fit", "messy.csv", "--target", "STATE", "-o", "messy", *FAST)
    np.testing.assert_array_equal(
        db.load("messy").predict_proba(TABLE), db.load("clean").predict_proba(TABLE)
    )


def test_next_weeks_file(cli, tmp_path):
    TABLE.assign(state=TABLE["state"].mask(TABLE.index % 3 == 0)).to_csv("some.csv", index=False)
    printed = cli("fit", "some.csv", "--target", "last", "-o", "m", "--cv", 2, *FAST)
    assert "40 without a target" in printed.err and "baseline" in printed.out
    new = TABLE[["day", "site", "Id", "heat"]].assign(note="12 or so", site="west")[::-1]
    new.rename(columns={"heat": "HEAT "}).to_excel("new.xlsx", index=False)
    result = read(cli("predict", "m", "new.xlsx", "--id", "id", "--proba"))
    assert list(result) == ["Id", "prediction", "p(=hot())", "p(cold)"]
    assert result["Id"].tolist() == new["Id"].tolist()
    assert ((result["prediction"] == "'=hot()") == (HEAT[::-1] > 1500)).mean() > 0.85
    figures = json.loads(cli("evaluate", "m", "data.csv", "--json").out)
    assert list(figures)[:5] == ["accuracy", "error", "precision", "recall", "f1"]
    assert figures["accuracy"] == db.load("m").score(TABLE, TABLE["state"])
    assert read(cli("transform", "m", "data.csv")).shape == (120, 16)
    new.drop(columns="heat").to_csv("short.csv", index=False)
    assert "needs: 'heat'" in cli("predict", "m", "short.csv", status=1).err
    cli("report", "m", "data.csv", "-o", "page.html")
    assert b"<img" in (tmp_path / "page.html").read_bytes()


def test_a_file_without_a_header_may_lack_its_target(cli):
    table = pd.DataFrame({"y": 3 * HEAT, "a": HEAT, "b": HEAT[::-1]})
    table.to_csv("all.txt", index=False, header=False, sep=" ")
    table[["a", "b"]].to_csv("inputs.txt", index=False, header=False)
    cli("fit", "all.txt", "--target", 1, "-o", "m", *FAST)
    assert (
        cli("predict", "m", "inputs.txt", "--std").out
        == cli("predict", "m", "all.txt", "--std").out
    )
    assert json.loads(cli("evaluate", "m", "all.txt", "--json").out)["r2"] > 0.9


def test_images_without_labels_come_from_gaps_and_from_a_file(cli):
    np.save("images.npy", np.random.default_rng(0).random((30, 4, 4)))
    np.save("labels.npy", np.tile([0, 1, np.nan], 10))
    given = ["images.npy", "--labels", "labels.npy", "--unlabeled", "images.npy"]
    told = cli("fit", *given, "-o", "m", *FAST, "--set", "activation=sigmoid").err
    assert "20 rows of 4 × 4, and 40 without a target" in told


def test_generative_commands(cli):
    gaps = TABLE.assign(heat=TABLE["heat"].mask(TABLE.index % 5 == 0))
    gaps.to_csv("gaps.csv", index=False)
    cli("fit", "gaps.csv", "--model", "mixture", "-o", "m", "--drop", "day", "--seed", 0)
    model = db.load("m")
    np.testing.assert_allclose(
        read(cli("score", "m", "gaps.csv"))["log_likelihood"], model.score_samples(gaps)
    )
    filled = read(cli("impute", "m", "gaps.csv"))
    np.testing.assert_allclose(filled["heat"], model.impute(gaps)["heat"])
    assert filled["Id"].tolist() == TABLE["Id"].tolist()
    cli("sample", "m", "-n", 7, "--seed", 0, "-o", "rows.parquet")
    assert list(pd.read_parquet("rows.parquet")) == ["heat", "site", "state"]
    assert "has no predict" in cli("predict", "m", "gaps.csv", status=1).err


def test_priors_from_a_file(cli):
    X, y = rng.random((60, 5)), np.arange(60) % 3
    np.savez("data.npz", X=X, y=y)
    prior = (np.eye(3)[y] + np.eye(3)[(y + 1) % 3]) / 2
    np.savetxt("plain.csv", prior, delimiter=",")
    pd.DataFrame(prior)[[2, 0, 1]].to_csv("named.csv", index=False)
    small = ["--set", "layers=[4, DenoisingAutoencoder(3)]", "--set", "n_epochs=1", "--seed", 0]
    cli("fit", "data.npz", "--recipe", "dpk", "--prior", "named.csv", "-o", "m", *small)
    assert len(db.load("m").specialists_) == 3
    for file in ("plain.csv", "named.csv"):
        result = read(cli("predict", "m", "data.npz", "--prior", file, "--proba"))
        np.testing.assert_allclose(result.iloc[:, 1:], db.load("m").predict_proba(X, prior))


def test_a_folder_of_images(cli, tmp_path):
    for name in ("across", "down"):
        (tmp_path / "images" / name).mkdir(parents=True)
        for index in range(6):
            stripes = np.tile(np.arange(32 + index) // 3 % 2 * 200, (32, 1)) + rng.integers(
                0, 50, (32, 32 + index)
            )
            pixels = (stripes.T if name == "across" else stripes).astype("u1")
            Image.fromarray(pixels).save(tmp_path / "images" / name / f"{index}.png")
    cli("fit", "images", "--recipe", "pas-supdocnade", "-o", "m", "--seed", 0)
    result = read(cli("predict", "m", "images"))
    assert result["prediction"].tolist() == ["across"] * 6 + ["down"] * 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit data.csv -o data.csv", "exists"),
        ("fit data.csv -o nowhere/m", "does not exist"),
        ("fit nothing.csv -o m", "nothing.csv"),
        ("fit data.csv -o m --target pressure", "no column 'pressure'"),
        ("fit data.csv -o m --target state --task regress", "not a number"),
        ("fit data.csv -o m --target state --set depth=3", "Invalid parameter 'depth'"),
        ("fit data.csv -o m --target state --set n_epochs=many", "n_epochs of DBNClassifier"),
        ("fit data.csv -o m --target heat --recipe dbn", "--task classify"),
        ("fit data.csv -o m --recipe dbn", "--target"),
        ("predict data.csv data.csv", "not a safetensors file"),
        ("predict absent data.csv", "No such file"),
    ],
)
def test_mistakes_get_one_sentence(cli, tmp_path, arguments, message):
    last = cli(*arguments.split(), status=1).err.splitlines()[-1]
    assert last.startswith("Error: ") and message in last
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


def test_control_characters_do_not_reach_the_terminal(cli):
    TABLE.rename(columns={"heat": "[red]\x1b[2Jheat"}).to_csv("odd.csv", index=False)
    told = cli("fit", "odd.csv", "-o", "m", "--target", "state", *FAST).err
    assert "[red]\\x1b[2Jheat" in told and "\x1b[2J" not in told


def test_help_loads_neither_jax_nor_scikit_learn():
    command = [sys.executable, "-X", "importtime", "-m", "deepbelief", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--target" in result.stdout and " typer" in result.stderr
    assert " jax" not in result.stderr and " sklearn" not in result.stderr


def test_a_killed_command_resumes_to_the_same_file(cli, tmp_path):
    arguments = ["fit", "data.csv", "--target", "state", "-q", *FAST, "--set", "layers=8,8"]
    resumable = [*arguments, "-o", "resumed", "--checkpoint", "state"]
    with subprocess.Popen([sys.executable, "-m", "deepbelief", *resumable]) as process:
        while process.poll() is None and b"layer 0" not in _contents(tmp_path / "state"):
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    cli(*resumable)
    cli(*arguments, "-o", "unbroken")
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "unbroken").read_bytes()
    assert not (tmp_path / "state").exists()


def _contents(path):
    return path.read_bytes() if path.exists() else b""


def test_concrete_from_the_command_line(cli, real_data):
    table = real_data / "tables" / "Concrete_Data.csv"
    printed = cli("fit", table, *["--target", "last", "-o", "m", "--cv", "2", "--shuffle"], *FAST)
    assert float(printed.out.splitlines()[1].split()[1]) > 0.8
    assert len(read(cli("predict", "m", table))) == 1030
