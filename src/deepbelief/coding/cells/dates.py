"""Dates as people write them: days, weeks, months and quarters, with or without a time and zone."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deepbelief.coding.cells import clocks
from deepbelief.coding.cells.clocks import DAY, NO_VALUE, SECOND
from deepbelief.coding.cells.shapes import Group, Shapes, any_of
from deepbelief.coding.cells.spelling import ArrowArray, Spelling, UnsettledError, render

_MONTHS = "January February March April May June July August September October November December"
_MONTH_NAMES = np.array(_MONTHS.split())
_WEEKDAY_NAMES = np.array("Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split())  # noqa: SIM905
_MONTH_NUMBERS = {name[:3].lower(): number for number, name in enumerate(_MONTH_NAMES, 1)}
_WRITABLE_SECONDS = np.array(["0001-01-01", "9999-12-31T23:59:59"], "M8[s]").astype(np.int64)

_MONTH = rf"(?P<name>{_MONTHS.replace(' ', '|')}|sept|{'|'.join(_MONTH_NUMBERS)})\.?"
_DAY = r"(?P<day>00?)(?:(?P<ordinal>st|nd|rd|th)|\.)?"
_WEEKDAY = r"(?:(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6})\.?,? )?"
_YEAR, _LONG_YEAR = "(?P<year>0000|00)", "(?P<year>0000)"
_ZONE = r"(?: ?(?P<zone>Z|UTC|GMT)?(?P<offset>(?P<side>[-+])(?P<east>00?)(?::?(?P<more>00))?)?)"
_TIME = rf"(?:(?:T|,? +| at ){clocks.CLOCK}{_ZONE})?"

is_day = any_of(
    rf"{_LONG_YEAR}[-/.](?P<month>00?)[-/.](?P<day>00?){_TIME}",
    rf"(?P<first>00?)[-/](?P<second>00?)[-/]{_YEAR}{_TIME}",
    rf"(?P<first>00?)\. ?(?P<second>00?)\. ?{_LONG_YEAR}{_TIME}",
    # With dots, a short year needs all six digits, or version 1.2.10 would be a date.
    rf"(?P<first>00)\.(?P<second>00)\.(?P<year>00){_TIME}",
    rf"{_WEEKDAY}{_DAY}[- /]?{_MONTH},?[- /]?{_YEAR}{_TIME}",
    rf"{_WEEKDAY}{_MONTH}[- /]{_DAY},?[- /]{_YEAR}{_TIME}",
    rf"{_LONG_YEAR}[- /]{_MONTH}[- /](?P<day>00?){_TIME}",
    flags=re.IGNORECASE,
)
_is_period = any_of(
    rf"{_LONG_YEAR}[-/M](?P<month>00?)",
    rf"(?P<month>00?)[-/]{_LONG_YEAR}",
    rf"{_MONTH},?[- /]?{_LONG_YEAR}",
    rf"{_MONTH}(?:-| ?')(?P<year>00)",
    rf"{_LONG_YEAR}[- /]{_MONTH}",
    rf"{_LONG_YEAR}[- /]?Q(?P<quarter>0)",
    rf"Q(?P<quarter>0)[- /]{_LONG_YEAR}",
    rf"{_LONG_YEAR}[- ]?W(?P<week>00)",
    flags=re.IGNORECASE,
)
# These are numbers, unless the column is known to hold dates.
_is_bare = any_of(rf"{_LONG_YEAR}(?:\.?(?P<month>00)(?P<day>00)?)?")


def is_day_or_period(shape: str) -> re.Match[str] | None:
    return is_day(shape) or _is_period(shape)


def _proved_order(groups: list[Group]) -> bool | None:
    """Whether the day comes first, if the cells prove it, as 31/01/2024 does."""
    parts = [(g, g.whole("first"), g.whole("second")) for g in groups if g["first"]]
    days = sum(int((first > 12).sum()) for _, first, _ in parts)
    months = sum(int((second > 12).sum()) for _, _, second in parts)
    if days or months:
        return days >= months
    if any(group.match.string.lstrip("0")[0] == "." for group, _, _ in parts):
        return True  # No country writes the month first with dots.
    unclear = [row for group, first, second in parts for row in group.rows[first != second][:1]]
    if unclear:
        raise UnsettledError("day_first", int(min(unclear)))
    return None


def _roles(group: Group, day_first: bool | None) -> tuple[str, str]:
    """The names of the parts that hold the day and the month."""
    if not group["first"]:
        return "day", "month"
    return ("second", "first") if day_first is False else ("first", "second")


def _days(group: Group, day_first: bool | None) -> tuple[np.ndarray, np.ndarray]:
    """Days since 1970, and which cells are days of the calendar."""
    day, month = (group.whole(name, 1) for name in _roles(group, day_first))
    year = group.whole("year")
    if len(group["year"]) == 2:  # Short years turn at 69, as in POSIX.
        year += np.where(year < 69, 2000, 1900).astype(year.dtype)
    if group["name"]:
        month[:] = _MONTH_NUMBERS[group["name"][:3].casefold()]
    elif group["quarter"]:
        month = 3 * group.whole("quarter") - 2
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (year >= 1)
    if not (group["day"] or group["first"]):
        valid &= (year >= 1000) & (year < 3000)  # 4711-05 is a part number.
    months = 12 * (year - 1970) + month - 1
    earliest = months.min()
    starts = np.arange(earliest, months.max() + 2).astype("M8[M]").astype("M8[D]").view(np.int64)
    months -= earliest
    days = starts[months] + (day - 1)
    valid &= day <= np.diff(starts)[months]
    if group["week"]:  # The first week is the one with the 4th of January.
        week = group.whole("week")
        days += 3 - (days + 6) % 7 + 7 * (week - 1)
        valid &= (week >= 1) & (week <= 53)
    return days, valid


def _only_look_like_months(groups: list[Group]) -> bool:
    """Whether these are the seasons 2003-04 and 2004-05, or the days Jan-01 to Dec-31."""
    if not groups or any(group["day"] or group["first"] for group in groups):
        return False
    years = np.unique(np.concatenate([group.whole("year") for group in groups]))
    if years[-1] <= 31:
        return len(years) > 25
    follows = (group.whole("month") == (group.whole("year") + 1) % 100 for group in groups)
    return len(years) > 1 and all(each.all() for each in follows)


def _offset_text(minutes: int, colon: str) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}{colon}{abs(minutes) % 60:02}"


def read(
    shapes: Shapes, known: Spelling | None, day_first: bool | None
) -> tuple[ArrowArray, Spelling]:
    """The cells as timestamps, with nulls for any other.

    If some have an offset, the result has the commonest as its zone. Plain times among them are
    in the known zone, or else in that one.
    """
    groups = shapes.groups(lambda shape: is_day_or_period(shape) or (known and _is_bare(shape)))
    if known is None and _only_look_like_months(groups):
        groups = []
    day_first = _proved_order(groups) if day_first is None else day_first
    times, plain = np.full(len(shapes.text), NO_VALUE), np.ones(len(shapes.text), bool)
    offsets: Counter[int] = Counter()
    for group in (piece for whole in groups for piece in whole.pieces()):
        part, valid = _days(group, day_first)
        part *= DAY
        if group["hour"]:
            clock = clocks.since_midnight(group)
            valid &= clock != NO_VALUE
            part += clock
        if group["zone"] or group["offset"]:
            minutes = 60 * group.whole("east") + group.whole("more")
            valid &= minutes < 24 * 60
            minutes *= -1 if group["side"] == "-" else 1
            part -= minutes * np.int64(60 * SECOND)
            distinct, counts = np.unique(minutes[valid], return_counts=True)
            offsets.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
            plain[group.rows] = False
        part[~valid] = NO_VALUE
        times[group.rows] = part
    values = pa.array(times.view("M8[us]"))
    zone = None
    if offsets:
        commonest = max(sorted(offsets), key=offsets.__getitem__)
        zone = _offset_text(commonest, ":") if commonest else "UTC"
        zoned = pa.timestamp("us", zone)
        placed = in_zone(values, known.zone if known and known.zone else zone)
        values = pc.if_else(plain, placed.cast(zoned), values.cast(zoned))
    pattern = _pattern(groups, day_first, bool(zone)) if groups else ""
    return values, Spelling("date", pattern, day_first=day_first, zone=zone)


def in_zone(wall_clock: ArrowArray, zone: str | None) -> ArrowArray:
    """Plain times as those of a zone's clocks."""
    if zone is None:
        return wall_clock
    return pc.assume_timezone(wall_clock, zone, ambiguous="earliest", nonexistent="latest")


