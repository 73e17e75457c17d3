"""The values that the columns took in training: their bounds, precision and common values."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from deepbelief.coding.schema.summary import MAX_LEVELS, Summary
from deepbelief.persistence.tags import saved_as
from deepbelief.rows.views import take

MONTH = 365.2425 * 86400 / 12
"""As a step, this stands for the first day of a month."""

_CLOCK_STEPS = (86400.0, 3600.0, 60.0)
_DECIMAL_STEPS = tuple(10.0**-places for places in range(10))
_COMMON_SHARE, _COMMON_COUNT = 0.01, 5
_SAMPLE_CELLS = 2**19
_MOST_SPECIAL = 3
_NEVER = 1000 * 12 * MONTH  # A date this far ahead, as 9999-12-31 is, means "never".


@saved_as("profile")
@dataclass(frozen=True)
class Profile:
    """The arrays have one entry a column, in cells.

    A *special* value is a common one that lies far from all others, as −200 does when it stands
    for a missing reading. It is a case of its own, and no measurement.
    """

    low: np.ndarray  # of the values that are not special
    high: np.ndarray
    step: np.ndarray  # values lie whole numbers of these apart; 0 if they lie anywhere
    empty: np.ndarray  # the share of missing cells
    common: dict[int, dict[float, float]] = field(default_factory=dict)  # values, and their shares
    special: dict[int, list[float]] = field(default_factory=dict)
    shared: tuple[float, float] | None = None  # the one range of columns that are like pixels

    @classmethod
    def of(
        cls, summary: Summary, kinds: list[str], are_images: bool, as_given: Collection[int]
    ) -> Profile:
        """No value is special in the columns ``as_given``, which the user has described."""
        low, high = summary.low.copy(), summary.high.copy()
        step = np.where(summary.two_valued & (low % 1 == 0) & (high % 1 == 0), 1.0, 0.0)
        profile = cls(low, high, step, summary.n_missing / summary.cells.shape[0])
        kind = np.array(kinds)
        measured = ~np.isin(kind, ("category", "ignore")) & ((kind != "number") | (step == 0))
        exactness = np.finfo(np.result_type(summary.cells.dtype, np.float32)).eps
        indices = np.flatnonzero(measured & (profile.empty < 1))
        for some in np.array_split(indices, len(indices) // 1024 + 1):
            sample = np.sort(summary.sample(some, _SAMPLE_CELLS), axis=1)
            step[some] = _steps(sample, kind[some], float(exactness))
            # In sorted rows, a common value is also found that many places further on.
            reach = max(_COMMON_COUNT, round(_COMMON_SHARE * sample.shape[1])) - 1
            repeats = (sample[:, reach:] == sample[:, :-reach]).any(1) & (not are_images)
            for index, values in zip(some[repeats].tolist(), sample[repeats], strict=True):
                profile._count(index, values, summary, kinds[index], index in as_given)
        shared = replace(summary, low=low, high=high).shared_scale(kinds, are_images)
        apart = (value for values in profile.special.values() for value in values)
        if shared is None or not all(shared[0] <= value <= shared[1] for value in apart):
            return profile
        return cls(summary.low, summary.high, step, profile.empty, shared=shared)

    @classmethod
    def unknown(cls, count: int) -> Profile:
        """For the units above another layer."""
        return cls(
            np.full(count, -np.inf), np.full(count, np.inf), np.zeros(count), np.zeros(count)
        )

    def _count(
        self, index: int, values: np.ndarray, summary: Summary, kind: str, exempt: bool
    ) -> None:
        values = values[~np.isnan(values)]
        distinct, counts = np.unique(values, return_counts=True)
        common = counts >= max(_COMMON_COUNT, _COMMON_SHARE * len(values))
        shares = (counts[common] / len(values)).tolist()
        self.common[index] = dict(zip(distinct[common].tolist(), shares, strict=True))
        special = _special(distinct, common)
        if kind == "date" and common[-1] and distinct[0] < _NEVER <= distinct[-1]:
            special = sorted({*special, distinct[-1].item()})
        if special and not exempt:
            column = take(summary.cells[:, [index]], slice(None))
            ordinary = column[~np.isin(column, special)]
            self.special[index] = special
            self.low[index], self.high[index] = np.nanmin(ordinary), np.nanmax(ordinary)

    def rounded(self, cells: np.ndarray) -> np.ndarray:
        """Cells, changed in place to their columns' precision, or to the few values they take."""
        for step in np.unique(self.step[self.step > 0]).tolist():
            some = self.step == step
            if step == MONTH:
                seconds = np.nan_to_num(cells[:, some]).clip(-1e12, 1e12)
                middle = (seconds + MONTH / 2).astype("M8[s]")
                cells[:, some] = middle.astype("M8[M]").astype("M8[s]").astype(float)
            elif step < 1:
                cells[:, some] = np.round(cells[:, some], round(-np.log10(step))) + 0.0  # not −0
            else:
                start = self.low[some] % step if step > 1 else 0.0
                cells[:, some] = np.round((cells[:, some] - start) / step) * step + start
        for index, common in self.common.items():
            if len(common) <= MAX_LEVELS and sum(common.values()) > 1 - 1e-9:
                levels = np.array(list(common))
                cells[:, index] = levels[np.abs(cells[:, [index]] - levels).argmin(1)]
        return cells


