"""From a command's DATA to the rows, targets and priors that a model takes."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils.validation import has_fit_parameter

import deepbelief
from deepbelief.cli.cache import cache_compiled_code
from deepbelief.coding.cells.categories import Vocabulary, name_key
from deepbelief.coding.cells.spelling import Spelling
from deepbelief.data import images
from deepbelief.data.formats import ReadOptions
from deepbelief.data.sources import load_as, load_data
from deepbelief.data.tables import Form, read_table
from deepbelief.data.targets import as_series, as_targets, read_target
from deepbelief.estimators.base import Model
from deepbelief.estimators.protocols import columns_of, offers
from deepbelief.messages import InputError, listing


def _position(wanted: str) -> int:
    if wanted.removeprefix("-").isdecimal():
        return int(wanted)
    return -1 if wanted == "last" else 0


def find_column(table: Iterable[str], wanted: str) -> str:
    """The column with this name, or else at this position: from 1, from −1 backwards, or 'last'."""
    names = list(table)
    for name in names:
        if name_key(name) == name_key(wanted):
            return name
    position = _position(wanted)
    if not 0 < abs(position) <= len(names):
        raise InputError(f"There is no column {wanted!r}; the columns are {listing(names)}.")
    return names[position - (position > 0)]


def find_columns(table: Iterable[str], wanted: Iterable[str]) -> list[str]:
    """The columns that these stand for. One that is named twice counts once."""
    return list(dict.fromkeys(find_column(table, name) for name in wanted))


def read_labels(source: str, reading: ReadOptions) -> pd.DataFrame:
    options = replace(reading, kinds={}, only=None, raw=(), sheet=None)
    labels = load_as("written", source, "train", options).X
    return labels if isinstance(labels, pd.DataFrame) else as_targets(labels)


def read_prior(source: str, classes: np.ndarray, reading: ReadOptions) -> Any:
    """A table whose header names the classes, or else plain numbers in the classes' order."""
    if Path(source).suffix.lower() in (".npy", ".npz"):
        return load_data(source).X
    options = ReadOptions(reading.encoding, decimal=reading.decimal)
    with suppress(InputError):  # such as a first row with the same number twice
        table = read_table(source, replace(options, header=True))
        if set(Vocabulary(classes.tolist()).places(table.columns)) == set(range(len(classes))):
            return table
    table = read_table(source, options)
    return table if table.attrs["header"] else table.to_numpy()


def open_model(path: Path, device: str, method: str = "save") -> Any:
    """A saved model that has this method, set to run on this machine's device."""
    cache_compiled_code()
    model = deepbelief.load(path)
    if not offers(model, method):
        reason = " with skips or autoencoder layers" if offers(type(model), method) else ""
        raise InputError(f"{path} holds a {type(model).__name__}{reason}, which has no {method}.")
    _move(model, device)
    return model


def _move(model: Any, device: str) -> None:
    if isinstance(model, Model) and "device" in model.get_params(deep=False):
        for part in model.set_params(device=device).submodels():
            _move(part, device)


def source_of(model: Model) -> dict[str, Any]:
    """What ``fit`` noted about the training file; nothing, if the model was fitted in Python."""
    return vars(model).get("source_", {})


def prior_options(model: Model, prior: str | None, reading: ReadOptions) -> dict[str, Any]:
    if prior is not None and not has_fit_parameter(model, "prior"):
        raise InputError("--prior needs a model from --model prior, or the recipe rpk or dpk.")
    return {} if prior is None else {"prior": read_prior(prior, model.classes_, reading)}


@dataclass
class Rows:
    """New rows for a fitted model."""

    X: Any
    targets: pd.DataFrame | None
    kept: dict[str, Any]  # columns to copy to the output

    def labelled(self, prior: Any = None) -> tuple[Any, np.ndarray, Any]:
        """The rows that have a target, their targets, and their prior."""
        if self.targets is None:
            raise InputError(
                "The data has no targets; name their column with --target, or give --labels."
            )
        return select_labelled(self.X, self.targets, prior)[:3]


