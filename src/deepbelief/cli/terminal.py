"""Messages for the user. Their own text is shown as it is, and never acts on the terminal."""

import sys
from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """The text with control characters spelled out."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(text: str) -> None:
    """One line on standard error."""
    print(printable(text), file=sys.stderr)


def aligned(rows: Iterable[Sequence[str]]) -> list[str]:
    """Rows of text as lines with their columns lined up."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