def on_wall_clock(values: ArrowArray, zone: str | None) -> ArrowArray:
    """What a zone's clocks show at these times. Plain times stay as they are."""
    if values.type.tz is None:
        return values
    return pc.local_timestamp(values.cast(pa.timestamp("us", zone or values.type.tz)))


def _pattern(groups: list[Group], day_first: bool | None, zoned: bool) -> str:
    group = next(g for g in groups if not zoned or g["zone"] or g["offset"])
    day, month = _roles(group, day_first)

    def width(name: str) -> int:
        return min(len(g[name]) or 2 for g in groups)

    in_full = any(len(g["name"]) > 4 or g["name"].lower() in ("june", "july") for g in groups)
    return group.pattern(
        clocks.fields(groups, group)
        | {
            "year": "{year:4}" if len(group["year"]) == 4 else "{short_year:2}",
            day: f"{{day:{width(day)}}}",
            month: f"{{month:{width(month)}}}",
            "name": "{month_name}" if in_full else "{mon}",
            "weekday": "{weekday}" if len(group["weekday"]) > 3 else "{wkd}",
            "ordinal": "{ordinal}",
            "quarter": "{quarter}",
            "week": "{week:2}",
            "offset": "{offset}" if ":" in group["offset"] else "{bare_offset}",
        }
    )


