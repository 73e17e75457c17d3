import bz2
import contextlib
import gzip
import io
import lzma
import os
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deepbelief.data.tables import ReadOptions, read_table

CLEAN = """\
day,site,temp,load
2024-01-02,Zürich,21.5,1040
2024-01-15,Oslo,-3.25,12500
2024-02-03,,,676
2024-03-28,Oslo,0.125,88
"""
EXPECTED = pd.DataFrame(
    {
        "day": pd.to_datetime(["2024-01-02", "2024-01-15", "2024-02-03", "2024-03-28"]),
        "site": ["Zürich", "Oslo", None, "Oslo"],
        "temp": [21.5, -3.25, np.nan, 0.125],
        "load": [1040.0, 12500, 676, 88],
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
DATE = r"(\d{4})-(\d\d)-(\d\d)"
VARIATIONS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,,", ",NA,NA,").replace(",", "   "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1040", "1.040").replace("12500", "12.500"),
    "thousands commas": CLEAN.replace("1040", '"1,040"'),
    "declared separator": "sep=;\n" + GERMAN,
    "stray spaces": CLEAN.replace(",", " , "),
    "spaces around quotes": CLEAN.replace("Oslo", ' "Oslo" '),
    "titles": "Plant report, week 3\nExported,2024-04-01\n\n" + CLEAN,
    "padded titles": "Plant report,,,\nExported,2024-04-01,,\n,,,\n" + CLEAN,
    "ruled header": CLEAN.replace("load\n", "load\n---,---,---,---\n"),
    "empty rows": CLEAN.replace("\n", "\n\n  \n") + ",,,\n\n,,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on data": re.sub(r"(\d)\n", r"\1,\n", CLEAN),
    "day first": re.sub(DATE, r"\3/\2/\1", CLEAN),
    "month first": re.sub(DATE, r"\2/\3/\1", CLEAN),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, ReadOptions(**options))

    return read


def saved(frame, suffix, **options):
    buffer = io.BytesIO()
    (frame.to_excel if suffix == "xlsx" else frame.to_parquet)(buffer, index=False, **options)
    return buffer.getvalue()


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("table.csv", content)
    return buffer.getvalue()


FORMATS = {
    "table.csv.gz": gzip.compress(CLEAN.encode()),
    "table.csv.bz2": bz2.compress(CLEAN.encode()),
    "table.CSV.XZ": lzma.compress(CLEAN.encode()),
    "table.zip": zipped(CLEAN),
    "table.xlsx": saved(EXPECTED, "xlsx", startrow=2, startcol=1),
    "table.parquet": saved(EXPECTED, "parquet"),
}


@pytest.mark.parametrize("variation", VARIATIONS)
def test_variations_read_like_the_clean_file(read, variation):
    frame = read(VARIATIONS[variation])
    pd.testing.assert_frame_equal(frame, EXPECTED)
    assert frame.attrs["header"] is True


@pytest.mark.parametrize("name", FORMATS)
def test_formats_read_like_the_clean_file(read, name):
    pd.testing.assert_frame_equal(read(FORMATS[name], name), EXPECTED)


@pytest.mark.parametrize("name", FORMATS)
def test_truncated_files_are_refused(read, name):
    with pytest.raises(ValueError, match="export or copy it again"):
        read(FORMATS[name][:-30], name)


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode()), "ascii"))
    pd.testing.assert_frame_equal(read_table("-"), EXPECTED)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_other_encodings_must_be_named(read, encoding):
    with pytest.raises(ValueError, match="name its encoding"):
        read(CLEAN.encode(encoding))
    pd.testing.assert_frame_equal(read(CLEAN.encode(encoding), encoding=encoding), EXPECTED)


