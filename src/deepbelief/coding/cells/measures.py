"""The units that convert into each other. Any other unit matches only itself."""

_FAMILIES: dict[str, dict[str, float]] = {
    "mass": {"mg": 1e-3, "g": 1, "kg": 1e3, "oz": 28.349523125, "lb": 453.59237},
    "length": {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048},
    "volume": {"ml": 1, "cc": 1, "cl": 10, "l": 1e3},
    "speed": {"km/h": 1, "kph": 1, "mph": 1.609344, "m/s": 3.6},
    "celsius": {"°c": 1},
    "fahrenheit": {"°f": 1},
    "power": {"w": 1, "kw": 1e3},
    "frequency": {"hz": 1, "khz": 1e3, "ghz": 1e9},
    "data": {"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
    "time": {"ms": 1e-3, "s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600,
             "hr": 3600, "hour": 3600, "d": 86400, "day": 86400, "week": 604800},
    "age": {"month": 1, "year": 12, "yr": 12},
    "dollar": {"$": 1, "usd": 1, "us$": 1},
    "euro": {"€": 1, "eur": 1},
    "pound": {"£": 1, "gbp": 1},
}  # fmt: skip
_MEASURES = {
    unit: (family, size) for family, units in _FAMILIES.items() for unit, size in units.items()
}
_BY_CASE = {"mW": ("power", 1e-3), "MW": ("power", 1e6), "MHz": ("frequency", 1e6)}
_BY_CASE |= {k: ("multiple", size) for k, size in {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}.items()}


def _measure(unit: str) -> tuple[str, float]:
    if unit in _BY_CASE:
        return _BY_CASE[unit]
    key = "".join(unit.casefold().split()).removesuffix(".")
    singular = key.removesuffix("s") if len(key) > 2 and key not in _MEASURES else key
    return _MEASURES.get(singular, (singular, 1))


def is_familiar(unit: str) -> bool:
    """Whether a number with this after it is surely a measurement, unlike 4G or 3D."""
    return _measure(unit)[0] in _FAMILIES and not (len(unit) == 1 and unit.isupper())


def ratio(unit: str, wanted: str) -> float | None:
    """How many of the ``wanted`` unit make one ``unit``; None if they measure other things."""
    (family, size), (wanted_family, wanted_size) = _measure(unit), _measure(wanted)
    return size / wanted_size if family == wanted_family else None
