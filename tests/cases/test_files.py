"""Files as other programs save them."""

import gzip
import re
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from pyarrow import parquet

import deepbelief as db
from deepbelief.coding.schema import limits
from deepbelief.data.sources import ReadOptions, load_data


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(text, **options):
    Path("t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return load_data("t.csv", options=ReadOptions(**options)).X


def test_a_model_knows_how_its_own_file_was_spelled():
    rows = "".join(f"{1 + i % 4}.{100 + i},5\t{i % 28 + 1:02}/03/2024\t{i} g\n" for i in range(60))
    model = db.RBM(2, n_epochs=1, random_state=0).fit(table("w\tday\tload\n" + rows))
    wanted = model.transform([[4500.0, "2024-03-04", 20], [2000.0, "2024-03-04", 20]])
    for text in ("w\tday\tload\n4.500\t2024-03-04\t20000 mg\n2.000\t2024-03-04\t20000 mg\n",
                 "w\tday\tload\n4.500\t2024-03-04\t20\n2000\t2024-03-04\t20\n"):  # fmt: skip
        assert_array_equal(model.transform(table(text)), wanted)
    Path("new.csv").write_text("w;day;load\n4.500;04/03/2024;20\n2.000;04/03/2024;20\n")
    assert_array_equal(
        model.transform(load_data("new.csv", options=ReadOptions.like(model)).X), wanted
    )
    converted = table("w\tday\tload\n4500\t2024-03-04\t0.02 kg\n2000\t2024-03-04\t0.02 kg\n")
    assert_array_equal(model.transform(converted.assign(load=1000 * converted["load"])), wanted)
    with pytest.raises(ValueError, match="read the file again"):
        model.transform(table("w\tday\tload\n4.000\t2024-03-04\t20\n4\t2024-03-04\t20\n"))


@pytest.mark.parametrize(
    ("text", "gaps"),
    [
        ("a,b\n70,180\n,\n55,160\n", [0, 1, 0]),
        ("a,b\n,\n70,180\n\n  \n55,160\n,\n\n,\n", [1, 0, 0]),
        ("a,b\n70,180\nNA,NA\n", [0, 1]),
        ("a,b\n,-\n70,180\n-,-\n55,160\n", [0, 1, 0]),
        ('a\n70\n""\n\n \n55\n', [0, 1, 0]),
    ],
)
def test_a_row_of_empty_cells_is_a_row(text, gaps):
    assert table(text).isna().all(axis=1).tolist() == gaps


def test_a_second_header_is_refused_by_name():
    answers = "No,Yes,Rare\nYes,No,Well\nNo,No,Rare\nYes,Yes,Well\n" * 3
    for second in ("Response,Response,Response\n", "Q1,Q2,Q3\n"):
        with pytest.raises(ValueError, match=r"line 2 .* second header"):
            table("smoke,cycle,steak\n" + second + answers)
    assert len(table("smoke,cycle,steak\nQ1,Q2,Q3\n" + answers, header=True)) == 13
    assert len(table("smoke,cycle,steak\nQ1,Q2,Q3\n" + answers, categories=["q1"])) == 13
    assert len(table("smoke,cycle,steak\nNo,Yes,Blue\n" + answers)) == 13
    with pytest.raises(ValueError, match="header comes again in line 14"):
        table(("smoke,cycle,steak\n" + answers) * 2)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
def test_a_byte_order_mark_names_the_encoding(encoding):
    text = "\ufeffsite\tload\r\nKöln\t1.5\r\n北京\t2.5\r\n".encode(encoding)
    for options in ({}, {"encoding": "cp1252"}):
        assert table(text, **options).to_dict("list") == {
            "site": ["Köln", "北京"],
            "load": [1.5, 2.5],
        }


@pytest.mark.parametrize("untidy", ["", "  \n"])
def test_text_is_read_as_it_was_written(untidy):
    cells = ['x, "y" z', 'two\nlines, "and" , more', "word " * 40_000 + "end", '5" nail']
    quoted = ['"' + cell.replace('"', '""') + '"' for cell in cells[:3]] + cells[3:]
    rows = "".join(f"{i},{cell}\n{untidy}" for i, cell in enumerate(quoted))
    assert table("n,note\n" + rows)["note"].tolist() == cells


@pytest.mark.parametrize(
    ("late", "wanted"),
    [("02139", "02139"), (str(10**17 + 1), str(10**17 + 1)), ('"1,234.5"', 1234.5), (" - ", None)],
)
def test_a_cell_far_down_the_file_counts_as_the_first_does(late, wanted):
    first = ["94110"] * 300 if late == "02139" else [str(7 ** (i % 6)) for i in range(300)]
    found = table("a,b\n" + "".join(f"{cell},0.5\n" for cell in [*first, late]))["a"].iloc[-1]
    assert pd.isna(found) if wanted is None else found == wanted


def test_mistakes_far_down_the_file_are_named_by_line():
    start = "Title\n\na;b;c\n" + '1;2;"x\ny"\n' * 200
    for late, message in [
        ("1;z;x", "'z' in line 404"),
        ("1.234;2;x", "'1.234' in line 404"),
        ('1;2;"x\n3;4;y', "quote in line 404"),
        ('1;2;"Big" one', "quote in line 404"),
    ]:
        with pytest.raises(ValueError, match=message):
            table(start + late)
    for late in ('1,"Big" one\n', '1,"Big one\n'):
        with pytest.raises(ValueError, match="quote in line 300002"):
            table("a,b\n" + "1,x\n" * 300_000 + late)
    assert table("a,b\n" + "1,x\n" * 300_000 + '1,"y,\nz"')["b"].iloc[-1] == "y,\nz"
    with pytest.raises(ValueError, match="name its encoding"):
        table(start.encode() + b"1;2;x\n" * 9000 + b"1;2;K\xf6ln\n")


def test_declared_gaps():
    frame = table(
        "a,b,c,d\n-200,?!,9999-12-31,1\n-200.0,x,2024-01-01,2\n3.5,y,31/12/9999,?!\n",
        missing=[-200, "?!", "9999-12-31"],
    )
    assert frame.isna().to_numpy().tolist() == [[1, 1, 1, 0], [1, 0, 0, 0], [0, 0, 1, 1]]


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def test_formulas_that_were_never_computed_are_refused():
    workbook(["a", "double"], [2, "=A2*2"], [3, "=A3*2"]).save("b.xlsx")
    with zipfile.ZipFile("b.xlsx") as source:
        for name, values in (("zeros.xlsx", [b"0", b"0"]), ("computed.xlsx", [b"4", b"6"])):
            with zipfile.ZipFile(name, "w") as target:
                for member in source.namelist():
                    content = source.read(member)
                    for value in values:
                        content = re.sub(rb"<v ?/>|<v></v>", b"<v>%s</v>" % value, content, count=1)
                    target.writestr(member, content)
    for name in ("b.xlsx", "zeros.xlsx"):
        with pytest.raises(ValueError, match="row 2 of column 'double' was never computed"):
            load_data(name)
    assert load_data("computed.xlsx").X["double"].tolist() == [4, 6]
    assert load_data("b.xlsx", options=ReadOptions(only=["a"])).X["a"].tolist() == [2, 3]


def test_a_workbooks_blank_lines_are_skipped_and_its_rows_of_gaps_are_not():
    workbook(["a", "b"], [1, 2], [], [3, 4]).save("blank.xlsx")
    pd.DataFrame({"a": [1, None, 3], "b": [2, None, 4]}).to_excel(
        "gaps.xlsx", index=False, engine="openpyxl"
    )
    assert [len(load_data(name).X) for name in ("blank.xlsx", "gaps.xlsx")] == [2, 3]


def test_a_workbook_needs_no_openpyxl_and_a_damaged_one_shows_the_cause(monkeypatch):
    workbook(["a", "b"], [1, 2]).save("b.xlsx")
    monkeypatch.setattr(openpyxl, "__version__", "3.1.0")
    assert load_data("b.xlsx").X.shape == (1, 2)
    Path("b.xlsx").write_text("a,b")
    with pytest.raises(ValueError, match=r"not an Excel workbook \(.*(?i:zip)"):
        load_data("b.xlsx")


def test_merged_cells_have_their_value_everywhere():
    book = workbook(["Week 3"], ["line", "load"], ["A", 1], [None, 2], ["B", 3], [None, None])
    for area in ("A1:B1", "A3:A4", "A5:A6", "B5:B6"):
        book.active.merge_cells(area)
    book.save("b.xlsx")
    assert load_data("b.xlsx").X.to_dict("list") == {"line": list("AABB"), "load": [1, 2, 3, 3]}


def test_a_hidden_sheet_is_read_only_when_it_is_named():
    book = workbook(["load"], [0.5], [1.5])
    lookup = book.create_sheet("lookup")
    lookup.sheet_state = "veryHidden"
    for row in [["code", "name"], [0, "a"], [1, "b"]]:
        lookup.append(row)
    book.save("b.xlsx")
    assert list(load_data("b.xlsx").X) == ["load"]
    assert list(load_data("b.xlsx", options=ReadOptions(sheet="lookup")).X) == ["code", "name"]


def test_parquet_as_spark_writes_it():
    ends = pa.array(np.array(["2024-01-01", "9999-12-31"], "M8[us]"))
    written = pa.table({"ends": ends, "e": [[0.1, 0.2], [0.3, 0.4]], "at": [{"x": 1}, {"x": 2}]})
    parquet.write_table(
        written, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert load_data("t.parquet").X.to_dict("list") == {
        "ends": ends.to_pylist(), "e[0]": [0.1, 0.3], "e[1]": [0.2, 0.4], "at.x": [1, 2]
    }  # fmt: skip


def test_parquet_as_pandas_writes_it():
    months = pd.period_range("2024-01", periods=3, freq="M")
    frame = pd.DataFrame({"month": months, "grade": pd.Categorical(["1", "2", "1"])})
    frame.rename_axis("n").to_parquet("t.parquet")
    found = load_data("t.parquet").X
    assert (
        list(found) == ["n", "month", "grade"] and (found["month"] == months.to_timestamp()).all()
    )
    assert db.RBM(2, n_epochs=1, random_state=0).fit(found).columns_.kinds == [
        "number",
        "date",
        "category",
    ]


def test_a_partitioned_folder_is_one_table():
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5], "zip": ["02139", "94110", None]})
    frame.to_parquet("parts", partition_cols=["zip"])
    Path("parts/_SUCCESS").touch()
    pd.testing.assert_frame_equal(load_data("parts").X, frame)
    frame[["zip"]].to_parquet("parts/other.parquet")
    with pytest.raises(ValueError, match="differ in the columns 'x', 'zip'"):
        load_data("parts")


