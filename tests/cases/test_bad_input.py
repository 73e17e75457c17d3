"""Mistakes that another library notices first must still raise ``InputError``."""

import os
import sys
from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet

from deepbelief.coding import targets
from deepbelief.coding.schema.columns import Columns
from deepbelief.coding.schema.containers import n_rows
from deepbelief.data.sources import ReadOptions, load_data
from deepbelief.data.tables import body
from deepbelief.data.targets import as_targets
from deepbelief.messages import InputError


@pytest.mark.parametrize(
    ("options", "message"),
    [({"encoding": "undefined"}, "no text encoding"), ({"separator": "\0"}, "one character")],
)
def test_options_that_python_or_arrow_refuse(tmp_path, options, message):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match=message):
        load_data(tmp_path / "t.csv", options=ReadOptions(**options))


def test_a_row_too_long_for_arrow(tmp_path, monkeypatch):
    monkeypatch.setattr(body, "_LARGEST_BLOCK", 2**20)
    lines = ("x" * 999 + "\n") * 3000
    (tmp_path / "t.csv").write_text("a,b\n" + "1,x\n" * 200 + f'2,"{lines}"\n')
    with pytest.raises(InputError, match="has a row of over 1 MiB"):
        load_data(tmp_path / "t.csv")


def test_a_month_that_matches_only_by_case_folding_is_read():
    columns, _ = Columns.learn(pd.DataFrame({"month": ["ſep 2023", "Oct 2024"]}))
    assert columns.kinds == ["date"]


@pytest.mark.parametrize("notes", ["{", "[1]", '{"index_columns": [{}]}'])
def test_damaged_pandas_metadata_in_parquet(tmp_path, notes):
    parquet.write_table(pa.table({"a": [1]}, metadata={"pandas": notes}), tmp_path / "t.parquet")
    with pytest.raises(InputError, match="is damaged"):
        load_data(tmp_path / "t.parquet")


def test_an_unknown_time_zone_in_parquet(tmp_path):
    times = pa.array([0], pa.timestamp("us", "Mars/Olympus"))
    parquet.write_table(pa.table({"at": times}), tmp_path / "t.parquet")
    with pytest.raises(InputError, match="unknown time zone 'Mars/Olympus'"):
        load_data(tmp_path / "t.parquet")


def test_the_last_row_may_hold_a_time_that_its_zone_puts_past_9999(tmp_path):
    times = pa.array(np.array(["2024-01-01", "2024-01-02", "9999-12-31T23:59"], "M8[us]"))
    table = pa.table({"until": times.cast(pa.timestamp("us", "Europe/Paris")), "n": [1, 2, 3]})
    parquet.write_table(table, tmp_path / "t.parquet")
    assert load_data(tmp_path / "t.parquet").X.shape == (3, 2)


def test_a_duration_in_a_workbook_that_python_cannot_hold(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["span", "n"])
    book.active.append([timedelta(1), 1])
    book.active["A2"] = 1e12  # The cell keeps its format.
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="is damaged"):
        load_data(tmp_path / "t.xlsx")


@pytest.mark.parametrize("y", [np.zeros((3, 0)), np.zeros(3, "i4,f4")])
def test_stored_labels_that_are_empty_or_records(y):
    with pytest.raises(InputError, match="store numbers or text"):
        as_targets(y)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
def test_image_names_that_are_not_utf8_are_escaped(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    Image.new("L", (2, 2)).save(folder / "a.png")
    images = load_data(tmp_path)
    assert images.names == [r"caf\xe9/a.png"]
    assert as_targets(images.y)["target"].tolist() == [r"caf\xe9"]


def test_ragged_targets_and_weights_in_words():
    ragged = ([1], [1, 2])
    with pytest.raises(InputError, match="inhomogeneous"):
        targets.present(ragged, n_rows(ragged), "a model")
    with pytest.raises(InputError, match="could not convert"):
        targets.weights(["a", "b"], 2)


@pytest.mark.parametrize("cells", [[[1], ["a"]], [[1], 2], [np.ones((2, 2))] * 2])
def test_a_column_of_lists_that_arrow_refuses(cells):
    with pytest.raises(InputError, match="Column 'e' has cells of unlike types"):
        Columns.learn(pd.DataFrame({"e": pd.Series(cells, dtype=object)}))
