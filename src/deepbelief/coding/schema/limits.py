"""The largest inputs that are taken. docs/data.md lists them."""

from functools import cache

from deepbelief.messages import InputError
from deepbelief.runtime import memory

MAX_COLUMNS = 20_000_000
MAX_FILE_COLUMNS = 200_000
MAX_CLASSES = 10_000
MAX_LINE_BYTES = 2**24
MAX_DECOMPRESSED_BYTES = 2**32
MAX_IMAGE_PIXELS = 80_000_000
PHOTOGRAPH_PIXELS, MAX_PHOTOGRAPH_BYTES = 2**20, 2**30
"""Images above the first size gain nothing by it, and together may take only the second."""

memory_limit = cache(memory.memory_limit)


def max_bytes() -> int:
    """For what a file or folder becomes in memory. Fitting needs room for a few copies."""
    return memory_limit() // 4


def require_table(name: str, n_rows: float, n_columns: float, in_memory: bool = True) -> None:
    """Refuse a table file with too many rows, columns or cells."""
    has, fewer = f"{name} has", "use fewer, or a machine with more memory"
    require_within(n_columns, MAX_FILE_COLUMNS, has, "columns", "save the numbers as .npy")
    # A row's target, weight and place in the order take about 150 bytes.
    require_within(n_rows, memory_limit() // 150, f"{has} about", "rows", fewer)
    if in_memory:
        advice = "save it as Parquet, which need not fit in memory"
        require_within(n_rows * n_columns, max_bytes() // 8, f"{has} about", "cells", advice)


def require_line(name: str, length: int) -> None:
    subject = f"{name} has a line of over"
    require_within(length, MAX_LINE_BYTES, subject, "bytes", "check that it is a table")


def require_within(size: float, limit: int, subject: str, unit: str, advice: str) -> None:
    """Refuse in the form "``subject`` 12 ``unit``, and the limit is 10; ``advice``."."""
    if size > limit:
        scale, unit, again = (2**20, "MiB", " MiB") if unit == "bytes" else (1, unit, "")
        raise InputError(
            f"{subject} {size / scale:,.0f} {unit}, and the limit is {limit / scale:,.0f}{again}; "
            f"{advice}."
        )
