"""What ``fit`` prints about the data before it trains."""

from typing import Any

import numpy as np
import pandas as pd

from deepbelief.cli.terminal import aligned, say
from deepbelief.cli.training_data import TrainingData
from deepbelief.coding.schema.columns import Columns
from deepbelief.coding.schema.remarks import shown
from deepbelief.estimators.base import Model
from deepbelief.messages import listing

_MOST_COLUMNS_SHOWN = 200


def _describe(X: Any, declared: Any, missing: Any) -> list[tuple[str, str, str]]:
    """A row of text for each column: its name, how it is read, and what it holds."""
    if not isinstance(X, pd.DataFrame):
        return []
    rows = []
    columns, cells = Columns.learn(X, declared, missing or ())
    for index, (name, kind) in enumerate(zip(columns.labels, columns.kinds, strict=True)):
        values = cells[:, index]
        empty = int(np.isnan(values).sum())
        if kind == "ignore":
            kind = "empty" if columns[index].left_out == "empty" else "identifier"
            text = "not learned from"
        elif empty == len(values):
            text = "no values"
        elif kind == "category":
            text = f"{len(columns.categories[index])}: {listing(columns.categories[index], 4)}"
        else:
            text = " to ".join(shown(columns, index, end(values)) for end in (np.nanmin, np.nanmax))
        rows.append((name, kind, text + f" ({empty} empty)" * (0 < empty < len(values))))
    return rows


def announce(rows: TrainingData, estimator: Model, parameters: dict[str, Any]) -> None:
    """Say what was read, how the estimator with these parameters takes it, and what the task is."""
    columns = _describe(rows.X, parameters.get("columns"), parameters.get("missing"))
    shape, rest = rows.X.shape, rows.extras.get("X_unlabeled")
    size = " × ".join(map(str, shape[1:])) or "varying size"
    say(
        f"Read {shape[0]:,} rows of {size}"
        + (f", and {rest.shape[0]:,} without a target." if rest is not None else ".")
    )
    for line in aligned(columns[:_MOST_COLUMNS_SHOWN]):
        say(f"  {line}")
    if len(columns) > _MOST_COLUMNS_SHOWN:
        say(f"  and {len(columns) - _MOST_COLUMNS_SHOWN:,} more columns")
    name = ", ".join(map(repr, rows.source.get("targets", ()))) or "the targets"
    if rows.y is None:
        task = "model the rows, without a target (or name one with --target)"
    elif rows.task == "classify":
        task = f"classify {name} into {len(set(rows.y))} classes (or choose with --task)"
    else:
        task = f"regress {name}, from {rows.y.min():g} to {rows.y.max():g} (or choose with --task)"
    say(f"Task: {task}. Model: {type(estimator).__name__}.")
