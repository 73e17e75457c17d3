"""Arrays and any library's data frames in, and the same kinds out.

Inside, a frame is a pandas one. Another library's keeps its exact types as Arrow columns.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_array

from deepbelief.coding.cells import typed
from deepbelief.coding.cells.spelling import ArrowArray, Spelling, Values
from deepbelief.coding.schema import limits
from deepbelief.messages import InputError, input_errors
from deepbelief.persistence.tags import saved_as
from deepbelief.rows.views import take


def _as_narwhals(X: Any) -> Any:
    """A narwhals frame, if X is any library's."""
    frame = nw.from_native(X, pass_through=True)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    return frame if isinstance(frame, nw.DataFrame) else None


def eager(X: Any) -> Any:
    """X, with a lazy frame computed, so that its rows cannot change from one pass to the next."""
    frame = None if isinstance(X, np.ndarray | pd.DataFrame) else _as_narwhals(X)
    return X if frame is None else frame.to_native()


def container_of(X: Any) -> str:
    """The name of a frame's library, or "array"."""
    if isinstance(X, np.ndarray | pd.DataFrame):
        return "array" if isinstance(X, np.ndarray) else "pandas"
    frame = _as_narwhals(X)
    return "array" if frame is None else str(frame.implementation.value)


def n_rows(X: Any) -> int:
    if hasattr(X, "shape"):
        return X.shape[0]
    return len(X if isinstance(X, list | tuple) else np.asarray(X))


def select_rows(X: Any, index: np.ndarray) -> Any:
    """Some rows of any container, in a container of the same kind."""
    if not (hasattr(X, "shape") or isinstance(X, list)):
        X = np.asarray(X, object)
    return _safe_indexing(X.tocsr() if sparse.issparse(X) else X, index)


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """The table with its types as they are."""
    columns = dict(enumerate(map(pd.arrays.ArrowExtensionArray, table.columns)))
    return pd.DataFrame(columns, copy=False).set_axis(table.column_names, axis=1)


def as_table(X: Any, owner: str = "deepbelief") -> Any:
    """A pandas frame, a CSR matrix, or a two-dimensional array of numbers; images become rows."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        table = X  # The checks below take longer than predicting one row.
    elif isinstance(X, pd.DataFrame):
        table = X
    elif (frame := _as_narwhals(X)) is not None:
        names = frame.columns if frame.implementation.is_pyarrow() else ()
        table = from_arrow(frame.to_arrow().drop_columns(list(filter(is_stored_index, names))))
    else:
        table = _as_array(X, owner)
    if 0 in table.shape:
        raise InputError(f"The table has {table.shape[0]} rows and {table.shape[1]} columns.")
    advice = "use fewer, or smaller images"
    limits.require_within(table.shape[1], limits.MAX_COLUMNS, "A row has", "columns", advice)
    if isinstance(table, np.ndarray) and (not table.dtype.isnative or table.dtype.itemsize > 8):
        return table.astype(table.dtype.newbyteorder("=") if table.dtype.itemsize <= 8 else "d")
    return table


def as_frame(table: Any) -> pd.DataFrame:
    """What ``as_table`` gave, as a pandas frame."""
    if isinstance(table, pd.DataFrame):
        return table
    return pd.DataFrame(take(table, slice(None)), copy=False)


def is_stored_index(name: str) -> bool:
    """Whether this is a column in which Arrow keeps a pandas index that has no name."""
    return bool(re.fullmatch(r"__index_level_\d+__", name))


@input_errors()
def _as_array(X: Any, owner: str) -> Any:
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(object if X.dtype.kind in "OU" else float), np.nan)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.asarray(X, dtype=object)  # Keep the numbers among the text as numbers.
    X = check_array(
        X, accept_sparse="csr", dtype=None, ensure_all_finite=False, allow_nd=True, estimator=owner
    )
    if sparse.issparse(X):
        return X
    X = X.reshape(len(X), -1)
    return X if X.dtype.kind in "biuf" else pd.DataFrame(X)


def into(container: str, frame: pd.DataFrame) -> Any:
    """A pandas frame as another library's, or as an array."""
    if container in ("array", "pandas"):
        return frame if container == "pandas" else frame.to_numpy()
    arrays = [typed.as_arrow(column) for _, column in frame.items()]
    table = pa.table(arrays, names=[str(name) for name in frame.columns])
    result = nw.from_arrow(table, backend=container)  # type: ignore[arg-type]
    if container == "polars":  # It takes an ordered dictionary for an unordered one.
        result = result.with_columns(
            nw.col(name).cast(nw.String).cast(nw.Enum(_levels(array)))
            for name, array in zip(table.column_names, arrays, strict=True)
            if getattr(array.type, "ordered", False)
        )
    return result.to_native()


