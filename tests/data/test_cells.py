import datetime
import re

import numpy as np
import pandas as pd
import pytest

from deepbelief.data.cells import category_key, parse_column

NAN = np.nan


def parse(cells, kind=None, **options):
    return parse_column(pd.Series(cells, name="c"), kind, **options)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([" 1 ", "2e3", "+.5", "-4."], [1, 2000, 0.5, -4]),
        (["1", "", "NA", "n/a", "?", "#N/A", "Null", "-", "None", None], [1] + [NAN] * 9),
        (["1.234"], [1.234]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1,234,567", "2,000", "12,34,567"], [1234567, 2000, 1234567]),
        (["1\u00a0234,5", "1 000", "2'000"], [1234.5, 1000, 2000]),
        (["−3", "(2.5)", "$4", "5 €", "50%"], [-3, -2.5, 4, 5, 0.5]),
        ([1.234, "1,5", None], [1.234, 1.5, NAN]),
        (["1,000"] * 2000 + ["0,5"], [1] * 2000 + [0.5]),
        (pd.array([1, None], dtype="Int8"), [1, NAN]),
        (pd.to_timedelta(["2min", None]), [120, NAN]),
    ],
)
def test_numbers(cells, expected):
    result = parse(cells)
    assert result.dtype == np.float64
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31",
        "2024/1/31",
        "31/01/2024",
        "1/31/24",
        "31.01.2024",
        "31-Jan-24",
        "31 January 2024",
        "Wed, Jan 31st, 2024",
        "1/31/2024 12:00 AM",
        "2024-01-31T02:00:00+02:00",
        datetime.date(2024, 1, 31),
        pd.Timestamp("2024-01-31 01:00", tz="Etc/GMT-1"),
    ],
)
def test_dates(cell):
    result = parse([cell, None])
    assert result.dtype == "datetime64[us]"
    assert result.tolist() == [pd.Timestamp("2024-01-31"), pd.NaT]


def test_categories_keep_words_that_numbers_would_lose():
    result = parse([" None", "Mild ", "-", "N/A", "Bad", "1"])
    assert result.dtype == "str"
    assert result.fillna("gap").tolist() == ["None", "Mild", "-", "gap", "Bad", "1"]


@pytest.mark.parametrize("cells", [[True, False], pd.Categorical([1, 2]), ["1.2.10", "1.3.11"]])
def test_lookalikes_are_categories(cells):
    assert parse(cells).dtype == "str"


def test_a_given_kind_is_obeyed():
    assert parse(["007", "4+"], "category").tolist() == ["007", "4+"]
    assert parse([1.0, 2.5], "category").tolist() == ["1", "2.5"]
    assert parse(["TRUE", "false"], "number").tolist() == [1, 0]
    assert parse([NAN], "date").dtype == "datetime64[us]"


@pytest.mark.parametrize(
    ("cells", "kind", "message"),
    [
        (["1", "2", "oops"], None, "'c' has 'oops' in row 3, which is not a number"),
        (["1.5", "2.5", "3,5"], None, "'3,5' in row 3"),
        (["a", "b"], "number", "'a' in row 1, which is not a number"),
        (["2024-01-31", "soon"], None, "'soon' in row 2, which is not a date"),
        (["2024-01-31", "2024-02-30"], None, "'2024-02-30' in row 2"),
        (["13/01/2024", "01/13/2024"], None, "'01/13/2024' in row 2"),
        (["7", "1,234"], None, "--decimal"),
        (["01/01/2024", "01/02/2024"], None, "row 2, which may start with the day or the month"),
    ],
)
def test_odd_and_ambiguous_cells_are_named(cells, kind, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        parse(cells, kind)


def test_options_settle_ambiguity():
    assert parse(["1,234"], decimal=",")[0] == 1.234
    assert parse(["1,234"], decimal=".")[0] == 1234
    assert parse(["1.234"], decimal=",")[0] == 1234
    assert parse(["01/02/2024"], day_first=True)[0].month == 2
    assert parse(["01/02/2024"], day_first=False)[0].month == 1


def test_index_and_name_are_kept():
    column = pd.Series(["1,5", "2", " 3"], index=[7, 7, 3], name="c")
    expected = pd.Series([1.5, 2, 3], index=[7, 7, 3], name="c")
    pd.testing.assert_series_equal(parse_column(column), expected)


def test_category_keys():
    values = pd.Series([1, 1.0, " 1", True, "TRUE", "Zu\u0308rich ", "ZÜRICH", "1.50", None])
    expected = ["1", "1", "1", "true", "true", "zürich", "zürich", "1.5", "gap"]
    assert category_key(values).fillna("gap").tolist() == expected
    assert category_key(pd.Series([2.0, NAN])).fillna("gap").tolist() == ["2", "gap"]
    assert category_key(pd.Series([str(2**60), str(2**60 + 1)])).nunique() == 2
