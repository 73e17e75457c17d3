"""Time the commands fit and predict, by default, on CSV files of 50 numeric columns."""

import argparse
import tempfile
from pathlib import Path

import pyarrow as pa
from pyarrow import csv
from sklearn.datasets import make_classification

from benchmarks.processes import measured

COMMANDS = (
    "fit rows.csv --target y --seed 0 -q -o model",
    "predict model rows.csv -o predictions.csv",
)


def write(path, n_rows):
    X, y = make_classification(n_rows, 50, n_informative=20, random_state=0)
    columns = {f"x{index}": values.round(5) for index, values in enumerate(X.T)}
    csv.write_csv(pa.table(columns | {"y": y}), path)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large_csv", description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[100_000, 1_000_000])
    sizes = parser.parse_args().rows
    print("| Rows | `fit` | `predict` |\n|---|---|---|")
    for n_rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder, "rows.csv"), n_rows)
            costs = [measured(["-m", "deepbelief", *line.split()], folder) for line in COMMANDS]
        cells = " | ".join(f"{seconds:.0f} s, {peak / 1e9:.1f} GB" for seconds, peak in costs)
        print(f"| {n_rows:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
