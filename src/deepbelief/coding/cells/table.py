"""Reading a table's columns together, so that those with a clear spelling settle the others."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from deepbelief.coding.cells import dates, text, typed
from deepbelief.coding.cells.spelling import CellError, Spelling, UnsettledError, Values
from deepbelief.coding.cells.text import Settled
from deepbelief.messages import InputError, either

_ATTRIBUTE = "deepbelief"
_OPEN = Settled()


class Source(NamedTuple):
    """A column to read."""

    column: pd.Series
    known: Spelling | None = None  # as it was declared, or learned in training
    found: Spelling | None = None  # as it was in the file, if it has been read before


def read_columns(
    sources: Mapping[Any, Source], given: Settled = _OPEN, missing: Collection[str] = (),
    semicolons: bool = False,
) -> Iterator[tuple[Any, Values, Spelling]]:  # fmt: skip
    """Each source's key, values and spelling. Columns that wait for the others come last.

    What a column's own cells leave open is settled by ``given``; else by the other columns, if
    they agree on something other than was known of them; else by what is known of this one.
    """
    proofs: dict[str, set[Any]] = {question: set() for question in Settled._fields}
    respelled: set[str] = set()  # the questions that some column answered otherwise than was known
    waiting = []
    for key in list(sources):
        source = sources[key]
        try:
            values, spelling = _read(source, given, missing)
        except UnsettledError as error:
            waiting.append((key, error.with_traceback(None)))
            continue
        for question, answers in proofs.items():
            if not spelling.guessed and (answer := getattr(spelling, question)) is not None:
                answers.add(answer)
                if answer != getattr(source.known, question, None):
                    respelled.add(question)
        yield key, values, spelling
    for key, ambiguity in waiting:
        source, question = sources[key], ambiguity.question
        answers, is_new = proofs[question], question in respelled
        if is_new and len(answers) == 1:
            (answer,) = answers
        else:
            answer = getattr(source.known, question, None)
        # Semicolons come from countries where 1.234 is a whole number.
        guessed = answer is None and ambiguity.mark == "." and not (is_new or semicolons)
        if answer is None and not guessed:
            raise _ambiguous(source.column, ambiguity)
        settled = given._replace(**{question: "." if guessed else answer})  # type: ignore[arg-type]
        values, spelling = _read(source, settled, missing)
        yield key, values, _as_guess(source.column, values, spelling) if guessed else spelling


def _read(source: Source, settled: Settled, missing: Collection[str]) -> tuple[Values, Spelling]:
    column, known, found = source
    missing = tuple(dict.fromkeys([*missing, *(m for s in (known, found) if s for m in s.missing)]))
    if found is not None and typed.is_written(column):
        settled = Settled(
            settled.decimal or (None if found.guessed else found.decimal),
            found.day_first if settled.day_first is None else settled.day_first,
        )
        known, found = known or (found if found.unit is None else None), None
    if found is not None and found.pattern and known and _is_misread(found, known):
        column, found = _as_it_was_written(column, found), None
    if found is not None and known is None and found.kind == "time" and column.dtype.kind == "m":
        known = found
    values, spelling = typed.read(column, known, settled, missing)
    if found is not None and found.kind == spelling.kind and found.pattern:
        spelling = replace(found, zone=spelling.zone)
    return _without_declared(values, spelling, missing), replace(spelling, missing=missing)


def _is_misread(found: Spelling, known: Spelling) -> bool:
    """Whether the column would have been read otherwise, had the reader known this."""
    other_unit = found.unit and known.unit is not None and found.unit != known.unit
    return bool(found.kind != known.kind or other_unit or (found.guessed and known.decimal == ","))


def _as_it_was_written(column: pd.Series, found: Spelling) -> pd.Series:
    values, spelling = typed.read(column, None, Settled(), ())
    if spelling.kind == "category" or (spelling.kind == "number") != (found.kind == "number"):
        return column  # It has been changed since.
    if found.hides_points:
        raise InputError(
            f"Column {column.name!r} was read with decimal points, but the model's had commas; "
            "read the file again with ReadOptions(decimal=...)."
        )
    cells = text.write(values, found)
    if found.guessed and found.places is None:
        cells = pc.if_else(values % 1 == 0, cells, text.write(values, replace(found, places=3)))
    return pd.Series(cells, name=column.name, dtype="str")


def _as_guess(column: pd.Series, values: np.ndarray, spelling: Spelling) -> Spelling:
    cells = typed.as_text(typed.as_arrow(column))
    pointed = np.asarray(pc.match_substring(cells, ".").fill_null(False))
    hidden = spelling.places is None and bool((values[pointed] % 1 == 0).any())
    return replace(spelling, guessed=True, hides_points=hidden)


def _without_declared(values: Values, spelling: Spelling, missing: tuple[str, ...]) -> Values:
    """Numbers and dates are declared missing by their value, however either side spells it."""
    if spelling.kind not in ("number", "date"):
        return values
    for word in (word for word in missing if any(map(str.isdigit, word))):
        try:
            cell = text.filled(typed.as_arrow(pd.Series([word])))
            value, own = text.read("", cell, spelling, Settled(None, spelling.day_first))
        except CellError, UnsettledError:
            continue
        if spelling.kind == "number":
            single = values.astype(np.float32) == values  # as a float32 holds −99.9
            found = (values == value[0]) | single & (values == np.float32(value[0]))
            values = np.where(found, np.nan, values) if found.any() else values
        else:
            clocks, clock = (dates.on_wall_clock(each, own.zone) for each in (values, value))
            values = pc.if_else(pc.equal(clocks, clock[0]).fill_null(False), None, values)
    return values


def _ambiguous(column: pd.Series, ambiguity: UnsettledError) -> CellError:
    if ambiguity.question == "decimal":
        problem = f"where '{ambiguity.mark}' may mark decimals or thousands"
        option = "give the decimal mark with --decimal"
    else:
        problem = "which may start with the day or the month"
        option = "say which with --day-first or --month-first"
    parameter = f"convert the column first, or give load_data ReadOptions({ambiguity.question}=...)"
    cell = str(column.iloc[ambiguity.row]).strip()
    return CellError(column.name, cell, ambiguity.row, f"{problem}; {either(parameter, option)}")


def with_habits(spellings: dict[Any, Spelling]) -> dict[Any, Spelling]:
    """The spellings, where those that showed no decimal mark or order take that of the others."""
    for question, kind in (("decimal", "number"), ("day_first", "date")):
        answers = {getattr(each, question) for each in spellings.values() if not each.guessed}
        if len(answers := answers - {None}) == 1:
            habit = {question: answers.pop()}
            spellings = {
                key: replace(s, **habit) if s.kind == kind and getattr(s, question) is None else s
                for key, s in spellings.items()
            }
    return spellings


def attach_spellings(frame: pd.DataFrame, spellings: Mapping[str, Spelling]) -> None:
    """Note on a frame how its file spelled each column.

    The note is one string, because pandas copies ``attrs`` at every step and saves them as JSON.
    """
    plain, changed = vars(Spelling()), {}
    for name, each in spellings.items():
        changed[name] = {key: value for key, value in vars(each).items() if value != plain[key]}
        if (each.unit or each.guessed) and frame[name].dtype.kind == "f":
            changed[name]["range"] = [float(frame[name].min()), float(frame[name].max())]
    frame.attrs[_ATTRIBUTE] = json.dumps(changed)


def attached_spellings(frame: pd.DataFrame) -> dict[str, Spelling]:
    """What was noted, but for numbers that have left their range, and so have been converted."""
    spellings = {}
    for name, fields in json.loads(frame.attrs.get(_ATTRIBUTE, "{}")).items():
        low, high = fields.pop("range", (None, None))
        column = None if low is None else frame.get(name)
        is_number = isinstance(column, pd.Series) and column.dtype.kind in "iuf"
        if not (is_number and ((column < low) | (column > high)).any()):
            spellings[name] = Spelling(**fields | {"missing": tuple(fields.get("missing", ()))})
    return spellings
