"""Comparing settings by cross-validation, on this machine or on a Dask cluster."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import parallel_config
from sklearn.model_selection import ParameterGrid
from sklearn.utils.parallel import Parallel, delayed

from deepbelief.estimators.boltzmann.layer import LayerModel
from deepbelief.messages import InputError, data_warnings
from deepbelief.selection.cross_validation import Fold, folds

_CONNECTION_SECONDS = 20


def usual_grid(estimator: Any) -> dict[str, list[Any]]:
    """Widths, depths and rates around the model's own, which is among them."""
    own = {name.removeprefix("estimator__"): v for name, v in estimator.get_params().items()}
    rates = [0.001, 0.01] if own["optimizer"] == "adam" else [0.02, 0.3]
    sizes: dict[str, list[Any]] = {"n_components": [64, 256]}
    if "layers" in own:
        sizes = {"layers": [[128], [128, 128], [512, 256], [256, 256, 256]]}
    grid = sizes | {"learning_rate": rates}
    return {
        name: [_widths(own[name]), *(value for value in values if value != _widths(own[name]))]
        for name, values in grid.items()
    }


def _widths(value: Any) -> Any:
    """A list of layers as their widths, and anything else as it is."""
    if not isinstance(value, list):
        return value
    return [x.n_components if isinstance(x, LayerModel) else x for x in value]


def combinations(grid: dict[str, list[Any]], most: int | None, seed: int | None) -> list[dict]:
    """Every combination of the values, or a random choice of them."""
    every = ParameterGrid(grid)
    chosen = np.random.default_rng(seed).choice(
        len(every), min(most or len(every), len(every)), False
    )
    return [every[index] for index in np.sort(chosen)]


@contextmanager
def workers(n_jobs: int, scheduler: str | None) -> Iterator[None]:
    """Let scikit-learn use local processes, or the workers of a Dask scheduler."""
    if scheduler is None:
        # joblib would put the workers' copy of the data in /dev/shm, which is memory.
        folder = os.environ.get("JOBLIB_TEMP_FOLDER") or tempfile.gettempdir()
        with parallel_config(n_jobs=n_jobs, temp_folder=folder):
            yield
        return
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
        from joblib._dask import DaskDistributedBackend
    except ImportError:
        raise ImportError("A scheduler needs Dask: install deepbelief's extra 'dask'.") from None
    try:
        get_address_host_port(scheduler)
    except ValueError:
        raise InputError(f"A scheduler's address is tcp://HOST:PORT, not {scheduler!r}.") from None

    class Remote(DaskDistributedBackend):
        def effective_n_jobs(self, n_jobs: int) -> int:
            # Given a cluster of one thread, joblib would do the work here.
            return max(2, super().effective_n_jobs(n_jobs))

    with Client(scheduler, timeout=_CONNECTION_SECONDS) as client:
        client.wait_for_workers(1, _CONNECTION_SECONDS)
        with parallel_config(Remote(), n_jobs=-1):
            yield


class _Outcome(NamedTuple):
    """Of one candidate on one fold."""

    score: float
    seconds: float  # of training
    failure: str | None = None


def _try(candidate: Any, X: Any, y: Any, fold: Fold, fit_options: dict[str, Any]) -> _Outcome:
    """Settings that diverge or do not suit the rows get no score. Any other error is a bug."""
    start = perf_counter()
    try:
        with data_warnings(0):  # The final fit gives the warning, and for all rows.
            model = fold.fit(candidate, X, y, fit_options)
            seconds = perf_counter() - start
            return _Outcome(model.score(*fold.unseen(X, y)), seconds)
    except (InputError, MemoryError) as error:
        return _Outcome(np.nan, perf_counter() - start, str(error) or "Out of memory.")


def compare(
    candidates: list[Any], X: Any, y: Any, n_folds: int, *, time: Any = None,
    shuffle: bool = False, **fit_options: Any,
) -> pd.DataFrame:  # fmt: skip
    """Each estimator's ``score`` over the same folds; NaN where its training failed."""
    splits = folds(candidates[0], X, y, n_folds, fit_options.get("groups"), time, shuffle)
    outcomes = Parallel()(
        delayed(_try)(model, X, y, fold, fit_options) for model in candidates for fold in splits
    )
    failures = [outcome.failure for outcome in outcomes if outcome.failure]
    if len(failures) == len(outcomes):
        raise InputError(f"No trial succeeded. {failures[-1]}")
    scores = np.reshape([outcome.score for outcome in outcomes], (-1, len(splits)))
    seconds = np.reshape([outcome.seconds for outcome in outcomes], (-1, len(splits)))
    if np.isnan(scores.mean(1)).all():
        reason = failures[-1] if failures else "Try lower rates or fewer folds."
        raise InputError(f"No trial has a score in every fold. {reason}")
    return pd.DataFrame(
        {"score": scores.mean(1), "score_std": scores.std(1), "seconds": seconds.mean(1)}
    )


def ranking(trials: list[dict], scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each trial, the best first. The index is the trial's position."""
    table = pd.DataFrame([{name: str(value) for name, value in t.items()} for t in trials])
    return table.join(scores).sort_values("score", ascending=False, kind="stable")
