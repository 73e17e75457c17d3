"""Load rows and labels from a file, a folder or a data set's name."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from deepbelief.data import arrays, images
from deepbelief.data.datasets import find_dataset, local_sets
from deepbelief.data.formats import DEFAULT_OPTIONS, ReadOptions
from deepbelief.data.tables import Form, read_table
from deepbelief.data.tables.parquet import parquet_files
from deepbelief.messages import InputError


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows, with whatever else their source holds.

    Attributes
    ----------
    X : DataFrame, ndarray or sparse matrix
        In the shape and dtype that it was stored in. A table comes whole, with its target.
    y : ndarray, optional
        The labels. None for a table.
    X_val, y_val : ndarray, optional
        The validation rows that come with a training part.
    names : list of str, optional
        The file of each row, for images.
    is_images : bool
        Whether each row is an image: (height, width) or (height, width, channels).
    """

    X: pd.DataFrame | np.ndarray | sparse.sparray | sparse.spmatrix
    y: np.ndarray | None = None
    X_val: np.ndarray | None = None
    y_val: np.ndarray | None = None
    names: list[str] | None = None
    is_images: bool = False


def load_data(
    source: str | Path, part: arrays.Part = "train", options: ReadOptions = DEFAULT_OPTIONS
) -> Dataset:
    """Load a table, arrays, images or a named data set.

    Parameters
    ----------
    source : str or Path
        A table, "-" for standard input, a .npy or .npz file, an image, a folder of images, idx
        files or Parquet files, or a data set's name. An existing path wins over a name.
    part : {"train", "test"}, default="train"
        Which part of a source that has parts. Other sources come whole.
    options : ReadOptions
        How to read a table.

    Returns
    -------
    Dataset

    Raises
    ------
    ValueError
        If the source is damaged, ambiguous or too large, or lacks the part.
    OSError
        If it cannot be found, opened or downloaded.

    Examples
    --------
    >>> load_data("digits", "test").X.shape
    (450, 8, 8)
    """
    return load_as("values", source, part, options)


def load_as(
    form: Form, source: str | Path, part: arrays.Part, options: ReadOptions, **more: Any
) -> Dataset:
    """``load_data``, with a table in one of the forms of ``read_table``."""
    if part not in ("train", "test"):
        raise InputError(f"The part must be 'train' or 'test', not {part!r}.")
    if str(source) == "-":
        return Dataset(read_table("-", options, form, **more))
    found = Path(source) if source and Path(source).exists() else find_dataset(str(source), part)
    if not isinstance(found, Path):
        return _from_arrays(found, options)
    if found.is_dir() and arrays.is_idx_folder(found):
        return _from_arrays(arrays.read_idx_folder(found, part), options)
    if found.is_dir() and (files := parquet_files(found)) and not images.image_files(found):
        return Dataset(read_table(_part_of(found, part, files), options, form, **more))
    if found.is_dir() or found.suffix.lower() in images.SUFFIXES:
        X, y, names = images.read_images(_part_of(found, part, []))
        return Dataset(X, y, names=names, is_images=True)
    if found.suffix.lower() in (".npy", ".npz"):
        return _from_arrays(arrays.read_numpy(found, part), options)
    if "idx3-ubyte" in found.name or "idx1-ubyte" in found.name:
        raise InputError(f"{found} is one file of an idx data set; name its folder instead.")
    return Dataset(read_table(found, options, form, **more))


def files_of(source: str) -> list[Path]:
    """The files that loading a source may read."""
    path = Path(source) if Path(source).exists() else local_sets().get(source.lower())
    if path is None or not path.is_dir():
        return [] if path is None else [path]
    pictures = (path / file for file in images.image_files(path))
    return [*pictures, *parquet_files(path), *path.glob("*idx?-ubyte*")]


def _from_arrays(found: arrays.Arrays, options: ReadOptions) -> Dataset:
    shape = found["X"].shape
    for name in ("X", "X_val") if options.missing else ():
        if name in found:
            found[name] = _with_gaps(found[name], options)
    return Dataset(**found, is_images=len(shape) == 3 or shape[3:] in ((1,), (3,), (4,)))


def _with_gaps(X: Any, options: ReadOptions) -> Any:
    """An array of numbers, with NaN for those that were declared missing."""
    values = X.toarray() if sparse.issparse(X) else X
    if values.dtype.kind not in "iuf":
        return X
    numbers = pd.to_numeric(pd.Series(list(options.missing)), errors="coerce").dropna()
    real = values.astype(np.result_type(values, np.float32))
    real[np.isin(real, numbers.to_numpy(real.dtype))] = np.nan
    return real


def _part_of(path: Path, part: arrays.Part, files: list[Path]) -> Path:
    """Step into train or test, which would otherwise be two classes, or be joined in one table."""
    entries = [e for e in (path.iterdir() if path.is_dir() else ()) if not e.name.startswith(".")]
    names = {e: re.split(r"[-_.]", e.name.lower()) for e in entries if e in files}
    names |= {e: [e.name.lower().removeprefix("split=")] for e in entries if e.is_dir()}
    parts = {"train", "test", "val", "valid", "validation"}
    if not names or not all(parts.intersection(words) for words in names.values()):
        return path
    chosen = [entry for entry, words in names.items() if part in words]
    if len(chosen) != 1 and all(part in words for words in names.values()):
        return path
    if len(chosen) != 1:
        raise InputError(
            f"{path} has no {part} part; add a folder {part} that holds it, or name what to read."
        )
    return chosen[0]
