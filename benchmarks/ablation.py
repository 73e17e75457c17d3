"""The default method for tables, with one of its parts left out."""

from contextlib import nullcontext
from unittest.mock import patch

from deepbelief.coding import table_coding
from deepbelief.procedures.supervised import links, mixing, settings
from deepbelief.procedures.supervised.kinds import KINDS, SHARP


def _every_kind(**changes):
    return settings, "KINDS", tuple(kind._replace(**changes) for kind in KINDS)


PARTS = {
    "kinds": (settings, "KINDS", (SHARP,) * len(KINDS)),
    "rules": _every_kind(rules=0.0),
    "gains": _every_kind(gain_speed=0.0),
    "ramps": _every_kind(ramps=0.0),
    "components": _every_kind(components=0.0),
    "weighing": (mixing, "_PULL", 1e9),
    "link": (links, "choose", lambda *_: None),
    "effects": (table_coding, "MANY_CATEGORIES", 10**9),
}


def without(part):
    return patch.object(*PARTS[part]) if part else nullcontext()
