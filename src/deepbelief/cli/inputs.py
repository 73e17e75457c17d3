"""From a command's DATA to the rows, targets and priors that a model takes."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import deepbelief
from deepbelief.cli.cache import cache_compiled_code
from deepbelief.coding.cells import clocks
from deepbelief.coding.cells.categories import Vocabulary, name_key
from deepbelief.coding.cells.spelling import Spelling
from deepbelief.coding.cells.table import Source, attached_spellings, read_columns
from deepbelief.coding.cells.text import Settled
from deepbelief.coding.schema.columns import Columns
from deepbelief.coding.schema.containers import natural
from deepbelief.data import images
from deepbelief.data.formats import ReadOptions
from deepbelief.data.sources import load_as, load_data
from deepbelief.data.tables import Form, read_table
from deepbelief.messages import InputError, listing

_FROM_THE_END = {"last": -1}


def _position(wanted: str) -> int:
    return int(wanted) if wanted.removeprefix("-").isdecimal() else _FROM_THE_END.get(wanted, 0)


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


def read_labels(source: str, reading: ReadOptions) -> pd.DataFrame:
    options = replace(reading, kinds={}, only=None, raw=(), sheet=None)
    labels = load_as("written", source, "train", options).X
    return labels if isinstance(labels, pd.DataFrame) else as_targets(labels)


def as_targets(y: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame(y.reshape(len(y), -1))
    names = ["target"] if table.shape[1] == 1 else [f"target{i}" for i in table.columns]
    return table.set_axis(names, axis=1)


def read_target(
    table: pd.DataFrame, name: str, known: Spelling | None, reading: ReadOptions
) -> tuple[Any, Spelling]:
    """A column's values and spelling, whatever form the table has it in."""
    source = Source(table[name], known, attached_spellings(table).get(name))
    given, missing = Settled(reading.decimal, reading.day_first), list(map(str, reading.missing))
    return next(read_columns({name: source}, given, missing))[1:]


def as_series(values: Any, spelling: Spelling) -> pd.Series:
    """A target's values. Times and durations are predicted in seconds."""
    return natural(clocks.as_seconds(values) if spelling.kind in ("time", "duration") else values)


def read_prior(source: str, classes: np.ndarray, reading: ReadOptions) -> Any:
    """A table whose header names the classes, or else plain numbers in the classes' order."""
    if Path(source).suffix.lower() in (".npy", ".npz"):
        return load_data(source).X
    options = ReadOptions(reading.encoding, decimal=reading.decimal)
    try:
        table = read_table(source, replace(options, header=True))
    except InputError:  # such as a first row with the same number twice
        return _as_given(read_table(source, options))
    if set(Vocabulary(classes.tolist()).places(table.columns)) == set(range(len(classes))):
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
            raise InputError(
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
    targets: pd.DataFrame | None
    kept: dict[str, Any] = field(default_factory=dict)  # columns to copy to the output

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
    columns, source = columns_of(model), getattr(model, "source_", {})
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
    learned = getattr(model, "source_", {}).get("spellings", [])
    if hasattr(model, "classes_") and model.classes_.dtype.kind not in "iuf":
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
    source, keep = getattr(model, "source_", {}), keep or []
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
        carried, wanted = ([find_column(table, name) for name in part] for part in (keep, wanted))
        given, kept = table[wanted] if wanted else given, {name: table[name] for name in carried}
        if options.only is None:
            table = table.drop(columns=[*carried, *wanted])
    if given is not None:
        pairs = zip(given.columns, _target_spellings(model, given.shape[1]), strict=True)
        given = pd.DataFrame({n: as_series(*read_target(given, n, s, reading)) for n, s in pairs})
    return Rows(table, given, kept)
