"""What the plots need to know about a model, and bounded samples of the user's rows."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from deepbelief.coding.schema.containers import n_rows, select_rows
from deepbelief.estimators.protocols import HasCoding
from deepbelief.messages import InputError
from deepbelief.rows.views import subsample


class NotApplicableError(InputError):
    """The plot makes no sense for this model. The report leaves it out; other errors it raises."""


def require(applies: Any, model: Any, lack: str) -> None:
    """Refuse a plot with the sentence "This <model> <lack>."."""
    if not applies:
        raise NotApplicableError(f"This {type(model).__name__} {lack}.")


def image_shape(model: Any) -> tuple[int, ...] | None:
    """(height, width, channels), if the model's rows are images or flattened square ones."""
    if not isinstance(model, HasCoding):
        return None
    columns = model.columns_
    if columns.row_shape:
        shape = (*columns.row_shape, 1)[:3]
        return shape if len(columns.row_shape) <= 3 and shape[2] in (1, 3, 4) else None
    side = math.isqrt(len(columns.kinds))
    if side < 8 or side**2 != len(columns.kinds) or set(columns.kinds) != {"number"}:
        return None
    numbered = len({re.sub(r"\d+", "", label) for label in columns.labels}) == 1
    return (side, side, 1) if numbered and model.coding_.shared else None


def some_rows(X: Any, y: Any, most: int) -> tuple[Any, Any]:
    """A fixed sample of at most ``most`` rows; with ``y``, of those that have a target."""
    index = np.arange(n_rows(X))
    if y is not None:
        y = y.toarray() if sparse.issparse(y) else np.asarray(y)
        if y.shape[:1] != index.shape:
            raise InputError(f"X has {len(index)} rows, but y has the shape {y.shape}.")
        index = index[~pd.isna(y).any(axis=tuple(range(1, y.ndim)))]
    if not index.size:
        raise InputError("X has no rows." if y is None else "No row has a target.")
    index = index[subsample(len(index), most)]
    return select_rows(X, index), None if y is None else y[index]
