"""Split delimited text into rows of cells."""

import bz2
import csv
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from deepbelief.data.layout import Row

# Commas come last because they also occur in numbers and prose.
_SEPARATORS = "\t;|,"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGED = (EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_SAMPLE_LINES = 100


@contextmanager
def open_rows(
    path: Path | None, encoding: str, separator: str | None
) -> Iterator[tuple[Iterator[Row], str]]:
    """Open a text table, giving its rows that are not empty and its separator.

    A `path` of None is standard input, and a separator of " " is any run of spaces and tabs.
    """
    name = "Standard input" if path is None else str(path)
    with ExitStack() as stack:
        stream = sys.stdin.buffer if path is None else stack.enter_context(path.open("rb"))
        try:
            if path is not None:
                stream = stack.enter_context(_decompressed(stream, path))
            text = _decoded(stream, encoding)
            # Standard input is not ours to close.
            stack.callback(text.detach)
            sample = list(islice(text, _SAMPLE_LINES))
            if sample and "\0" in sample[0]:
                raise UnicodeError
            sample[:1] = [line.removeprefix("\ufeff") for line in sample[:1]]
            if sample and (declared := re.fullmatch(r"sep=(.)\s*", sample[0])):
                sample[0], separator = "", separator or declared[1]
            separator = _checked(separator) if separator else _sniff(sample)
            yield _rows(chain(sample, text), separator, name), separator
        except UnicodeError:
            raise ValueError(
                f"{name} is not {encoding} text; name its encoding with --encoding "
                "(such as cp1252 or utf-16), or save it as UTF-8."
            ) from None
        except _DAMAGED as error:
            raise ValueError(f"{name} cannot be read ({error}); export or copy it again.") from None


def _decompressed(stream: Any, path: Path) -> Any:
    suffix = path.suffix.lower()
    if suffix != ".zip":
        return _OPENERS[suffix](stream) if suffix in _OPENERS else stream
    archive = zipfile.ZipFile(stream)
    names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
    if len(names) != 1:
        raise ValueError(f"{path} holds {len(names)} files; unpack it and name one of them.")
    return archive.open(names[0])


def _decoded(stream: Any, encoding: str) -> io.TextIOWrapper:
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(
            f"{encoding!r} is no text encoding; give --encoding a name such as cp1252 or utf-16."
        ) from None
    return io.TextIOWrapper(stream, encoding=encoding)


def _checked(separator: str) -> str:
    separator = _SEPARATOR_NAMES.get(separator, separator)
    if len(separator) != 1 or separator in '"\r\n':
        raise ValueError(f"--separator takes one character, 'tab' or 'space', not {separator!r}.")
    return separator


def _sniff(sample: list[str]) -> str:
    # Quotes mislead the sniffer, and what they enclose says nothing about the separator.
    unquoted = re.sub(r'"[^"]*"|["\']', "x", "".join(sample))
    lines = [line for line in unquoted.split("\n") if line.strip()]
    # The top of a file may be titles.
    body = lines[len(lines) // 2 :]
    common = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in body) > len(body)]
    if len(common) > 1:
        sniffer = csv.Sniffer()
        sniffer.preferred = common
        try:
            return sniffer.sniff("\n".join(lines[:20]), "".join(common)).delimiter
        except csv.Error:
            return common[0]
    if common:
        return common[0]
    # Words alone are more likely one column of phrases.
    spaced = sum(
        len(cells) > 1 and any(re.fullmatch(r"[-+]?\.?\d[-+\d.eE]*(?<!\d-\d\d)", c) for c in cells)
        for cells in map(str.split, body)
    )
    if 2 * spaced > len(body):
        return " "
    return next((mark for mark in _SEPARATORS if lines and mark in lines[0]), ",")


def _rows(lines: Iterable[str], separator: str, name: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    else:
        mark = re.escape(separator)
        around_quotes = re.compile(rf'(?:^|(?<={mark})) +(?=")|(?<=") +(?={mark}|$)')
        lines = (around_quotes.sub("", line) if '"' in line else line for line in lines)
    # Strict, because otherwise one stray quote swallows the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator == " ", strict=True)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{name} has a stray quote or an overlong cell in line {line} ({error}); correct it."
        ) from None