def _levels(array: ArrowArray) -> list[str]:
    whole = pa.chunked_array(array).unify_dictionaries().combine_chunks()
    return typed.as_text(whole.dictionary).to_pylist()


@saved_as("column-type")
@dataclass(frozen=True)
class ColumnType:
    """How a frame holds a column."""

    arrow: str = "double"  # Arrow's name for the type of its values
    pandas: str = "float64"  # the dtype's name, or "arrow" for an Arrow column
    levels: list[Any] | None = None  # of a categorical column
    ordered: bool = False

    @classmethod
    def of(cls, column: pd.Series) -> ColumnType:
        dtype = column.dtype
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype.itemsize <= 8:
            return cls(str(pa.from_numpy_dtype(dtype.newbyteorder("="))), dtype.name)
        array = typed.as_arrow(column)
        name = "arrow" if isinstance(dtype, pd.ArrowDtype) else str(dtype)
        if not pa.types.is_dictionary(array.type):
            return cls(str(array.type), name)
        return cls(str(array.type.value_type), name, _levels(array), array.type.ordered)

    def _type(self) -> pa.DataType:
        if zoned := re.fullmatch(r"timestamp\[(\w+), tz=(.+)\]", self.arrow):
            return pa.timestamp(*zoned.groups())
        if exact := re.fullmatch(r"decimal(\d+)\((\d+), (\d+)\)", self.arrow):
            decimal = pa.decimal256 if exact[1] == "256" else pa.decimal128
            return decimal(int(exact[2]), int(exact[3]))
        try:
            return pa.type_for_alias(self.arrow)
        except ValueError:
            return pa.string()

    def series(self, values: Values, spelling: Spelling) -> pd.Series:
        """The values as such a column if it can hold them, and otherwise in their usual dtype."""
        try:
            return self.exact_series(values, spelling)
        except pa.ArrowException:  # such as the category "A12" in a column of whole numbers
            return natural(values)

    def exact_series(self, values: Values, spelling: Spelling) -> pd.Series:
        """The values as such a column. Raises ``pyarrow.ArrowException`` if it cannot hold them."""
        array = typed.as_type(values, spelling, self._type())
        if self.levels is not None:
            text = pa.array(self.levels, pa.large_string())
            known = typed.as_type(text, Spelling("category"), array.type)
            levels = pc.unique(pa.chunked_array([known, pc.unique(array).drop_null()]))
            codes = pc.index_in(array, levels)
            array = pa.DictionaryArray.from_arrays(codes, levels, ordered=self.ordered)
        if self.pandas == "object":
            return pd.Series(array.to_pylist(), dtype=object)
        if self.pandas.startswith(("arrow", "Int", "UInt", "Float", "boolean", "string")):
            series = pd.Series(pd.arrays.ArrowExtensionArray(array))
            return series if self.pandas == "arrow" else series.astype(self.pandas)
        if self.pandas.startswith("period"):
            return array.to_pandas().dt.to_period(pd.PeriodDtype(self.pandas).freq)
        return array.to_pandas()


def natural(values: Values) -> pd.Series:
    """Values in pandas' usual dtype for their kind."""
    return pd.Series(values, copy=False) if isinstance(values, np.ndarray) else values.to_pandas()


def with_cells(column: pd.Series, rows: np.ndarray, cells: pd.Series) -> pd.Series:
    """A copy of a column with other cells in these rows. Its dtype changes only if it must."""
    if isinstance(column.dtype, pd.CategoricalDtype) and cells.dtype == "category":
        known = {str(level): level for level in column.cat.categories}  # such as intervals
        cells = cells.cat.rename_categories(lambda level: known.get(str(level), level))
        added = cells.cat.categories.difference(column.cat.categories, sort=False)
        column = column.cat.add_categories(added)
        cells = cells.cat.set_categories(column.cat.categories)
    if typed.has_arrow_type(column, pa.types.is_dictionary):
        old, new = (pa.chunked_array(pa.array(part)) for part in (column, cells))
        joined = pa.chunked_array(old.cast(new.type).chunks + new.chunks).unify_dictionaries()
        with suppress(pa.ArrowInvalid):  # unless its codes are now too many for their type
            joined = joined.cast(column.dtype.pyarrow_dtype)
        parts = pd.Series(pd.arrays.ArrowExtensionArray(joined))
    else:
        same = column.dtype == cells.dtype
        parts = pd.concat([part if same else part.astype(object) for part in (column, cells)])
    order = np.arange(len(column))
    order[rows] = len(column) + np.arange(len(cells))
    return parts.iloc[order].set_axis(column.index)
