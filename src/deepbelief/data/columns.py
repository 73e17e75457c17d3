"""The user's columns: from any container to one matrix of numbers, and back.

In that matrix of *cells* a category is its position in the column's list, a date is seconds since
1970, an unseen category is −1 and a missing cell is NaN. Arrays of numbers and sparse matrices
already are such a matrix, and are not copied.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array

from deepbelief.data import storage
from deepbelief.data.cells import category_key, commonest_spellings, kind_of, name_key, parse_column
from deepbelief.training.rows import Rows, any_cell, blocks, take

KINDS = ("number", "category", "date", "ignore")

_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|key|serial)([\W_]|$)|[\W_](no|nr|num|number)\.?$"
    r"|^(index|row|record|sample|no\.?|#|unnamed.*|)$)|[a-z]I[dD]$"
)


def _container(X: Any) -> str:
    library = type(X).__module__.partition(".")[0]
    if isinstance(X, pd.DataFrame):
        return "pandas"
    return "polars" if library == "polars" and hasattr(X, "columns") else "array"


def as_table(X: Any, owner: str = "deepbelief") -> Any:
    """A pandas frame, a CSR matrix, or a two-dimensional array of numbers; images become rows."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        return X  # The checks below take longer than predicting one row.
    if _container(X) != "array":
        frame = X if isinstance(X, pd.DataFrame) else X.to_pandas()
        if 0 in frame.shape:
            raise ValueError(f"The table has {len(frame)} rows and {frame.shape[1]} columns.")
        return frame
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
    if X.dtype.kind == "O" and any(isinstance(cell, dict | list | set) for cell in X.flat):
        raise TypeError("Each cell of the X argument must be a string, a date or a number.")
    return X if X.dtype.kind in "biuf" else pd.DataFrame(X)


def _is_identifier(name: str, values: pd.Series) -> bool:
    """Whether a column names rows rather than describes them."""
    filled = values.dropna()
    if len(filled) < 20 or values.dtype.kind == "M":
        return False
    if values.dtype.kind != "f":
        return filled.nunique() > 0.9 * len(filled)
    return bool(_IDENTIFIER.search(name) and (filled % 1 == 0).all() and filled.is_unique)


def _categories(original: pd.Series, text: pd.Series) -> list[Any]:
    """One spelling, the commonest, for each category, in an order that row order cannot change."""
    first = ~text.duplicated().to_numpy()
    typed = dict(zip(text[first], original[first].tolist(), strict=True))
    return [
        typed[word] if isinstance(typed[word], bool | int | float) else word
        for word in commonest_spellings(text)
    ]


