"""From a text file, perhaps compressed or in another encoding, to UTF-8 that Arrow can read."""

import bz2
import codecs
import gzip
import io
import lzma
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, count
from pathlib import Path
from typing import Any

import pyarrow as pa
import webencodings

from deepbelief.coding.schema import limits
from deepbelief.data.formats import option, reading
from deepbelief.messages import InputError

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
COMPRESSIONS = (*OPENERS, ".zip")

_PIECE_BYTES = 2**20


def not_text(name: str, encoding: str) -> InputError:
    return InputError(
        f"{name} is not {encoding} text; name its encoding, such as cp1252 or utf-16, with "
        f"{option('encoding')}, or save it as UTF-8."
    )


def open_utf8(path: Path | None, name: str, encoding: str) -> pa.NativeFile:
    """The text of a file, or for None of standard input. A byte-order mark names the encoding."""
    try:
        "".encode(encoding)
    except LookupError, ValueError:
        raise InputError(
            f"{encoding!r} is no text encoding; give {option('encoding')} a name such as cp1252."
        ) from None
    codec = codecs.lookup(encoding)
    with ExitStack() as stack:
        file = sys.stdin.buffer if path is None else stack.enter_context(path.open("rb"))
        stream, size = file, path.stat().st_size if path else 0
        if path is not None and path.suffix.lower() in COMPRESSIONS:
            stream = stack.enter_context(_decompressed(file, path))
        pieces = _pieces(stream, file, size, name)
        first = next(pieces, b"")
        try:
            fallback = webencodings.Encoding(codec.name, codec)
            text, found = webencodings.iter_decode(chain([first], pieces), fallback, "strict")
            if found.name == "utf-8" and stream is file and path and path.is_file():
                return pa.OSFile(str(path))
            whole = io.BytesIO()
            whole.writelines(piece.encode() for piece in text)
        except UnicodeError:
            raise not_text(name, encoding) from None
    return pa.BufferReader(whole.getbuffer())


def _decompressed(file: Any, path: Path) -> Any:
    if path.suffix.lower() != ".zip":
        return OPENERS[path.suffix.lower()](file)
    with reading(path, "a zip archive"):
        archive = zipfile.ZipFile(file)
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) == 1:
            return archive.open(names[0])
    raise InputError(f"{path} holds {len(names)} files; unpack it and name one of them.")


def _pieces(stream: Any, file: Any, file_size: int, name: str) -> Iterator[bytes]:
    """The stream's bytes. Its start tells whether the whole is too large."""
    most, advice = limits.max_bytes(), "save it as Parquet, which need not fit in memory"
    if stream is not file and most > limits.MAX_DECOMPRESSED_BYTES:
        most, advice = limits.MAX_DECOMPRESSED_BYTES, f"decompress it first, or {advice}"
    n_bytes = n_lines = longest = 0
    for n_pieces in count(1):
        with reading(name, "what its name says"):
            piece = stream.read(_PIECE_BYTES)
        if not piece:
            return
        n_bytes, breaks = n_bytes + len(piece), piece.count(b"\n") or piece.count(b"\r")
        n_lines, longest = n_lines + breaks, 0 if breaks else longest + len(piece)
        limits.require_line(name, longest)
        if len(piece) == _PIECE_BYTES and (n_pieces == 1 or n_pieces % 16 == 0):
            # The start of a compressed file may be unlike the rest, so it is not judged alone.
            is_typical = file_size and (stream is file or n_pieces >= 64)
            whole = file_size / file.tell() if is_typical else 1
            limits.require_within(n_bytes * whole, most, f"{name} holds about", "bytes", advice)
            sample = piece[: 2**16]
            density = max(map(sample.count, (b",", b";", b"\t", b"|"))) / len(sample)
            width = min(1 + density * n_bytes / max(n_lines, 1), limits.MAX_FILE_COLUMNS)
            limits.require_table(name, n_lines * whole, width)
        yield piece
