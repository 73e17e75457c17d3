"""Times of day, such as 1:30 PM, and durations, such as 5h 25m or 26:10:00."""

import re

import numpy as np
import pyarrow as pa

from deepbelief.coding.cells.shapes import Group, Shapes, any_of
from deepbelief.coding.cells.spelling import ArrowArray, Spelling, render

SECOND = 1_000_000
DAY = 86_400 * SECOND
NO_VALUE = np.iinfo(np.int64).min
"""NumPy's "not a time"."""

_HALF = r"[ap]\.?m\.?"
CLOCK = (
    r"(?P<hour>00?)"
    rf"(?:[:.](?P<minute>00)(?:[:.](?P<sec>00)(?:[.,](?P<fraction>0+))?)?|(?= ?{_HALF}))"
    rf"(?: ?(?P<half>{_HALF}))?"
)

_is_clock = any_of(CLOCK, flags=re.IGNORECASE)
_SIZES = {"weeks": 7 * DAY, "days": DAY, "hours": 3600 * SECOND, "minutes": 60 * SECOND}
_SIZES |= {"seconds": SECOND, "milliseconds": SECOND // 1000}
_WORDS = {
    "weeks": "w|(?i:wks?|weeks?)",
    "days": "d|(?i:days?)",
    "hours": "h|(?i:hrs?|hours?)",
    "minutes": "m|(?i:mins?|minutes?)",
    "seconds": "s|(?i:secs?|seconds?)",
    "milliseconds": "ms",
}


def _amount(name: str) -> str:
    return rf"(?P<{name}>0{{1,9}})(?P<{name}_part>\.0+)?"


is_duration = any_of(
    r"(?P<sign>-)?(?P<minutes>0{1,9}):(?P<seconds>00)(?P<seconds_part>[.,]0+)",
    r"(?P<sign>-)?(?:(?P<days>0{1,9}) days?,? (?P<plus>\+)?)?"
    r"(?P<hours>0{1,9}):(?P<minutes>00)(?::(?P<seconds>00)(?P<seconds_part>[.,]0+)?)?",
    r"(?P<sign>-)?(?=0)"
    + "".join(rf"(?:{_amount(name)} ?(?:{words})\.?,? ?)?" for name, words in _WORDS.items()),
    r"(?P<sign>-)?(?P<hours>0{1,9}) ?h ?(?P<minutes>00)",
    rf"(?P<sign>-)?P(?=T?0)(?:{_amount('days')}D)?"
    rf"(?:T(?:{_amount('hours')}H)?(?:{_amount('minutes')}M)?(?:{_amount('seconds')}S)?)?",
)


def is_time(shape: str) -> re.Match[str] | None:
    """Match a time of day. 13.30 is a number, but 13.30.00 and 1.30 pm are times."""
    found = _is_clock(shape)
    return found if found and (":" in shape or found["sec"] or found["half"]) else None


def since_midnight(group: Group) -> np.ndarray:
    """Microseconds, from the parts of ``CLOCK``."""
    hour, minute, second = (group.whole(name) for name in ("hour", "minute", "sec"))
    valid = (hour < 24) & (minute < 60) & (second <= 60)
    if group["half"]:
        valid &= hour <= 12
        hour = hour % 12 + 12 * (group["half"][0] in "pP")
    result = ((hour * 60 + minute) * 60 + second) * np.int64(SECOND)
    if group["fraction"]:
        result += group.fraction("fraction")
    result[~valid] = NO_VALUE
    return result


def fields(groups: list[Group], group: Group) -> dict[str, str]:
    """What stands for each part of ``CLOCK`` in the pattern of ``group``."""
    width = min(len(each["hour"]) or 2 for each in groups)
    return {
        "hour": f"{{{'hour12' if group['half'] else 'hour'}:{width}}}",
        "minute": "{minute:2}",
        "sec": "{second:2}",
        "fraction": "{micro:6}" if len(group["fraction"]) > 3 else "{milli:3}",
        "half": "{half}" if group["half"].isupper() else "{small_half}",
    }


def field(name: str, clock: np.ndarray) -> np.ndarray:
    """A field of ``fields``, for these microseconds since midnight."""
    hour = clock // _SIZES["hours"]
    match name:
        case "hour12":
            return (hour + 11) % 12 + 1
        case "half" | "small_half":
            return np.array(["AM", "PM"] if name == "half" else ["am", "pm"])[hour // 12]
        case "minute" | "second":
            return clock // _SIZES[f"{name}s"] % 60
        case "milli" | "micro":
            return clock % SECOND // (1000 if name == "milli" else 1)
    return hour


def plain_pattern(microseconds: np.ndarray) -> str:
    return "{hour:2}:{minute:2}:{second:2}" + ".{micro:6}" * bool((microseconds % SECOND).any())


def read_times(shapes: Shapes, known: Spelling | None) -> tuple[pa.Array, Spelling]:
    """The cells as the time since midnight, with nulls for any other."""
    groups, times = shapes.groups(is_time), np.full(len(shapes.text), NO_VALUE)
    for group in groups:
        times[group.rows] = since_midnight(group)
    if known and known.unit is not None:  # What training took for times may be durations.
        longer = read_durations(shapes, Spelling("duration"))[0].cast(pa.int64())
        times = np.where(times == NO_VALUE, longer.fill_null(NO_VALUE), times)
    pattern = groups[0].pattern(fields(groups, groups[0])) if groups else ""
    return pa.array(times.view("m8[us]")), Spelling("time", pattern)


def write_times(values: ArrowArray, spelling: Spelling) -> pa.Array:
    clock = values.cast(pa.int64()).to_numpy() % DAY
    return render(spelling.pattern or plain_pattern(clock), lambda name: field(name, clock))


def _is_pair(group: Group) -> bool:
    return group.match.string.lstrip("-0") == ":00"


def _counts_minutes(groups: list[Group], known: Spelling | None) -> bool:
    """Whether 59:30 is minutes and seconds, as it is among the race times 1:02:03 and 9:58.2."""
    if known and known.unit is not None:
        return known.pattern.startswith("{minutes")
    fuller = [group for group in groups if ":" in group.match.string and group["seconds"]]
    pairs = [group.whole("hours").max() for group in groups if _is_pair(group)]
    return bool(fuller and pairs and (max(pairs) > 23 or not all(g["hours"] for g in fuller)))


def read_durations(shapes: Shapes, known: Spelling | None) -> tuple[pa.Array, Spelling]:
    """The cells as durations, with nulls for any other."""
    groups, times = shapes.groups(is_duration), np.full(len(shapes.text), NO_VALUE)
    in_minutes = _counts_minutes(groups, known)
    for group in groups:
        parts = {
            name: (group.whole(name) + group.fraction(f"{name}_part") / 1e6) * size
            for name, size in _SIZES.items()
            if group[name]
        }
        total = sum(parts.values(), np.zeros(len(group.rows)))
        if group["sign"]:  # Python and pandas write an hour ago as -1 day, 23:00:00.
            from_days = group["days"] and (group["plus"] or "," in group.match.string)
            total = total - 2 * parts["days"] if from_days else -total
        total /= 60 if in_minutes and _is_pair(group) else 1
        valid = np.abs(total) < 2**62
        if ":" in group.match.string:
            valid &= (group.whole("seconds") < 60) & (
                group.whole("minutes") < 60 if group["hours"] else True
            )
        times[group.rows[valid]] = np.rint(total[valid])
    pattern = _duration_pattern(groups, in_minutes) if groups else ""
    return pa.array(times.view("m8[us]")), Spelling("duration", pattern)


def _duration_pattern(groups: list[Group], in_minutes: bool) -> str:
    if in_minutes and not any(group["seconds_part"] for group in groups):
        return "{minutes}:{seconds:2}"
    shown = [group for group in groups if not (in_minutes and group["hours"])] or groups
    group = max(shown, key=lambda group: sum(bool(group[name]) for name in _SIZES))
    widths = {name: min(len(g[name]) or 2 for g in [group, *groups]) for name in _SIZES}
    names = {name: f"{{{name}:{min(width, 2)}}}" for name, width in widths.items()}
    parts = {f"{name}_part": f".{{{name}_part:3}}" for name in _SIZES}
    return group.pattern(names | parts | {"sign": "", "plus": ""})


def write_durations(values: ArrowArray, spelling: Spelling) -> pa.Array:
    """Durations without gaps, as text. The pattern's largest unit takes whatever is larger."""
    times = values.cast(pa.int64()).to_numpy()
    pattern = spelling.pattern or "{hours:2}:{minutes:2}:{seconds:2}"
    if not spelling.pattern and (times % SECOND).any():
        pattern += ".{micro:6}"
    amounts, rest = {"sign": np.where(times < 0, "-", "")}, np.abs(times)
    for name, size in _SIZES.items():
        if re.search(rf"\{{{name}[:}}]", pattern):
            amounts[name], rest = np.divmod(rest, size)
            amounts[f"{name}_part"] = rest * 1000 // size
    amounts["micro"] = rest
    return render("{sign}" + pattern.replace(", {hours", " {hours"), amounts.__getitem__)


def from_seconds(seconds: np.ndarray) -> pa.Array:
    """Durations, with nulls for NaN."""
    gaps = np.isnan(seconds)
    whole, part = np.divmod(np.nan_to_num(seconds).clip(-4e12, 4e12), 1)
    times = whole.astype(np.int64) * SECOND + np.rint(part * SECOND).astype(np.int64)
    return pa.array(times, pa.duration("us"), mask=gaps)


def as_seconds(values: ArrowArray) -> np.ndarray:
    """Durations, or plain timestamps since 1970, with NaN for nulls."""
    times = values.cast(pa.int64())
    whole, part = np.divmod(times.fill_null(0).to_numpy(), SECOND)
    seconds = whole + part / SECOND
    if times.null_count:
        seconds[np.asarray(times.is_null())] = np.nan
    return seconds
