"""Train a two-layer stack on large files, each under a memory cap of a quarter of its size.

The cap is Linux's RLIMIT_DATA. It counts all that a process allocates, but not the cached pages of
mapped files, which the kernel drops when it needs the room.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.lib.format import open_memmap
from pyarrow import parquet

import deepbelief as db
from benchmarks.processes import measured

WIDTH, BLOCK = 256, 50_000
SETTINGS = {
    "layers": [32, 16], "layers__n_epochs": 1, "layers__batch_size": 512, "n_epochs": 1,
    "batch_size": 512, "coding": "linear", "random_state": 0,
}  # fmt: skip
SPARSE_FIT = f"""
import numpy as np, deepbelief
from scipy.sparse import csr_array
parts = [np.load(name + ".npy", mmap_mode="r") for name in ("data", "indices", "indptr")]
y = np.load("y.npy")
X = csr_array(tuple(parts), shape=(len(y), {WIDTH}))
deepbelief.DBNClassifier().set_params(**{SETTINGS}).fit(X, y).save("model")
"""


def rows(label, count, rng):
    """Half of the columns are filled, and are a little larger where they suit the class."""
    X = np.zeros((count, WIDTH))
    X[:, ::2] = 0.8 * rng.random((count, WIDTH // 2)) + 0.1 * (np.arange(WIDTH // 2) % 4 == label)
    return X


def blocks(n_rows):
    """Sorted by class, which a poor shuffle would not survive."""
    rng = np.random.default_rng(0)
    for start in range(0, n_rows, BLOCK):
        label = 4 * start // n_rows
        yield slice(start, start + BLOCK), rows(label, BLOCK, rng), np.full(BLOCK, label)


def fit_command(*arguments):
    settings = (f"--set={name}={value}" for name, value in SETTINGS.items())
    return ["-m", "deepbelief", "fit", *arguments, "-o", "model", "-q", *settings]


def as_npy(folder, n_rows):
    X, y = open_memmap(folder / "X.npy", "w+", "d", (n_rows, WIDTH)), np.empty(n_rows, int)
    for part, values, labels in blocks(n_rows):
        X[part], y[part] = values, labels
    np.save(folder / "y.npy", y)
    return fit_command("X.npy", "--labels=y.npy")


def as_parquet(folder, n_rows):
    names = [*(f"x{index}" for index in range(WIDTH)), "y"]
    schema = pa.schema(dict.fromkeys(names, pa.float64()))
    plain = {"compression": "none", "use_dictionary": False}
    with parquet.ParquetWriter(folder / "X.parquet", schema, **plain) as writer:
        for _, values, labels in blocks(n_rows):
            writer.write_table(pa.table([*values.T.copy(), 1.0 * labels], schema=schema))
    return fit_command("X.parquet", "--target=y")


def as_sparse(folder, n_rows):
    n_rows = n_rows * 4 // 3 // BLOCK * BLOCK  # for a file of the same size
    shape, y = (n_rows * WIDTH // 2,), np.empty(n_rows, int)
    data = open_memmap(folder / "data.npy", "w+", "d", shape).reshape(n_rows, -1)
    indices = open_memmap(folder / "indices.npy", "w+", "i4", shape).reshape(n_rows, -1)
    for part, values, labels in blocks(n_rows):
        data[part], indices[part], y[part] = values[:, ::2], np.arange(0, WIDTH, 2), labels
    np.save(folder / "indptr.npy", np.arange(n_rows + 1, dtype="i4") * (WIDTH // 2))
    np.save(folder / "y.npy", y)
    return ["-c", SPARSE_FIT]


def main():
    formats = {"npy": as_npy, "parquet": as_parquet, "sparse": as_sparse}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.streaming", description=__doc__)
    parser.add_argument("only", nargs="*", help=f"some of {', '.join(formats)}")
    parser.add_argument("--gigabytes", type=float, default=5.0)
    options = parser.parse_args()
    n_rows = round(options.gigabytes * 1e9 / (8 * WIDTH * BLOCK)) * BLOCK
    test = np.vstack([rows(label, 500, np.random.default_rng(1)) for label in range(4)])
    print("| Format | File, GB | Cap, GB | Peak, GB | Seconds | Accuracy |\n" + "|---" * 6 + "|")
    for name in options.only or formats:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            arguments = formats[name](folder, n_rows)
            size = sum(file.stat().st_size for file in folder.iterdir())
            seconds, peak = measured(arguments, folder, size // 4)
            accuracy = db.load(folder / "model").score(test, np.repeat(np.arange(4), 500))
        sizes = " | ".join(f"{count / 1e9:.2f}" for count in (size, size // 4, peak))
        print(f"| {name} | {sizes} | {seconds:.0f} | {accuracy:.1%} |", flush=True)


if __name__ == "__main__":
    main()
