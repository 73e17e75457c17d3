"""Commands give back what the user's files held, and lose neither an input nor a result."""

import csv
import io
import json
import os
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import deepbelief as db
from deepbelief.data.sources import load_data

NETWORK = ["--seed", 0, "--set", "n_networks=1", "--set", "layers=8", "--set", "pretrain=false"]
MIXTURE = ["--seed", 0, "--model", "mixture", "--set", "n_components=2", "--set", "n_epochs=5"]
N = 60
rng = np.random.default_rng(0)
ORDERS = pd.DataFrame(
    {
        "postcode": rng.choice(["02139", "00501", "94110"], N),
        "account": [str(123456789012345678 + 7 * i) for i in range(N)],
        "paid": [f"${amount:,.2f}" for amount in rng.uniform(400, 2500, N)],
        "discount": rng.choice(["0%", "5%", "15%"], N),
        "quantity": rng.integers(1, 40, N).astype(str),
        "ordered": [f"{day:02}/01/2024" for day in rng.integers(1, 29, N)],
        "logged": [f"2024-03-{day:02}T01:00:00+09:00" for day in rng.integers(1, 29, N)],
        "test": rng.choice(["+ve", "-ve"], N),
        "note": [f' x, "y" {i}z ' for i in range(N)],
    }
)
SPELLINGS = {
    "postcode": "02139|00501|94110",
    "paid": r"-?\$(\d,)?\d{1,3}\.\d\d",
    "discount": "(0|5|15)%",
    "quantity": r"-?\d+",
    "ordered": r"\d\d/\d\d/202\d",
    "logged": r"2024-\d\d-\d\dT\d\d:00:00\+09:00",
    "test": "'?[+-]ve",
}
GAPS = (
    pd.DataFrame(
        {n: (np.arange(N) + i) % 10 == 0 for i, n in enumerate(SPELLINGS)}, columns=list(ORDERS)
    )
    .fillna(False)
    .astype(bool)
)


def cells(text):
    header, *rows = csv.reader(io.StringIO(text))
    return pd.DataFrame(rows, columns=header)


@pytest.fixture
def orders(cli):
    ORDERS.mask(GAPS).to_csv("orders.csv", index=False)
    cli("fit", "orders.csv", "-o", "m", *MIXTURE)


def test_impute_keeps_what_was_there_and_spells_fills_like_it(cli, orders):
    filled = cells(cli("impute", "m", "orders.csv").out)
    pd.testing.assert_frame_equal(filled.mask(GAPS), ORDERS.mask(GAPS))
    for frame in (filled, cells(cli("sample", "m", "--seed", 0).out)):
        for name, spelling in SPELLINGS.items():
            assert frame[name].str.fullmatch(spelling).all(), frame[name].tolist()
    kept = cells(cli("score", "m", "orders.csv", "--id", "postcode", "--id", 3).out)
    assert kept[["postcode", "paid"]].equals(ORDERS.mask(GAPS, "")[["postcode", "paid"]])


def test_impute_keeps_the_types_of_a_parquet_file(cli):
    frame = pd.DataFrame({"n": pd.array([*range(5, 63, 2), None]), "open": [True, False] * 15})
    frame = frame.assign(at=pd.date_range("2024", periods=30, tz="Asia/Tokyo"), id=2**60 + 1)
    frame.to_parquet("t.parquet")
    cli("fit", "t.parquet", "-o", "m", *MIXTURE)
    for command in (["impute", "m", "t.parquet"], ["sample", "m", "--seed", 0]):
        cli(*command, "-o", "out.parquet", "--force")
        found = pd.read_parquet("out.parquet")
        assert [dtype.kind for dtype in found.dtypes] == list("ibMi") and found["id"][
            0
        ] == 2**60 + 1
        assert str(found["at"].dt.tz) == "Asia/Tokyo"


@pytest.mark.parametrize(
    "name", ["x.csv", "x.tsv", "x.pq", "x.csv.zip", "x.tsv.gz", "x.CSV.xz", "x"]
)
def test_whatever_is_written_is_read_back_the_same(cli, orders, name):
    cli("sample", "m", "--seed", 0, "-o", name)
    wanted = db.load("m").score_samples(db.load("m").sample(10, 0))
    printed = cli("score", "m", name)
    np.testing.assert_allclose(cells(printed.out).astype(float).iloc[:, 0], wanted)
    assert "never saw" not in printed.err
    if name.endswith(".pq"):
        assert len(pd.read_parquet(name)) == 10
    if name.endswith(".zip"):
        assert zipfile.ZipFile(name).namelist() == ["x.csv"]


