"""Columns as the visible units of a generative model: invertible, and with nothing dropped.

Units are grouped by kind. Within a kind they keep the columns' order, so a table of one kind is
coded in its own order, and a binary one as it is. Missing cells stay NaN.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from deepbelief.coding.schema.columns import Columns
from deepbelief.coding.schema.summary import Summary
from deepbelief.core.records import aligned_copy
from deepbelief.core.units import Block, Units
from deepbelief.messages import InputError, either, quoted
from deepbelief.persistence.tags import saved_as
from deepbelief.rows.views import Cells, Computed, blocks, take

UNIT_KINDS = ("bernoulli", "spin", "gaussian", "categorical")

MAX_STATES = 1000
MAX_INFERRED_STATES = 8
"""A column of at most this many whole numbers, each one common, is taken as categorical."""

_FAR = 1e9  # standard deviations; the square of anything nearer fits in float32
_RANGES = {"bernoulli": (0.0, 1.0), "spin": (-1.0, 1.0)}


def _inferred_kinds(summary: Summary, columns: Columns, intensities: bool) -> np.ndarray:
    """Each column's kind of unit where the counts and bounds settle it, else ``"open"``."""
    low, high, two = summary.low, summary.high, summary.two_valued
    kinds = np.where(two & ((low < high) | np.isin(low, (0, 1))), "bernoulli", "open").astype("O")
    signs = two & (np.abs(low) == 1) & (np.abs(high) == 1)
    if (signs & (low < high)).any():
        kinds[signs] = "spin"
    if intensities:
        kinds[kinds != "spin"] = "bernoulli"
    for index, categories in columns.categories.items():
        kinds[index] = "bernoulli" if len(categories) == 2 else "categorical"
    kinds[np.isin(columns.kinds, ("date", "time", "duration"))] = "gaussian"
    return kinds


def _named_kinds(visible: str | Mapping[Any, str], columns: Columns) -> dict[int, str]:
    if not isinstance(visible, str):
        named = {columns.position(name): kind for name, kind in visible.items()}
    elif visible == "auto":
        return {}
    else:
        named = {int(i): visible for i in columns.used if i not in columns.categories}
    for index, kind in named.items():
        if index in columns.categories and kind != "categorical":
            raise InputError(
                f"Column {columns.labels[index]!r} holds categories, not {kind} values."
            )
    return named


def no_values(label: str) -> InputError:
    option = either("columns=", "--drop")
    return InputError(
        f"Column {quoted(label)} has no values to learn from; leave it out with {option}."
    )


def mean_and_deviation(values: np.ndarray) -> tuple[float, float]:
    """A constant gets a deviation that is small beside it."""
    size = float(np.abs(values).max(initial=0))  # Squares of 1e200 would overflow.
    if not values.size or values.min() == values.max():
        return (float(values[0]) if values.size else 0.0), 1e-3 * max(size, 1.0)
    centred = (values - values[0]) / size
    return float(values[0] + centred.mean() * size), float(centred.std() * size)


