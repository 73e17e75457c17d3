"""What the networks of a table read beside its features: components, codes and plain numbers."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils.extmath import randomized_svd

from deepbelief.coding.feature_coding import FeatureCoding, softly_clipped
from deepbelief.coding.schema.columns import Columns
from deepbelief.core.feedforward.derived import Parts
from deepbelief.persistence.tags import saved_as
from deepbelief.rows.views import Cells, subsample, take

MANY_CATEGORIES = 16
"""In a column with more than this, each category also gets an effect on the target."""

_MOST_COMPONENTS = 20
_LEAST_DEVIATION = 1e-4  # of a component; below it there is only rounding
_MINOR = 0.2  # A component of a smaller deviation shows that columns nearly repeat each other.
_REACH = 2.0  # A trend is followed for this many widths of the training range, and then fades.
_WILD = 10.0  # This many widths away, a cell says nothing about its neighbours.


@saved_as("table-coding")
@dataclass(frozen=True)
class TableCoding:
    """The arrays have an entry for each column of numbers, or for each many-valued column."""

    numbers: np.ndarray
    low: np.ndarray  # of the values that are not wild
    high: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray
    axes: np.ndarray  # numbers × components, each of the length of its deviation
    rest: float  # the variance of a number that the components leave
    many: np.ndarray
    starts: np.ndarray  # of each column's codes, which begin with unseen and missing; then the end
    regress: bool

    @classmethod
    def learn(
        cls, cells: Cells, columns: Columns, features: FeatureCoding, regress: bool
    ) -> TableCoding:
        numbers, (low, high) = features.column[features.is_smooth], features.bounds
        sizes = {i: len(c) for i, c in columns.categories.items() if len(c) > MANY_CATEGORIES}
        starts = np.cumsum([0, *(size + 2 for size in sizes.values())])
        ones = np.ones(len(numbers))
        plain = cls(
            numbers, low, high, low, ones, np.zeros((len(numbers), 0)), 1.0,
            np.array(list(sizes), int), starts, regress,
        )  # fmt: skip
        if not numbers.size:
            return plain
        sample = take(cells, subsample(cells.shape[0], max(500, 2**19 // cells.shape[1])))
        values = np.ma.masked_invalid(sum(plain.standardised(sample, features)))
        deviation = values.std(0).filled(0)
        deviation = np.where(deviation > 0, deviation, high - low)
        plain = replace(plain, mean=low + values.mean(0).filled(0), deviation=deviation)
        if len(numbers) < 3:
            return plain
        x = np.nan_to_num(sum(plain.standardised(sample, features))) / len(sample) ** 0.5
        _, spread, axes = randomized_svd(x, min(_MOST_COMPONENTS, *x.shape), random_state=0)
        rest = max(((x**2).sum() - (spread**2).sum()) / len(numbers), _LEAST_DEVIATION**2)
        return replace(
            plain, axes=(axes.T * spread)[:, spread > _LEAST_DEVIATION], rest=float(rest)
        )

    def widths(self, features: FeatureCoding) -> Parts:
        count = len(self.numbers) * self.regress
        return Parts(len(features.form), self.axes.shape[1], len(self.many), count, count)

    def standardised(self, cells: np.ndarray, features: FeatureCoding) -> tuple[np.ndarray, ...]:
        """The numbers within their range, NaN if they are no measurement, and the rest of them."""
        values, width = features.measurements(cells, self.numbers), self.high - self.low
        within = values.clip(self.low, self.high)
        with np.errstate(over="ignore"):
            beyond = np.nan_to_num((values - within) / width)
        distance = np.abs(beyond)
        faded = np.sign(beyond) * np.minimum(distance, _REACH**2 / np.maximum(distance, _REACH))
        within[distance > _WILD] = np.nan
        return (within - self.mean) / self.deviation, faded * (width / self.deviation)

    def _fill(self, x: np.ndarray) -> None:
        """Gaps become their mean given the row's other numbers, under the components' normal law.

        Where columns nearly repeat each other, a plain mean would make a wildly unusual row.
        """
        axes, gaps = self.axes, np.isnan(x)
        x[gaps] = 0
        rows = np.flatnonzero(gaps.any(1) & (axes.shape[1] > 0))
        for some in np.array_split(rows, len(rows) * axes.size // 2**21 + 1) if rows.size else ():
            precision = (axes.T * ~gaps[some, None]) @ axes + self.rest * np.eye(axes.shape[1])
            scores = np.linalg.solve(precision, (x[some] @ axes)[..., None])[..., 0]
            x[some] += gaps[some] * (scores @ axes.T)

    def encode(self, cells: np.ndarray, features: FeatureCoding, dtype: DTypeLike) -> np.ndarray:
        """The ``Parts`` of some rows, side by side."""
        straight, excess = self.standardised(cells, features)
        straight += excess
        self._fill(straight)
        variance = (self.axes**2).sum(0)
        # The networks stop at the edge of the range, where the trend takes over. But to cut one of
        # several columns that repeat each other would spoil the small differences between them.
        scores = straight @ self.axes - (excess @ self.axes) * (variance > _MINOR**2)
        codes = cells[:, self.many].astype(np.float64)
        codes = np.where(np.isnan(codes), 1, np.where(codes < 0, 0, codes + 2)) + self.starts[:-1]
        parts = [features.encode(cells, dtype), 3 * softly_clipped(scores / variance / 3), codes]
        return np.hstack(parts + [straight, excess] * self.regress, dtype=dtype)
