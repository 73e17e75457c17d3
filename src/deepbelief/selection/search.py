"""Comparing settings by cross-validation, on this machine or on a Dask cluster."""

import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from joblib import parallel_config
from sklearn.base import is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV, KFold, ParameterGrid, StratifiedKFold
from sklearn.pipeline import Pipeline

from deepbelief.estimators.boltzmann.layer import LayerModel
from deepbelief.messages import DataWarning, InputError
from deepbelief.selection.evaluation import require_score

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
        from joblib._dask import DaskDistributedBackend
    except ImportError:
        raise ImportError("A scheduler needs Dask: install deepbelief's extra 'dask'.") from None

    class Remote(DaskDistributedBackend):
        def effective_n_jobs(self, n_jobs: int) -> int:
            # Given a cluster of one thread, joblib would do the work here.
            return max(2, super().effective_n_jobs(n_jobs))

    with Client(scheduler, timeout=_CONNECTION_SECONDS) as client:
        client.wait_for_workers(1, _CONNECTION_SECONDS)
        with parallel_config(Remote(), n_jobs=-1):
            yield


def compare(candidates: list[Any], X: Any, y: Any, n_folds: int, **fit_options: Any) -> Any:
    """Each estimator's ``score`` over the same shuffled folds; NaN where its training failed."""
    for candidate in candidates:
        candidate.check_parameters()
    require_score(candidates[0])
    kind = StratifiedKFold if is_classifier(candidates[0]) else KFold
    # As a pipeline's one step, whole estimators are the values, with all that a recipe gave them.
    search = GridSearchCV(
        Pipeline([("model", candidates[0])]),
        {"model": candidates},
        cv=kind(n_folds, shuffle=True, random_state=0),
        refit=False,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitFailedWarning)
        warnings.simplefilter("ignore", DataWarning)  # The final fit gives it, and for all rows.
        warnings.filterwarnings("ignore", "One or more of the test scores")
        try:
            search.fit(X, y, **{f"model__{name}": value for name, value in fit_options.items()})
        except ValueError as error:  # When every fit fails, its last line is the last fit's error.
            raise InputError(f"No trial succeeded. {str(error).strip().splitlines()[-1]}") from None
    results = search.cv_results_
    if np.isnan(results["mean_test_score"]).all():
        raise InputError("No trial has a score in every fold; try lower rates or fewer folds.")
    return results


def ranking(trials: list[dict], results: Any) -> pd.DataFrame:
    """A row for each trial, the best first. The index is the trial's position."""
    table = pd.DataFrame([{name: str(value) for name, value in t.items()} for t in trials])
    table = table.assign(
        score=results["mean_test_score"],
        score_std=results["std_test_score"],
        seconds=results["mean_fit_time"],
    )
    return table.sort_values("score", ascending=False, kind="stable")
