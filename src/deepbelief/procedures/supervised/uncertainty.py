"""Gathering what a regressor's uncertainty depends on, and learning it for each target."""

from collections.abc import Callable
from functools import cache

import numpy as np

from deepbelief.coding.schema.columns import Columns
from deepbelief.core.feedforward.ensemble import Ensemble
from deepbelief.procedures.supervised import spread
from deepbelief.procedures.supervised.calibration import HeldOut
from deepbelief.procedures.supervised.spread import Evidence, Spread
from deepbelief.procedures.supervised.table import Table
from deepbelief.rows.views import Cells, Rows, per_block, subsample, take

_MOST_GROUPS = 24  # With more columns, several share one measure of how much they matter.
_MOST_INPUTS = 200  # With more, the noise follows the prediction alone.
_MOST_ROWS, _SAMPLE_ROWS = 4000, 128
_FARTHEST = 3.0  # in widths of the training range


def _groups(columns: Columns) -> list[np.ndarray]:
    return np.array_split(columns.used, min(len(columns.used), _MOST_GROUPS))


def _strangeness(cells: np.ndarray, columns: Columns) -> np.ndarray:
    """For each group of columns, its missing, unseen and out-of-range cells; then the first two."""
    profile = columns.profile
    assert profile is not None
    low, high = profile.shared or (profile.low, profile.high)
    lost, categories = np.isnan(cells), list(columns.categories)
    lost[:, categories] |= cells[:, categories] < 0
    with np.errstate(over="ignore", invalid="ignore"):
        beyond = np.abs(cells - cells.clip(low, high)) / np.where(high > low, high - low, np.inf)
    for index, values in profile.special.items():
        beyond[np.isin(cells[:, index], values), index] = 0
    strange = np.where(lost, 1, np.fmin(beyond, _FARTHEST) ** 2)
    sums = [strange[:, group].sum(1) for group in _groups(columns)]
    return np.column_stack([*sums, lost[:, columns.used].mean(1)])


def _noise_inputs(x: np.ndarray, table: Table) -> np.ndarray:
    smooth = 4 * (x[:, np.flatnonzero(table.features.is_smooth)] - 0.5)
    return np.hstack([smooth, np.abs(smooth), x[:, table.indicators]])


def circumstances(
    cells: Cells, coded: Rows, columns: Columns, table: Table | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The parts of ``Evidence`` that all targets share."""
    strange, inputs = per_block(lambda x: _strangeness(x, columns), cells), np.zeros((0, 0))
    if table and 2 * table.features.is_smooth.sum() + len(table.indicators) <= _MOST_INPUTS:
        inputs = per_block(lambda x: _noise_inputs(x, table), coded)
    return inputs if inputs.size else strange[:, :0], strange[:, :-1], strange[:, -1]


def _effect_variances(ensemble: Ensemble, columns: Columns, table: Table | None) -> np.ndarray:
    """For each group and target, what a new category of a many-valued column may add.

    The networks alone would understate it, as they can often tell a subject by its other cells.
    """
    groups = _groups(columns)
    result = np.zeros((len(groups), len(ensemble.members[0][-1].bias)))
    if table is not None and ensemble.line is not None:
        parts = np.split(ensemble.line.effects, table.coding.starts[1:-1])
        for column, effects in zip(table.coding.many, parts, strict=False):
            result[[column in group for group in groups]] += effects.var(0)
    return result


def learn(
    held_out: HeldOut, cells: Cells, evidence: Callable[[Cells], list[Evidence]],
    ensemble: Ensemble, columns: Columns, table: Table | None,
) -> list[Spread]:  # fmt: skip
    """``cells`` are the held-out rows, and ``evidence`` asks the whole ensemble about some rows."""
    index = np.flatnonzero(held_out.weights)
    index = index[subsample(len(index), _MOST_ROWS)]
    outputs, y, weights = (part[index].astype(np.float64) for part in held_out)
    link, groups = ensemble.link, _groups(columns)
    count = max(2, min(_SAMPLE_ROWS, 2**22 // cells.shape[1]))
    sample = take(cells, index[subsample(len(index), count)])
    sample = sample.astype(np.float32 if sample.dtype == np.float32 else np.float64)

    @cache
    def without(group: int | None) -> list[Evidence]:
        blank = sample.copy()
        blank[:, columns.used if group is None else groups[group]] = np.nan
        return evidence(blank)

    means = outputs if link is None else link.mean(outputs)
    losses = (outputs - y) ** 2 if link is None else 2 * link.loss(outputs, y)
    least = _effect_variances(ensemble, columns, table) / (np.average(losses, 0, weights) + 1e-12)
    return [
        spread.fit(
            rows._replace(output=outputs[:, i], mean=means[:, i]),
            y[:, i],
            weights,
            typical,
            lambda group, i=i: without(group)[i],  # type: ignore[misc]
            least[:, i],
        )
        for i, (rows, typical) in enumerate(
            zip(evidence(cells[index]), evidence(sample), strict=True)
        )
    ]
