"""Reading DATA for ``fit``: which columns are inputs, which is the target, and what the task is."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from deepbelief.cli import inputs
from deepbelief.data import storage
from deepbelief.data.cells import category_key, commonest_spellings, kind_of, name_key, parse_column
from deepbelief.data.columns import Columns, listing
from deepbelief.data.formats import ReadOptions
from deepbelief.data.sources import load_data

MAX_INFERRED_CLASSES = 30
"""A target of at most this many whole numbers, which repeat, is taken as classes."""


@dataclass
class TrainingData:
    X: Any
    y: np.ndarray | None = None
    task: str | None = None
    prior: Any = None
    extras: dict[str, Any] = field(default_factory=dict)  # further keywords of fit
    kinds: dict[str, str] = field(default_factory=dict)  # what the estimator cannot see for itself
    source: dict[str, Any] = field(default_factory=dict)  # what later commands need to know


def _task_of(targets: pd.DataFrame) -> str:
    if any(dtype.kind == "M" for dtype in targets.dtypes):
        raise ValueError(
            f"The target {listing(list(targets))} holds dates, which cannot be predicted."
        )
    values = targets.iloc[:, 0].dropna()
    if targets.shape[1] > 1:
        return "regress"
    if values.dtype.kind not in "iuf":
        return "classify"
    most = max(2, min(MAX_INFERRED_CLASSES, len(values) // 5))
    return "classify" if (values % 1 == 0).all() and values.nunique() <= most else "regress"


def _as_labels(values: pd.Series) -> pd.Series:
    """Whole numbers if that changes no label; otherwise each label in its commonest spelling."""
    text = parse_column(values, "category")
    if text.dropna().str.fullmatch(r"0|-?[1-9]\d{0,14}").all():
        return text.astype(float).astype("Int64")
    return category_key(text).map(commonest_spellings(text))


def _counts_rows(values: pd.Series) -> bool:
    """Whether a column just numbers the rows, from 0 or 1."""
    starts = values.dtype.kind == "f" and len(values) >= 20 and values.iloc[0] in (0, 1)
    return bool(starts and (np.diff(values) == 1).all())


def read(
    data: str, reading: ReadOptions, *, target: list[str], labels: str | None, task: str | None,
    supervised: bool | None, drop: list[str], kinds: dict[str, Any], prior: str | None,
    unlabeled: str | None,
) -> TrainingData:  # fmt: skip
    """``supervised`` says whether the model needs a target; None leaves it to the data."""
    forced: dict[str, Any] = (
        dict.fromkeys(target, "category" if task == "classify" else "number") if task else {}
    )
    options = replace(reading, kinds=forced | kinds, raw=drop)
    dataset = load_data(data, "train", options)
    result = TrainingData(dataset.X)
    targets = None if dataset.y is None else inputs.as_targets(dataset.y)
    if isinstance(dataset.X, pd.DataFrame):
        table = dataset.X
        target, drop = (
            [inputs.find_column(table, name) for name in part] for part in (target, drop)
        )
        result.X = table.drop(columns=[*target, *drop])
        result.kinds = {inputs.find_column(table, name): kind for name, kind in kinds.items()}
        if result.X.shape[1] > 1:
            numbering = [name for name, values in result.X.items() if _counts_rows(values)]
            result.kinds = dict.fromkeys(numbering, "ignore") | result.kinds
        if target and result.kinds.get(target[0]) == "category":
            task = task or "classify"
        result.kinds = {name: kind for name, kind in result.kinds.items() if name in result.X}
        result.source = {"header": table.attrs["header"], "columns": list(table), "targets": target}
        targets = table[target] if target else None
    elif target or drop or kinds:
        raise ValueError(f"{data} has no named columns; give its targets with --labels.")
    elif dataset.X.dtype == object and supervised is None:
        raise ValueError("The images differ in size; resize them, or use --recipe pas-supdocnade.")
    if labels:
        targets = inputs.read_labels(labels, reading)
    if dataset.X_val is not None and (
        dataset.y_val is not None or targets is None or supervised is False
    ):
        result.extras["X_val"] = dataset.X_val

    if targets is None or supervised is False:
        if supervised or task or prior or unlabeled:
            raise ValueError("These options need a target: name its column with --target.")
        return result
    result.task = task or _task_of(targets)
    if result.task == "regress":
        targets = targets.apply(parse_column, kind="number")
    elif targets.shape[1] > 1:
        raise ValueError("A classifier takes one target.")
    else:
        targets = _as_labels(targets.iloc[:, 0]).to_frame()
    given = None
    if prior:
        given = inputs.read_prior(prior, np.unique(targets.dropna()), reading)
    result.X, y, result.prior, rest = inputs.select_labelled(result.X, targets, given)
    result.y = y.astype(np.int64) if targets.dtypes.iloc[0] == "Int64" else y
    if "X_val" in result.extras:
        y_val = np.asarray(dataset.y_val)
        result.extras["y_val"] = y_val.astype(str) if y.dtype == object else y_val
    if unlabeled:
        more = _more_rows(unlabeled, result.X, options)
        if isinstance(rest, pd.DataFrame):
            more = pd.concat([rest, more])
        elif rest is not None:
            more = storage.one_after_another(rest, more)
        rest = more
    if rest is not None:
        result.extras["X_unlabeled"] = rest
    return result


def _more_rows(source: str, like: Any, options: ReadOptions) -> Any:
    if not isinstance(like, pd.DataFrame):
        return load_data(source).X
    kinds = {name: kind_of(dtype) for name, dtype in like.dtypes.items()}
    table = load_data(source, options=replace(options, kinds=kinds, only=list(kinds))).X
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"{source} must be a table, as the labelled rows are.")
    spelled = {name_key(name): name for name in like}
    return table.rename(columns=lambda name: spelled.get(name_key(name), name))


def describe(data: TrainingData, declared: Any) -> list[tuple[str, str, str]]:
    """A row of text for each column: its name, how it is read, and what it holds."""
    if not isinstance(data.X, pd.DataFrame):
        return []
    rows = []
    columns, cells = Columns.learn(data.X, declared)
    for index, (name, kind) in enumerate(zip(columns.labels, columns.kinds, strict=True)):
        values = cells[:, index]
        empty = int(np.isnan(values).sum())
        if kind == "ignore":
            kind, text = "identifier", "not learned from"
        elif empty == len(values):
            text = "no values"
        elif kind == "category":
            text = f"{len(columns.categories[index])}: {listing(columns.categories[index], 4)}"
        else:
            ends = np.nanmin(values), np.nanmax(values)
            text = " to ".join(
                str(pd.Timestamp(end, unit="s")) if kind == "date" else f"{end:g}" for end in ends
            )
        rows.append((name, kind, text + f" ({empty} empty)" * (0 < empty < len(values))))
    return rows
