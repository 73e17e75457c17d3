"""Independent phases side by side. Compiled code runs outside the interpreter's lock."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from joblib import cpu_count

from deepbelief.runtime import cluster
from deepbelief.runtime.devices import for_other_threads
from deepbelief.training.run import Run

T = TypeVar("T")


def side_by_side(
    task: Callable[[int, Run], T], names: Sequence[str], run: Run, title: str
) -> list[T]:
    """``task(index, its run)`` for each name, in threads. Results and history keep their order."""
    if len(names) <= 1:
        return [task(0, run.child(name)) for name in names]
    runs = [replace(run.child(name), verbose=False, history=[]) for name in names]
    # Devices that work together must meet in the same order.
    n_threads = cpu_count() if run.n_devices == 1 and not cluster.is_joined() else 1
    results = []
    with (
        run.child(title).progress(len(runs)) as show,
        ThreadPoolExecutor(min(len(runs), n_threads)) as pool,
    ):
        try:
            for result in pool.map(for_other_threads(task), range(len(runs)), runs):
                results.append(result)
                show(len(results), f"{len(results)} of {len(runs)}")
        except BaseException:
            run.cancelled.set()
            pool.shutdown(cancel_futures=True)
            raise
    for finished in runs:
        run.history.extend(finished.history)
    return results
