"""Messages for the user. Their own text is shown as it is, and never acts on the terminal."""

import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from deepbelief.messages import DataWarning


def printable(text: str) -> str:
    """The text with control characters spelled out."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(text: str) -> None:
    """One line on standard error."""
    print(printable(text), file=sys.stderr)


@contextmanager
def warnings_as_lines() -> Iterator[None]:
    """Show each warning once, without the source line that Python would add."""
    shown = set()

    def show(message: Any, *_: Any, **__: Any) -> None:
        if (line := " ".join(str(message).split())) not in shown:
            shown.add(line)
            say(f"Warning: {line}")

    with warnings.catch_warnings(action="always", category=DataWarning):
        warnings.showwarning = show
        yield


def aligned(rows: Iterable[Sequence[str]]) -> list[str]:
    """Rows of text as lines with their columns lined up."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in cells]
