"""Checking what comes with the rows: labels, numeric targets and weights."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from deepbelief.coding.cells.categories import Vocabulary, category_key
from deepbelief.coding.schema import limits
from deepbelief.messages import InputError, either, input_errors, listing


@input_errors()
def present(y: Any, n_rows: int, owner: str) -> np.ndarray:
    """The targets as an array with one row for each row of X, and no gaps."""
    if y is None:
        raise InputError(f"{owner} requires y to be passed, but the target y is None.")
    y = y.toarray() if sparse.issparse(y) else np.asarray(y)
    y = y.astype(y.dtype.newbyteorder("="), copy=False)
    if y.shape[:1] != (n_rows,):
        raise InputError(f"X has {n_rows} rows, but y has the shape {y.shape}.")
    if (missing := pd.isna(y)).any():
        raise InputError(
            f"Input y contains NaN in row {np.argwhere(missing)[0, 0] + 1}; leave out the rows "
            "without a target, or give them to a deep belief network as X_unlabeled."
        )
    return y


@input_errors()
def labels(y: Any, n_rows: int, owner: str) -> np.ndarray:
    """Class labels as a vector."""
    y = column_or_1d(present(y, n_rows, owner), warn=True)
    if y.dtype == object and not all(isinstance(label, str) for label in y):
        y = pd.Series(y).infer_objects().to_numpy()
        if y.dtype == object:
            raise InputError("Unknown label type: y mixes text with other values.")
    check_array(y, ensure_2d=False, dtype=None, input_name="y")
    regress = either("regress", "add --task regress")
    advice = f"group the rare ones, or if they are amounts {regress}"
    if y.dtype.kind != "f" or (y % 1 == 0).all():
        count = len(pd.unique(y))
        limits.require_within(count, limits.MAX_CLASSES, "The target has", "classes", advice)
    check_classification_targets(y)
    return y


def _places(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's position in ``classes``, as it stands or else however spelled; or −1."""
    codes, distinct = pd.factorize(y.astype(str) if y.dtype == object else y)
    exact = pd.Index(classes.astype(str)).get_indexer(distinct.astype(str))
    respelled = Vocabulary(classes.tolist()).places(distinct.tolist())
    return np.where(exact >= 0, exact, respelled)[codes]


def class_positions(y: np.ndarray, classes: np.ndarray, name: str) -> np.ndarray:
    """Each label's position in ``classes``."""
    positions = _places(y, classes)
    if (positions < 0).any():
        unknown = pd.unique(y[positions < 0]).tolist()
        raise InputError(f"{name} has labels that the training rows lack: {listing(unknown)}.")
    return positions.astype(np.int32)


def matched(
    y: Any, predicted: np.ndarray, classes: np.ndarray, owner: str
) -> tuple[np.ndarray, np.ndarray, list[Any]]:
    """Labels and predictions as positions in a list, and that list: the classes, then new labels.

    A label that is no class as it stands may be one in another spelling.
    """
    y = present(y, len(predicted), owner)
    if y.size != len(y):
        raise InputError(f"y must hold one label a row, but has the shape {y.shape}.")
    y = y.ravel()
    truth = _places(y, classes)
    strangers = y[truth < 0].tolist()
    codes, _ = pd.factorize(np.array([category_key(label) for label in strangers], dtype=object))
    new = [strangers[first] for first in np.unique(codes, return_index=True)[1]]
    if len(strangers) == len(y):
        raise InputError(
            f"None of the labels ({listing(new, 5)}) is one of the model's classes "
            f"({listing(classes.tolist(), 5)})."
        )
    truth[truth < 0] = len(classes) + codes
    return truth, _places(predicted, classes), [*classes.tolist(), *new]


@input_errors()
def numbers(y: Any, n_rows: int, owner: str) -> np.ndarray:
    """Numeric targets, as a vector or with one column a target."""
    return check_array(present(y, n_rows, owner), ensure_2d=False, dtype="d", input_name="y")


def require_both(X_val: Any, y_val: Any) -> None:
    if (X_val is None) != (y_val is None):
        raise InputError("Give both X_val and y_val, or neither.")


@input_errors()
def weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """One weight for each row; none is negative, and not all are zero."""
    given = np.asarray(1.0 if sample_weight is None else sample_weight, dtype=np.float64)
    if given.shape not in ((), (n_rows,)):
        raise InputError(f"sample_weight has the shape {given.shape}, but X has {n_rows} rows.")
    if not (np.isfinite(given) & (given >= 0)).all():
        raise InputError("sample_weight must be finite and not negative.")
    if not given.any():
        raise InputError("Sample weights must contain at least one non-zero number.")
    return np.broadcast_to(given / given.max(), n_rows).copy()


@input_errors()
def class_weights(
    class_weight: Any, classes: np.ndarray, y: np.ndarray, row_weights: np.ndarray
) -> np.ndarray:
    """One weight for each class."""
    result = compute_class_weight(class_weight, classes=classes, y=y, sample_weight=row_weights)
    if not (np.isfinite(result) & (result > 0)).all():
        raise InputError("class_weight must be above zero; to drop a class, leave out its rows.")
    return result
