"""Numbers as people write them: with either decimal mark, thousands, a currency or a unit."""

import re
from collections import Counter
from decimal import Decimal

import numpy as np
import pyarrow as pa

from deepbelief.coding.cells import measures
from deepbelief.coding.cells.categories import TRUTHS
from deepbelief.coding.cells.shapes import Group, Shapes, any_of
from deepbelief.coding.cells.spelling import Spelling, UnsettledError

LARGEST_EXACT = 2**53
"""Beyond it, a float64 lacks some whole numbers."""

LARGEST_SHARE = 2
"""Beyond it, a number without a per cent sign is hardly a fraction."""

_SPACE = "[ \u00a0\u202f\u2009]"
_GROUP_MARKS = "'’ \u00a0\u202f\u2009"
_CURRENCY = r"(?:[A-Z]{1,2})?[$€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY|INR|Rs\.?"
_WORD = r"(?:[^\W\d_]|[°%‰\"])(?:[^\W\d_]|[°%/·.^]){0,11}(?:(?<=[m^])0)?"
_INFINITY = re.compile(r"(?P<sign>[-+]?)inf(inity)?", re.IGNORECASE)


def _number(after: str) -> str:
    return (
        rf"(?P<bracket>\()?(?P<sign>[-+−])?(?:(?P<before>{_CURRENCY}){_SPACE}*)?(?P<late>[-−])?"
        rf"(?P<number>(?P<body>(?:0+[.,{_GROUP_MARKS}])*0+[.,]?|[.,]0+)"
        r"(?:[eE](?P<power_sign>[-+])?(?P<power>0{1,4}))?)"
        rf"(?:{_SPACE}*(?P<after>{after}))?(?(bracket)\))"
    )


def _body(decimal: str, thousands: str) -> re.Pattern[str]:
    group = f"[{thousands}{_GROUP_MARKS}]"
    # The last alternative is the Indian grouping, 12,34,567.
    whole = rf"0*|0{{1,3}}(?:{group}000)+|00?(?:{group}00)+{group}000"
    return re.compile(rf"(?P<whole>{whole})(?:[{decimal}](?P<decimals>0*))?")


_BODIES = {".": _body(".", ","), ",": _body(",", ".")}
_PLAIN = any_of(_number(f"%|{_CURRENCY}"))
_WITH_UNIT = any_of(_number(f"%|{_CURRENCY}"), _number(f"{_WORD}(?: {_WORD})?"))


def _well_formed(match: re.Match[str] | None) -> re.Match[str] | None:
    return match if match and any(b.fullmatch(match["body"]) for b in _BODIES.values()) else None


def is_plain(shape: str) -> re.Match[str] | None:
    """Match a number that has at most a currency or a per cent sign."""
    return _well_formed(_PLAIN(shape))


def is_measure(shape: str) -> re.Match[str] | None:
    """Match a number with any unit, or none."""
    found = _well_formed(_WITH_UNIT(shape))
    is_item = found and found["after"] and found["body"].endswith(".")  # as "2. Married" is
    return None if is_item else found


def _fitting(group: Group, decimal: str) -> np.ndarray:
    """Which of a group's cells are numbers under this mark. Thousands never follow a lone 0."""
    found = _BODIES[decimal].fullmatch(group["body"])
    if found and found["whole"].strip("0"):
        return group.digits("body")[0] > 0
    return np.full(len(group.rows), bool(found))


def _proved_mark(groups: list[Group]) -> str | None:
    """The decimal mark that the cells prove, as 0,5 does and 1,234 does not."""
    marked = [group for group in groups if set(group["body"]) & set(".,")]
    fits = [(_fitting(group, "."), _fitting(group, ",")) for group in marked]
    if any((point != comma).any() for point, comma in fits):
        return "." if sum(int(p.sum()) - int(c.sum()) for p, c in fits) >= 0 else ","
    if marked:
        group = min(marked, key=lambda group: ("," not in group["body"], group.rows[0]))
        raise UnsettledError("decimal", int(group.rows[0]), "," if "," in group["body"] else ".")
    return None


def _unit(group: Group) -> str:
    return group.written("before") + group.written("after")


def _scale(unit: str, wanted: str) -> float | None:
    """What turns a number with this unit into one of the column's; None if nothing does."""
    if not unit:
        return None if measures.ratio(wanted, "k") else 1.0  # 500 among 5k and 10k is not 500k.
    if not wanted:
        return 1.0 if re.fullmatch(f"%|{_CURRENCY}", unit) else None
    return measures.ratio(unit, wanted)


def _magnitudes(group: Group, n_decimals: int) -> np.ndarray:
    """The nearest floats to the cells, without their signs."""
    digits = group.digits("body")
    if len(digits) <= 15 and not group["power"]:
        return group.whole("body") / 10.0**n_decimals
    power = group.whole("power") * (-1 if group["power_sign"] == "-" else 1) - n_decimals
    text = (np.column_stack(digits) + np.uint8(ord("0"))).view(f"S{len(digits)}")[:, 0]
    with np.errstate(over="ignore"):
        return np.strings.add(np.strings.add(text, b"e"), power.astype("S")).astype(np.float64)


