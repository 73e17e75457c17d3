"""When two names, or two categories, are the same."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

TRUTHS = {"true": 1, "yes": 1, "t": 1, "y": 1, "false": 0, "no": 0, "f": 0, "n": 0}

# A spreadsheet's guard before a formula, midnight after a date, and a full stop.
_NO_DIFFERENCE = re.compile(r"^'(?=[=+\-@])|(?<=\d) 00:00:00$|\.$")
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)


def name_key(name: object) -> str:
    """The text under which names match, whatever their letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFC", str(name)).casefold().split())


def category_key(value: object) -> str:
    """The text under which categories match.

    Letter case, stray spaces, a full stop at the end and the spelling of a number (1, 1.0, "01")
    make no difference.
    """
    key = name_key(unicodedata.normalize("NFKC", str(value)).rstrip("\0"))
    if not _PLAIN_NUMBER.fullmatch(key):
        return _NO_DIFFERENCE.sub("", key) or key
    if key.removeprefix("-").isdigit():  # Long codes would collide as floats.
        digits = key.removeprefix("-").lstrip("0")
        return "-" * key.startswith("-") + digits if digits else "0"
    number = float(key)
    if number.is_integer() and abs(number) < 1e21:
        return str(int(number))
    return repr(number) if math.isfinite(number) else key


def truth(value: object) -> int | None:
    """1 for a way of saying true, 0 for one of saying false, and otherwise None."""
    key = category_key(value)
    return int(key) if key in ("0", "1") else TRUTHS.get(key)


def commonest_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Each category's commonest spelling by its key, in an order that row order cannot change."""
    best: dict[str, str] = {}
    for text, _ in Counter(dict(sorted(counts.items()))).most_common():
        best.setdefault(category_key(text), text)
    return dict(sorted(best.items()))


class Vocabulary:
    """Finds values among known ones. Where those say true and false, so may any other pair."""

    def __init__(self, known: Sequence[Any]) -> None:
        self._places = {
            category_key(value): place for place, value in reversed(list(enumerate(known)))
        }
        truths = {truth(value): i for i, value in enumerate(known)} if len(known) <= 2 else {}
        self._truths = truths if None not in truths and len(truths) == len(known) else {}

    def places(self, values: Iterable[Any]) -> np.ndarray:
        """Where each value stands among the known ones, or −1."""
        return np.array([self._place(value) for value in values], dtype=np.int64)

    def _place(self, value: Any) -> int:
        place = self._places.get(category_key(value))
        return self._truths.get(truth(value), -1) if place is None else place
