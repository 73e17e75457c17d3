"""From a command's DATA to the rows, targets and priors that a model takes."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import deepbelief
from deepbelief.cli.cache import cache_compiled_code
from deepbelief.data.cells import category_key, name_key, parse_column
from deepbelief.data.columns import Columns, listing
from deepbelief.data.formats import ReadOptions
from deepbelief.data.sources import load_data
from deepbelief.data.tables import read_table

_FROM_THE_END = {"last": -1}


def find_column(table: pd.DataFrame, wanted: str) -> str:
    """The column with this name, or else at this position: from 1, from −1 backwards, or 'last'."""
    names = list(table.columns)
    for name in names:
        if name_key(name) == name_key(wanted):
            return name
    position = int(wanted) if wanted.removeprefix("-").isdecimal() else _FROM_THE_END.get(wanted, 0)
    if not 0 < abs(position) <= len(names):
        raise ValueError(f"There is no column {wanted!r}; the columns are {listing(names)}.")
    return names[position - (position > 0)]


def read_labels(source: str, reading: ReadOptions) -> pd.DataFrame:
    labels = load_data(source, options=replace(reading, kinds={}, only=None, raw=(), sheet=None)).X
    return labels if isinstance(labels, pd.DataFrame) else as_targets(labels)


def as_targets(y: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame(y.reshape(len(y), -1))
    names = ["target"] if table.shape[1] == 1 else [f"target{i}" for i in table.columns]
    return table.set_axis(names, axis=1)


def read_prior(source: str, classes: np.ndarray, reading: ReadOptions) -> Any:
    """A table whose header names the classes, or else plain numbers in the classes' order."""
    if Path(source).suffix.lower() in (".npy", ".npz"):
        return load_data(source).X
    options = ReadOptions(reading.encoding, decimal=reading.decimal)
    try:
        table = read_table(source, replace(options, header=True))
    except ValueError:  # such as a first row with the same number twice
        return _as_given(read_table(source, options))
    names = pd.Series(table.columns)
    if set(category_key(names)) == set(category_key(pd.Series(classes))):
        return table
    return _as_given(read_table(source, options))


def _as_given(table: pd.DataFrame) -> Any:
    return table if table.attrs["header"] else table.to_numpy()


def open_model(path: Path, device: str, *methods: str) -> Any:
    """A saved model that has these methods, set to run on this machine's device."""
    cache_compiled_code()
    model = deepbelief.load(path)
    for method in methods:
        if not hasattr(model, method):
            reason = " with skips or autoencoder layers" if hasattr(type(model), method) else ""
            raise ValueError(
                f"{path} holds a {type(model).__name__}{reason}, which has no {method}."
            )
    _move(model, device)
    return model


def _move(model: Any, device: str) -> None:
    if hasattr(model, "device"):
        model.device = device
    inner = [getattr(model, name, None) for name in ("estimator_", "prior_estimator_")]
    inner += [*getattr(model, "layers_", ()), *getattr(model, "specialists_", {}).values()]
    for part in inner:
        if part is not None:
            _move(part, device)


def columns_of(model: Any) -> Columns | None:
    return getattr(getattr(model, "estimator_", model), "columns_", None)


@dataclass
class Rows:
    """New rows for a fitted model."""

    X: Any
    table: pd.DataFrame | None  # the whole table, if DATA is one
    targets: pd.DataFrame | None
    kept: dict[str, Any] = field(default_factory=dict)  # columns to copy to the output

    def labelled(self, prior: Any = None) -> tuple[Any, np.ndarray, Any]:
        """The rows that have a target, their targets, and their prior."""
        if self.targets is None:
            raise ValueError(
                "The data has no targets; name their column with --target, or give --labels."
            )
        return select_labelled(self.X, self.targets, prior)[:3]


def select_labelled(X: Any, targets: pd.DataFrame, prior: Any) -> tuple[Any, np.ndarray, Any, Any]:
    """Rows with a target, their targets and their prior; then the other rows, or None."""
    for part, name in ((targets, "targets"), (prior, "priors")):
        if part is not None and len(part) != X.shape[0]:
            raise ValueError(f"The data has {X.shape[0]} rows, but there are {len(part)} {name}.")
    known = targets.notna().all(axis=1).to_numpy()
    if not known.any():
        raise ValueError(f"No row has a value for {listing(list(targets.columns))}.")
    y = targets[known].to_numpy()
    y = y[:, 0] if y.shape[1] == 1 else y
    if known.all():
        return X, y, prior, None
    return X[known], y, None if prior is None else prior[known], X[~known]


def _positional_names(width: int, columns: Columns, source: dict[str, Any]) -> list[str]:
    """Names for a table without a header: the training file's, with or without its targets."""
    layouts = [
        source["columns"],
        [name for name in source["columns"] if name not in source["targets"]],
        columns.labels,
    ]
    for names in layouts:
        if len(names) == width:
            return names
    raise ValueError(
        f"The model was trained on a file of {len(layouts[0])} columns without a header, "
        f"{len(layouts[2])} of them inputs, but this file has {width}."
    )


def read_rows(
    model: Any, data: str, reading: ReadOptions, keep: list[str] | None = None,
    target: list[str] | None = None, labels: str | None = None, with_targets: bool = False,
) -> Rows:  # fmt: skip
    """Read DATA the way that the model's training data was read."""
    columns, source = columns_of(model), getattr(model, "source_", {})
    named = columns is not None and columns.names is not None
    by_position = named and source.get("header") is False
    wanted = list(target or source.get("targets", ())) if with_targets and not labels else []
    kinds: dict[str, Any] = {}
    if columns is not None and named:
        kinds = {columns.labels[index]: columns.kinds[index] for index in columns.used}
    target_kind: Any = "category" if hasattr(model, "classes_") else "number"
    if hasattr(model, "classes_") and model.classes_.dtype.kind in "iuf":
        target_kind = "number"
    options = replace(reading, kinds=kinds | dict.fromkeys(wanted, target_kind), raw=keep or ())
    if by_position:
        options = replace(reading, header=reading.header or False, only=())
    elif named:
        options = replace(options, only=[*kinds, *wanted], raw=())
    dataset = load_data(data, "test", options)
    given = read_labels(labels, reading) if labels else None
    if not isinstance(dataset.X, pd.DataFrame):
        if keep or target:
            raise ValueError(f"{data} has no named columns for --id or --target.")
        if given is None and dataset.y is not None:
            given = as_targets(dataset.y)
        return Rows(dataset.X, None, given, {"file": dataset.names} if dataset.names else {})

    def parsed(name: str, kind: Any) -> pd.Series:
        return parse_column(table[name], kind, decimal=reading.decimal, day_first=reading.day_first)

    table = dataset.X
    if columns is not None and by_position:
        table.columns = _positional_names(table.shape[1], columns, source)
        table = table.assign(**{name: parsed(name, kind) for name, kind in kinds.items()})
    if not target and not set(map(name_key, wanted)) <= set(map(name_key, table.columns)):
        wanted = []  # The file lacks the targets of training, which only some commands need.
    carried, wanted = ([find_column(table, name) for name in part] for part in (keep or (), wanted))
    if wanted:
        given = pd.DataFrame({name: parsed(name, target_kind) for name in wanted})
    X = table if named else table.drop(columns=[*carried, *wanted])
    return Rows(X, table, given, {name: table[name] for name in carried})
