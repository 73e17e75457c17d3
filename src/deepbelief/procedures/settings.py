"""What a fit is asked to do, and the settings that follow from that and a model's defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from enum import Enum, auto
from typing import Any, NamedTuple

from deepbelief.core.boltzmann.rbm import Machine
from deepbelief.core.randomness import Seed, generator
from deepbelief.core.units import Units
from deepbelief.procedures.holdout import Split
from deepbelief.rows.examples import Examples
from deepbelief.runtime import cluster
from deepbelief.training.loop import Continuation
from deepbelief.training.update import Plan

type Given = Mapping[str, Any]
"""An estimator's parameters, less those left at "auto". No procedure ever sees that word."""


class Role(Enum):
    """Why a model is being trained, which decides its defaults."""

    MODEL = auto()
    PRETRAINING = auto()  # cheaply, as the start of something else
    PARTIAL = auto()  # one pass of many


class Task(NamedTuple):
    """What a model is to learn: rows ``"x"`` of these units."""

    visible: Units
    examples: Examples
    validation: Examples | None
    role: Role = Role.MODEL
    start: Machine | None = None  # the layer so far
    continuation: Continuation | None = None


@dataclass(frozen=True, kw_only=True)
class Settings(Plan):
    """A value for each parameter of a fit. A model may add fields."""

    validation_fraction: float
    n_components: int = 0


def resolve[S: Settings](
    kind: type[S], given: Given, split: Split, /, *, n_epochs: int, rates: tuple[float, float],
    stop: bool = True, patience_share: float = 0.3, n_measurements: int = 50, **defaults: Any,
) -> S:  # fmt: skip
    """The given values over the defaults.

    ``rates`` are the learning rates for Adam and for SGD. ``stop`` allows early stopping, after
    ``patience_share`` of the epochs without a gain. A long fit has ``n_measurements``.
    """
    sgd, n_epochs = given["optimizer"] == "sgd", given.get("n_epochs", n_epochs)
    patience = given.get("patience", max(5, round(patience_share * n_epochs)))
    every = 1 if "n_epochs" in given and n_measurements >= 50 else n_epochs // n_measurements
    values = {
        "n_epochs": n_epochs,
        "learning_rate": rates[sgd],
        "schedule": "constant" if sgd else "cosine",
        "patience": patience,
        "measure_every": max(1, min(every, patience)),
        "validation_fraction": split.fraction,
        **defaults,
        **given,
        "early_stopping": split.validated and stop and given.get("early_stopping", True),
    }
    # Plain numbers of one type, because another type would compile the loop again.
    types: dict[str, Any] = {each.name: each.type for each in fields(kind) if each.name in values}
    values |= {name: t(values[name]) for name, t in types.items() if t in (int, float, bool)}
    return kind(**{name: values[name] for name in types})


def shared_seed(random_state: Seed) -> int:
    """The seed of a fit, the same on every machine."""
    return cluster.broadcast(int(generator(random_state).integers(2**63)))
