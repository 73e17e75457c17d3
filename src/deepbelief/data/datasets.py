"""Data sets known by name: bundled, generated, kept in a local folder, or downloaded."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import platformdirs

from deepbelief.data.arrays import Arrays, Part
from deepbelief.data.shapeset import make_shapeset


class Download(NamedTuple):
    """The address of a folder, and the SHA-256 of each file to fetch from it."""

    address: str
    checksums: Mapping[str, str]


DOWNLOADS = {
    "mnist": Download(
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        {
            "train-images-idx3-ubyte.gz": (
                "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"
            ),
            "train-labels-idx1-ubyte.gz": (
                "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"
            ),
            "t10k-images-idx3-ubyte.gz": (
                "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"
            ),
            "t10k-labels-idx1-ubyte.gz": (
                "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"
            ),
        },
    )
}

# Sets without a checked download, and where to get them.
_ORIGINS = {
    "usps": "OpenML (data set 41082)",
    "poker": "the UCI Machine Learning Repository (Poker Hand)",
    "cifar10": "https://www.cs.toronto.edu/~kriz/cifar.html",
    "labelme_bovw": "https://github.com/blei-lab/class-slda",
} | dict.fromkeys(
    ("adult", "connect4", "dna", "mushrooms", "nips", "web"), "https://github.com/mgermain/MADE"
)


def _digits(part: Part) -> Arrays:
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    X, y = load_digits(return_X_y=True)
    images = X.reshape(-1, 8, 8).astype("uint8")
    split = train_test_split(images, y, test_size=0.25, stratify=y, random_state=0)
    X, y = split[::2] if part == "train" else split[1::2]
    return {"X": X, "y": y}


def _shapeset(part: Part) -> Arrays:
    X, y = make_shapeset(50_000, 0) if part == "train" else make_shapeset(10_000, 1)
    return {"X": X, "y": y}


_BUILT_IN = {"digits": _digits, "shapeset": _shapeset}


def dataset_names() -> list[str]:
    """Return the names that load as they are: built in, downloadable or in DEEPBELIEF_DATA."""
    return sorted({*_BUILT_IN, *DOWNLOADS, *local_sets()})


def find_dataset(name: str, part: Part) -> Path | Arrays:
    """Find a data set by its name, downloading it if need be.

    Parameters
    ----------
    name : str
        In any letter case.
    part : {"train", "test"}

    Returns
    -------
    Path or dict
        The file or folder to read, or the arrays X and y of a built-in set.

    Raises
    ------
    OSError
        If the name is unknown, or the set cannot be fetched.
    """
    key = name.lower()
    if local := local_sets().get(key):
        return local
    if key in _BUILT_IN:
        return _BUILT_IN[key](part)
    if key in DOWNLOADS:
        return _download(key)
    if key in _ORIGINS:
        raise FileNotFoundError(
            f"The data set {key} is not downloaded automatically; get it from {_ORIGINS[key]} and "
            f"save it as {key}.npz (X_train, X_test and any y_train, y_test) in the folder that "
            "DEEPBELIEF_DATA names."
        )
    raise FileNotFoundError(
        f"There is no file, folder or data set {name!r}; check the path, or use one of "
        f"{', '.join(dataset_names())}."
    )


def local_sets() -> dict[str, Path]:
    """The data sets in the folder that DEEPBELIEF_DATA names."""
    setting = os.environ.get("DEEPBELIEF_DATA")
    if not setting or not (folder := Path(setting).expanduser()).is_dir():
        return {}
    entries = [entry for entry in sorted(folder.iterdir()) if not entry.name.startswith(".")]
    folders = {entry.name.lower(): entry for entry in entries if entry.is_dir()}
    return folders | {entry.stem.lower(): entry for entry in entries if entry.suffix == ".npz"}


def _download(name: str) -> Path:
    import pooch

    address, checksums = DOWNLOADS[name]
    folder = cache_folder() / name
    for file, checksum in checksums.items():
        advice = f"try again, or put the files in {name}/ in the folder that DEEPBELIEF_DATA names"
        try:
            pooch.retrieve(address + file, f"sha256:{checksum}", fname=file, path=folder)
        except ValueError as error:
            raise OSError(f"{address}{file} does not match its checksum; {advice}.") from error
        except OSError as error:
            response = getattr(error, "response", None)
            cause = error.strerror or "no connection"
            if response is not None:
                cause = f"HTTP status {response.status_code}"
            raise OSError(f"Downloading {address}{file} failed ({cause}); {advice}.") from error
    return folder


def cache_folder() -> Path:
    """Where downloads and compiled code are kept."""
    folder = os.environ.get("DEEPBELIEF_CACHE") or platformdirs.user_cache_dir("deepbelief")
    return Path(folder).expanduser()
