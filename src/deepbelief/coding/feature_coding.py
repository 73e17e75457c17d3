"""Columns as features between 0 and 1, for the classifier and the regressor.

A number becomes a ramp for each of its quantile bins: 0 below the bin, rising through it, and 1
above. That is a valid input for binary units, does not depend on the column's scale, and bounds
the effect of an outlier. It also becomes one smooth input. Beyond the training range the features
stay constant.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from deepbelief.coding.outliers import tame_range
from deepbelief.coding.schema.columns import Columns
from deepbelief.coding.schema.profile import Profile
from deepbelief.coding.schema.summary import MAX_LEVELS, Summary
from deepbelief.core.records import aligned_empty
from deepbelief.core.units import Units
from deepbelief.persistence.tags import saved_as
from deepbelief.rows.views import subsample, take

MAX_BINS = 20
MAX_CATEGORIES, MAX_BESIDE_EFFECTS = 256, 32
"""The commonest categories get an indicator; the rest, like unseen ones, get none."""

MAX_TABLE_COLUMNS = 4096
"""With more columns than this, there is room for only one plain input for each."""

_RAMP_BUDGET = 600  # shared among a table's columns of numbers

_RAMP, _EQUALS, _MISSING, _WAVE, _SMOOTH, _LEVEL = range(6)
_DAY = 86400.0
_CYCLES = {"date": (_DAY, 7 * _DAY, 365.2425 * _DAY), "time": (_DAY,)}


class _Feature(NamedTuple):
    form: int
    column: int
    start: float = 0.0
    span: float = 1.0


def softly_clipped(x: np.ndarray) -> np.ndarray:
    """About x near 0, and never beyond ±1."""
    return x / np.hypot(1, x)


def _smooth(column: int, values: np.ndarray) -> _Feature:
    """It bends three robust deviations away from the median."""
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
    deviation = np.std((values - middle) / np.ptp(values)) * np.ptp(values)
    robust = max((high - low) / 1.349, 0.3 * deviation) if high > low else deviation
    return _Feature(_SMOOTH, column, middle, 3 * robust)


def _knots(values: np.ndarray, low: float, high: float, n_bins: int) -> np.ndarray:
    # Quantiles of what lies above the minimum, so that a column of mostly zeros keeps its bins.
    above = values[values > low]
    if not above.size:
        return np.array([low, high])
    if n_bins == 1:  # The one ramp must not be stretched by an outlier.
        if 2 * len(above) <= len(values):
            return np.array([low, np.quantile(above, 0.75)])
        ends = np.quantile(values, [0.005, 0.995])
        return ends if ends[0] < ends[1] else np.array([low, high])
    inner = np.quantile(above, np.arange(1, n_bins) / n_bins, method="inverted_cdf")
    return np.unique([low, *inner, high])


def _number_features(
    column: int, values: np.ndarray, low: float, high: float, n_bins: int
) -> Iterator[_Feature]:
    levels = np.unique(values)
    few = 2 < len(levels) <= min(MAX_LEVELS, len(values) // 20) and n_bins >= 6
    coded = few and (levels % 1 == 0).all()
    knots = levels if coded else _knots(values, low, high, n_bins)
    for start, end in itertools.pairwise(knots):
        yield _Feature(_RAMP, column, start, end - start)
    if coded:
        yield from (_Feature(_LEVEL, column, level) for level in levels[1:-1])


def _binned_features(
    summary: Summary, columns: Columns, profile: Profile, coding: str | None, n_labelled: int,
    ranges: dict[int, tuple[float, float]],
) -> Iterator[_Feature]:  # fmt: skip
    """The columns that get a smooth input are entered in ``ranges``, without their wild values."""
    varying = np.flatnonzero(summary.high > summary.low)
    graded = np.setdiff1d(np.flatnonzero(~summary.two_valued), list(columns.categories))
    budget = min(_RAMP_BUDGET // max(len(graded), 1), int(np.sqrt(n_labelled) / 2))
    n_bins = int(np.clip(budget, 2 if coding == "bins" else 1, MAX_BINS))
    linear, table = coding == "linear", _is_table(columns, coding)
    for start in range(0, len(varying), 1024):
        some = varying[start : start + 1024]
        for column, values in zip(some.tolist(), summary.sample(some), strict=True):
            special, kind = profile.special.get(column, ()), columns.kinds[column]
            values = values[~(np.isnan(values) | np.isin(values, special))]
            low, high = profile.low[column], profile.high[column]
            yield from (_Feature(_EQUALS, column, value) for value in special)
            if kind == "category" and len(columns.categories[column]) > 1:
                counts = np.bincount(values.astype(int))
                common = np.argsort(-counts, kind="stable")
                common = common[: MAX_BESIDE_EFFECTS if table else MAX_CATEGORIES]
                yield from (_Feature(_EQUALS, column, code) for code in sorted(common.tolist()))
            elif low == high:  # Only special values set its rows apart.
                continue
            elif linear and low >= 0 and high <= 1:
                yield _Feature(_RAMP, column)
            elif linear or summary.two_valued[column]:
                yield _Feature(_RAMP, column, low, high - low)
            elif not table:
                yield from _number_features(column, values, low, high, n_bins)
            else:
                values = np.r_[values, [end for end in (low, high) if end not in values]]
                low, high = ranges[column] = tame_range(values)
                yield _smooth(column, values := values.clip(low, high))
                if n_bins > 1:
                    yield from _number_features(column, values, low, high, n_bins)
            for period in _CYCLES.get(kind, ()):
                if kind == "time" or (high - low >= 2 * period and np.ptp(values % period) > 0):
                    yield from (_Feature(_WAVE, column, lag, period) for lag in (0, period / 4))


def _is_table(columns: Columns, coding: str | None) -> bool:
    return coding != "linear" and columns.count <= MAX_TABLE_COLUMNS


@saved_as("feature-coding")
@dataclass(frozen=True)
class FeatureCoding:
    """One entry for each feature: its form, the column it reads, and two numbers for the form."""

    form: np.ndarray
    column: np.ndarray
    start: np.ndarray
    span: np.ndarray
    fill: np.ndarray  # the feature's mean, which stands in for a missing cell
    shared: bool  # whether the columns were scaled together, like pixels
    special: dict[int, list[float]]  # values that set their own indicator, and no ramp
    ranges: dict[int, tuple[float, float]] | None = None  # of a table's smooth inputs

    @classmethod
    def learn(
        cls, summary: Summary, columns: Columns, coding: str | None, n_labelled: int
    ) -> FeatureCoding:
        """``coding`` is "bins", "linear" or None, which is bins unless the columns are pixels.

        With "linear", each number is one ramp over its range, or over 0 to 1 if it fits. All rows
        place the bins, but there are no more of them than the labelled rows can support.
        """
        cells, profile = summary.cells, columns.profile
        assert profile is not None
        shared = None if coding == "bins" else profile.shared
        ranges: dict[int, tuple[float, float]] = {}
        if shared:
            low, high = shared
            features = [_Feature(_RAMP, index, low, high - low) for index in columns.used]
        else:
            features = list(_binned_features(summary, columns, profile, coding, n_labelled, ranges))
        features += [
            _Feature(_MISSING, index) for index in np.flatnonzero(summary.n_missing).tolist()
        ]
        if not features:  # Every column is constant; a feature that is always 0 keeps shapes valid.
            features = [_Feature(_EQUALS, 0, np.nan)]
        form, column, start, span = zip(*features, strict=True)
        arrays = np.array(form), np.array(column), np.array(start, float), np.array(span, float)
        fill, table = np.zeros(len(form), np.float32), not shared and _is_table(columns, coding)
        result = cls(*arrays, fill, bool(shared), profile.special, ranges if table else None)
        rows = subsample(cells.shape[0], max(100, 2**20 // max(len(form), cells.shape[1])))
        sample = take(cells, rows)
        seen = ~np.isnan(result._inputs(sample))
        result.fill[:] = result.encode(sample).sum(0) / np.maximum(seen.sum(0), 1)
        return result

    def _inputs(self, cells: np.ndarray) -> np.ndarray:
        """The cell that each feature reads. A special value is a gap, except to an indicator."""
        values = np.take(cells, self.column, axis=1)
        if self.special:
            values = values.astype(np.result_type(values, np.float32), copy=False)
        for column, special in self.special.items():
            measuring = (self.column == column) & np.isin(self.form, (_RAMP, _WAVE, _SMOOTH))
            values[np.ix_(np.isin(cells[:, column], special), measuring)] = np.nan
        return values

    def measurements(self, cells: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Some columns in double precision, with NaN for a special value."""
        values = cells[:, columns].astype(np.float64)
        for column, special in self.special.items():
            values[np.ix_(np.isin(cells[:, column], special), columns == column)] = np.nan
        return values

    @cached_property
    def is_smooth(self) -> np.ndarray:
        return self.form == _SMOOTH

    @cached_property
    def is_piece(self) -> np.ndarray:
        """The features that cover a part of a number's range, beside its smooth input."""
        return np.isin(self.form, (_RAMP, _LEVEL)) & np.isin(self.column, list(self.ranges or ()))

    @cached_property
    def bounds(self) -> np.ndarray:
        """The least and the greatest value of each smooth input's column."""
        return np.reshape(list((self.ranges or {}).values()), (-1, 2)).T

    @property
    def units(self) -> Units:
        return Units.of("bernoulli", len(self.form))

    def encode(self, cells: np.ndarray, dtype: DTypeLike = np.float32) -> np.ndarray:
        plain = self.shared and len(self.form) == cells.shape[1]
        unscaled = plain and self.start[0] == 0 and self.span[0] == 1
        if unscaled and not np.isnan(cells.max(initial=0)):
            return np.clip(cells, 0, 1, out=aligned_empty(cells.shape, dtype), casting="unsafe")
        values = cells if plain else self._inputs(cells)
        # Subtract in the cells' own precision: 1e9 ± 1 does not survive float32.
        exact = np.result_type(cells.dtype, dtype)
        with np.errstate(over="ignore"):
            result = np.subtract(values, self.start.astype(exact), dtype=exact)
            result /= self.span.astype(exact)
        if (waves := self.form == _WAVE).any():
            result[:, waves] = (1 + np.cos(2 * np.pi * result[:, waves])) / 2
        if (smooth := self.is_smooth).any():
            within = values[:, smooth].astype(np.float64).clip(*self.bounds)
            scaled = (within - self.start[smooth]) / self.span[smooth]
            result[:, smooth] = (1 + softly_clipped(scaled)) / 2
        if (equals := (self.form == _EQUALS) | (self.form == _LEVEL)).any():
            result[:, equals] = values[:, equals] == self.start[equals]
        result = np.clip(result, 0, 1, out=result).astype(dtype, copy=False)
        if not plain:
            result[:, self.form == _MISSING] = 0
        if self.special or (cells.dtype.kind == "f" and np.isnan(cells).any()):
            np.copyto(result, np.where(self.form == _MISSING, 1, self.fill), where=np.isnan(values))
        return result
