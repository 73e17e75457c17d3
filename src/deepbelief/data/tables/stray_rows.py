"""Rows that are no data: a second header, the header again, and totals."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from deepbelief.coding.cells.categories import Vocabulary, name_key
from deepbelief.data.formats import ReadOptions
from deepbelief.messages import InputError, either, listing

_TOTAL_LABELS = {"total", "totals", "grand total", "sum"}
_LEAST_ROWS, _ROWS_COMPARED = 5, 1000


def refuse_totals(frame: pd.DataFrame, place: Callable[[int], str]) -> None:
    # A date is no label, and pandas cannot give one that its zone puts past the year 9999.
    dated = [name for name, dtype in frame.dtypes.items() if dtype.kind == "M"]
    undated = frame.drop(columns=dated) if dated else frame
    labels = (name_key(cell).rstrip(":") for cell in undated.iloc[-1])
    if len(frame) < 3 or _TOTAL_LABELS.isdisjoint(labels):
        return
    numbers = frame.select_dtypes("number").astype(float)
    last = numbers.iloc[-1]
    if (np.isclose(numbers.iloc[:-1].sum(), last, rtol=1e-3) & (last != 0)).any():
        raise InputError(f"The table ends with totals in {place(len(frame) - 1)}; remove that row.")


def refuse_more_headers(
    frame: pd.DataFrame, place: Callable[[int], str], options: ReadOptions
) -> None:
    """Among numbers, a word is an error anyway. Among categories it would become one of them."""
    is_text = (frame.dtypes == "str").to_numpy()
    if not is_text.any():
        return
    if is_text.all():
        again = frame[frame.iloc[:, 0] == frame.columns[0]]
        if frame.shape[1] > 1 and len(again := again[(again == frame.columns).all(axis=1)]):
            raise InputError(f"The header comes again in {place(again.index[0])}; remove that row.")
    if options.header or len(frame) < _LEAST_ROWS or frame.iloc[0, ~is_text].notna().any():
        return
    chance, words = 1.0, []
    for _, column in frame.iloc[:_ROWS_COMPARED, is_text].items():
        counts, first = column.value_counts(), column.iloc[0]
        if pd.isna(first) or 2 * (len(counts) - 1) > len(column):
            continue  # Its values hardly recur, so the first tells nothing.
        if counts[first] > 1:
            return
        chance *= (counts == 1).sum() / len(column)
        words.append(first)
    if len(words) < 2 or not (chance < 0.01 or len(set(words)) == 1):
        return
    if (Vocabulary(list(options.categories)).places(words) < 0).all():
        raise InputError(
            f"The cells in {place(0)} ({listing(words, 3)}) occur nowhere else, and look like a "
            f"second header; remove that row, or keep it as data with "
            f"{either('ReadOptions(header=True)', '--header')}."
        )