def test_typed_numbers_are_written_so_that_a_comma_model_reads_them_back(cli):
    Path("t.csv").write_text("a;b\n" + "".join(f"4,{100 + 7 * i};0,{i}\n" for i in range(N)))
    cli("fit", "t.csv", "-o", "m", *MIXTURE)
    pd.DataFrame({"a": [4.125], "b": [1.0]}).to_parquet("in.parquet")
    cli("impute", "m", "in.parquet", "-o", "out.csv")
    assert cli("score", "m", "out.csv").out == cli("score", "m", "in.parquet").out


def test_samples_have_no_header_if_the_training_file_had_none(cli):
    ORDERS[["quantity", "note", "paid"]].to_csv("t.csv", index=False, header=False)
    cli("fit", "t.csv", "-o", "m", *MIXTURE)
    cli("sample", "m", "-n", 3, "--seed", 0, "-o", "s.csv")
    assert len(cells(cli("score", "m", "s.csv").out)) == 3


def test_a_column_of_lists_is_one_column_to_commands(cli):
    frame = pd.DataFrame({"e": [[1.0, 2.0], [1.0, None]] * 5, "tags": [["a"], []] * 5})
    frame.to_parquet("t.parquet")
    cli("fit", "t.parquet", "--drop", "tags", "-o", "m", *MIXTURE)
    cli("impute", "m", "t.parquet", "-o", "out.parquet")
    assert list(map(list, pd.read_parquet("out.parquet")["e"])) == [[1, 2]] * 10
    assert list(cells(cli("impute", "m", "t.parquet").out)) == ["e[0]", "e[1]", "tags"]


def test_formulas_stay_text_and_read_back(cli):
    words = ["=1+1", "'=a", "@x", "-cmd|'/c calc'!A0", "a; b"]
    pd.DataFrame({"word": words * 4}).to_parquet("t.parquet")
    cli("fit", "t.parquet", "-o", "m", *MIXTURE)
    cli("impute", "m", "t.parquet", "-o", "out.csv")
    assert not any(cell[0] in "=@-" for cell in cells(Path("out.csv").read_text())["word"])
    assert load_data("out.csv").X["word"].tolist() == words * 4


@pytest.mark.parametrize("name", ["x.feather", "x.xlsx", "x.parquet.gz", "x.json"])
def test_other_formats_are_refused_before_any_work(cli, name):
    assert "cannot be written as" in cli("sample", "absent", "-o", name, status=1).err


def test_the_training_files_spelling_decides(cli):
    rows = [
        f"{1 + i % 4}.{100 + 13 * i},5\t{i % 28 + 1:02}/03/2024\t{i % 4}.000,5" for i in range(1, N)
    ]
    Path("train.tsv").write_text("\n".join(["weight\tday\tcost", *rows]).replace("\t0.000", "\t0"))
    cli("fit", "train.tsv", "--target", "cost", "-o", "m", *NETWORK)
    Path("one.tsv").write_text("weight\tday\tcost\n4.500\t04/03/2024\t3.000\n")
    Path("plain.csv").write_text("weight,day,cost\n4500,2024-03-04,3000\n")
    for command in ("predict", "evaluate"):
        assert cli(command, "m", "one.tsv").out == cli(command, "m", "plain.csv").out


def test_empty_rows_get_a_prediction_and_teach_nothing(cli):
    rows = [f"{i % 7}.5,{i % 5}.25,{'ab'[i % 2]}" for i in range(N)]
    Path("clean.csv").write_text("\n".join(["u,v,y", *rows]))
    Path("gaps.csv").write_text("\n".join(["u,v,y", *rows[:9], ",,", *rows[9:]]))
    for name in ("clean", "gaps"):
        cli("fit", f"{name}.csv", "--target", "y", "-o", name, *NETWORK)
    clean, gaps = (cli("predict", name, "gaps.csv", "--proba").out for name in ("clean", "gaps"))
    assert clean == gaps and len(cells(gaps)) == N + 1


