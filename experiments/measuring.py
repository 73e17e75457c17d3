"""The data sets, and training and testing a classifier on one."""

import functools
import time
from typing import NamedTuple

import jax
import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import StratifiedGroupKFold, train_test_split

from deepbelief.data.sources import load_data

_compiling = []


class Split(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


@functools.cache
def load(name, n_rows=None):
    """The first ``n_rows`` training rows, and up to 10,000 test rows."""
    if name == "cifar10_4k":  # It has no test part.
        whole = load_data(name)
        parts = train_test_split(whole.X, whole.y, test_size=0.2, stratify=whole.y, random_state=0)
        X, X_test, y, y_test = parts
    else:
        train, test = load_data(name), load_data(name, "test")
        X, y, X_test, y_test = train.X, train.y, test.X, test.y
    return Split(X[:n_rows], y[:n_rows], X_test[:10_000], y_test[:10_000])


@functools.cache
def hand_signs(fold):
    """One of five splits. Each photograph has about 21 altered copies, which stay on one side."""
    whole = load_data("sign_mnist_testonly", "test")
    X, y, photographs = whole.X, whole.y, np.zeros(len(whole.y), int)
    for sign in np.unique(y):
        tree = linkage(X[y == sign].reshape(np.sum(y == sign), -1), "single", "correlation")
        photographs[y == sign] = photographs.max() + fcluster(tree, 0.05, "distance")
    folds = StratifiedGroupKFold(shuffle=True, random_state=0).split(X, y, photographs)
    train, test = list(folds)[fold]
    return Split(X[train], y[train], X[test], y[test])


def _note_compiling(event, seconds, **_):
    if event.endswith(("backend_compile_duration", "jaxpr_to_mlir_module_duration")):
        _compiling.append(seconds)


jax.monitoring.register_event_duration_secs_listener(_note_compiling)


def clock():
    """Seconds, less those spent compiling, which only a worker's first trials would pay."""
    return time.perf_counter() - sum(_compiling)


def figures(y, predicted):
    """In percent; precision and recall are means over the classes."""
    precision, recall, *_ = precision_recall_fscore_support(
        y, predicted, average="macro", zero_division=0
    )
    error = np.mean(predicted != y)
    return {"error": 100 * error, "precision": 100 * precision, "recall": 100 * recall}


def train_and_test(model, data, curve=False):
    """With ``curve``, the test rows are scored every epoch, and no phase may stop on them."""
    watched = {"X_val": data.X_test, "y_val": data.y_test} if curve else {}
    if curve:
        model.set_params(**{key: False for key in model.get_params() if "early_stopping" in key})
    start = clock()
    predicted = model.fit(data.X, data.y, **watched).predict(data.X_test)
    result = {"seconds": clock() - start, **figures(data.y_test, predicted)}
    if curve:
        tuning = [row for row in model.history_ if row["phase"] == "fine-tuning" and row["epoch"]]
        result["curve"] = [100 * row["validation_error"] for row in tuning]
    return result
