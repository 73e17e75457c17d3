"""Reading a file's targets, and finding out whether they are classes or amounts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from deepbelief.coding.cells import clocks, text
from deepbelief.coding.cells.categories import category_key, commonest_spellings
from deepbelief.coding.cells.spelling import Spelling, Values
from deepbelief.coding.cells.table import Source, attached_spellings, read_columns
from deepbelief.coding.schema.containers import natural
from deepbelief.data.formats import ReadOptions
from deepbelief.messages import InputError, listing

MAX_INFERRED_CLASSES = 30
"""A target of at most this many whole numbers, which repeat, is taken as classes."""


def as_targets(y: np.ndarray) -> pd.DataFrame:
    if not y.size or y.dtype.kind == "V":
        raise InputError(
            f"The labels have the shape {y.shape} and dtype {y.dtype}; store numbers or text."
        )
    table = pd.DataFrame(y.reshape(len(y), -1))
    names = ["target"] if table.shape[1] == 1 else [f"target{i}" for i in table.columns]
    return table.set_axis(names, axis=1)


def read_target(
    table: pd.DataFrame, name: str, known: Spelling | None, reading: ReadOptions
) -> tuple[Values, Spelling]:
    """A column's values and spelling, whatever form the table has it in."""
    source = Source(table[name], known, attached_spellings(table).get(name))
    given = text.Settled(reading.decimal, reading.day_first)
    missing = list(map(str, reading.missing))
    return next(read_columns({name: source}, given, missing))[1:]


def as_series(values: Values, spelling: Spelling) -> pd.Series:
    """A target's values. Times and durations are predicted in seconds."""
    return natural(clocks.as_seconds(values) if spelling.kind in ("time", "duration") else values)


def infer_task(values: pd.Series, spelling: Spelling) -> str:
    """Either "classify" or "regress"."""
    values = values.dropna()
    few = values.nunique() <= max(2, min(MAX_INFERRED_CLASSES, len(values) // 5))
    if spelling.kind == "category" or (few and _is_worded(spelling)):
        return "classify"
    are_codes = few and spelling.kind == "number" and (values % 1 == 0).all()
    return "classify" if are_codes else "regress"


def _is_worded(spelling: Spelling) -> bool:
    """Whether a label such as "36 months" or "08:00" would lose by being read as a number."""
    has_unit = any(letter.isalpha() for letter in spelling.unit or "")
    return bool(spelling.pattern) and (has_unit or spelling.kind in ("date", "time", "duration"))


def _as_labels(values: Values, spelling: Spelling) -> pd.Series:
    """Whole numbers if that changes no label; otherwise each label in its commonest spelling."""
    labels = pd.Series(text.write(values, Spelling(spelling.kind)), dtype="str")
    if labels.dropna().str.fullmatch(r"0|-?[1-9]\d{0,14}").all():
        return labels.astype(float).astype("Int64")
    counts = labels.value_counts()
    usual = commonest_spellings(counts.to_dict())
    return labels.map({label: usual[category_key(label)] for label in counts.index})


def read_targets(
    targets: pd.DataFrame, task: str | None, reading: ReadOptions
) -> tuple[str, pd.DataFrame, list[Spelling]]:
    """The task, the targets as it needs them, and their spellings."""
    read = {name: read_target(targets, name, None, reading) for name in targets}
    first = next(iter(read.values()))
    task = task or ("regress" if len(read) > 1 else infer_task(as_series(*first), first[1]))
    if task == "classify":
        if len(read) > 1:
            raise InputError("A classifier takes one target.")
        name = targets.columns[0]
        if _is_worded(first[1]):
            first = read_target(targets, name, Spelling.declared("category"), reading)
        return task, _as_labels(*first).to_frame(name), [first[1]]
    for name, (_, spelling) in read.items():
        if spelling.kind == "date":
            raise InputError(
                f"The target {listing([name])} holds dates, which cannot be predicted."
            )
        if spelling.kind == "category":
            read[name] = read_target(targets, name, Spelling.declared("number"), reading)
    table = pd.DataFrame({name: as_series(*each) for name, each in read.items()})
    return task, table, [replace(s, unit=s.unit or "") for _, s in read.values()]
