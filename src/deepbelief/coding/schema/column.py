"""One column's description, and the way between its values and its cells.

A *cell* is a float. A category is its position in the column's list, or −1 if it is unseen. A date
is the seconds since 1970 on the clocks of the column's zone, and a time or a duration is seconds.
A missing cell is NaN.
"""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from deepbelief.coding.cells import clocks, dates, numbers
from deepbelief.coding.cells.categories import Vocabulary, commonest_spellings
from deepbelief.coding.cells.shapes import Shapes
from deepbelief.coding.cells.spelling import Spelling, Values
from deepbelief.coding.schema.containers import ColumnType, with_cells
from deepbelief.coding.schema.summary import MAX_LEVELS
from deepbelief.messages import InputError, either, quoted
from deepbelief.persistence.tags import saved_as

_LEAST_ROWS = 20  # With fewer, distinct values are no sign of an identifier.
_DISTINCT_SHARE = 0.9
_THINGS = (
    "account|batch|booking|card|case|claim|client|contract|customer|employee|invoice|item|line|"
    "loan|lot|member|order|part|patient|phone|policy|record|reference|row|sample|serial|student|"
    "subject|ticket|tracking|transaction|user"
)
# On lower-case words. A "number" is an identifier only of a thing: a Reynolds number is measured.
_IDENTIFIER = re.compile(
    r"(.* )?(id|uid|uuid|guid|key|serial|account|iban|phone)|id .*"
    rf"|(.* )?({_THINGS}) ?(no|nr|num|number|id)"
    r"|index|row|rows?names?|record|sample|no|nr|unnamed.*|"
)
_CODE = re.compile(r"(.* )?(\w*code|zip|plz)")