def test_a_value_for_gaps_is_pointed_out_declared_and_remembered(cli):
    ozone = np.where(np.arange(N) % 3, rng.uniform(10, 80, N).round(1), -200)
    pd.DataFrame({"ozone": ozone, "u": rng.random(N)}).to_csv("air.csv", index=False)
    assert re.search(
        "Warning: .*-200 in 'ozone'.*--missing", cli("fit", "air.csv", "-o", "first", *MIXTURE).err
    )
    assert "Warning" not in cli("fit", "air.csv", "-o", "m", "--missing", -200, *MIXTURE).err
    assert cells(cli("impute", "m", "air.csv").out)["ozone"].astype(float).min() >= 10
    assert "-200" not in cli("impute", "first", "air.csv", "--missing", -200).out


def test_labels_with_a_unit_come_back_and_a_day_counter_is_learned(cli):
    terms = np.where(np.arange(N) < 30, "1 year", "18 months")
    pd.DataFrame({"n": range(N), "day": range(N), "term": terms}).to_csv("t.csv", index=False)
    told = cli("fit", "t.csv", "--target", "term", "-o", "m", *NETWORK).err
    assert re.search(r"n +identifier", told) and re.search(r"day +number", told)
    assert set(cells(cli("predict", "m", "t.csv").out)["prediction"]) == set(terms)
    assert json.loads(cli("evaluate", "m", "t.csv", "--json").out)["accuracy"] > 0.9


def test_errors_name_the_option_or_the_parameter(cli):
    Path("t.csv").write_text("a,b\n01/02/2024,1\n")
    assert "--day-first or --month-first" in cli("fit", "t.csv", "-o", "m", status=1).err
    with pytest.raises(ValueError, match=r"^[^-]*ReadOptions\(day_first=...\)"):
        load_data("t.csv")


def test_images_of_another_depth_mean_the_same(cli):
    for index, pixels in enumerate(rng.integers(0, 256, (8, 4, 4), dtype="u1")):
        for folder, values in (("shallow", pixels), ("deep", pixels.astype("u2") * 257)):
            Path(folder).mkdir(exist_ok=True)
            Image.fromarray(values).save(f"{folder}/{index}.png")
    cli("fit", "shallow", "-o", "m", *MIXTURE)
    deep, shallow = (
        cells(cli("score", "m", folder).out).iloc[:, 1].astype(float)
        for folder in ("deep", "shallow")
    )
    np.testing.assert_allclose(deep, shallow, rtol=1e-4)
    cli("sample", "m", "--seed", 0, "-o", "drawn.npy")
    assert np.load("drawn.npy").shape == (10, 4, 4)
    assert cells(cli("sample", "m", "--seed", 0).out).shape == (10, 16)


@pytest.mark.parametrize(
    "command",
    [
        "impute m orders.csv -o orders.csv",
        "impute m orders.csv -o link.csv",
        "score m ./orders.csv -o m",
        "fit orders.csv -o orders.csv",
        "fit link.csv --labels m -o m",
        "search orders.csv -o new --table orders.csv",
        "report m -o m",
    ],
)
def test_no_input_is_overwritten(cli, orders, command):
    os.link("orders.csv", "link.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "this command reads it" in cli(*command.split(), "--force", status=1).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("meanwhile", "problem"),
    [
        (lambda: Path("out/m").write_text("theirs"), "made by something else"),
        (lambda: Path("out").rmdir(), "No such file"),
    ],
)
def test_a_model_that_cannot_be_written_is_saved_elsewhere(cli, monkeypatch, meanwhile, problem):
    ORDERS.to_csv("orders.csv", index=False)
    Path("out").mkdir()
    real = db.BernoulliMixture._train
    monkeypatch.setattr(db.BernoulliMixture, "_train", lambda *given: (real(*given), meanwhile()))
    told = cli("fit", "orders.csv", "-o", "out/m", *MIXTURE, status=1).err
    assert (
        problem in told and db.load(re.search("saved as (.*) instead", told)[1]).n_features_in_ == 9
    )
    assert not Path("out").exists() or Path("out/m").read_text() == "theirs"


def test_the_longest_name_can_be_written(cli, orders):
    cli("fit", "orders.csv", "-o", "m" * 255, *MIXTURE)
    assert db.load("m" * 255).n_features_in_ == 9