@pytest.mark.parametrize(
    ("text", "first_row"),
    [
        ("0,tcp,1.5\n3,udp,2\n", [0, "tcp", 1.5]),
        ("1,5;2,5\n3,5;4,5\n", [1.5, 2.5]),
        ("  1e-1  2\n 3 \t4\n5 6\n", [0.1, 2]),
        ("red,big\nred,small\nblue,big\n", ["red", "big"]),
        ("4,2,9\n", [4, 2, 9]),
    ],
)
def test_headerless_tables_keep_their_first_row(read, text, first_row):
    frame = read(text)
    assert frame.attrs["header"] is False
    assert list(frame) == ["1", "2", "3"][: len(first_row)]
    assert frame.iloc[0].tolist() == first_row


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (",a\n0,5\n1,6\n", ["1", "a"]),
        (",a\n0,x\n1,y\n", ["1", "a"]),
        ("city\nNew York\nSan Jose\n", ["city"]),
        ("when\n2024-01-31 10:00\n2024-02-01 10:00\n", ["when"]),
        ("colour,size\nred,big\nblue,big\n", ["colour", "size"]),
        ("tags,n\na;b,1\nc;d,2\n", ["tags", "n"]),
        ("a,b,c\n,,1\n1,2,3\n4,5,6\n", ["a", "b", "c"]),
    ],
)
def test_headers_are_found(read, text, names):
    frame = read(text)
    assert list(frame) == names
    assert len(frame) == text.count("\n") - 1


