"""Load rows and labels from a file, a folder or a data set's name."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from deepbelief.data import arrays, images
from deepbelief.data.datasets import find_dataset
from deepbelief.data.formats import DEFAULT_OPTIONS, ReadOptions
from deepbelief.data.tables import read_table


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
        A table, "-" for standard input, a .npy or .npz file, a folder of idx files, an image, a
        folder of images, or a data set's name. An existing path wins over a name.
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
        If the source is damaged, ambiguous or lacks the part.
    OSError
        If it cannot be found, opened or downloaded.

    Examples
    --------
    >>> load_data("digits", "test").X.shape
    (450, 8, 8)
    """
    if part not in ("train", "test"):
        raise ValueError(f"The part must be 'train' or 'test', not {part!r}.")
    if str(source) == "-":
        return Dataset(read_table("-", options))
    found = Path(source) if source and Path(source).exists() else find_dataset(str(source), part)
    if not isinstance(found, Path):
        return _from_arrays(found)
    if found.is_dir() and arrays.is_idx_folder(found):
        return _from_arrays(arrays.read_idx_folder(found, part))
    if found.is_dir() or found.suffix.lower() in images.SUFFIXES:
        X, y, names = images.read_images(_image_part(found, part))
        return Dataset(X, y, names=names, is_images=True)
    if found.suffix.lower() in (".npy", ".npz"):
        return _from_arrays(arrays.read_numpy(found, part))
    if "idx3-ubyte" in found.name or "idx1-ubyte" in found.name:
        raise ValueError(f"{found} is one file of an idx data set; name its folder instead.")
    return Dataset(read_table(found, options))


def _from_arrays(found: arrays.Arrays) -> Dataset:
    shape = found["X"].shape
    return Dataset(**found, is_images=len(shape) == 3 or shape[3:] in ((1,), (3,), (4,)))


def _image_part(path: Path, part: arrays.Part) -> Path:
    """Step into train/ or test/, which would otherwise be learned as two classes."""
    entries = path.iterdir() if path.is_dir() else ()
    folders = {e.name.lower(): e for e in entries if e.is_dir() and not e.name.startswith(".")}
    if not folders or not folders.keys() <= {"train", "test", "val", "valid", "validation"}:
        return path
    if part not in folders:
        raise ValueError(f"{path} has no {part} part; add a folder {part}, or name a subfolder.")
    return folders[part]
