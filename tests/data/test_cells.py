import datetime
import re

import numpy as np
import pandas as pd
import pytest

from deepbelief.coding.cells.categories import category_key
from deepbelief.coding.cells.spelling import Spelling
from deepbelief.coding.cells.table import Source, read_columns
from deepbelief.coding.cells.text import Settled, write
from deepbelief.coding.schema.containers import natural

NAN = np.nan


def read(cells, kind=None, **options):
    source = Source(pd.Series(cells, name="c"), kind and Spelling.declared(kind))
    return next(read_columns({0: source}, Settled(**options)))[1:]


def parse(cells, kind=None, **options):
    return natural(read(cells, kind, **options)[0])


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
        (["−3", "(2.5)", "$4", "-$5", "6 USD"], [-3, -2.5, 4, -5, 6]),
        (["50%", "7 %", "0.1"], [0.5, 0.07, 0.1]),
        (["1248 CC", "1197 CC", "998cc", "1.5 l"], [1248, 1197, 998, 1500]),
        (["1 year", "2 years", "6 months", "3 years"], [1, 2, 0.5, 3]),
        (["-5 °C", "21.5 °C"], [-5, 21.5]),
        (["0,1234567890123456789", "1,5E-03"], [0.1234567890123456789, 0.0015]),
        ([1.234, "1,5", None], [1.234, 1.5, NAN]),
        (["1,000"] * 2000 + ["0,5"], [1] * 2000 + [0.5]),
        (pd.array([1, None], dtype="Int8"), [1, NAN]),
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
        "2024-Jan-31",
        datetime.date(2024, 1, 31),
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


@pytest.mark.parametrize(
    "cells",
    [
        [True, False],
        pd.Categorical([1, 2]),
        ["1.2.10", "1.3.11"],
        ["3G", "4G"],
        ["1 ROOM", "2 ROOM", "3 ROOM"],
        ["2003-04", "2004-05"],
        [f"Jan-{day:02}" for day in range(1, 32)],
        ["Jan 01", "Feb 12"],
        ["2. Middle Atlantic"],
        ["12A", "3C", "4D"],
        ["2011-12", "2012-13"],
        ["02139", "94110"],
        [str(10**17 + 1)],
        [10**17 + 1],
    ],
)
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
        (["7", "1,234"], None, "ReadOptions(decimal=...)"),
        (["$5", "$6", "7 €"], None, "'7 €' in row 3, which is not a number of $"),
        (["15%", "20%", "15"], None, "'15' in row 3"),
        (["500", "700", "5k"], None, "'5k' in row 3"),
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


def test_category_keys():
    values = [1, 1.0, " 01", True, "TRUE", "Zu\u0308rich ", "ZÜRICH", "1.50"]
    expected = ["1", "1", "1", "true", "true", "zürich", "zürich", "1.5"]
    assert list(map(category_key, values)) == expected
    assert len({category_key(n) for n in (2**60, 2**60 + 1, -(2**60), -(2**60) - 1)}) == 4


@pytest.mark.parametrize(
    ("cell", "start"),
    [
        *((cell, "1960-04-01") for cell in ["1960-04", "04/1960", "Apr 1960", "April 1960"]),
        *((cell, "1960-04-01") for cell in ["1960M04", "1960Q2", "Q2 1960", pd.Period("1960-04")]),
        ("Apr-99", "1999-04-01"),
        ("2020-W53", "2020-12-28"),
        ("2021-W01", "2021-01-04"),
        ("9999-12-31", "9999-12-31"),
    ],
)
def test_periods_are_their_first_day(cell, start):
    assert parse([cell]).tolist() == [pd.Timestamp(start)]


def test_offsets_are_kept_and_plain_times_take_the_commonest():
    result = parse(
        ["2024-01-31T02:00+02:00", "2024-01-31 02:00+0200", "2024-01-31T00:00Z", "2024-01-31 02:00"]
    )
    assert result.astype(str).tolist() == ["2024-01-31 02:00:00+02:00"] * 4


@pytest.mark.parametrize(
    ("cells", "kind", "seconds"),
    [
        (["13:16", "1:16 pm", "13:16:30.5", "12 AM"], "time", [47760, 47760, 47790.5, 0]),
        (["13.16.00", "01.02.03"], "time", [47760, 3723]),
        ([datetime.time(1, 2, 3)], "time", [3723]),
        (["5h 25m", "19h", "45m", "1d 2h", "1h30"], "duration", [19500, 68400, 2700, 93600, 5400]),
        (["26:10:00", "-0:30:00", "1:30"], "duration", [94200, -1800, 5400]),
        (["59:30", "1:02:03", "9:58.2"], "duration", [3570, 3723, 598.2]),
        (
            ["1 days 02:00:00", "-1 days +23:00:00", "-1 day, 23:00:00"],
            "duration",
            [93600, -3600, -3600],
        ),
        (["PT1H30M", "P1DT0.5S"], "duration", [5400, 86400.5]),
        (pd.to_timedelta(["2min"]), "duration", [120]),
    ],
)
def test_times_and_durations(cells, kind, seconds):
    assert read(cells)[1].kind == kind
    assert parse(cells).dt.total_seconds().tolist() == seconds


@pytest.mark.parametrize(
    "cells",
    [
        ["$1,130.47", "-$656.50"],
        ["1.234,5 €", "7,0 €"],
        ["15%", "7.5%"],
        ["1 248 CC", "998 CC"],
        ["18/01/2024", "07/01/2024"],
        ["1/18/24 1:05 PM", "12/7/99 12:00 AM"],
        ["Monday, July 1st, 2024", "Friday, March 22nd, 2024"],
        ["31-Jan-24", "01-May-24"],
        ["2024-03-09T01:00:00.250+09:00"],
        ["2024-03-09T01:00:00Z"],
        ["1960-01"],
        ["2020-W53"],
        ["Q3 2021"],
        ["13.16.00", "01.57.00"],
        ["5h 25m", "30h 0m"],
        ["59:30", "62:03"],
        ["1 days 02:00:00"],
        ["PT1H30M"],
    ],
)
def test_what_was_read_is_written_as_it_was(cells):
    assert write(*read([*cells, None])).to_pylist() == [*cells, None]
