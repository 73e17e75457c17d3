"""The apostrophe that keeps a spreadsheet from running text as a formula, put on and taken off."""

import pyarrow.compute as pc

from deepbelief.coding.cells.spelling import ArrowArray

_FORMULA = r"^'*(\s*[=+\-@]|[\t\r])"
# With neither a letter nor a second operator, a spreadsheet takes it for the number that it is.
_NUMBER = r"^'*\s*[+-]\p{Sc}?[\d.,'’\pZ]*([eE][+-]?\d+)?\pZ*[%\p{Sc}]?$"
# These call nothing and refer to nothing, though a spreadsheet may show an error for them.
_HARMLESS = r"^\s*[+-]([\pL\pN\pZ.,°%/:'’\p{Sc}]*|[\d\pZ.()/\-]*)$"


def _needs_guard(text: ArrowArray) -> ArrowArray:
    return pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER)
    )


def guarded(text: ArrowArray, lenient: bool = False) -> ArrowArray:
    """With an apostrophe before each formula. ``lenient`` leaves harmless ones, such as +ve."""
    needed = _needs_guard(text)
    if lenient:
        needed = pc.and_not(needed, pc.match_substring_regex(text, _HARMLESS))
    return pc.if_else(needed, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def unguarded(text: ArrowArray) -> ArrowArray:
    """The inverse of ``guarded``."""
    was_added = pc.and_(pc.starts_with(text, "'"), _needs_guard(text))
    return pc.if_else(was_added, pc.utf8_slice_codeunits(text, 1), text)
