"""Parquet files, and folders of them that make one table."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from deepbelief.coding.cells import typed
from deepbelief.coding.schema import containers, limits, nested
from deepbelief.data.formats import RawTable, reading
from deepbelief.messages import InputError, listing, quoted
from deepbelief.rows import storage

SUFFIXES = (".parquet", ".pq")

_WHAT = "a Parquet file"


def parquet_files(folder: Path) -> list[Path]:
    """Those below a folder, with part-2 before part-10. Spark's own files start with _ or a dot."""
    files = (
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in SUFFIXES and file.is_file()
        if not any(part.startswith(("_", ".")) for part in file.relative_to(folder).parts)
    )
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def _open(path: Path) -> parquet.ParquetFile:
    # Spark's timestamps wrap around after 2262 if they are read in nanoseconds.
    with reading(path, _WHAT):
        return parquet.ParquetFile(path, coerce_int96_timestamp_unit="us")


def read_parquet(path: Path, spread: bool) -> RawTable:
    """With ``spread``, lists and records are taken apart."""
    paths = parquet_files(path) if path.is_dir() else [path]
    schemas, sizes = [], []
    for each in paths:
        with _open(each) as file:
            schemas.append(file.schema_arrow)
            sizes.append(file.metadata.num_rows)
        if differing := set(schemas[0].names) ^ set(schemas[-1].names):
            raise InputError(
                f"{paths[0]} and {each} differ in the columns {listing(sorted(differing))}, so "
                "they are not one table; name one file."
            )
    _require_known_zones(schemas[0], path)
    names = [name for name in schemas[0].names if not containers.is_stored_index(name)]
    limits.require_table(str(path), sum(sizes), len(names), in_memory=False)
    is_large = storage.is_large((sum(sizes), len(names)))

    with reading(path, _WHAT):  # pandas' notes are JSON, which Arrow does not check.
        notes = schemas[0].pandas_metadata or {}
        indices = notes.get("index_columns", [])
        names.sort(key=lambda name: name not in indices)
        columns = [
            pd.Series(np.arange(index["start"], index["stop"], index["step"]), name=index["name"])
            for index in indices
            if isinstance(index, dict) and index["name"] is not None and len(paths) == 1
        ]
    columns = [column for column in columns if len(column) == sum(sizes)]
    for some in [[name] for name in names] if is_large else [names]:
        parts = []
        for each in paths:
            with _open(each) as file, reading(each, _WHAT):
                parts.append(file.read(some).select(some))
        with reading(path, _WHAT):
            table = pa.concat_tables(parts, promote_options="permissive")
            table.validate(full=True)
            frame = _as_frame(table, notes, spread)
        columns += [_to_disk(column) if is_large else column for _, column in frame.items()]
    if path.is_dir():
        columns += _partition_columns([each.relative_to(path) for each in paths], sizes, names)
    return RawTable([str(column.name) for column in columns], columns, True)


def _require_known_zones(schema: pa.Schema, path: Path) -> None:
    for field in schema:
        if getattr(field.type, "tz", None):
            try:
                pa.scalar(0, field.type).as_py()
            except pa.ArrowInvalid:
                raise InputError(
                    f"Column {quoted(field.name)} of {path} has the unknown time zone "
                    f"{quoted(field.type.tz)}; export it in UTC."
                ) from None


def _as_frame(table: pa.Table, notes: dict[str, Any], spread: bool) -> pd.DataFrame:
    frame = containers.from_arrow(table)
    frame = nested.spread(frame) if spread else frame
    for note in notes.get("columns", ()):  # Only pandas knows what these columns' numbers mean.
        if note["numpy_type"].startswith("period") and (name := note["field_name"]) in frame:
            frame[name] = table.select([name]).to_pandas().reset_index().iloc[:, -1].array
    for place, dtype in enumerate(frame.dtypes):
        if dtype.name in ("float[pyarrow]", "double[pyarrow]"):
            frame.isetitem(place, frame.iloc[:, place].to_numpy(dtype.numpy_dtype, na_value=np.nan))
    return frame


def _partition_columns(files: list[Path], sizes: list[int], stored: list[str]) -> list[pd.Series]:
    """The columns that folders such as year=2024 stand for."""
    keys = [dict(unquote(p).split("=", 1) for p in file.parts[:-1] if "=" in p) for file in files]
    table = pd.DataFrame(keys, dtype="str").replace("__HIVE_DEFAULT_PARTITION__", None)
    rows = np.repeat(np.arange(len(files)), sizes)
    return [table[name].take(rows).reset_index(drop=True) for name in table if name not in stored]


def _to_disk(column: pd.Series) -> pd.Series:
    """Move a column's values out of memory."""
    if isinstance(column.dtype, np.dtype):
        return storage.series_to_disk(column)
    if not typed.has_arrow_type(column, pa.types.is_primitive):
        return column
    array = pa.chunked_array(pa.array(column)).combine_chunks()
    gaps, values = array.buffers()
    moved = pa.py_buffer(storage.to_disk(np.frombuffer(values, np.uint8), np.uint8))
    array = pa.Array.from_buffers(array.type, len(array), [gaps, moved], offset=array.offset)
    return pd.Series(pd.arrays.ArrowExtensionArray(array), name=column.name)
