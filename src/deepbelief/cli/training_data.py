"""Reading DATA for ``fit``: which columns are inputs, which is the target, and what the task is."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from deepbelief.cli import inputs
from deepbelief.coding.cells.categories import name_key
from deepbelief.coding.cells.spelling import Spelling
from deepbelief.coding.cells.table import attached_spellings
from deepbelief.coding.folds import time_ranks
from deepbelief.coding.schema.containers import select_rows
from deepbelief.data import images
from deepbelief.data.formats import ReadOptions
from deepbelief.data.sources import load_as, load_data
from deepbelief.data.targets import as_series, as_targets, read_target, read_targets
from deepbelief.messages import InputError
from deepbelief.rows import storage
from deepbelief.selection.cross_validation import BY_ROW

_TIME_STEP = re.compile(
    r"(.*[\W_])?(t|time|step|tick|cycle|period|epoch|round|trial|lag|age|"
    r"(second|minute|hour|day|week|month|quarter|year)s?)([\W_].*)?"
)


@dataclass
class TrainingData:
    X: Any
    y: np.ndarray | None = None
    task: str | None = None
    extras: dict[str, Any] = field(default_factory=dict)  # further keywords of fit
    time: np.ndarray | None = None  # each row's place in time, if a column gives it
    kinds: dict[str, str] = field(default_factory=dict)  # what the estimator cannot see for itself
    source: dict[str, Any] = field(default_factory=dict)  # what later commands need to know


def _counts_rows(name: str, values: pd.Series) -> bool:
    """Whether a column just numbers the rows, from 0 or 1, and its name does not speak of time."""
    if values.dtype.kind not in "iuf" or _TIME_STEP.fullmatch(name_key(name)):
        return False
    head = values.head(100).dropna()
    starts = len(head) >= 20 and head.iloc[0] in (0, 1) and (np.diff(head) == 1).all()
    return bool(starts and (np.diff(values.dropna()) == 1).all())


def _without_empty_rows(X: Any) -> Any:
    """A row of empty cells teaches nothing, and would make gaps of columns that have none."""
    if not isinstance(X, pd.DataFrame):
        return X
    empty = np.ones(len(X), bool)
    for _, column in X.items():
        if not (empty := empty & column.isna().to_numpy()).any():
            return X
    return X[~empty]


def read(
    data: str, reading: ReadOptions, *, target: list[str], labels: str | None, task: str | None,
    supervised: bool | None, drop: list[str], kinds: dict[str, Any], prior: str | None,
    unlabeled: str | None, valid: str | None, group: str | None, time: str | None,
) -> TrainingData:  # fmt: skip
    """``supervised`` says whether the model needs a target; None leaves it to the data."""
    forced: dict[str, Any] = dict.fromkeys(target, "category") if task == "classify" else {}
    options = replace(reading, kinds=forced | kinds, raw=drop)
    dataset = load_as(
        "typed", data, "train", options, keep_text=lambda names: inputs.find_columns(names, target)
    )
    result = TrainingData(dataset.X)
    targets = None if dataset.y is None else as_targets(dataset.y)
    if isinstance(dataset.X, pd.DataFrame):
        table = dataset.X
        target, drop = inputs.find_columns(table, target), inputs.find_columns(table, drop)
        group, time = (name and inputs.find_column(table, name) for name in (group, time))
        if clash := {group, time} & set(target):
            raise InputError(f"The target {clash.pop()!r} cannot also be --group or --time.")
        # Groups of new rows are new, so their names teach nothing. A time may hold a trend.
        result.X = table.drop(columns=[*target, *drop, *[group] * (group not in (None, time))])
        result.kinds = {inputs.find_column(table, name): kind for name, kind in kinds.items()}
        if result.X.shape[1] > 1:
            numbering = [name for name, values in result.X.items() if _counts_rows(name, values)]
            result.kinds = dict.fromkeys(numbering, "ignore") | result.kinds
        if target and result.kinds.get(target[0]) == "category":
            task = task or "classify"
        result.kinds = {name: kind for name, kind in result.kinds.items() if name in result.X}
        result.source = {"header": table.attrs["header"], "columns": list(table), "targets": target}
        targets = table[target] if target else None
    elif group or time:
        raise InputError(f"{data} has no named columns for --group or --time.")
    elif target or drop or kinds:
        raise InputError(f"{data} has no named columns; give its targets with --labels.")
    elif dataset.X.dtype == object and supervised is None:
        raise InputError("The images differ in size; resize them, or use --recipe pas-supdocnade.")
    elif dataset.names:
        result.source = {"white": images.white_of(dataset.X)}
    if labels:
        targets = inputs.read_labels(labels, reading)
    if (
        not valid
        and dataset.X_val is not None
        and (dataset.y_val is not None or targets is None or supervised is False)
    ):
        result.extras["X_val"] = dataset.X_val

    if targets is None or supervised is False:
        if supervised or task or prior or unlabeled:
            raise InputError("These options need a target: name its column with --target.")
        result.X = _without_empty_rows(result.X)
        if valid:
            result.extras["X_val"] = _more_rows(valid, result, options)
        return _arranged(result, dataset.X, group, time, reading)
    result.task, targets, result.source["spellings"] = read_targets(targets, task, reading)
    given = inputs.read_prior(prior, np.unique(targets.dropna()), reading) if prior else None
    result.X, y, given, rest = inputs.select_labelled(result.X, targets, given)
    if prior:
        result.extras["prior"] = given
    result.y = y.astype(np.int64) if targets.dtypes.iloc[0] == "Int64" else y
    if "X_val" in result.extras:
        y_val = np.asarray(dataset.y_val)
        result.extras["y_val"] = y_val.astype(str) if y.dtype == object else y_val
    if valid:
        try:
            result.extras["X_val"], result.extras["y_val"] = _validation(valid, result, options)
        except InputError as error:
            raise InputError(f"--valid {valid}: {error}") from None
    if unlabeled:
        more = _more_rows(unlabeled, result, options)
        if isinstance(rest, pd.DataFrame):
            more = pd.concat([rest, more])
        elif rest is not None:
            more = storage.one_after_another(rest, more)
        rest = more
    if rest is not None and (rest := _without_empty_rows(rest)).shape[0]:
        result.extras["X_unlabeled"] = rest
    return _arranged(result, dataset.X, group, time, reading)


def _arranged(
    rows: TrainingData, table: Any, group: str | None, time: str | None, reading: ReadOptions
) -> TrainingData:
    """The rows with their groups from the table that they came from, and in their order in time."""

    def column(name: str, option: str) -> tuple[pd.Series, Spelling]:
        values, spelling = read_target(table, name, None, reading)
        series = as_series(values, spelling).set_axis(table.index)[rows.X.index]
        if series.isna().any():
            row = table.index.get_loc(series.isna().idxmax()) + 1
            raise InputError(
                f"{option} needs a value in every row; {name!r} lacks one in row {row}."
            )
        return series, spelling

    if group:
        rows.extras["groups"] = column(group, "--group")[0].to_numpy()
    if not time:
        return rows
    times, spelling = column(time, "--time")
    if spelling.kind == "category":
        raise InputError(f"--time needs dates or numbers, but {time!r} holds text.")
    ranks = time_ranks(times, len(times))
    order = np.argsort(ranks, kind="stable")
    rows.extras |= {k: select_rows(v, order) for k, v in rows.extras.items() if k in BY_ROW}
    y = None if rows.y is None else rows.y[order]
    return replace(rows, X=rows.X.iloc[order], y=y, time=ranks[order])


def _validation(source: str, rows: TrainingData, options: ReadOptions) -> tuple[Any, np.ndarray]:
    """The rows of a file that have a target, and their targets, read as those of training were."""
    names, spellings = rows.source.get("targets"), rows.source["spellings"]
    if names:
        known = dict(zip(names, spellings, strict=True))
        X = _more_rows(source, rows, options, known)
        targets = X[inputs.find_columns(X, names)]
    else:
        X, y = _more_rows(source, rows, options), load_data(source, options=options).y
        if y is None:
            raise InputError(f"{source} has no targets; --valid needs them in the same file.")
        targets = as_targets(y)
    pairs = zip(targets, spellings, strict=True)
    targets = pd.DataFrame({n: as_series(*read_target(targets, n, s, options)) for n, s in pairs})
    return inputs.select_labelled(X, targets, None)[:2]


def _more_rows(
    source: str, labelled: TrainingData, options: ReadOptions,
    targets: dict[str, Spelling] | None = None,
) -> Any:  # fmt: skip
    like = labelled.X
    if not isinstance(like, pd.DataFrame):
        more = load_data(source, options=options)
        return images.at_depth(more.X, labelled.source.get("white")) if more.names else more.X
    kinds = {name: each for name, each in attached_spellings(like).items() if name in like}
    kinds |= targets or {}
    options = replace(options, kinds=kinds, only=list(kinds))
    if not labelled.source["header"]:
        options = replace(options, header=False, names=[labelled.source["columns"], list(like)])
    table = load_as("typed", source, "train", options).X
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"{source} must be a table, as the labelled rows are.")
    spelled = {name_key(name): name for name in like}
    return table.rename(columns=lambda name: spelled.get(name_key(name), name))
