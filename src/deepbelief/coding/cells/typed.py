"""A column of any dtype as values, and values as a column of a given Arrow type."""

from collections.abc import Callable
from decimal import Decimal
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from deepbelief.coding.cells import clocks, dates, numbers, text
from deepbelief.coding.cells.categories import category_key, truth
from deepbelief.coding.cells.spelling import ArrowArray, Spelling, Values
from deepbelief.coding.cells.text import Settled
from deepbelief.messages import InputError, either, quoted

_TEXT = pa.large_string()


def as_arrow(column: pd.Series) -> ArrowArray:
    """The column as an Arrow array. Objects of several types become text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels, codes = as_arrow(column.cat.categories.to_series()), column.cat.codes.to_numpy()
        levels = pa.chunked_array(levels).combine_chunks()
        return pa.DictionaryArray.from_arrays(codes, levels, codes < 0, column.cat.ordered)
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype == object:
        column = column.infer_objects()
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if types.is_complex_dtype(column):
        raise InputError(f"Column {quoted(column.name)} holds complex numbers; give real ones.")
    if isinstance(column.dtype, np.dtype):
        is_wide = column.dtype == np.longdouble
        column = column.astype(np.float64 if is_wide else column.dtype.newbyteorder("="))
    if isinstance(column.dtype, pd.IntervalDtype) or (column.dtype == object and _is_mixed(column)):
        cells = column.astype(object).map(cell_as_text, na_action="ignore")
        return pa.array(cells, _TEXT, from_pandas=True)
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(
            f"Column {quoted(column.name)} has cells of unlike types or shapes ({error}); give "
            "them all the same."
        ) from None


def _is_mixed(objects: pd.Series) -> bool:
    """Whether Arrow would refuse these, or alter them to give them one type."""
    if isinstance(first_cell(objects), list | np.ndarray):
        return False
    sort = types.infer_dtype(objects)
    if sort == "date":
        return any(hasattr(cell, "hour") for cell in objects)
    return sort not in ("string", "boolean", "decimal", "time", "floating", "empty")


def first_cell(column: pd.Series) -> Any:
    """The first that is filled, or None."""
    return next((cell for cell in column if np.ndim(cell) or not pd.isna(cell)), None)


def cell_as_text(cell: Any) -> str:
    if isinstance(cell, list | dict | set | np.ndarray):
        raise TypeError("Each cell of the X argument must be a string, a date or a number.")
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def is_text(type_: pa.DataType) -> bool:
    return type_ in (pa.string(), _TEXT, pa.string_view())


def has_arrow_type(column: pd.Series, is_type: Callable[[pa.DataType], bool]) -> bool:
    """Whether Arrow holds the column, in a type that passes this test."""
    return isinstance(column.dtype, pd.ArrowDtype) and is_type(column.dtype.pyarrow_dtype)


def is_written(column: pd.Series) -> bool:
    """Whether a column holds text or loose objects, and not values of one type."""
    is_string = isinstance(column.dtype, pd.StringDtype) or has_arrow_type(column, is_text)
    return is_string or column.dtype == object


def _is_number(type_: pa.DataType) -> bool:
    return pa.types.is_integer(type_) or pa.types.is_floating(type_) or pa.types.is_decimal(type_)


def as_text(array: ArrowArray) -> ArrowArray:
    """Cells of any Arrow type as plain text."""
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    if pa.types.is_boolean(array.type):
        return pc.if_else(array, "True", "False").cast(_TEXT)
    if pa.types.is_floating(array.type):  # Arrow would write 123456789012 with an exponent.
        wide = array.cast(pa.float64())
        whole = pc.and_(pc.equal(pc.floor(wide), wide), pc.less(pc.abs(wide), 1e18))
        digits = pc.if_else(whole, wide, None).cast(pa.int64(), safe=False).cast(_TEXT)
        return pc.coalesce(digits, (wide if array.type == pa.float16() else array).cast(_TEXT))
    if (found := _temporal(array)) is not None:
        return text.write(*found).cast(_TEXT)
    if is_text(array.type) or _is_number(array.type) or pa.types.is_null(array.type):
        return array.cast(_TEXT)
    spell = str if pa.types.is_nested(array.type) else cell_as_text
    return pa.array([None if cell is None else spell(cell) for cell in array.to_pylist()], _TEXT)


def _temporal(array: ArrowArray) -> tuple[Values, Spelling] | None:
    type_ = array.type
    if pa.types.is_timestamp(type_) or pa.types.is_date(type_):
        zone = getattr(type_, "tz", None)
        return array.cast(pa.timestamp("us", zone), safe=False), Spelling("date", zone=zone)
    if pa.types.is_duration(type_):
        return array.cast(pa.duration("us"), safe=False), Spelling("duration")
    if pa.types.is_time(type_):
        clock = array.cast(pa.time64("us"), safe=False).cast(pa.int64())
        return clock.cast(pa.duration("us")), Spelling("time")
    return None


def _too_long(array: ArrowArray) -> bool:
    if not (pa.types.is_integer(array.type) or getattr(array.type, "scale", None) == 0):
        return False
    ends = pc.min_max(array).as_py().values()
    return any(abs(end or 0) >= numbers.LARGEST_EXACT for end in ends)


def read(
    column: pd.Series, known: Spelling | None, settled: Settled, missing: tuple[str, ...]
) -> tuple[Values, Spelling]:
    """Read a column as the known kind, or else as the kind that it turns out to be."""
    kind = known.kind if known else None
    if column.dtype == object and kind != "category" and isinstance(first_cell(column), float):
        column = column.mask(column.isin(text.MISSING)).infer_objects()
    plain = isinstance(column.dtype, np.dtype) and column.dtype.kind == "f"
    if plain and kind in (None, "number"):
        return column.to_numpy(np.float64), Spelling()
    array = as_arrow(column)
    if pa.types.is_nested(array.type) and kind != "category":
        raise InputError(
            f"Column {quoted(column.name)} holds lists of several lengths; give each the same, or "
            f"leave the column out with {either('columns=', '--drop')}."
        )
    if kind is None and (pa.types.is_dictionary(array.type) or pa.types.is_boolean(array.type)):
        known, kind = Spelling.declared("category"), "category"
    if kind is None and _too_long(array):
        known, kind = Spelling("category", code=True), "category"
    if kind in (None, "number") and (_is_number(array.type) or pa.types.is_boolean(array.type)):
        exact = array.cast(pa.string()) if pa.types.is_decimal(array.type) else array
        return np.asarray(exact.cast(pa.float64(), safe=False)), Spelling()
    if (found := _temporal(array)) is not None:
        values, spelling = found
        spans = {spelling.kind, kind} == {"time", "duration"}
        if kind in (None, spelling.kind) or spans:
            return values, Spelling(kind or spelling.kind, zone=spelling.zone)
        if known and (kind, spelling.kind) == ("number", "duration") and not known.unit:
            return clocks.as_seconds(values), Spelling()
    cells = _without_declared(text.filled(as_text(array)), missing)
    if column.dtype == object and kind != "category":
        return _read_objects(column, cells, known, settled)
    return text.read(column.name, cells, known, settled)


def _without_declared(cells: ArrowArray, missing: tuple[str, ...]) -> ArrowArray:
    """Text, with nulls where it says what was declared to stand for a gap."""
    if not missing:
        return cells
    keys, distinct = set(map(category_key, missing)), pc.unique(cells).drop_null().to_pylist()
    declared = [word for word in distinct if category_key(word) in keys]
    return text.Markers(declared).removed_from(cells)


def _read_objects(
    column: pd.Series, cells: ArrowArray, known: Spelling | None, settled: Settled
) -> tuple[Values, Spelling]:
    """Real numbers among text are right as they are, whatever the text's decimal mark."""
    spelled = [
        numbers.without_marks(cell) if _is_fraction(cell) else None for cell in column.tolist()
    ]
    if any(spelled):
        unmarked = pc.if_else(cells.is_valid(), pc.coalesce(pa.array(spelled, _TEXT), cells), None)
        values, spelling = text.read(column.name, unmarked, known, settled)
        if spelling.kind == "number":
            return values, spelling
    return text.read(column.name, cells, known, settled)


