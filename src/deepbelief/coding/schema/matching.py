"""Finding a model's columns in a table: by name wherever both sides have names."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import pandas as pd

from deepbelief.coding.cells.categories import name_key
from deepbelief.messages import InputError, listing, quoted


def headers_of(frame: pd.DataFrame) -> list[Any]:
    """A frame's names as whole numbers or text."""
    return [int(name) if isinstance(name, Integral) else str(name) for name in frame.columns]


def _are_default(headers: Sequence[Any]) -> bool:
    """Whether these are the 0, 1, 2, ... of a frame that was given no names."""
    return isinstance(headers, range) or list(headers) == list(range(len(headers)))


def places(headers: Sequence[Any], needed: list[int], table: Any, owner: str) -> dict[int, int]:
    """Where each needed column stands in the table.

    An array has no names, and neither has a frame whose names are 0, 1, 2, ... in that order.
    """
    found = headers_of(table) if isinstance(table, pd.DataFrame) else range(table.shape[1])
    in_words = any(isinstance(name, str) for name in headers[:1])
    if isinstance(found, range) or (in_words and _are_default(found)):
        return _in_order(len(headers), needed, len(found), owner)
    by_name: dict[tuple[bool, str], list[int]] = {}
    for place, name in enumerate(found):
        by_name.setdefault((True, str(name)), []).append(place)
        by_name.setdefault((False, name_key(name)), []).append(place)
    matches = {
        i: by_name.get((True, str(headers[i]))) or by_name.get((False, name_key(headers[i])), [])
        for i in needed
    }
    if absent := [headers[index] for index, match in matches.items() if not match]:
        unnamed = _are_default(headers) and (
            isinstance(headers, range) or any(isinstance(name, str) for name in found)
        )
        if unnamed or _are_default(found):
            return _in_order(len(headers), needed, len(found), owner)
        raise InputError(f"The data lacks columns that the model needs: {listing(absent)}.")
    if twice := [headers[index] for index, match in matches.items() if len(match) > 1]:
        raise InputError(f"More than one column is called {quoted(twice[0])}; rename or drop one.")
    return {index: match[0] for index, match in matches.items()}


def _in_order(count: int, needed: list[int], width: int, owner: str) -> dict[int, int]:
    if width != count:
        raise InputError(
            f"X has {width} features, but {owner} is expecting {count} features as input."
        )
    return {index: index for index in needed}