def _steps(sample: np.ndarray, kinds: np.ndarray, exactness: float) -> np.ndarray:
    """The precision of each column of a sample of shape (columns, rows)."""
    steps, values = np.zeros(len(sample)), np.where(np.isnan(sample), sample[:, :1], sample)
    for step in (*_CLOCK_STEPS, *_DECIMAL_STEPS):
        open_ = np.flatnonzero((steps == 0) & ((kinds != "number") | (step <= 1)))
        # A few values rule most steps out.
        for part in (slice(None, None, sample.shape[1] // 8 + 1), slice(None)):
            with np.errstate(over="ignore", invalid="ignore"):
                # Readings that are a day apart need not be taken at midnight.
                counts = (values[open_, part] - values[open_, :1] * (step > 1)) / step
                slack = 4 * exactness * np.abs(counts) * (step < 1)
                fits = (np.abs(counts - np.rint(counts)) <= slack) & (slack < 0.01)
            open_ = open_[fits.all(1)]
        steps[open_] = step
    for index in np.flatnonzero((kinds == "date") & (steps == 86400)):
        days = (values[index] // 86400).astype("M8[D]")
        if (days == days.astype("M8[M]")).all() and values[index, 0] % 86400 == 0:
            steps[index] = MONTH
    return steps


def _special(distinct: np.ndarray, common: np.ndarray) -> list[float]:
    """The common values at either end that a wide gap parts from all the others."""
    found: list[float] = []
    for side in (1, -1):
        values, frequent = distinct[::side], common[::side]
        for count in range(min(_MOST_SPECIAL, len(values) - 3), 0, -1):
            ends, rest = values[:count], values[count : len(values) - len(found)]
            if frequent[:count].all() and ends.all() and _stands_apart(ends, rest):
                found += ends.tolist()
                break
    return sorted(found)


def _stands_apart(ends: np.ndarray, rest: np.ndarray) -> bool:
    if len(rest) < 3:
        return False
    gap, spacing = abs(rest[0] - ends[-1]), float(np.median(np.abs(np.diff(rest))))
    nines = all(str(abs(int(end))).startswith(("9", "88", "77")) and end % 1 == 0 for end in ends)
    negative = ends.max() < 0 <= rest.min() and gap >= min(1, np.ptp(rest)) and gap > 5 * spacing
    if len(rest) <= MAX_LEVELS:  # Doses of 1, 10 and 100 are far apart, and are all measurements.
        return bool(negative or (gap > 5 * np.ptp(rest) and (nines or len(rest) > 6)))
    width = np.ptp(np.quantile(rest, [0.02, 0.98]))  # The other end may have special values too.
    return bool(negative or gap > width * (0.5 if nines else 1.5))