def test_training_and_test_files_are_not_joined():
    Path("set").mkdir()
    for name, values in (("train", [1.5, 2.5]), ("test", [3.5])):
        pd.DataFrame({"x": values}).to_parquet(f"set/{name}.parquet")
    assert [len(load_data("set", part).X) for part in ("train", "test")] == [2, 1]


def png(width, height, depth=8, colour=2, rows=b""):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        map(chunk, (header, b"IDAT" + zlib.compress(rows), b"IEND"))
    )


LEVELS = np.arange(64).reshape(8, 8)


@pytest.mark.parametrize(
    "pixels",
    [
        (16 * LEVELS).astype("u2"),
        (LEVELS - 32).astype("i1"),
        (40 * LEVELS - 1000).astype("i2"),
        (LEVELS * 10**7 - 10**8).astype("i4"),
        (LEVELS * 6 * 10**7).astype("u4"),
        (LEVELS * 7.5 - 3).astype("f4"),
        np.dstack([LEVELS, 3 * LEVELS, 999 * LEVELS]).astype("u2"),
    ],
    ids=lambda pixels: f"{pixels.dtype}{pixels.shape}",
)
def test_no_grey_level_is_lost(pixels):
    tifffile.imwrite("a.tif", pixels)
    assert_array_equal(load_data("a.tif").X[0], pixels)
    if pixels.dtype == "u2":
        rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
        Path("a.png").write_bytes(png(8, 8, 16, 0 if pixels.ndim == 2 else 2, rows))
        assert_array_equal(load_data("a.png").X[0], pixels)


