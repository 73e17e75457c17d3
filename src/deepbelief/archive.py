"""Nested records of arrays and plain values, to and from one safetensors file.

The arrays are the file's tensors. Everything else is JSON in its header, where only classes from
a list that the reader supplies can be named. docs/model-file.md describes the layout.
"""

import dataclasses
import hashlib
import json
import math
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from deepbelief.core.records import aligned_copy

FORMAT_VERSION = 1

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
        tensors[path] = np.asarray(value, order="C")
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
    if cls.__module__.startswith("deepbelief.") and _field_names(cls):
        return {
            "class": cls.__name__,
            "fields": attributes(_field_names(cls)),
            "fitted": attributes(fitted_names(value)),
        }
    raise ValueError(
        f"{path} holds a {cls.__name__} from {cls.__module__.partition('.')[0]}, which cannot be "
        "saved: a file holds only deepbelief's estimators and plain values."
    )


def unpack(node: Any, tensors: dict[str, np.ndarray], classes: dict[str, type]) -> Any:
    """What ``pack`` was given, built from none but these classes."""

    def each(items: Iterable[Any]) -> list[Any]:
        return [unpack(item, tensors, classes) for item in items]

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
        case {"class": name, "fields": fields, "fitted": fitted}:
            if name not in classes or not all(map(_FITTED.fullmatch, fitted)):
                raise ValueError(f"it describes an unknown kind of {name!r}")
            instance = classes[name](**dict(zip(fields, each(fields.values()), strict=True)))
            if fitted:
                vars(instance).update(zip(fitted, each(fitted.values()), strict=True))
            return instance
        case dict():
            raise ValueError("its description is malformed")
    return node


def _digest(content: Any, tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(content).encode())
    for name, array in sorted(tensors.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def fingerprint(value: Any) -> str:
    """A hash that differs whenever anything that would be saved differs."""
    tensors: dict[str, np.ndarray] = {}
    return _digest(pack(value, "", tensors), tensors)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path that becomes ``path`` once it is safely on disk, or else is removed."""
    target = Path(path).resolve()
    # The name keeps its ending, from which writers tell the format.
    draft = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        draft.touch(target.stat().st_mode & 0o777 if target.exists() else 0o666, exist_ok=False)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def write(path: str | os.PathLike[str], kind: str, value: Any) -> None:
    """Save ``value`` atomically. ``kind`` says what the file is, such as ``"model"``."""
    tensors: dict[str, np.ndarray] = {}
    content = pack(value, "", tensors)
    header = {
        "kind": kind,
        "format_version": FORMAT_VERSION,
        "sha256": _digest(content, tensors),
        "content": content,
    }
    data = safetensors.numpy.save(tensors, metadata={_HEADER_KEY: json.dumps(header)})
    with replacing(path) as draft:
        draft.write_bytes(data)


def read(path: str | os.PathLike[str], kind: str, classes: Iterable[type] = ()) -> Any:
    """Read what ``write`` saved, building none but the given classes."""
    Path(path).open("rb").close()  # For the system's own words on a file that cannot be opened.
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            text = (file.metadata() or {}).get(_HEADER_KEY)
            if text is None:
                raise ValueError("it is a safetensors file from another program")
            header = json.loads(text)
            if header["kind"] != kind:
                raise ValueError(f"it is a {header['kind']} file")
            if header["format_version"] > FORMAT_VERSION:
                raise ValueError(
                    f"it has the newer format version {header['format_version']}, and this "
                    f"deepbelief reads up to {FORMAT_VERSION}; upgrade deepbelief"
                )
            tensors = {name: aligned_copy(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118
        if header["sha256"] != _digest(header["content"], tensors):
            raise ValueError("it is damaged (its checksum does not match)")
        return unpack(header["content"], tensors, {cls.__name__: cls for cls in classes})
    except safetensors.SafetensorError as error:
        reason = f"it is truncated or not a safetensors file ({error})"
    except ValueError as error:
        reason = str(error)
    except (KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        reason = f"its description is malformed ({error!r})"
    raise ValueError(f"Cannot read {os.fspath(path)} as a deepbelief {kind}: {reason}.")