@dataclass(frozen=True)
class Columns:
    """What ``fit`` learned about the columns of its input."""

    names: list[str] | None  # None when columns go by position
    kinds: list[str]
    categories: dict[int, list[Any]]
    container: str = "array"
    row_shape: tuple[int, ...] = ()  # of an image, when rows came as images

    @classmethod
    def numbers(cls, count: int) -> "Columns":
        return cls(None, ["number"] * count, {})

    @classmethod
    def learn(
        cls, X: Any, declared: Mapping[Any, str] | None = None, owner: str = "deepbelief"
    ) -> tuple["Columns", Rows]:
        """The columns, with their kinds as ``declared`` or else as found, and the cells."""
        table, container = as_table(X, owner), _container(X)
        row_shape = tuple(X.shape[1:]) if getattr(X, "ndim", 2) > 2 else ()
        if not isinstance(table, pd.DataFrame) and not declared:
            columns = cls(None, ["number"] * table.shape[1], {}, container, row_shape)
            return columns, columns._finite(table)
        if not isinstance(table, pd.DataFrame):
            table = pd.DataFrame(take(table, slice(None)), copy=False)
        named = container != "array" and any(isinstance(name, str) for name in table.columns)
        names = [str(name) for name in table.columns] if named else None
        columns = cls(names, ["number"] * table.shape[1], {}, container, row_shape)
        columns.positions(table)
        given = {columns.position(name): kind for name, kind in (declared or {}).items()}
        cells = storage.from_columns(table.shape, "d", columns._learn_each(table, given))
        if not columns.used.size:
            raise ValueError(
                "Every column is an identifier or ignored, so there is nothing to learn."
            )
        return columns, columns._finite(cells)

    def _learn_each(
        self, table: pd.DataFrame, given: Mapping[int, str]
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Settle each column's kind and categories, and give the cells of those that are used."""
        for index, label in enumerate(self.labels):
            kind: Any = given.get(index)
            if kind != "ignore":
                original = table.iloc[:, index].rename(label)
                values = parse_column(original, kind)
                if kind is None and _is_identifier(label, values):
                    kind = "ignore"
            self.kinds[index] = kind = kind or kind_of(values.dtype)
            if kind == "category":
                self.categories[index] = _categories(original, values)
            if kind != "ignore":
                yield index, self._as_cells(index, values)

    @property
    def labels(self) -> list[str]:
        return self.names or [f"x{index}" for index in range(len(self.kinds))]

    @property
    def used(self) -> np.ndarray:
        """The positions of the columns that are not ignored."""
        return np.flatnonzero(np.array(self.kinds) != "ignore")

    def position(self, name: Any) -> int:
        """Where the column with this name, or this position, stands."""
        if isinstance(name, int | np.integer) and 0 <= name < len(self.kinds):
            return int(name)
        if name in self.labels:
            return self.labels.index(name)
        keys = [name_key(label) for label in self.labels]
        if keys.count(name_key(name)) != 1:
            raise ValueError(
                f"There is no column {name!r}; the columns are {listing(self.labels)}."
            )
        return keys.index(name_key(name))

    def positions(self, table: Any, owner: str = "deepbelief") -> dict[int, int]:
        """Where each used column stands in a table: by name if both have names, else in order."""
        found = list(table.columns) if isinstance(table, pd.DataFrame) else []
        if self.names is None or not any(isinstance(name, str) for name in found):
            if table.shape[1] != len(self.kinds):
                raise ValueError(
                    f"X has {table.shape[1]} features, but {owner} is expecting "
                    f"{len(self.kinds)} features as input."
                )
            return {index: index for index in self.used}
        places: dict[tuple[bool, str], list[int]] = {}
        for place, name in enumerate(found):
            places.setdefault((True, str(name)), []).append(place)
            places.setdefault((False, name_key(name)), []).append(place)
        matches = {
            index: places.get((True, name)) or places.get((False, name_key(name)), [])
            for index, name in ((index, self.names[index]) for index in self.used)
        }
        if absent := [self.names[index] for index, match in matches.items() if not match]:
            raise ValueError(f"The data lacks columns that the model needs: {listing(absent)}.")
        if twice := [self.names[index] for index, match in matches.items() if len(match) > 1]:
            raise ValueError(f"More than one column is called {twice[0]!r}; rename or drop one.")
        return {index: match[0] for index, match in matches.items()}

    def _as_cells(self, index: int, values: pd.Series) -> np.ndarray:
        if self.kinds[index] == "date":
            return (values - pd.Timestamp(0)).dt.total_seconds().to_numpy()
        if self.kinds[index] == "number":
            return values.to_numpy()
        known = pd.Index(category_key(pd.Series(self.categories[index], dtype=object)))
        return np.where(values.isna(), np.nan, known.get_indexer(category_key(values)))

    def _finite(self, cells: Rows) -> Rows:
        if cells.dtype.kind == "f" and any_cell(np.isinf, cells):
            for block in blocks(cells):
                if (infinite := np.isinf(take(cells, block))).any():
                    row, column = np.argwhere(infinite)[0]
                    raise ValueError(
                        f"Column {self.labels[column]!r} has an infinity in row "
                        f"{block.start + row + 1}; correct that cell, or leave it empty (NaN)."
                    )
        return cells

    def cells(self, X: Any, owner: str = "deepbelief") -> Rows:
        """The cells of new rows."""
        table = as_table(X, owner)
        if not isinstance(table, pd.DataFrame):
            if table.shape[1] == self.kinds.count("number") == len(self.kinds):
                return self._finite(table)
            self.positions(table, owner)  # A wrong width is refused before anything is copied.
            table = pd.DataFrame(take(table, slice(None)), copy=False)
        positions = self.positions(table, owner)
        single = all(table.dtypes.iloc[list(positions.values())] == np.float32)
        labels, kinds = self.labels, cast(Any, self.kinds)
        each = (
            (i, self._as_cells(i, parse_column(table.iloc[:, place].rename(labels[i]), kinds[i])))
            for i, place in positions.items()
        )
        shape = (len(table), len(kinds))
        return self._finite(storage.from_columns(shape, "f" if single else "d", each))

    def without_unseen(self, cells: Rows) -> Rows:
        """Cells, changed in place so that an unseen category is missing."""
        for index in self.categories:
            cells[cells[:, index] < 0, index] = np.nan
        return cells

    def _as_values(self, index: int, cells: np.ndarray) -> np.ndarray:
        if self.kinds[index] == "category":
            codes = np.nan_to_num(cells, nan=-1).astype(int)
            return np.array([*self.categories[index], None], dtype=object)[codes]
        if self.kinds[index] == "date":
            return np.round(cells).astype("timedelta64[s]") + np.datetime64(0, "s")
        return cells if self.kinds[index] == "number" else np.full(len(cells), np.nan)

    def restore(self, cells: np.ndarray) -> Any:
        """Cells in the training data's values and container. Ignored columns are empty."""
        if self.container == "array" and set(self.kinds) == {"number"}:
            return cells
        values = {index: self._as_values(index, column) for index, column in enumerate(cells.T)}
        frame = pd.DataFrame(values).infer_objects()
        return _into(self.container, frame.set_axis(self.names or frame.columns, axis=1))

    def fill(self, X: Any, cells: np.ndarray, missing: np.ndarray) -> Any:
        """A copy of ``X`` in which only the ``missing`` cells are taken from ``cells``."""
        table = as_table(X)
        if not isinstance(table, pd.DataFrame):
            result = take(table, slice(None)).copy()
            for index in np.flatnonzero(missing.any(0)).tolist():
                rows = missing[:, index]
                result[rows, index] = self._as_values(index, cells[rows, index])
            return type(X)(result) if sparse.issparse(X) else result.reshape(np.shape(X))
        frame = table.copy()
        for index, place in self.positions(table).items():
            if (rows := missing[:, index]).any():
                old = frame.iloc[:, place]
                values = old.to_numpy(object, copy=True)
                values[rows] = pd.Series(self._as_values(index, cells[rows, index])).tolist()
                new = pd.Series(values, index=frame.index).infer_objects()
                if isinstance(old.dtype, pd.CategoricalDtype):
                    known = old.cat.categories.union(new[rows].unique(), sort=False)
                    new = new.astype(pd.CategoricalDtype(known, old.cat.ordered))
                elif getattr(old.dtype, "tz", None):
                    new = pd.to_datetime(new, utc=True).dt.tz_convert(old.dtype.tz)
                frame.isetitem(place, new.astype(old.dtype) if old.dtype == np.float32 else new)
        return _into(_container(X), frame)


def _into(container: str, frame: pd.DataFrame) -> Any:
    if container == "polars":
        import polars

        return polars.from_pandas(frame)
    return frame if container == "pandas" else frame.to_numpy()


def listing(names: list[Any], most: int = 12) -> str:
    """Names for a message, cut short if there are many."""
    shown = ", ".join(repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
