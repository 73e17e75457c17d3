"""The ways people write numbers and dates, read from whole columns of stripped text."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

DATE_DTYPE = "datetime64[us]"

_HEAD = 1000
_SPACES = " \u00a0\u202f\u2009"
_CURRENCY = f"[{_SPACES}]*[$€£¥₹][{_SPACES}]*"


def _number_pattern(decimal: str) -> str:
    group = f"[{',' if decimal == '.' else '.'}'’{_SPACES}]"
    # The last alternative is the Indian grouping, 12,34,567.
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    number = rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"
    # Arrow converts no other script's digits.
    return number.replace(r"\d", "[0-9]")


_NUMBER = {
    mark: f"(?:{_number_pattern(mark)}|[+-]?(?:inf|Inf|INF)(?:inity|INITY)?)" for mark in ".,"
}
_PERCENT = f"[{_SPACES}]*%"

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_TIME = r"(?:(?:T|,? +)\d\d?:\d\d.*)?"
_YEAR_FIRST = r"[12]\d{3}[-/.]\d\d?[-/.]\d\d?"
# A dotted date with a short year needs all six digits, or version 1.2.10 would be one.
_YEAR_LAST = r"\d\d?[-/]\d\d?[-/](?:[12]\d)?\d\d|\d\d?\. ?\d\d?\. ?[12]\d{3}|\d\d\.\d\d\.\d\d"
_NAMED = rf"(?:[a-z]{{3,9}},? )?(?:{_DAY}[- /]?{_MONTH}|{_MONTH}[- /]{_DAY}),?[- /]?(?:\d\d){{1,2}}"
_DATE = rf"(?i:(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED}){_TIME})"
_DAY_MONTH_YEAR = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d+)"


def _bare(text: pd.Series) -> pd.Series:
    """Drop currency signs, and respell the typographer's and the accountant's minus."""
    if not text.str.contains("[−$€£¥₹(]").any():
        return text
    text = text.str.replace(_CURRENCY, "", regex=True).str.replace("−", "-")
    return text.str.replace(r"^\((.*)\)$", r"-\1", regex=True)


def _fits(bare: pd.Series, decimal: str) -> pd.Series:
    return bare.str.fullmatch(f"{_NUMBER[decimal]}(?:{_PERCENT})?")


def looks_like_number(text: pd.Series) -> pd.Series:
    """Mark the cells that are numbers under either decimal mark."""
    return _bare(text).str.fullmatch(f"(?:{_NUMBER['.']}|{_NUMBER[',']})(?:{_PERCENT})?")


def looks_like_date(text: pd.Series) -> pd.Series:
    """Mark the cells that have the form of a date, with or without a time."""
    return text.str.fullmatch(_DATE)


def decimal_mark(text: pd.Series) -> str | None:
    """Return the decimal mark that the cells prove, as 0,5 does and 1,234 does not."""
    for part in (text.iloc[:_HEAD], text.iloc[_HEAD:]):
        bare = _bare(part[_has(part, ".") | _has(part, ",")].str.strip())
        point, comma = _fits(bare, "."), _fits(bare, ",")
        if (point != comma).any():
            return "." if point.sum() >= comma.sum() else ","
    return None


def _has(text: pd.Series, mark: str) -> pd.Series:
    return text.str.contains(mark, regex=False)


def needs_decimal_mark(text: pd.Series, mark: str) -> pd.Series:
    """Mark the numbers that contain `mark`, and so depend on what it means."""
    found = _has(text, mark)
    return found & looks_like_number(text) if found.any() else found


def plain_numbers(text: pd.Series) -> np.ndarray | None:
    """Convert cells that are all spelled as a program would, or return None."""
    cells = pa.array(text)
    try:
        # A failing cast is slow, so a few cells go first.
        pc.cast(cells[:_HEAD], pa.float64())
        return np.array(pc.cast(cells, pa.float64()), dtype=np.float64)
    except pa.ArrowInvalid:
        return None


def read_numbers(text: pd.Series, decimal: str) -> np.ndarray:
    """Convert cells to float64, with NaN for those that are no number under `decimal`."""
    bare = _bare(text)
    bare = bare.where(_fits(bare, decimal))
    scale = np.where(_has(bare, "%"), 100.0, 1.0)
    noise = f"[{',' if decimal == '.' else '.'}'’%{_SPACES}]"
    digits = bare.str.replace(noise, "", regex=True).str.replace(",", ".")
    return np.array(pc.cast(pa.array(digits), pa.float64()), dtype=np.float64) / scale


def _year_last(text: pd.Series) -> pd.Series:
    return text.str.fullmatch(f"(?:{_YEAR_LAST}){_TIME}")


def day_comes_first(text: pd.Series) -> bool | None:
    """Return the order of day and month that the cells prove, as 31/01/2024 does."""
    dates = text[_year_last(text)]
    day = dates.str.match(r"(?:1[3-9]|[23]\d)\D").sum()
    month = dates.str.match(r"\d\d?\D ?(?:1[3-9]|[23]\d)\D").sum()
    if day or month:
        return bool(day >= month)
    # No country writes the month first with dots.
    return True if dates.str.match(r"\d\d?\.").any() else None


def needs_day_order(text: pd.Series) -> pd.Series:
    """Mark the dates that change when day and month trade places."""
    first, second = (
        text.str.replace(r"^0?(\d\d?)\D ?0?(\d\d?).*", group, regex=True)
        for group in (r"\1", r"\2")
    )
    return _year_last(text) & (first != second)


def read_dates(text: pd.Series, day_first: bool) -> np.ndarray:
    """Convert cells to UTC times without a zone, with NaT for those that are no date."""
    codes, distinct = pd.factorize(text.where(looks_like_date(text)), use_na_sentinel=False)
    iso = pd.Series(distinct, dtype="str")
    swapped = iso.str.replace(
        _DAY_MONTH_YEAR, r"\3-\2-\1" if day_first else r"\3-\1-\2", regex=True
    )
    # Short years turn at 69, as in POSIX.
    swapped = swapped.str.replace(r"^(69|[7-9]\d)-", r"19\1-", regex=True)
    swapped = swapped.str.replace(r"^(\d\d)-", r"20\1-", regex=True)
    iso = iso.mask(_year_last(iso), swapped)
    dates = _to_dates(iso, "ISO8601")
    # The general parser is slow, and would take 2024-13-01 for the 13th of January.
    rest = np.isnat(dates) & iso.notna() & ~iso.str.match(r"\d{4}\D(?:1[3-9]|[2-9]\d)")
    dates[rest] = _to_dates(iso[rest], "mixed")
    return dates[codes]


def _to_dates(text: pd.Series, form: str) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(text, format=form, utc=True, errors="coerce")
    return dates.dt.tz_localize(None).to_numpy(DATE_DTYPE, copy=True)
