"""Time deepbelief and its peers in turn, and print the ratios as a Markdown table."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from statistics import geometric_mean

from threadpoolctl import threadpool_info

from benchmarks.timing import compare, product_rate
from benchmarks.workloads import LOOP, WORKLOADS

HEADINGS = (
    "Workload", "First, s", "Warm, s", "Share", "Speed", "Peak, MB", "Quality",
)  # fmt: skip


def line(name, result, rate):
    ours, *_ = each = result.contenders.values()
    ratios = (f"{ratio:.{1 + (ratio < 1)}f}× {who}" for who, ratio in result.ratios().items())
    cells = (
        name,
        f"{ours.first:.2f}",
        f"{ours.warm:.2f}",
        f"{result.operations / ours.warm / rate:.0%}" if result.operations else "",
        ", ".join(ratios),
        " / ".join(f"{one.memory / 2**20:.0f}" for one in each),
        " / ".join(f"{one.quality:.4g}" for one in each),
    )
    return f"| {' | '.join(cells)} |"


def means(results, start):
    """Geometric means over the workloads whose names have this start."""
    ratios = [result.ratios() for name, result in results.items() if name.startswith(start)]
    if ratios:
        loop = geometric_mean([each.pop(LOOP) for each in ratios])
        library = geometric_mean([min(each.values()) for each in ratios])
        print(f"\n{start}, geometric mean: {library:.1f}× the fastest library, {loop:.1f}× {LOOP}")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("only", nargs="*", help="run the workloads whose names contain one")
    parser.add_argument("--repeats", type=int, default=2, help="warm runs; the fastest counts")
    options = parser.parse_args()
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    rate = product_rate()
    print(f"OpenBLAS kernel: {', '.join(sorted(kernels))}. Products: {rate / 1e9:.0f} GFLOP/s.\n")
    print(f"| {' | '.join(HEADINGS)} |\n{'|---' * len(HEADINGS)}|")
    names = [name for name in WORKLOADS if any(part in name for part in options.only or [""])]
    results = {}
    # A process for each workload, so that none finds code compiled or memory taken by another.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in names:
            results[name] = pool.submit(partial(compare, name, options.repeats)).result()
            print(line(name, results[name], rate), flush=True)
    for start in ("RBM", "Fine-tuning"):
        means(results, start)


if __name__ == "__main__":
    main()