@saved_as("column")
@dataclass(frozen=True)
class Column:
    """What ``fit`` learned about one column."""

    spelling: Spelling = field(default_factory=Spelling)
    categories: list[Any] = field(default_factory=list)
    type: ColumnType = field(default_factory=ColumnType)
    left_out: str = ""  # "declared", "identifier" or "empty"

    @property
    def kind(self) -> str:
        return "ignore" if self.left_out else self.spelling.kind

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.categories)

    @classmethod
    def learn(
        cls, name: str, original: pd.Series, values: Values, spelling: Spelling, declared: bool
    ) -> tuple[Column, Values]:
        """The description of a column that was read as these values, and the values to use."""
        words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
        is_number = spelling.kind == "number"
        present = values[~np.isnan(values)] if is_number else values.drop_null()
        if not len(present) and not declared:
            return cls(left_out="empty"), values
        may_name_rows = not declared and len(present) >= _LEAST_ROWS
        categories: list[Any] = []
        if spelling.kind == "category":
            counts = pc.value_counts(present)
            distinct = may_name_rows and len(counts) > _DISTINCT_SHARE * len(present)
            named = declared or _IDENTIFIER.fullmatch(words) or _CODE.fullmatch(words)
            if spelling.code and not named and (measured := _as_measured(values, distinct)):
                values, spelling = measured[0], replace(measured[1], missing=spelling.missing)
            elif distinct:
                stray_only = Spelling("category", stray=spelling.stray)
                return cls(stray_only, left_out="identifier"), values
            else:
                tally = dict(zip(*(part.to_pylist() for part in counts.flatten()), strict=True))
                categories = list(commonest_spellings(tally).values())
        elif is_number and may_name_rows and _IDENTIFIER.fullmatch(words) and _are_keys(present):
            return cls(left_out="identifier"), values
        type_ = ColumnType.of(original)
        spelling = replace(spelling, unit=spelling.unit or "", guessed=False, hides_points=False)
        if is_number and ((present == 0) | (present == 1)).all():
            spelling = replace(spelling, flag=True)
        return cls(spelling, _typed(categories, type_), type_), values

    def cells(self, values: Values, name: str = "") -> np.ndarray:
        """The cells for values that were read as this column's kind."""
        if self.kind == "number":
            return values
        if self.kind == "category":
            distinct = pc.unique(values).drop_null()
            places = np.append(self._vocabulary.places(distinct.to_pylist()), np.nan)
            return places[pc.index_in(values, distinct).fill_null(len(distinct)).to_numpy()]
        if self.kind == "date":
            wall_clock = dates.on_wall_clock(values, self.spelling.zone)
            if self.spelling.zone is None and not wall_clock.equals(values.cast(wall_clock.type)):
                raise InputError(
                    f"Column {quoted(name)} has times in the zone {values.type.tz}, but in "
                    "training its times had none; give them as the clocks of the training data "
                    "show them, without a zone" + either(" (dt.tz_localize(None)).", ".")
                )
            values = wall_clock
        return clocks.as_seconds(values)

    def values(self, cells: np.ndarray) -> Values:
        """The inverse of ``cells``."""
        if self.kind == "category":
            known = pa.array(map(str, self.categories), pa.large_string())
            return known.take(pa.array(np.nan_to_num(cells).astype(int), mask=~(cells >= 0)))
        if self.kind == "date":
            return dates.in_zone(dates.from_seconds(cells), self.spelling.zone)
        if self.kind == "number":
            return cells
        return clocks.from_seconds(cells % 86400 if self.kind == "time" else cells)

    def series(self, cells: np.ndarray, means: bool = False) -> pd.Series:
        """Cells as a column like the one in training. ``means`` of numbers are plain floats."""
        if self.left_out or (means and self.kind == "number"):
            return pd.Series(np.full(len(cells), np.nan) if self.left_out else cells)
        return self.type.series(self.values(cells), self.spelling)

    def filled(
        self, column: pd.Series, rows: np.ndarray, cells: np.ndarray, own: Values, found: Spelling
    ) -> pd.Series:
        """A copy of a column, read as ``own`` and ``found``, with these cells in these rows."""
        if self.kind == "number" and column.dtype == np.float64 and self.type.arrow == "double":
            result = column.to_numpy(copy=True)
            result[rows] = cells
            return pd.Series(result, column.index)
        values, spelling = self.values(cells), self.spelling
        if found.pattern:  # New cells are spelled as the column's others are.
            spelling = replace(found, decimal=found.decimal or spelling.decimal)
        type_ = ColumnType.of(column)
        if self.kind == "category":
            values = self._as_spelled_in(own, cells)
        elif self.kind == "date" and spelling.zone and values.type.tz:
            values = values.cast(pa.timestamp("us", spelling.zone))
        if column.isna().all() and type_.arrow in ("null", "double"):  # It has no type of its own.
            arrow = type_.pandas == "arrow"
            type_ = replace(self.type, pandas="arrow") if arrow else self.type
            return type_.series(values, spelling).set_axis(column.index)
        return with_cells(column, rows, type_.series(values, spelling))

    def _as_spelled_in(self, own: Values, cells: np.ndarray) -> Values:
        """Categories as another column spells them, if it has them."""
        counts = pc.value_counts(own.drop_null())
        words = counts.field("values").take(pc.sort_indices(counts.field("counts"))).to_pylist()
        spelled = dict(enumerate(self.categories))
        spelled |= dict(zip(self._vocabulary.places(words).tolist(), words, strict=True))
        categories = [spelled[place] for place in range(len(self.categories))]
        return replace(self, categories=categories).values(cells)


def _as_measured(codes: Values, distinct: bool) -> tuple[np.ndarray, Spelling] | None:
    """Padded or very long whole numbers as numbers, if they look like counts or times after all."""
    values, spelling = numbers.read(Shapes(pa.chunked_array(codes).combine_chunks()), None, None)
    present = values[~np.isnan(values)]
    if len(present) < len(codes) - codes.null_count:
        return None
    levels = np.unique(present)
    if spelling.digits:
        is_clock = spelling.digits == 4 and levels[-1] < 2400 and (levels % 100 < 60).all()
        measured = len(levels) > MAX_LEVELS and (is_clock or 2 * len(levels) > np.ptp(levels))
    else:  # A few long ones among ordinary numbers mark something, such as an overflow.
        measured = len(levels) > MAX_LEVELS and np.median(np.abs(present)) < 1e9
    return (values, spelling) if distinct or measured else None


def _are_keys(values: np.ndarray) -> bool:
    return bool((values % 1 == 0).all()) and len(np.unique(values)) == len(values)


def _typed(categories: list[str], type_: ColumnType) -> list[Any]:
    """Categories that were booleans or numbers as such."""
    if not re.fullmatch(r"bool|u?int\d+|double|float", type_.arrow) or not categories:
        return categories
    plain = ColumnType("double" if type_.arrow == "float" else type_.arrow, "object")
    return plain.exact_series(pa.array(categories), Spelling("category")).tolist()
