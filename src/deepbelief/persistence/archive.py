"""Nested records of arrays and plain values, to and from one safetensors file.

The arrays are the file's tensors. Everything else is JSON in its header, where only the classes in
``tags.py`` can be named. docs/model-file.md describes the layout.
"""

import dataclasses
import json
import math
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from deepbelief.core.records import aligned_copy
from deepbelief.messages import InputError
from deepbelief.persistence import tags
from deepbelief.persistence.checksum import checksum
from deepbelief.persistence.migrations import FORMAT_VERSION, migrated
from deepbelief.persistence.stand_ins import stand_in
from deepbelief.persistence.writing import replacing

_FITTED = re.compile(r"[a-z][a-z0-9_]*_")
_HEADER_KEY = "deepbelief"


def fitted_names(instance: object) -> list[str]:
    """The attributes that fitting left on an object: public names that end in an underscore."""
    return sorted(name for name in getattr(instance, "__dict__", ()) if _FITTED.fullmatch(name))


def _field_names(cls: type) -> list[str]:
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    return list(getattr(cls, "_fields", ()))


def pack(value: Any, path: str, tensors: dict[str, np.ndarray]) -> Any:
    """``value`` as JSON. Numeric arrays go into ``tensors``, named by their path."""

    def each(items: Iterable[tuple[Any, Any]]) -> list[Any]:
        return [pack(item, f"{path}.{key}".lstrip("."), tensors) for key, item in items]

    def attributes(names: list[str]) -> dict[str, Any]:
        return dict(zip(names, each((name, getattr(value, name)) for name in names), strict=True))

    cls = type(value)
    if isinstance(value, np.bool_ | np.number | np.str_):
        return pack(value.item(), path, tensors)
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        # safetensors scrambles other layouts without an error.
        dtype = value.dtype.newbyteorder("=") if value.dtype.itemsize <= 8 else np.float64
        tensors[path] = np.asarray(value, dtype, order="C")
        return {"tensor": path}
    if isinstance(value, np.ndarray) and value.dtype.kind in "UO" and value.ndim == 1:
        return {"strings" if value.dtype.kind == "U" else "objects": each(enumerate(value))}
    if cls is list:
        return each(enumerate(value))
    if cls in (tuple, range):
        return {"tuple": each(enumerate(value))}
    if cls is dict:
        # Names make readable paths, but only positions are sure to make distinct ones.
        named = all(isinstance(key, str) and key.isidentifier() for key in value)
        values = each(value.items() if named else enumerate(value.values()))
        return {"keys": each(enumerate(value)), "values": values}
    if tag := tags.tag_of(cls):
        state = [name for name in tags.state_of(cls) if hasattr(value, name)]
        return {"tag": tag, "fields": attributes(_field_names(cls)), "state": attributes(state)}
    if (described := stand_in(value)) is not None:
        return pack(described, path, tensors)
    raise InputError(
        f"{path} holds a {cls.__name__} from {cls.__module__.partition('.')[0]}, which cannot be "
        "saved: a file holds only deepbelief's estimators and plain values."
    )


def unpack(node: Any, tensors: dict[str, np.ndarray]) -> Any:
    """What ``pack`` was given, built from none but the tagged classes."""

    def each(items: Iterable[Any]) -> list[Any]:
        return [unpack(item, tensors) for item in items]

    match node:
        case list():
            return each(node)
        case {"float": text}:
            return float(text)
        case {"tensor": name}:
            return tensors.pop(name)
        case {"strings": items}:
            return np.array(each(items), dtype=str)
        case {"objects": items}:
            return np.fromiter(each(items), dtype=object)
        case {"tuple": items}:
            return tuple(each(items))
        case {"keys": keys, "values": values}:
            return dict(zip(each(keys), each(values), strict=True))
        case {"tag": tag, "fields": fields, "state": state}:
            cls = tags.CLASSES.get(tag)
            if cls is None or not all(map(_FITTED.fullmatch, state)):
                raise InputError(f"it describes an unknown kind of {tag!r}")
            instance = cls(**dict(zip(fields, each(fields.values()), strict=True)))
            if state:
                vars(instance).update(zip(state, each(state.values()), strict=True))
            return instance
        case dict():
            raise InputError("its description is malformed")
    return node


def fingerprint(value: Any) -> str:
    """A hash that differs whenever anything that would be saved differs."""
    tensors: dict[str, np.ndarray] = {}
    return checksum(pack(value, "", tensors), tensors)


def as_bytes(kind: str, value: Any) -> bytes:
    """The file that holds ``value``. ``kind`` says what it is, such as ``"model"``."""
    tensors: dict[str, np.ndarray] = {}
    content = pack(value, "", tensors)
    header = {
        "kind": kind,
        "format_version": FORMAT_VERSION,
        "sha256": checksum(content, tensors),
        "content": content,
    }
    return safetensors.numpy.save(tensors, metadata={_HEADER_KEY: json.dumps(header)})


def write(path: str | os.PathLike[str], kind: str, value: Any) -> None:
    """Save ``value`` atomically."""
    data = as_bytes(kind, value)
    with replacing(path) as draft:
        draft.write_bytes(data)


def read(path: str | os.PathLike[str], kind: str) -> Any:
    """Read what ``write`` saved, in this release or an earlier one."""
    Path(path).open("rb").close()  # For the system's own words on a file that cannot be opened.
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            text = (file.metadata() or {}).get(_HEADER_KEY)
            if text is None:
                raise InputError("it is a safetensors file from another program")
            header = json.loads(text)
            if header["kind"] != kind:
                raise InputError(f"it is a {header['kind']} file")
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"it has the newer format version {header['format_version']}, and this "
                    f"deepbelief reads up to {FORMAT_VERSION}; upgrade deepbelief"
                )
            tensors = {name: aligned_copy(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118
        if header["sha256"] != checksum(header["content"], tensors):
            raise InputError("it is damaged (its checksum does not match)")
        return unpack(migrated(header["content"], tensors, header["format_version"]), tensors)
    except safetensors.SafetensorError as error:
        reason = f"it is truncated or not a safetensors file ({error})"
    except ValueError as error:
        reason = str(error)
    except (LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        reason = f"its description is malformed ({error!r})"
    raise InputError(f"Cannot read {os.fspath(path)} as a deepbelief {kind}: {reason}.")
