"""What ``fit`` prints about each column."""

from typing import Any

import numpy as np
import pandas as pd

from deepbelief.coding.schema.columns import Columns
from deepbelief.coding.schema.remarks import shown
from deepbelief.messages import listing


def describe(X: Any, declared: Any, missing: Any) -> list[tuple[str, str, str]]:
    """A row of text for each column: its name, how it is read, and what it holds."""
    if not isinstance(X, pd.DataFrame):
        return []
    rows = []
    columns, cells = Columns.learn(X, declared, missing or ())
    for index, (name, kind) in enumerate(zip(columns.labels, columns.kinds, strict=True)):
        values = cells[:, index]
        empty = int(np.isnan(values).sum())
        if kind == "ignore":
            kind, text = (
                "empty" if columns[index].left_out == "empty" else "identifier",
                "not learned from",
            )
        elif empty == len(values):
            text = "no values"
        elif kind == "category":
            text = f"{len(columns.categories[index])}: {listing(columns.categories[index], 4)}"
        else:
            text = " to ".join(shown(columns, index, end(values)) for end in (np.nanmin, np.nanmax))
        rows.append((name, kind, text + f" ({empty} empty)" * (0 < empty < len(values))))
    return rows