def select_labelled(X: Any, targets: pd.DataFrame, prior: Any) -> tuple[Any, np.ndarray, Any, Any]:
    """Rows with a target, their targets and their prior; then the other rows, or None."""
    for part, name in ((targets, "targets"), (prior, "priors")):
        if part is not None and len(part) != X.shape[0]:
            raise InputError(
                f"The data has {X.shape[0]} rows, but there are {len(part)} {name}; give each "
                "row its own, or NA, as blank lines are skipped."
            )
    known = targets.notna().all(axis=1).to_numpy()
    if not known.any():
        raise InputError(f"No row has a value for {listing(list(targets.columns))}.")
    y = targets[known].to_numpy()
    y = y[:, 0] if y.shape[1] == 1 else y
    if known.all():
        return X, y, prior, None
    return X[known], y, None if prior is None else prior[known], X[~known]


def _options_for(model: Any, reading: ReadOptions, keep: list[str]) -> ReadOptions:
    """How to read a table so that its columns mean what they did in training."""
    columns, source = columns_of(model), source_of(model)
    if columns is None or columns.names is None:
        return replace(reading, raw=keep)
    learned = ReadOptions.like(model)
    options = replace(
        reading, kinds=learned.kinds, only=learned.only, categories=learned.categories
    )
    if source.get("header") is not False:
        return options
    # The layout is the training file's, with or without its targets and dropped columns.
    inputs = [name for name in source["columns"] if name not in source["targets"]]
    layouts = [source["columns"], inputs, columns.labels]
    return replace(options, header=reading.header or False, names=layouts)


def _target_spellings(model: Any, count: int) -> list[Spelling]:
    learned = source_of(model).get("spellings", [])
    if is_classifier(model) and model.classes_.dtype.kind not in "iuf":
        missing = learned[0].missing if learned else ()
        return [Spelling("category", missing=missing)] * count
    usable = len(learned) == count and all(each.kind != "category" for each in learned)
    return learned if usable else [Spelling.declared("number")] * count


def read_rows(
    model: Any, data: str, reading: ReadOptions, keep: list[str] | None = None,
    target: list[str] | None = None, labels: str | None = None, with_targets: bool = False,
    form: Form = "typed",
) -> Rows:  # fmt: skip
    """Read DATA the way that the model's training data was read."""
    source, keep = source_of(model), keep or []
    options = _options_for(model, reading, keep)
    if any(_position(name) or options.parses(name) for name in keep):
        form = "written"
    wanted = list(target or source.get("targets", ())) if with_targets and not labels else []
    if options.only is not None:
        known = dict(zip(wanted, _target_spellings(model, len(wanted)), strict=True))
        options = replace(options, kinds={**options.kinds, **known}, only=[*options.only, *wanted])
    dataset = load_as(form, data, "test", options)
    given = read_labels(labels, reading) if labels else None
    table, kept = dataset.X, {}
    if not isinstance(table, pd.DataFrame):
        if keep or target:
            raise InputError(f"{data} has no named columns for --id or --target.")
        if given is None and dataset.y is not None:
            given = as_targets(dataset.y)
        if dataset.names:
            table, kept = images.at_depth(table, source.get("white")), {"file": dataset.names}
    else:
        if not target and not set(map(name_key, wanted)) <= set(map(name_key, table.columns)):
            wanted = []  # The file lacks the targets of training, which only some commands need.
        carried, wanted = find_columns(table, keep), find_columns(table, wanted)
        given, kept = table[wanted] if wanted else given, {name: table[name] for name in carried}
        if options.only is None:
            table = table.drop(columns=[*carried, *wanted])
    if given is not None:
        pairs = zip(given.columns, _target_spellings(model, given.shape[1]), strict=True)
        given = pd.DataFrame({n: as_series(*read_target(given, n, s, reading)) for n, s in pairs})
    return Rows(table, given, kept)