def read(
    shapes: Shapes, known: Spelling | None, decimal: str | None
) -> tuple[np.ndarray, Spelling]:
    """The cells as floats, in the known unit or else the commonest. Any other cell is NaN."""
    groups = shapes.groups(is_measure)
    decimal = decimal or _proved_mark(groups)
    units: Counter[str] = Counter()
    for group in groups:
        units[_unit(group)] += len(group.rows)
    usual = max(units, key=units.__getitem__, default="")
    unit = usual if known is None or known.unit is None else known.unit
    if not unit:  # A currency on some cells is that of them all.
        unit = next((each for each in units if re.fullmatch(_CURRENCY, each)), "")
    values, places, marks = np.full(len(shapes.text), np.nan), set(), ""
    for group in groups:
        body, own = _BODIES[decimal or "."].fullmatch(group["body"]), _unit(group)
        if body is None or (scale := _scale(own, unit)) is None:
            continue
        n_decimals = len(body["decimals"] or "")
        negative = group["bracket"] or group["late"] or group["sign"] in ("-", "−")
        part = _magnitudes(group, n_decimals + 2 * (own == "%")) * (-scale if negative else scale)
        part[~_fitting(group, decimal or ".")] = np.nan
        values[group.rows] = part
        places.add(None if group["power"] or scale != 1 else n_decimals)
        marks += body["whole"].replace("0", "")
    for group in shapes.groups(_INFINITY.fullmatch):
        values[group.rows] = -np.inf if group["sign"] == "-" else np.inf
    words = TRUTHS if known and known.flag else ("true", "false")
    for group in shapes.groups(re.compile("|".join(words), re.IGNORECASE).fullmatch):
        values[group.rows] = TRUTHS[group.match.string.casefold()]
    if "%" in units and "" in units and (known is None or known.unit is None):
        _drop_unlike_shares(values, groups, usual)
    return values, Spelling(
        "number",
        _pattern(groups, unit, known),
        decimal=decimal,
        group=marks[:1],
        places=places.pop() or None if len(places) == 1 else None,
        digits=padded_width(groups),
        unit="%" if known and not unit and "%" in units else unit,
    )


def _drop_unlike_shares(values: np.ndarray, groups: list[Group], usual: str) -> None:
    """0.2 may stand beside 15%, but 20 may not. The rarer spelling is taken for the mistake."""
    bare = (values[group.rows] for group in groups if not _unit(group))
    if any((np.abs(each) > LARGEST_SHARE).any() for each in bare):
        for group in groups:
            if _unit(group) != usual:
                values[group.rows] = np.nan


def _pattern(groups: list[Group], unit: str, known: Spelling | None) -> str:
    for wanted in (unit, "" if unit else "%"):
        for group in groups:
            if _unit(group) == wanted:
                signs = dict.fromkeys(("bracket", "sign", "late"), "")
                return group.pattern(signs | {"number": "{number}"}).removesuffix(")")
    return known.pattern if known and known.pattern else "{number}"


def padded_width(groups: list[Group]) -> int:
    """The width to which zeros fill these whole numbers, as in 02139; 0 if they do not."""
    bare = [group for group in groups if not group.match.string.strip("0")]
    padded = {len(g["body"]): np.count_nonzero(g.digits("body")[0] == 0) for g in bare}
    count = sum(n for width, n in padded.items() if width > 1)
    is_habit = len(bare) == 1 or 2 * count >= sum(len(group.rows) for group in bare)
    return len(bare[0]["body"]) if count and is_habit and len(bare) == len(groups) else 0


def are_codes(groups: list[Group]) -> bool:
    """Whether these are whole numbers that floats would alter, by their zeros or their length."""
    if any(group.match.string.strip("-0") for group in groups):
        return False
    long = (group for group in groups if len(group["body"]) > 15)
    return bool(padded_width(groups)) or any(_magnitudes(g, 0).max() >= LARGEST_EXACT for g in long)


def without_marks(number: float | Decimal) -> str:
    """Text that is this number under either decimal mark, such as 15e-1."""
    sign, digits, power = Decimal(str(number)).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{power}"


def write(values: np.ndarray, spelling: Spelling) -> pa.Array:
    """Numbers without gaps, as text."""
    marks = str.maketrans({",": spelling.group, ".": spelling.decimal or "."})
    before, _, after = (spelling.pattern or "{number}").partition("{number}")

    def one(value: float) -> str:
        size = Decimal(repr(abs(value))).scaleb(2 * ("%" in after)).normalize()
        if spelling.places is not None:
            text = f"{size:,.{spelling.places}f}"
        else:
            text = f"{size:,f}" if size == 0 or 1e-7 < size < 1e21 else f"{size:e}"
        sign = "-" if value < 0 and text.strip("0.") else ""
        return sign + before + text.translate(marks).zfill(spelling.digits) + after

    return pa.array(map(one, values.tolist()), pa.string(), size=len(values))
