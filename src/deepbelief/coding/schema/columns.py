"""The user's columns: from any container to one matrix of cells, and back.

``column.py`` says what a cell is. Arrays of numbers and sparse matrices already are such a matrix,
and are not copied.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from deepbelief.coding.cells.categories import name_key
from deepbelief.coding.cells.numbers import LARGEST_SHARE
from deepbelief.coding.cells.spelling import Spelling, Values
from deepbelief.coding.cells.table import Source, attached_spellings, read_columns, with_habits
from deepbelief.coding.schema import containers, matching, nested
from deepbelief.coding.schema.column import Column
from deepbelief.coding.schema.containers import as_frame, as_table
from deepbelief.coding.schema.profile import Profile
from deepbelief.coding.schema.summary import Summary
from deepbelief.messages import InputError, either, listing, quoted
from deepbelief.persistence.tags import saved_as
from deepbelief.rows import storage
from deepbelief.rows.views import Cells, any_cell, blocks, take

_PLAIN_NUMBER = Column()
_SINGLE = ("float32", "float[pyarrow]")


@saved_as("columns")
@dataclass(frozen=True)
class Columns:
    """What ``fit`` learned about the columns of its input."""

    count: int
    headers: list[Any] | None = None  # a frame's names, text or whole numbers
    described: dict[int, Column] = field(default_factory=dict)  # the others are plain numbers
    container: str = "array"
    row_shape: tuple[int, ...] = ()  # of an image, when rows came as images
    profile: Profile | None = None

    def __getitem__(self, index: int) -> Column:
        return self.described.get(index, _PLAIN_NUMBER)

    @classmethod
    def learn(
        cls, X: Any, declared: Mapping[Any, str] | None = None, missing: Collection[Any] = (),
        owner: str = "deepbelief",
    ) -> tuple[Columns, Cells]:  # fmt: skip
        """The columns, with their kinds as ``declared`` or else as found, and the cells."""
        X = containers.eager(X)
        table, container = as_table(X, owner), containers.container_of(X)
        if container != "array":
            table = nested.spread(table, but=declared or ())
        headers = None if container == "array" else matching.headers_of(table)
        row_shape = tuple(X.shape[1:]) if getattr(X, "ndim", 2) > 2 else ()
        columns = cls(table.shape[1], headers, {}, container, row_shape)
        if not (isinstance(table, pd.DataFrame) or declared or missing):
            return columns, columns._finite(table)
        table = as_frame(table)
        described: dict[int, Column] = {}
        given = {columns.position(name): kind for name, kind in (declared or {}).items()}
        needed = [index for index in range(columns.count) if given.get(index) != "ignore"]
        matching.places(headers or range(columns.count), needed, table, owner)  # Names must differ.
        each = columns._learn_each(table, given, tuple(map(str, missing)), described)
        cells = storage.from_columns(table.shape, "d", each)
        spellings = with_habits({index: column.spelling for index, column in described.items()})
        described = {i: replace(described[i], spelling=spellings[i]) for i in sorted(described)}
        described = {i: column for i, column in described.items() if column != _PLAIN_NUMBER}
        columns = cls(columns.count, headers, described, container, row_shape)
        if not columns.used.size:
            raise InputError(
                "Every column is empty, an identifier or ignored, so there is nothing to learn."
            )
        return columns, columns._finite(cells)

    def _learn_each(
        self, table: pd.DataFrame, given: Mapping[int, Any], missing: tuple[str, ...],
        described: dict[int, Column],
    ) -> Iterator[tuple[int, np.ndarray]]:  # fmt: skip
        """Describe each column, and give the cells of those that are used."""
        known = {i: Spelling.declared(kind) for i, kind in given.items() if kind != "ignore"}
        described |= {index: Column(left_out="declared") for index in given.keys() - known.keys()}
        places = {index: index for index in range(self.count) if index not in described}
        sources = self._sources(table, places, known)
        for index, values, spelling in read_columns(sources, missing=missing):
            label = self.labels[index] if self.names else "x"
            described[index], values = Column.learn(
                label, sources[index].column, values, spelling, index in given
            )
            if not described[index].left_out:
                yield index, described[index].cells(values)

    def _sources(
        self, table: pd.DataFrame, places: Mapping[int, int], known: Mapping[int, Spelling]
    ) -> dict[int, Source]:
        found, given = attached_spellings(table), list(table.items())
        sources = {}
        for index, place in places.items():
            name, column = given[place]
            column = column if name == self.labels[index] else column.rename(self.labels[index])
            sources[index] = Source(column, known.get(index), found.get(str(name)))
        return sources

    @cached_property
    def names(self) -> list[str] | None:
        """The columns' names, if they have any in words."""
        in_words = self.headers and any(isinstance(name, str) for name in self.headers)
        return [str(name) for name in self.headers or ()] if in_words else None

    @cached_property
    def labels(self) -> list[str]:
        """What to call each column."""
        return self.names or [f"x{name}" for name in self.headers or range(self.count)]

    @cached_property
    def kinds(self) -> list[str]:
        kinds = ["number"] * self.count
        for index, column in self.described.items():
            kinds[index] = column.kind
        return kinds

    @cached_property
    def categories(self) -> dict[int, list[Any]]:
        return {i: c.categories for i, c in self.described.items() if c.kind == "category"}

    @cached_property
    def used(self) -> np.ndarray:
        """The positions of the columns that are not ignored."""
        return np.delete(
            np.arange(self.count), [i for i, c in self.described.items() if c.left_out]
        )

    @cached_property
    def _are_plain(self) -> bool:
        """Whether an array of numbers is its own cells."""
        return all(c.kind == "number" and not c.spelling.missing for c in self.described.values())

    @cached_property
    def plausible(self) -> tuple[np.ndarray, np.ndarray]:
        """For each column, the cells beyond which a new one is unseen or far out of range."""
        assert self.profile is not None
        low, high = self.profile.low, self.profile.high
        if self.profile.shared:  # A pixel that was dark in training may well be bright.
            low, high = (np.full(self.count, end) for end in self.profile.shared)
        with np.errstate(over="ignore"):
            width = np.where(high > low, high - low, np.inf)
            lowest, highest = low - 2 * width, high + 2 * width
        # Tonnes for kilograms lie near zero, which may be within a few widths.
        clear_of_zero = (low > width / 20) & (np.array(self.kinds) == "number")
        lowest = np.where(clear_of_zero, np.maximum(lowest, low / 20), lowest)
        lowest[list(self.categories)], highest[list(self.categories)] = 0, np.inf
        return lowest, highest

    def profiled(self, summary: Summary, as_given: Collection[int]) -> Columns:
        """With the training cells' profile. No value is special in the columns ``as_given``."""
        return replace(
            self, profile=Profile.of(summary, self.kinds, bool(self.row_shape), as_given)
        )

    def position(self, name: Any) -> int:
        """Where the column with this name, or else this position, stands."""
        if self.headers and name in self.headers:
            return self.headers.index(name)
        if isinstance(name, Integral) and 0 <= int(name) < self.count:
            return int(name)
        keys = [name_key(label) for label in self.labels]
        if keys.count(name_key(name)) != 1:
            raise InputError(
                f"There is no column {name!r}; the columns are {listing(self.labels)}."
            )
        return keys.index(name_key(name))

    def positions(self, table: Any, owner: str = "deepbelief") -> dict[int, int]:
        """Where each used column stands in a table."""
        return matching.places(self.headers or range(self.count), self.used.tolist(), table, owner)

    def _finite(self, cells: Cells) -> Cells:
        if cells.dtype.kind == "f" and any_cell(np.isinf, cells):
            for block in blocks(cells):
                if (infinite := np.isinf(take(cells, block))).any():
                    row, column = np.argwhere(infinite)[0]
                    raise InputError(
                        f"Column {quoted(self.labels[column])} has an infinity in row "
                        f"{block.start + row + 1}; correct that cell, or leave it empty"
                        + either(" (NaN).", ".")
                    )
        return cells

    def _read(
        self, table: pd.DataFrame, places: Mapping[int, int]
    ) -> Iterator[tuple[int, Values, Spelling]]:
        known = {index: self[index].spelling for index in places}
        for index, values, found in read_columns(self._sources(table, places, known)):
            # 15% is read as 0.15, which is wrong if the training data wrote it as 15.
            if found.unit == "%" and known[index].unit != "%" and self.profile:
                high = self.profile.high[index]
                if LARGEST_SHARE < high < np.inf:
                    raise InputError(
                        f"Column {quoted(self.labels[index])} has per cent signs, but in training "
                        f"it had plain numbers up to {high:g}; remove the signs."
                    )
            yield index, values, found

    def cells(self, X: Any, owner: str = "deepbelief") -> Cells:
        """The cells of new rows."""
        table = nested.spread_like(as_table(X, owner), self.names or ())
        if not isinstance(table, pd.DataFrame) and self._are_plain and table.shape[1] == self.count:
            return self._finite(table)
        places = self.positions(table, owner)  # A wrong width is refused before anything is copied.
        table = as_frame(table)
        dtypes = table.dtypes.tolist()
        single = self._are_plain and all(dtypes[p].name in _SINGLE for p in places.values())
        each = (
            (index, self[index].cells(values, self.labels[index]))
            for index, values, _ in self._read(table, places)
        )
        return self._finite(
            storage.from_columns((len(table), self.count), "f" if single else "d", each)
        )

    def without_unseen(self, cells: Cells) -> Cells:
        """Cells, changed in place so that an unseen category is missing."""
        for index in self.categories:
            cells[cells[:, index] < 0, index] = np.nan
        return cells

    def rounded(self, cells: np.ndarray, bounded: bool = False) -> np.ndarray:
        """Cells at their columns' precision and, if ``bounded``, within their training range."""
        assert self.profile is not None
        if bounded:
            cells = cells.clip(self.profile.low, self.profile.high)
        return self.profile.rounded(cells)

    def restore(self, cells: np.ndarray, means: bool = False) -> Any:
        """Cells in the training data's values, types, shape and container.

        Ignored columns are empty. With ``means``, numbers are floats whatever their type was.
        """
        if self.container == "array" and set(self.kinds) == {"number"}:
            return cells.reshape(len(cells), *self.row_shape or [self.count])
        parts = {
            i: self.described[i].series(column, means) if i in self.described else column
            for i, column in enumerate(cells.T)
        }
        frame = pd.DataFrame(parts, copy=False).set_axis(self.headers or range(self.count), axis=1)
        result = containers.into(self.container, frame)
        return result.reshape(len(cells), *self.row_shape) if self.row_shape else result

    def fill(self, X: Any, cells: np.ndarray, missing: np.ndarray) -> Any:
        """A copy of ``X`` in which only the ``missing`` cells are taken from ``cells``."""
        table = as_table(X)
        if not isinstance(table, pd.DataFrame) and set(self.kinds) == {"number"}:
            result = take(table, slice(None)).copy()
            result[missing] = cells[missing]
        else:
            frame = self._filled_frame(table, cells, missing)
            result = containers.into(containers.container_of(X), frame)
        if not isinstance(result, np.ndarray):
            return result
        return type(X)(result) if sparse.issparse(X) else result.reshape(np.shape(X))

    def _filled_frame(self, table: Any, cells: np.ndarray, missing: np.ndarray) -> pd.DataFrame:
        apart = nested.spread_like(table, self.names or ())
        frame, places = as_frame(apart).copy(), self.positions(apart)
        for index, own, found in self._read(frame, places):
            if (rows := missing[:, index]).any():
                old = frame.iloc[:, places[index]]
                new = self[index].filled(old, rows, cells[rows, index], own, found)
                frame.isetitem(places[index], new)
        return frame if apart is table else nested.gathered(frame, table)
