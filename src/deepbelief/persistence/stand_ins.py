"""Parameters that shape a fit but not its result, and that no file can hold."""

import hashlib
import inspect
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import optax

from deepbelief.persistence.tags import saved_as


@saved_as("unsaved")
@dataclass(frozen=True, repr=False)
class Unsaved:
    """Takes such a parameter's place in a loaded model, which predicts but cannot be fitted."""

    what: str
    digest: str  # differs when the settings do, so that a checkpoint can tell

    def __repr__(self) -> str:
        return f"<{self.what}, which a model file does not hold>"


def stand_in(value: Any) -> Unsaved | None:
    if isinstance(value, optax.GradientTransformation):
        settings = repr(_settings(value, frozenset())).encode()
        return Unsaved("an optax optimizer", hashlib.sha256(settings).hexdigest()[:16])
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return Unsaved("a NumPy generator", "")
    return None


def _settings(value: Any, outer: frozenset[int]) -> Any:
    """An optimiser is functions that close over its settings. This lists their names and those."""
    if id(value) in outer:
        return None
    inner = partial(_settings, outer=outer | {id(value)})
    if inspect.isfunction(value):
        constants = [part for part in value.__code__.co_consts if not inspect.iscode(part)]
        parts = (constants, value.__defaults__, inspect.getclosurevars(value).nonlocals)
        return value.__qualname__, inner(parts)
    if isinstance(value, partial):
        return inner((value.func, value.args, value.keywords))
    if isinstance(value, dict | list | tuple):
        return [inner(item) for item in (value.items() if isinstance(value, dict) else value)]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    is_array = hasattr(value, "tolist") and not isinstance(value, type)
    return value.tolist() if is_array else getattr(value, "__name__", type(value).__name__)