@saved_as("unit-coding")
@dataclass(frozen=True)
class UnitCoding:
    """The arrays have one entry for each unit: coded = (cell − offset) / scale.

    A categorical unit is 1 where the cell equals its offset. A real column's special values are
    gaps to its unit. Each has its share of the probability, whatever the rest of the row is.
    """

    units: Units
    n_columns: int
    column: np.ndarray
    offset: np.ndarray
    scale: np.ndarray
    named: np.ndarray  # the user chose the unit's kind, so a value outside its range is an error
    graded: np.ndarray  # a binary unit that took fractions in training
    special: dict[int, dict[float, float]] = field(default_factory=dict)  # values and shares

    @classmethod
    def identity(cls, units: Units) -> UnitCoding:
        """For the units above another layer."""
        index, every = np.arange(units.width), np.ones(units.width, bool)
        return cls(units, units.width, index, 0.0 * every, 1.0 * every, every, every)

    @classmethod
    def learn(
        cls, summary: Summary, columns: Columns, visible: str | Mapping[Any, str], pixels: bool
    ) -> UnitCoding:
        """With ``pixels``, columns that are like pixels become probabilities on their one scale."""
        cells, profile, labels = summary.cells, columns.profile, columns.labels
        assert profile is not None
        named = _named_kinds(visible, columns)
        if (empty := columns.used[summary.n_missing[columns.used] == cells.shape[0]]).size:
            raise no_values(labels[empty[0]])
        shared = profile.shared if pixels else None
        # Numbers on one scale are intensities if they are images, or crowd at their bounds.
        intensities = shared is not None and bool(
            columns.row_shape or summary.at_bounds.mean() > 0.25
        )
        kinds = _inferred_kinds(summary, columns, intensities)
        kinds[list(named)] = list(named.values())

        offset, scale = summary.low.copy(), summary.high - summary.low
        as_they_are = kinds == "spin"
        if shared is not None and intensities:
            offset[:], scale[:] = shared[0], shared[1] - shared[0]
        else:
            as_they_are |= scale == 0
        as_they_are[list(named)] = True
        offset[as_they_are], scale[as_they_are] = 0, 1

        levels, special = {}, {}
        unsettled = columns.used[~np.isin(kinds[columns.used], tuple(_RANGES))]
        for index, values in zip(unsettled, summary.sample(unsettled), strict=True):
            values = values[~np.isnan(values)]
            if kinds[index] == "open":
                count = len(np.unique(values))
                few = 2 < count <= min(MAX_INFERRED_STATES, len(values) // 20)
                kinds[index] = "categorical" if few and profile.step[index] == 1 else "gaussian"
            if kinds[index] == "gaussian":
                if apart := profile.special.get(index):
                    special[int(index)] = {value: profile.common[index][value] for value in apart}
                    values = values[~np.isin(values, apart)]
                offset[index], scale[index] = mean_and_deviation(values)
            else:
                levels[index] = _levels(summary, index, labels[index])

        def block_of(index: int) -> tuple[int, int]:
            return UNIT_KINDS.index(kinds[index]), len(levels[index]) if index in levels else 1

        order = sorted(columns.used, key=block_of)
        grouped = [
            Block(UNIT_KINDS[kind], len(list(members)), states)
            for (kind, states), members in itertools.groupby(order, block_of)
        ]
        units = Units(tuple(grouped))
        column = np.array(order)[units.column_of_unit()]
        offset, scale, categorical = offset[column], scale[column], units.mask("categorical")
        if levels:
            offset[categorical] = np.concatenate([levels[i] for i in order if i in levels])
            scale[categorical] = 1
        graded = units.mask("bernoulli") & (intensities | ~summary.two_valued[column])
        graded &= not summary.two_valued.all()
        is_named = np.isin(column, list(named)) & ~categorical
        coding = cls(units, len(kinds), column, offset, scale, is_named, graded, special)
        coding.require_range(cells, labels)
        return coding

    @property
    def shared(self) -> bool:
        """Whether the columns are on one bounded scale, as pixels are."""
        return bool(self.units.mask("bernoulli", "spin").all() and np.ptp(self.scale) == 0)

    @property
    def _in_order(self) -> bool:
        return np.array_equal(self.column, np.arange(self.n_columns))

    @property
    def is_identity(self) -> bool:
        """Whether the cells of the training rows are the units as they stand."""
        unscaled = not (self.offset.any() or self.special) and (self.scale == 1).all()
        return bool(self._in_order and unscaled and not self.units.mask("categorical").any())

    def _scaled(self, cells: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        if self.is_identity:
            return cells.astype(np.result_type(cells.dtype, dtype))
        values = cells if self._in_order else np.take(cells, self.column, axis=1)
        with np.errstate(over="ignore"):
            scaled = (values - self.offset) / self.scale
        for index, shares in self.special.items():
            scaled[np.ix_(np.isin(cells[:, index], list(shares)), self.column == index)] = np.nan
        return scaled

    def _outside(self, scaled: np.ndarray) -> np.ndarray:
        """Which units hold a value that they cannot take."""
        outside = np.zeros(scaled.shape, bool)
        for block, span in self.units.spans():
            part = scaled[:, span]
            if block.kind in _RANGES:
                low, high = _RANGES[block.kind]
                outside[:, span] = (part < low - 1e-6) | (part > high + 1e-6)
            elif block.kind == "categorical":
                grouped = part.reshape(len(part), block.count, block.states)
                unseen = (grouped != 0).all(-1) & ~np.isnan(grouped[..., 0])
                outside[:, span] = np.repeat(unseen, block.states, axis=1)
        return outside

    def require_range(self, cells: Cells, labels: list[str], every: bool = False) -> None:
        """Refuse a value outside the range of a unit whose kind was named, or of ``every`` unit."""
        for block in blocks(cells) if every or self.named.any() else ():
            part = take(cells, block)
            scaled = self._scaled(part, np.float32)
            wrong = self._outside(scaled) | self.units.mask("spin") & (np.abs(scaled) < 1)
            wrong &= self.named | every
            if not wrong.any():
                continue
            row, unit = np.argwhere(wrong)[0]
            kind = next(kind for kind in UNIT_KINDS if self.units.mask(kind)[unit])
            advice = "as the first rows set it: give `visible`, or start with more varied rows."
            if self.named[unit]:
                allowed = {"bernoulli": "0 to 1", "spin": "−1 and +1"}.get(kind)
                advice = f"({allowed}): rescale it, or leave visible='auto'."
            raise InputError(
                f"Column {labels[self.column[unit]]!r} has the value "
                f"{part[row, self.column[unit]]:g}, outside the range of its {kind} unit {advice}"
            )

    def n_impossible(self, cells: np.ndarray) -> np.ndarray:
        """How many of each row's cells have probability 0: unseen categories, and the like."""
        first_of_column = np.diff(self.column, prepend=-1) != 0
        return (self._outside(self._scaled(cells, np.float32)) & first_of_column).sum(1)

    def encode(
        self, cells: np.ndarray, dtype: DTypeLike = np.float32, clip: bool = True
    ) -> np.ndarray:
        """Units for these cells. An unseen category is missing.

        A number outside a binary unit's range is moved to its edge, or without ``clip`` is missing.
        """
        if self.is_identity and cells.min(initial=0) >= 0 and cells.max(initial=0) <= 1:
            return aligned_copy(cells, dtype)
        scaled = self._scaled(cells, dtype)
        if not clip:
            scaled[self._outside(scaled)] = np.nan
        elif (two_valued := self.units.mask("bernoulli") & ~self.graded).any():
            scaled[(scaled == -1) & two_valued] = np.nan  # a third category
        for block, span in self.units.spans():
            part = scaled[:, span]
            if block.kind == "categorical":
                grouped = part.reshape(len(part), block.count, block.states) == 0
                seen = grouped.any(-1, keepdims=True)
                part[:] = np.where(seen, grouped, np.nan).reshape(part.shape)
            else:
                np.clip(part, *_RANGES.get(block.kind, (-_FAR, _FAR)), out=part)
        return scaled.astype(dtype, copy=False)

    def view(self, cells: Cells, dtype: DTypeLike = np.float32) -> Computed:
        """``encode``, put off until rows are asked for."""
        return Computed(lambda part: self.encode(part, dtype), self.units.width, cells)

    def decode(self, values: np.ndarray, discrete: np.ndarray | bool = True) -> np.ndarray:
        """Cells from the units' states or means.

        Categorical columns take their most probable value. So do the ``discrete`` two-valued ones;
        the others, and real columns, take their mean.
        """
        cells = np.full((len(values), self.n_columns), np.nan)
        snap = np.broadcast_to(discrete, self.n_columns)[self.column] & ~self.graded
        for block, span in self.units.spans():
            part, offset = values[:, span].astype(np.float64), self.offset[span]
            if block.kind == "categorical":
                winner = part.reshape(len(part), block.count, block.states).argmax(-1)
                part = offset[winner + block.states * np.arange(block.count)]
            else:
                if block.kind in _RANGES:
                    low, high = _RANGES[block.kind]
                    part = np.where(snap[span], np.where(part > (low + high) / 2, high, low), part)
                part = part * self.scale[span] + offset
            cells[:, self.column[span][:: block.states]] = part
        return cells

    def log_jacobian(self, cells: np.ndarray) -> np.ndarray:
        """What turns each row's log density over the units into one over the user's values."""
        real = self.units.mask("gaussian")
        measured = ~np.isnan(
            self._scaled(cells, np.float32) if self.special else cells[:, self.column]
        )
        result = -(measured[:, real] * np.log(self.scale[real])).sum(1)
        for index, shares in self.special.items():
            result += measured[:, self.column == index][:, 0] * np.log1p(-sum(shares.values()))
            result += sum((cells[:, index] == value) * np.log(s) for value, s in shares.items())
        return result

    def with_special(self, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Drawn cells, changed in place so that the special values have their shares."""
        for index, shares in self.special.items():
            drawn = np.searchsorted(np.cumsum(list(shares.values())), rng.random(len(cells)))
            rows = drawn < len(shares)
            cells[rows, index] = np.array(list(shares))[drawn[rows]]
        return cells

    def kinds(self, columns: Columns) -> str | dict[Any, str]:
        """The value of ``visible`` that gives these units. It cannot name a rescaled binary one."""
        kinds = np.concatenate([np.full(block.width, block.kind) for block in self.units.blocks])
        rescaled = np.isin(kinds, list(_RANGES)) & ((self.offset != 0) | (self.scale != 1))
        pairs = zip(self.column[~rescaled].tolist(), kinds[~rescaled].tolist(), strict=True)
        named = {index: kind for index, kind in sorted(pairs) if index not in columns.categories}
        if not rescaled.any() and len(set(named.values())) == 1:
            return next(iter(named.values()))
        return {(columns.headers or range(columns.count))[i]: kind for i, kind in named.items()}

    def names(self, columns: Columns) -> np.ndarray:
        """A name for each unit: its column's, with ``=value`` for an indicator."""
        labels, categorical = columns.labels, self.units.mask("categorical")
        names = [labels[index] for index in self.column]
        for unit, index in enumerate(self.column):
            if values := columns.categories.get(index):
                names[unit] += f"={values[int(self.offset[unit]) if categorical[unit] else 1]}"
            elif categorical[unit]:
                names[unit] += f"={self.offset[unit]:g}"
        return np.array(names, dtype=object)


def _levels(summary: Summary, index: int, label: str) -> np.ndarray:
    values = np.unique(take(summary.cells[:, [index]], slice(None)))
    values = values[~np.isnan(values)].astype(np.float64)
    if len(values) > MAX_STATES:
        raise InputError(
            f"Column {quoted(label)} has {len(values):,} categories, and a generative model "
            f"takes at most {MAX_STATES:,}: leave it out with {either('columns=', '--drop')}, or "
            "group its rare values."
        )
    return values