def test_the_header_option_settles_numbered_columns(read):
    text = "400,410,420\n0.3,0.1,0.2\n0.5,0.9,0.1\n"
    with pytest.raises(ValueError, match="column names or data"):
        read(text)
    assert list(read(text, header=True)) == ["400", "410", "420"]
    assert len(read(text, header=False)) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of data"),
        ("a,b\n", "no rows of data"),
        ("a,b\n1,2\n\n3\n4,5\n", "Line 4 has 1 cell where the table has 2"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 has 3 cells"),
        ("a,b\n1,2,3\n4,5,6\n", "Line 2 has 3 cells"),
        ("x\n1,5\n2,5\n3,5\n", "ReadOptions(separator="),
        ("country,2000,2015\nfr,1.5,7\nde,2,9\n", "could be column names or data"),
        ("a,b,A \n1,2,3\n", "Two columns are named 'A'"),
        ('a,b\n1,"x\n2,y\n3,z\n', "stray quote in line 2"),
        ("Title\n\na,b\n1,2\n3,x\n5,6\n", "Column 'b' has 'x' in line 5"),
        ("a,b\nkg,m\n1,2\n3,4\n", "'kg' in line 2"),
        ("a;b\n1.040;2\n676;3\n", "ReadOptions(decimal="),
        ('a,b\n"1,040",2\n', "ReadOptions(decimal="),
        ("a,b\n01/02/2024,1\n", "ReadOptions(day_first="),
        ("site,n\nOslo,1\nBern,2\nTotal,3\n", "totals in line 4"),
    ],
)
def test_mistakes_are_named(read, text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(text)


def test_one_column_settles_the_dates_of_another(read):
    assert read("a,b\n01/02/2024,31/01/2024\n")["a"][0] == pd.Timestamp("2024-02-01")


def test_kinds_only_and_raw(read):
    text = "ID,Grade ,note,note,x\n 007,1,1,a,2\nNA,2,oops,b,3\n,4+,3,c,4\n"
    frame = read(
        text, kinds={"grade": "category", "gone": "date"}, only=["GRADE", "x", "id"], raw=["id"]
    )
    assert frame.to_dict("list") == {
        "ID": [" 007", "NA", ""],
        "Grade": ["1", "2", "4+"],
        "note": ["1", "oops", "3"],
        "note (4)": ["a", "b", "c"],
        "x": [2, 3, 4],
    }


def test_parquet_keeps_identifiers_exact(read):
    frame = pd.DataFrame({"id": pd.array([2**60 + 1, None]), "blob": [b"\xff", b"a"]})
    result = read(saved(frame, "parquet"), "t.parquet", raw=["id"])
    assert result.to_dict("list") == {"id": [str(2**60 + 1), ""], "blob": ["\\xff", "a"]}


def test_sheets(read):
    def workbook(**sheets):
        buffer = io.BytesIO()
        with pd.ExcelWriter(buffer) as writer:
            for name, frame in sheets.items():
                frame.to_excel(writer, sheet_name=name, index=False)
        return buffer.getvalue()

    covered = workbook(Cover=pd.DataFrame({"Report": ["week 3"]}), Data=EXPECTED)
    pd.testing.assert_frame_equal(read(covered, "t.xlsx"), EXPECTED)
    two = workbook(Old=EXPECTED[:2], New=EXPECTED)
    assert [len(read(two, "t.xlsx", sheet=sheet)) for sheet in ("old", 2)] == [2, 4]
    for sheet in (None, "Other"):
        with pytest.raises(ValueError, match=r"\['Old', 'New'\]"):
            read(two, "t.xlsx", sheet=sheet)


def test_long_tables_keep_their_order(read):
    values = np.random.default_rng(0).integers(1000, size=(12_000, 20))
    np.testing.assert_array_equal(read("\n".join(",".join(map(str, r)) for r in values)), values)


AWKWARD = ["", " ", "1", "1,5", "1.234", "1e999", "-inf", "NA", "x", "Total", '"', "(", "5%", "\0"]
AWKWARD += ["31/02/2024", "2024-01-01 99:00", "1 Jan 0000", "1.1.2024 1:00 XYZ", "٣", "1 000"]
CELLS = st.sampled_from(AWKWARD) | st.text(max_size=3)
TABLES = st.builds(
    lambda rows, separator: "\n".join(map(separator.join, rows)).encode(),
    st.integers(1, 3).flatmap(lambda n: st.lists(st.lists(CELLS, min_size=n, max_size=n))),
    st.sampled_from(",;\t "),
)
OPTIONS = st.builds(
    ReadOptions,
    header=st.none() | st.booleans(),
    decimal=st.sampled_from([None, ".", ","]),
    kinds=st.dictionaries(st.sampled_from("12x"), st.sampled_from(["number", "date", "category"])),
)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(TABLES | st.binary(max_size=30), OPTIONS)
def test_any_content_gives_a_table_or_a_one_sentence_message(tmp_path_factory, content, options):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(content)
    try:
        frame = read_table(path, options)
    except ValueError as error:
        assert re.fullmatch(r".+(; | takes ).+\.", str(error))
    else:
        assert {str(dtype) for dtype in frame.dtypes} <= {
            "float64",
            "datetime64[us]",
            "timedelta64[us]",
            "str",
        }


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.sampled_from(list(FORMATS)), st.integers(0, 10_000), st.binary(min_size=1, max_size=4))
def test_damaged_files_raise_nothing_but_value_error(tmp_path_factory, name, at, noise):
    content = bytearray(FORMATS[name])
    at %= len(content)
    content[at : at + len(noise)] = noise
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(content)
    with contextlib.suppress(ValueError):
        read_table(path)


@pytest.mark.parametrize(
    ("name", "n_columns", "n_text", "header"),
    [
        ("tables/Concrete_Data.csv", 9, 0, True),
        ("tables/Concrete_Data.xls", 9, 0, True),
        ("tables/winequality-red.csv", 12, 0, True),
        ("tables/nsl_kdd_test.csv.gz", 43, 4, False),
        ("tennessee_eastman/d00_te.dat.gz", 52, 0, False),
    ],
)
def test_public_tables(name, n_columns, n_text, header):
    folder = os.environ.get("DEEPBELIEF_DATA")
    if not folder or not Path(folder, name).exists():
        pytest.skip("needs DEEPBELIEF_DATA")
    frame = read_table(Path(folder, name))
    assert (frame.shape[1], (frame.dtypes == "str").sum()) == (n_columns, n_text)
    assert frame.attrs["header"] is header
    assert frame.notna().all(axis=None)