def write(values: ArrowArray, spelling: Spelling) -> pa.Array:
    """Timestamps without gaps, as text."""
    pattern = spelling.pattern
    says_utc = re.search(r"(Z|UTC|GMT)$", pattern, re.IGNORECASE) and values.type.tz
    wall_clock = on_wall_clock(values, "UTC" if says_utc else None)
    times = wall_clock.cast(pa.int64()).to_numpy()
    if not pattern:
        pattern = "{year:4}-{month:2}-{day:2}"
        if values.type.tz or (times % DAY).any():
            pattern += f" {clocks.plain_pattern(times)}" + "{offset}" * bool(values.type.tz)

    def field(name: str) -> Any:
        match name:
            case "year":
                return pc.iso_year(wall_clock) if "{week:" in pattern else pc.year(wall_clock)
            case "short_year":
                return field("year").to_numpy() % 100
            case "month" | "day" | "quarter":
                return pc.call_function(name, [wall_clock])
            case "week":
                return pc.iso_week(wall_clock)
            case "month_name" | "mon":
                names = _MONTH_NAMES.astype("U3") if name == "mon" else _MONTH_NAMES
                return names[pc.month(wall_clock).to_numpy() - 1]
            case "weekday" | "wkd":
                names = _WEEKDAY_NAMES.astype("U3") if name == "wkd" else _WEEKDAY_NAMES
                return names[pc.day_of_week(wall_clock).to_numpy()]
            case "ordinal":
                day = pc.day(wall_clock).to_numpy()
                last = np.where((day // 10 == 1) | (day % 10 > 3), 0, day % 10)
                return np.array(["th", "st", "nd", "rd"])[last]
            case "offset" | "bare_offset":
                minutes = (times - values.cast(pa.int64()).to_numpy()) // (60 * SECOND)
                return [_offset_text(each, ":" * (name == "offset")) for each in minutes.tolist()]
        return clocks.field(name, times % DAY)

    return render(pattern, field)


def from_seconds(seconds: np.ndarray) -> pa.Array:
    """Plain timestamps, within the years that can be written."""
    since_1970 = clocks.from_seconds(seconds.clip(*_WRITABLE_SECONDS))
    return since_1970.cast(pa.int64()).cast(pa.timestamp("us"))