def _is_fraction(cell: Any) -> bool:
    real = isinstance(cell, Number) and not isinstance(cell, complex)
    return real and "." in str(cell) and not str(cell).endswith(".0")


def as_type(values: Values, spelling: Spelling, type_: pa.DataType) -> ArrowArray:
    """Values as an array of this type. Raises ``pyarrow.ArrowException`` if it cannot hold them."""
    if is_text(type_):
        return text.write(values, spelling).cast(type_)
    if spelling.kind == "category":
        if pa.types.is_boolean(type_) or _is_number(type_):
            truths = {word: truth(word) for word in pc.unique(values).drop_null().to_pylist()}
            if None not in truths.values():
                values = pa.array(map(truths.get, values.to_pylist()), pa.int8())
        elif (found := _temporal(pa.array([], type_))) is not None:
            return as_type(*text.read("", values, found[1], Settled()), type_)
        return values.cast(type_)
    if spelling.kind == "number":
        if pa.types.is_duration(type_):
            return clocks.from_seconds(values).cast(type_, safe=False)
        if pa.types.is_decimal(type_):
            cells = (None if v != v else round(Decimal(v), type_.scale) for v in values.tolist())
            return pa.array(cells, type_)
        if pa.types.is_integer(type_):
            room = np.iinfo(type_.to_pandas_dtype())
            values = np.rint(values).clip(room.min, np.nextafter(room.max + 1.0, 0))
        return pa.array(values, from_pandas=True).cast(type_, safe=False)
    if _temporal(pa.array([], type_)) is None:
        raise pa.ArrowInvalid(f"{type_} holds no times.")
    if pa.types.is_time(type_):
        values = values.cast(pa.int64()).cast(pa.time64("us"))
    elif spelling.kind == "date" and getattr(type_, "tz", None) is None:
        values = dates.on_wall_clock(values, None)
    return values.cast(type_, safe=False)