def test_photographs_are_refused_from_their_headers():
    for index in range(240):  # They hold no pixels, so decoding any would fail.
        Path(f"{index}.png").write_bytes(png(4000 + index, 3000))
    with pytest.raises(ValueError, match=r"limit is 1,024 MiB; resize them"):
        load_data(".")
    for side in (10_000, 50_000):
        Path("0.png").write_bytes(png(side, side))
        with pytest.raises(ValueError, match=r"pixels, and the limit is 80,000,000; resize"):
            load_data("0.png")


@pytest.fixture
def small_machine(monkeypatch):
    monkeypatch.setattr(limits, "memory_limit", lambda: 2**25)


def test_files_past_a_limit_are_refused(small_machine):
    rows = (b"1," * 99 + b"1\n") * 20_000
    Path("cells.csv").write_bytes(rows)
    Path("text.csv.gz").write_bytes(gzip.compress(b"x" * 999 + b"\n") * 40_000)
    Path("line.csv.gz").write_bytes(gzip.compress(b"x" * 2**20) * 4000)
    Path("wide.csv").write_text("1," * 300_000)
    np.savez_compressed("a.npz", X=np.zeros((1000, 2000)))
    parquet.write_table(pa.table({"a": np.zeros(10**6)}), "rows.parquet")
    book = workbook(["a", "b"], [1, 2])
    book.active["XFD900000"] = "stray"
    book.save("stray.xlsx")
    Path("many").mkdir()
    for index in range(40):
        Image.new("RGB", (300, 300)).save(f"many/{index}.png")
    for name, unit in [
        ("cells.csv", "cells"), ("text.csv.gz", "MiB"), ("line.csv.gz", "MiB"),
        ("wide.csv", "columns"),
        ("a.npz", "MiB"), ("rows.parquet", "rows"), ("stray.xlsx", "cells"), ("many", "MiB"),
    ]:  # fmt: skip
        with pytest.raises(ValueError, match=rf"{unit}, and the limit is [\d,]+( MiB)?; \w+"):
            load_data(name)
