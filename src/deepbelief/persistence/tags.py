"""The classes that a model file may hold. A tag stays the same when its class is renamed."""

from collections.abc import Callable

from deepbelief.core.autoregressive.docnade import Topics
from deepbelief.core.autoregressive.gaussian import Normal
from deepbelief.core.autoregressive.network import Shape, Weights
from deepbelief.core.boltzmann.annealing import Partition
from deepbelief.core.connections import Affine, Dense
from deepbelief.core.feedforward.derived import Derived, Line, Reading, Rules
from deepbelief.core.feedforward.ensemble import Ensemble
from deepbelief.core.feedforward.link import Link
from deepbelief.core.feedforward.network import Architecture
from deepbelief.core.mixture import Components
from deepbelief.core.units import Block, Units

CLASSES: dict[str, type] = {
    "affine": Affine,
    "architecture": Architecture,
    "autoregressive-shape": Shape,
    "autoregressive-weights": Weights,
    "dense": Dense,
    "derived": Derived,
    "ensemble": Ensemble,
    "line": Line,
    "link": Link,
    "mixture-components": Components,
    "normal": Normal,
    "partition": Partition,
    "reading": Reading,
    "rules": Rules,
    "topics": Topics,
    "unit-block": Block,
    "units": Units,
}
"""By tag. The mathematics knows nothing of files, so its records are listed here."""


def saved_as[T](tag: str) -> Callable[[type[T]], type[T]]:
    """Let files hold a dataclass: its fields, and the fitted attributes that ``_state`` names."""

    def register(cls: type[T]) -> type[T]:
        CLASSES[tag] = cls
        return cls

    return register


def tag_of(cls: type) -> str | None:
    return next((tag for tag, known in CLASSES.items() if known is cls), None)


def state_of(cls: type) -> list[str]:
    """The fitted attributes that a class and its bases declare."""
    return sorted({name for base in cls.__mro__ for name in vars(base).get("_state", "").split()})
