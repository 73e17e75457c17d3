"""``load_data`` beside ``pandas.read_csv``, on CSV files: ``python -m benchmarks.reading``."""

import csv
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from deepbelief.data.sources import load_data

N_ROWS, N_TURNS = 500_000, 15
EUROPEAN = {"sep": ";", "decimal": ","}

_PEAK = """
import re, sys
from deepbelief.data.sources import load_data

def kilobytes(name):
    return int(re.search(name + r":\\s+(\\d+)", open("/proc/self/status").read())[1])

before = kilobytes("VmRSS")
load_data(sys.argv[1])
print(1024 * (kilobytes("VmHWM") - before))
"""


def tables():
    """Each file's name, contents, options for writing it, and options for pandas to read it."""
    rng = np.random.default_rng(0)
    reals = pd.DataFrame(rng.normal(100, 30, (N_ROWS, 8)).round(3)).add_prefix("x")
    mixed = reals.assign(
        count=rng.integers(0, 1000, N_ROWS),
        age=rng.integers(18, 90, N_ROWS),
        site=rng.choice(["north", "south", "east"], N_ROWS),
        state=rng.choice(["good", "bad"], N_ROWS),
    )
    mixed["x0"] = mixed["x0"].mask(rng.random(N_ROWS) < 0.05)
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 10**8, N_ROWS), "s")
    yield "Numbers, categories and gaps", mixed, {}, {}
    yield "The same, with all text quoted", mixed, {"quoting": csv.QUOTE_NONNUMERIC}, {}
    yield (
        "20 numbers of full precision",
        pd.DataFrame(rng.random((N_ROWS, 20))).add_prefix("x"),
        {},
        {},
    )
    words = {f"w{i}": rng.choice([f"kind {j}" for j in range(3 + 9 * i)], N_ROWS) for i in range(8)}
    yield "Mostly categories", mixed.iloc[:, 6:10].assign(**words), {}, {}
    for name, form in (("dates", "%d.%m.%Y"), ("times", "%d.%m.%Y %H:%M:%S")):
        written = EUROPEAN | {"date_format": form}
        yield f"Decimal commas, and {name}", mixed.assign(when=times), written, EUROPEAN


def seconds(read, *arguments, **options):
    start = time.perf_counter()
    read(*arguments, **options)
    return time.perf_counter() - start


def main():
    print(
        "| File | MB | pandas, s | `load_data`, s | Ratio | Peak, times the file |\n"
        + "|---" * 6
        + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, table, written, read in tables():
            table.to_csv(path := Path(folder, "table.csv"), index=False, **written)
            turns = [
                (seconds(pd.read_csv, path, **read), seconds(load_data, path))
                for _ in range(N_TURNS)
            ]
            theirs, ours = map(statistics.median, zip(*turns, strict=True))
            peak = int(subprocess.check_output([sys.executable, "-c", _PEAK, path]))
            size = path.stat().st_size
            figures = f"{theirs:.3f} | {ours:.3f} | {ours / theirs:.2f} | {peak / size:.1f}"
            print(f"| {name} | {size / 1e6:.0f} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
