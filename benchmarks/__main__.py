"""Time deepbelief and its peers in turn, and print the ratios as a Markdown table."""

import argparse
import time
import warnings

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info

from benchmarks.workloads import WORKLOADS


def timed(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def compare(name, workload, repeats):
    """One line of the table. Contenders take turns, so that a slow spell hits them alike."""
    times, qualities = {who: [] for who in workload.contenders}, {}
    for _ in range(1 + repeats):
        for who, function in workload.contenders.items():
            seconds, result = timed(function)
            times[who].append(seconds)
            qualities[who] = workload.quality(result)
    (first, *warm), peers = times.pop("deepbelief"), times
    ratios = ", ".join(f"{min(seconds) / min(warm):.1f}× {who}" for who, seconds in peers.items())
    figures = " / ".join(f"{value:.4g}" for value in qualities.values())
    return f"| {name} | {first:.2f} | {min(warm):.2f} | {ratios} | {workload.figure} {figures} |"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "only", nargs="*", help="run the workloads whose names contain one of these"
    )
    parser.add_argument(
        "--repeats", type=int, default=2, help="warm runs, of which the fastest counts"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    print(f"OpenBLAS kernel: {', '.join(sorted(kernels))}\n")
    print(
        "| Workload | First, s | Warm, s | Speed | Quality, in the same order |\n"
        + "|---" * 5
        + "|"
    )
    for name, build in WORKLOADS.items():
        if not options.only or any(part in name for part in options.only):
            print(compare(name, build(), options.repeats), flush=True)


main()
