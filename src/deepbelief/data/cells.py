"""Turn a column of cells into numbers, dates or categories."""

import numbers
import re
import unicodedata
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types

from deepbelief.data import spellings

Kind = Literal["number", "category", "date"]

_MISSING = ["", "?", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "<na>", "\\n"]
_MISSING += ["#n/a", "#na", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?"]
# Gaps among numbers or dates, but possible names of categories.
_PLACEHOLDERS = ["none", "nil", "missing", "-", "--", "---", "–", "—", "."]
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)


def parse_column(
    column: pd.Series,
    kind: Kind | None = None,
    *,
    decimal: str | None = None,
    day_first: bool | None = None,
) -> pd.Series:
    """Read a column as numbers, dates or categories.

    Parameters
    ----------
    column : Series
        Text, mixed objects or typed values. Messages give its name, and count rows from 1
        unless its index is named "line" or "row".
    kind : {"number", "category", "date"}, optional
        By default a column is numbers or dates if at least half of its filled cells are.
        Booleans and pandas categoricals are categories.
    decimal : {".", ","}, optional
        The decimal mark. By default the one that the cells prove, else the point.
    day_first : bool, optional
        Whether 01/02/2024 is in February. By default what the cells prove.

    Returns
    -------
    Series
        float64, datetime64[us] in UTC without a zone, or stripped ``str``, with the same index
        and name. Missing cells are NaN or NaT.

    Raises
    ------
    ValueError
        If a cell is not of the column's kind, or can be read in two ways.
    """
    if kind not in (None, "number", "category", "date"):
        raise ValueError(f"{kind!r} is no kind of column; use 'number', 'category' or 'date'.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    if isinstance(column.dtype, pd.CategoricalDtype):
        kind, column = kind or "category", column.astype(object)
    elif column.dtype == object:
        column = column.infer_objects()
    values = _typed_values(column, kind)
    if values is None:
        values = _read_text(column, kind, decimal, day_first)
    return pd.Series(values, index=column.index, name=column.name, copy=False)


def category_key(values: pd.Series) -> pd.Series:
    """Return the text under which categories match.

    Letter case, stray spaces, a full stop at the end and the spelling of a number (1, 1.0, "1")
    make no difference.

    Parameters
    ----------
    values : Series
        Of any dtype.

    Returns
    -------
    Series of str
        With the same index and name. Missing values stay missing.
    """
    # Objects become text first, because True and 1 have the same hash.
    codes, distinct = pd.factorize(values.astype("str") if values.dtype == object else values)
    keys = pd.array([_key(text) for text in distinct.astype("str")], dtype="str")
    return pd.Series(keys.take(codes, allow_fill=True), index=values.index, name=values.name)


def commonest_spellings(text: pd.Series) -> pd.Series:
    """Return each category's commonest spelling, indexed by its key, in the order of the keys."""
    counts = text.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    keys = category_key(counts.index.to_series()).drop_duplicates().sort_values()
    return pd.Series(keys.index, index=keys.array)


def kind_of(dtype: np.dtype) -> Kind:
    """Return the kind of a column that ``parse_column`` gave in this dtype."""
    return "number" if dtype.kind == "f" else "date" if dtype.kind == "M" else "category"


def name_key(name: object) -> str:
    """Return the text under which names match, whatever their letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFC", str(name)).casefold().split())


def _key(text: str) -> str:
    key = name_key(unicodedata.normalize("NFKC", text).rstrip("\0"))
    if not _PLAIN_NUMBER.fullmatch(key):
        return key.removesuffix(".") or key
    if key.isdigit():
        # Long codes would collide as floats.
        return key.lstrip("0") or "0"
    number = float(key)
    if number.is_integer() and abs(number) < 1e21:
        return str(int(number))
    return repr(number) if np.isfinite(number) else key


def filled_text(column: pd.Series) -> pd.Series:
    """Return the cells as stripped text, with NaN for the usual markers of a missing value."""
    text = column.astype("str").str.strip()
    return _without(text, _MISSING)


def without_placeholders(text: pd.Series) -> pd.Series:
    """Empty the cells, such as "-" and "none", that stand for a gap among numbers or dates."""
    return _without(text, _PLACEHOLDERS)


def _without(text: pd.Series, markers: list[str]) -> pd.Series:
    found = text.str.lower().isin(markers)
    return text.mask(found) if found.any() else text


def _typed_values(column: pd.Series, kind: Kind | None) -> np.ndarray | None:
    if types.is_complex_dtype(column):
        raise ValueError(f"Column {column.name!r} holds complex numbers; give real ones.")
    if types.is_datetime64_any_dtype(column) and kind in (None, "date"):
        dates = pd.to_datetime(column, utc=True, cache=False).dt.tz_localize(None)
        return dates.to_numpy(spellings.DATE_DTYPE)
    if column.dtype.kind == "m" and kind in (None, "number"):
        return column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
    if types.is_bool_dtype(column) and kind is None:
        return None
    if types.is_numeric_dtype(column) and kind in (None, "number"):
        return column.to_numpy(np.float64, na_value=np.nan)
    return None


def _read_text(
    column: pd.Series, kind: Kind | None, decimal: str | None, day_first: bool | None
) -> np.ndarray | pd.api.extensions.ExtensionArray:
    maybe_plain = kind in (None, "number") and decimal != ","
    is_text = isinstance(column.dtype, pd.StringDtype)
    if maybe_plain and is_text and (plain := spellings.plain_numbers(column)) is not None:
        return plain
    text = filled_text(column)
    if kind == "category":
        if types.is_float_dtype(column):
            text = text.str.removesuffix(".0")
        return text.array
    cells = without_placeholders(text)
    if kind is None and cells.isna().all() and text.notna().any():
        return text.array
    if maybe_plain and (plain := spellings.plain_numbers(cells)) is not None:
        return plain
    advice = "correct or empty that cell"
    if kind is None:
        kind = _likely_kind(cells)
        advice += ", or declare the column a category (--category)"
    if kind == "category":
        return text.array
    values = _numbers(column, cells, decimal) if kind == "number" else _dates(cells, day_first)
    odd = cells.notna() & pd.isna(values)
    if odd.any():
        raise ValueError(f"{describe_cell(cells, odd)}, which is not a {kind}; {advice}.")
    return values


def _likely_kind(cells: pd.Series) -> Kind:
    counts = cells.value_counts(sort=False)
    distinct, weights = counts.index.to_series(), counts.to_numpy()
    if 2 * weights[spellings.looks_like_number(distinct)].sum() >= weights.sum():
        return "number"
    if 2 * weights[spellings.looks_like_date(distinct)].sum() >= weights.sum():
        return "date"
    return "category"


def _numbers(column: pd.Series, cells: pd.Series, decimal: str | None) -> np.ndarray:
    # Real numbers among text are right as they are, whatever the text's decimal mark.
    real = np.zeros(len(cells), dtype=bool)
    if column.dtype == object:
        real[:] = [isinstance(cell, numbers.Number) for cell in column]
    text = cells.mask(real)
    decimal = decimal or spellings.decimal_mark(text)
    if decimal is None:
        refuse_unsettled_mark(text, ",")
    values = spellings.read_numbers(text, decimal or ".")
    values[real] = spellings.read_numbers(cells[real], ".")
    lower = cells.str.lower()
    values[lower == "true"], values[lower == "false"] = 1.0, 0.0
    return values


def refuse_unsettled_mark(text: pd.Series, mark: str) -> None:
    """Raise ValueError if a number contains `mark`, whose meaning nothing has settled."""
    unclear = spellings.needs_decimal_mark(text, mark)
    if unclear.any():
        raise ValueError(
            f"{describe_cell(text, unclear)}, where '{mark}' may mark decimals or thousands; "
            "give the decimal mark with --decimal."
        )


def _dates(cells: pd.Series, day_first: bool | None) -> np.ndarray:
    if day_first is None:
        day_first = spellings.day_comes_first(cells)
    if day_first is None and (unclear := spellings.needs_day_order(cells)).any():
        raise ValueError(
            f"{describe_cell(cells, unclear)}, which may start with the day or the month; "
            "say which with --day-first or --month-first."
        )
    return spellings.read_dates(cells, bool(day_first))


def describe_cell(cells: pd.Series, marked: pd.Series) -> str:
    """Name the column, value and place of the first marked cell, to start a message."""
    first = int(np.argmax(marked))
    unit = cells.index.name
    place = f"{unit} {cells.index[first]}" if unit in ("line", "row") else f"row {first + 1}"
    value = cells.iloc[first]
    shown = value if len(value) <= 40 else value[:40] + "…"
    return f"Column {cells.name!r} has {shown!r} in {place}"
