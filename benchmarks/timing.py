"""Measuring time and memory."""

import threading
import time
import warnings
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import psutil
from sklearn.exceptions import ConvergenceWarning

from benchmarks.workloads import WORKLOADS


class Figures(NamedTuple):
    first: float
    warm: float
    memory: int
    quality: float


class Result(NamedTuple):
    contenders: dict[str, Figures]
    operations: float

    def ratios(self):
        """How many times faster than each peer the first contender is."""
        (_, ours), *peers = self.contenders.items()
        return {who: figures.warm / ours.warm for who, figures in peers}


def timed(function):
    time.sleep(0.15)  # The last contender's threads spin for a while before they sleep.
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def with_memory(function):
    """The function's result, and by how many bytes at most the process grew."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        return function(), max(sizes) - sizes[0]
    finally:
        done.set()
        watcher.join()


def product_rate(size=2048):
    """Operations a second in a large float32 product, by NumPy or by JAX, whichever is faster."""
    matrices = [module.ones((size, size), "f") for module in (np, jnp) for _ in range(6)]
    return 2 * size**3 / min(timed(lambda x=x: np.asarray(x @ x))[0] for x in matrices)


def compare(name, repeats):
    """Contenders take turns, so that a slow spell hits them alike."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    workload, firsts = WORKLOADS[name](), {}
    for who, function in workload.contenders.items():
        (seconds, result), memory = with_memory(lambda f=function: timed(f))
        firsts[who] = Figures(seconds, np.inf, memory, float(workload.quality(result)))
        del result
    for _ in range(repeats):
        for who, function in workload.contenders.items():
            firsts[who] = firsts[who]._replace(warm=min(firsts[who].warm, timed(function)[0]))
    return Result(firsts, workload.operations)
