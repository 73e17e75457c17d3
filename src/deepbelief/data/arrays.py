"""Read NumPy and idx files."""

import gzip
import math
import zipfile
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy import sparse

from deepbelief.coding.schema import limits
from deepbelief.data.formats import reading, require_room_to_unpack
from deepbelief.messages import InputError
from deepbelief.rows.views import MEMORY_CELLS

Part = Literal["train", "test"]
Arrays = dict[str, Any]

_IDX_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_NUMPY_FILE = "a NumPy file of plain arrays (pickled objects are never loaded)"


def read_numpy(path: Path, part: Part) -> Arrays:
    """Read a .npy or .npz file as X and, where they exist, y, X_val and y_val.

    A large .npy file is mapped into memory, not read.
    """
    if zipfile.is_zipfile(path) and path.suffix.lower() == ".npz":
        require_room_to_unpack(path, "save the rows as .npy, which need not fit in memory")
    with path.open("rb") as file:
        with reading(path, _NUMPY_FILE):
            mapped = path.suffix.lower() == ".npy" and path.stat().st_size > 4 * MEMORY_CELLS
            content = np.load(path, "r") if mapped else np.load(file, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return _checked({"X": content}, path)
        if {"format", "shape", "data"} <= set(content):
            with reading(path, "a sparse matrix"):
                matrix = sparse.load_npz(path)
                # SciPy trusts stored indices, and reads out of bounds if they are wrong.
                if hasattr(matrix, "check_format"):
                    matrix.check_format(full_check=True)
                matrix = matrix.tocsr()
            return _checked({"X": matrix}, path)
        keys = _keys(list(content), part, path)
        with reading(path, _NUMPY_FILE):
            arrays = {role: np.asarray(content[key]) for role, key in keys.items()}
    return _checked(arrays, path)


def _keys(stored: list[str], part: Part, path: Path) -> dict[str, str]:
    found = {key.lower(): key for key in stored}
    if f"x_{part}" in found:
        roles = {f"x_{part}": "X", f"y_{part}": "y"}
        if part == "train":
            roles |= {"x_val": "X_val", "y_val": "y_val", "x_valid": "X_val", "y_valid": "y_val"}
    elif "x" in found:
        roles = {"x": "X", "y": "y"}
    elif len(found) == 1 and not found.keys() & {"x_train", "x_valid", "x_val", "x_test"}:
        roles = dict.fromkeys(found, "X")
    else:
        raise InputError(
            f"{path} has no {part} part, only the arrays {stored}; "
            f"store the rows as X_{part} or X, and their labels as y_{part} or y."
        )
    return {role: found[key] for key, role in roles.items() if key in found}


def is_idx_folder(folder: Path) -> bool:
    """Whether the folder holds image files named as MNIST's are."""
    return any(folder.glob("*images?idx3-ubyte*"))


def read_idx_folder(folder: Path, part: Part) -> Arrays:
    """Read one part of a folder laid out like MNIST as X and, if it has labels, y."""
    prefixes = ["train"] if part == "train" else ["t10k", "test"]
    arrays = {}
    for role, pattern in (("X", "images?idx3-ubyte"), ("y", "labels?idx1-ubyte")):
        patterns = [f"*{prefix}-{pattern}{end}" for prefix in prefixes for end in ("", ".gz")]
        files = [f for p in patterns for f in sorted(folder.glob(p)) if f.is_file()]
        files = [file for file in files if not file.name.startswith(".")]
        if len({file.name.removesuffix(".gz").replace(".", "-") for file in files}) > 1:
            raise InputError(f"{folder} holds several idx data sets; give each its own folder.")
        if files:
            arrays[role] = _read_idx(files[0])
    if "X" not in arrays:
        raise InputError(f"{folder} has no {part} part; add {prefixes[0]}-images-idx3-ubyte.gz.")
    return _checked(arrays, folder)


def _read_idx(path: Path) -> np.ndarray:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        with reading(path, "an idx file"):
            magic = file.read(4)
            dtype = np.dtype(_IDX_DTYPES[int.from_bytes(magic[:3])])
            shape = np.frombuffer(file.read(4 * magic[3]), ">u4", count=magic[3]).tolist()
        size = math.prod(shape) * dtype.itemsize
        limits.require_within(size, limits.max_bytes(), f"{path} holds", "bytes", "save it as .npy")
        with reading(path, "an idx file"):
            values = np.frombuffer(file.read(size + 1), dtype).reshape(shape)
    return values.astype(dtype.newbyteorder("="))


def _checked(arrays: Arrays, path: Path) -> Arrays:
    for rows, labels in (("X", "y"), ("X_val", "y_val")):
        X, y = arrays.get(rows), arrays.get(labels)
        if X is None:
            arrays.pop(labels, None)
            continue
        if X.ndim == 0 or 0 in X.shape:
            raise InputError(f"{path} has an array of shape {X.shape}; it needs rows of values.")
        if X.dtype.kind not in "biufU":
            raise InputError(f"{path} has an array of dtype {X.dtype}; store plain numbers.")
        if y is not None and y.shape[:1] != X.shape[:1]:
            raise InputError(
                f"{path} has {X.shape[0]} rows but labels of shape {y.shape}; give each row one."
            )
        if y is not None:
            arrays[labels] = y.astype(y.dtype.newbyteorder("="), copy=False)
    return arrays
