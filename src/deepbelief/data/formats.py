"""What the readers of all formats share: the options, a table before parsing, and errors."""

import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from deepbelief.coding.cells.categories import name_key
from deepbelief.coding.cells.spelling import KINDS, Kind, Spelling
from deepbelief.coding.schema import limits
from deepbelief.messages import InputError, either


def option(name: str) -> str:
    """What to call one of the ``ReadOptions`` in a message."""
    return either(f"ReadOptions({name}=...)", f"--{name}")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. What is left as None is worked out from the file.

    Column names match whatever their letter case and stray spaces, and those that the file
    lacks are ignored.

    Attributes
    ----------
    encoding : str
        Of a text file that has no byte-order mark.
    separator : str, optional
        One character, "tab" or "space" (any run of spaces and tabs).
    decimal : {".", ","}, optional
        The decimal mark.
    header : bool, optional
        Whether a row names the columns.
    day_first : bool, optional
        Whether 01/02/2024 is in February.
    sheet : str or int, optional
        A workbook's sheet, by name or counted from 1. Needed if several hold tables.
    kinds : mapping of str to {"number", "category", "date", "time", "duration"}
        Columns whose kind is known.
    only : collection of str, optional
        The columns that matter. The others are kept as text and cause no error.
    raw : collection of str
        Columns to keep as text, exactly as written.
    missing : collection of str or numbers
        Values that stand for a missing cell, such as -999.
    names : sequence of lists of str
        Names for the columns by position: the first of these lists that has the table's width.
    categories : collection
        Values that are known to be data, so that a row of them is never taken for a header.
    """

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    day_first: bool | None = None
    sheet: str | int | None = None
    kinds: Mapping[str, Kind | Spelling] = field(default_factory=dict)
    only: Collection[str] | None = None
    raw: Collection[str] = ()
    missing: Collection[Any] = ()
    names: Sequence[list[str]] = ()
    categories: Collection[Any] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{option('decimal')} takes '.' or ',', not {self.decimal!r}.")
        if isinstance(self.missing, str):
            raise InputError(f"{option('missing')} takes a list, such as [{self.missing!r}].")
        for kind in self.kinds.values():
            if not isinstance(kind, Spelling) and kind not in KINDS:
                raise InputError(f"{kind!r} is no kind of column; use one of {', '.join(KINDS)}.")

    @classmethod
    def like(cls, model: Any, **options: Any) -> ReadOptions:
        """Options that read a fitted model's columns as it learned them, and no others."""
        columns = getattr(model, "estimator_", model).columns_
        kinds = {columns.labels[i]: columns[i].spelling for i in columns.used if columns.names}
        categories = list(chain.from_iterable(columns.categories.values()))
        return replace(cls(kinds=kinds, only=list(kinds) or None, categories=categories), **options)

    @cached_property
    def expected_names(self) -> set[str]:
        """The keys of the names that the caller mentions."""
        return set(map(name_key, chain(self.kinds, self.only or (), self.raw)))

    @cached_property
    def _by_key(self) -> tuple[dict[str, Spelling], set[str], set[str]]:
        known = {
            name_key(name): kind if isinstance(kind, Spelling) else Spelling.declared(kind)
            for name, kind in self.kinds.items()
        }
        return known, set(map(name_key, self.only or ())), set(map(name_key, self.raw))

    def known(self, name: str) -> Spelling | None:
        return self._by_key[0].get(name_key(name))

    def parses(self, name: str) -> bool:
        _, only, raw = self._by_key
        return name_key(name) not in raw and (self.only is None or name_key(name) in only)


DEFAULT_OPTIONS = ReadOptions()


@dataclass
class RawTable:
    """A table's columns as its file holds them."""

    names: list[str]  # empty text where the file gives none
    columns: list[pd.Series]
    has_header: bool
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    separator: str | None = None  # of delimited text
    converted: dict[int, Spelling] = field(default_factory=dict)  # text that was read as numbers
    faults: dict[int, str] = field(default_factory=dict)  # errors, should these columns matter
    guarded: bool = False  # whether apostrophes kept any cells from being taken for formulas


@contextmanager
def reading(path: Path | str, what: str) -> Iterator[None]:
    """Turn whatever a format's library raises on a damaged file into one ValueError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except FileNotFoundError, PermissionError, ImportError, MemoryError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise InputError(
            f"{path} is damaged or is not {what} ({cause}); export or copy it again."
        ) from error


def require_room_to_unpack(path: Path, advice: str) -> None:
    """Refuse a zip archive, such as a workbook or an .npz file, whose contents are too large."""
    with reading(path, "what its name says"), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limits.require_within(size, limits.max_bytes(), f"{path} unpacks to", "bytes", advice)
