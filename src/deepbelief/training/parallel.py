"""Independent phases in threads. Compiled code runs outside the interpreter's lock."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import replace
from threading import Event

from joblib import cpu_count

from deepbelief.runtime import cluster
from deepbelief.runtime.devices import for_other_threads
from deepbelief.training.run import Run

_cancelled: ContextVar[tuple[Event, ...]] = ContextVar("cancelled", default=())
"""An event for each pool that this thread runs within."""


def stop_if_cancelled() -> None:
    """End a thread whose siblings have failed, or whose caller was interrupted."""
    if any(event.is_set() for event in _cancelled.get()):
        raise KeyboardInterrupt


def shares_cores() -> bool:
    """Whether this thread has siblings, which keep the other cores busy."""
    return bool(_cancelled.get())


def in_parallel[T](task: Callable[[int, Run], T], runs: Sequence[Run], title: str) -> list[T]:
    """``task(index, run)`` for each of some sibling runs. Results and history keep their order."""
    if len(runs) <= 1:
        return [task(0, run) for run in runs]
    whole, event = replace(runs[0], label=title), Event()
    runs, results = [replace(run, verbose=False, history=[]) for run in runs], []

    def cancellable(index: int) -> T:
        _cancelled.set((*_cancelled.get(), event))
        return task(index, runs[index])

    # Devices that work together must meet in the same order.
    n_threads = cpu_count() if whole.n_devices == 1 and not cluster.is_joined() else 1
    with whole.progress(len(runs)) as show, ThreadPoolExecutor(n_threads) as pool:
        try:
            for result in pool.map(for_other_threads(cancellable), range(len(runs))):
                results.append(result)
                show(len(results), f"{len(results)} of {len(runs)}")
        except BaseException:
            event.set()
            pool.shutdown(cancel_futures=True)
            raise
    whole.history.extend(entry for run in runs for entry in run.history)
    return results
