"""Columns of records, and of lists of one length, as a column for each part: at.x, e[0], e[1]."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deepbelief.coding.cells import typed
from deepbelief.coding.cells.spelling import ArrowArray
from deepbelief.messages import InputError, quoted


def is_nested(column: pd.Series) -> bool:
    if column.dtype == object:
        return isinstance(typed.first_cell(column), list | np.ndarray)
    return typed.has_arrow_type(column, pa.types.is_nested)


def _children(array: ArrowArray) -> dict[str, ArrowArray]:
    """Each part under what it adds to the name; none if the array cannot be taken apart."""
    if pa.types.is_struct(array.type):
        return {f".{field.name}": pc.struct_field(array, field.name) for field in array.type}
    if not pa.types.is_nested(array.type) or pa.types.is_map(array.type):
        return {}
    lengths = pc.unique(pc.list_value_length(array).drop_null()).to_pylist()
    if len(lengths) != 1:
        return {}
    return {f"[{i}]": pc.list_element(array, i) for i in range(lengths[0])}


def _leaves(name: str, array: ArrowArray) -> Iterator[tuple[str, ArrowArray]]:
    if not (children := _children(array)):
        yield name, array
    for ending, child in children.items():
        yield from _leaves(name + ending, child)


def _parts(name: Any, column: pd.Series) -> dict[str, ArrowArray]:
    """A nested column's parts by their names; none for any other column."""
    return dict(_leaves(str(name), typed.as_arrow(column))) if is_nested(column) else {}


def _series(array: ArrowArray, like: pd.Series) -> pd.Series:
    return pd.Series(pd.arrays.ArrowExtensionArray(array), like.index)


def _replaced(
    frame: pd.DataFrame, parts: Callable[[Any, pd.Series], dict[str, ArrowArray]]
) -> pd.DataFrame:
    """The frame, with the columns for which ``parts`` gives any replaced by those."""
    places = (place for place, dtype in enumerate(frame.dtypes) if dtype.kind in "OV")
    found = {place: parts(frame.columns[place], frame.iloc[:, place]) for place in places}
    if not any(found.values()):
        return frame
    columns = []
    for place, (_, column) in enumerate(frame.items()):
        own = found.get(place)
        columns += [_series(a, column).rename(name) for name, a in own.items()] if own else [column]
    result = pd.concat(columns, axis=1)
    result.attrs = frame.attrs
    return result


def spread(frame: pd.DataFrame, but: Collection[Any] = ()) -> pd.DataFrame:
    """The frame with its nested columns taken apart, but for the named ones."""
    return _replaced(frame, lambda name, column: {} if name in but else _parts(name, column))


def spread_like(frame: Any, headers: Collection[Any]) -> Any:
    """The frame with those columns taken apart whose parts are among these names."""
    if not isinstance(frame, pd.DataFrame):  # An array has no nested columns.
        return frame
    absent = [str(name) for name in headers if name not in frame.columns]

    def parts(name: Any, column: pd.Series) -> dict[str, ArrowArray]:
        wanted = [part for part in absent if re.match(re.escape(str(name)) + r"[.\[]", part)]
        if wanted and column.isna().all():
            return dict.fromkeys(wanted, pa.nulls(len(column)))
        found = _parts(name, column) if wanted else {}
        if any(part.endswith("]") and part not in wanted for part in found):
            raise InputError(f"Column {quoted(name)} has longer lists than it had in training.")
        return found

    return _replaced(frame, parts) if absent else frame


def gathered(apart: pd.DataFrame, whole: pd.DataFrame) -> pd.DataFrame:
    """A copy of ``whole`` with the cells of ``apart``, which is that frame taken apart."""

    def joined(name: str, array: ArrowArray) -> ArrowArray:
        if not (children := _children(array)):
            return pa.chunked_array(typed.as_arrow(apart[name])).combine_chunks()
        parts = [joined(name + ending, child) for ending, child in children.items()]
        if pa.types.is_struct(array.type):
            return pa.StructArray.from_arrays(parts, fields=list(array.type))
        order = np.arange(len(array) * len(parts)).reshape(len(parts), -1).T.ravel()
        items = pa.concat_arrays(parts).take(order)
        return pa.FixedSizeListArray.from_arrays(items, len(parts)).cast(array.type)

    result = whole.copy()
    for name, column in whole.items():
        if name in apart.columns:
            result[name] = apart[name]
        elif column.notna().any():
            array = joined(str(name), typed.as_arrow(column))
            if column.dtype == object:
                result[name] = pd.Series(array.to_pylist(), column.index)
            else:
                result[name] = _series(array, column)
    return result
