"""Run a paper's trials that have no result yet, then print its tables and draw its figure."""

import argparse
import importlib
import os
import sys
from concurrent.futures import as_completed
from pathlib import Path

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor
from matplotlib.figure import Figure

from experiments.records import Records

PAPERS = ("joint_gibbs", "autoencoder_start", "prior_knowledge", "pas_nade", "coupled")


def run_all(paper, trials, records, n_jobs):
    """Each trial in a worker with its share of the cores. Returns how many failed."""
    threads = str(max(1, cpu_count() // n_jobs))
    limits = dict.fromkeys(("PJRT_NPROC", "OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT"), threads)
    pool, failures = ProcessPoolExecutor(n_jobs, env=limits), 0
    try:
        running = {pool.submit(paper.run, **trial): trial for trial in trials}
        for count, finished in enumerate(as_completed(running), 1):
            trial, error = running[finished], finished.exception()
            if error is None:
                records.add(trial, finished.result())
            failures += error is not None
            outcome = "done" if error is None else f"failed: {error!r}"
            print(f"{count} of {len(trials)}, {trial}: {outcome}", file=sys.stderr, flush=True)
    finally:
        pool.shutdown(kill_workers=True)
    return failures


def complete(paper, trials, records, n_jobs):
    waiting = [trial for trial in trials if trial not in records]
    if waiting and not os.environ.get("DEEPBELIEF_DATA"):
        sys.exit("Set DEEPBELIEF_DATA to the folder of data sets that docs/papers.md describes.")
    if waiting and (failures := run_all(paper, waiting, records, n_jobs)):
        sys.exit(f"{failures} trials failed. The others are saved, and will not be run again.")


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m experiments", description=__doc__)
    parser.add_argument("paper", choices=PAPERS)
    parser.add_argument("--scale", choices=("quick", "paper"), default="quick")
    parser.add_argument("--jobs", type=int, default=cpu_count(), help="trials at a time")
    parser.add_argument(
        "--results", type=Path, default=Path(__file__).parent / "results",
        help="the folder of raw results and figures; name an empty one to start afresh",
    )  # fmt: skip
    options = parser.parse_args(arguments)
    paper = importlib.import_module(f"experiments.{options.paper}")
    trials, records = paper.trials(options.scale), Records(options.results, options.paper)
    complete(paper, trials, records, options.jobs)
    if hasattr(paper, "follow_up"):
        trials += [later for trial in trials for later in paper.follow_up(trial, records[trial])]
        complete(paper, trials, records, options.jobs)
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    print(*paper.report(records.table(trials), figure), sep="\n\n")
    figure.savefig(options.results / f"{options.paper}-{options.scale}.png", dpi=90)


if __name__ == "__main__":
    main()
