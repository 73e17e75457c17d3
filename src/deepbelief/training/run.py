"""One call of ``fit``: its seed, device, progress, history and checkpoint."""

import os
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from deepbelief.messages import InputError
from deepbelief.persistence import archive
from deepbelief.runtime import cluster

CHECKPOINT_SECONDS = 5.0
"""The least time between two checkpoints within a phase."""


def fit_fingerprint(*parts: Any) -> str:
    """A hash of all that decides a fit, and of the version, which may choose other defaults."""
    return archive.fingerprint([version("deepbelief"), *parts])


class Checkpoint:
    """A file with the latest snapshot of every phase that has begun.

    A resumed fit runs its code again from the start; each phase picks up from its snapshot, and a
    finished one returns at once. Of several machines, only the leader has the file.
    """

    def __init__(self, path: str | os.PathLike[str], fingerprint: str, seed: int) -> None:
        self.path, self._lock = path, threading.Lock()
        self._due = time.monotonic() + CHECKPOINT_SECONDS
        self.content: dict[str, Any] = {"fingerprint": fingerprint, "seed": seed, "phases": {}}
        if cluster.is_leader():
            if not Path(path).exists():
                archive.write(path, "checkpoint", self.content)
            self.content = archive.read(path, "checkpoint")
        self.content = cluster.broadcast(self.content)
        if self.content["fingerprint"] != fingerprint:
            raise InputError(
                f"The checkpoint {os.fspath(path)} was made with other data or settings: repeat "
                "the original call, or delete the file or name another to start afresh."
            )

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, phase: tuple[str, ...], snapshot: dict[str, Any]) -> None:
        with self._lock:
            start = time.monotonic()
            self.content["phases"][phase] = snapshot
            if cluster.is_leader():
                archive.write(self.path, "checkpoint", self.content)
            # Writing takes a twentieth of the time at most.
            now = time.monotonic()
            self._due = now + max(CHECKPOINT_SECONDS, 20 * (now - start))


class Phase(NamedTuple):
    """A part of a fit. Each text is a template for the phase's numbers."""

    key: str  # names its random numbers and its checkpoint; a new key changes every seeded model
    label: str  # what users read, in progress bars and ``history_``
    stage: str = ""  # what the members of an ensemble are called together; by default, the label


@dataclass(frozen=True)
class Run:
    """The surroundings of one phase of training. Every phase of a fit has a key of its own."""

    seed: int
    key: tuple[str, ...] = ()
    label: str = "training"
    stage: str = "training"
    device: str = "auto"
    n_devices: int | str = 1
    verbose: bool = False
    checkpoint: Checkpoint | None = None
    history: list[dict[str, Any]] = field(default_factory=list)

    def rng(self, purpose: str, index: int = 0) -> np.random.Generator:
        """Random numbers that depend on nothing but the seed and what they are for."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode()), index])

    def child(self, phase: Phase, *numbers: object) -> Run:
        """A phase within this one, with its own random numbers."""
        key, label, stage = (text.format(*numbers) for text in phase)
        within, seed = f"{self.label}, " if self.key else "", int(self.rng(key).integers(2**63))
        label, stage = within + label, within + (stage or label)
        return replace(self, seed=seed, key=(*self.key, key), label=label, stage=stage)

    def with_checkpoint(self, path: str | os.PathLike[str], fingerprint: str) -> Run:
        """Keep a checkpoint. Its seed wins, so that a fit without a set seed can resume too."""
        checkpoint = Checkpoint(path, fingerprint, self.seed)
        return replace(self, checkpoint=checkpoint, seed=checkpoint.content["seed"])

    @contextmanager
    def progress(self, total: int, done: int = 0) -> Iterator[Callable[[int, str], None]]:
        """A bar on standard error, and a function that takes the steps done and a remark."""
        if not self.verbose:
            yield lambda *_: None
            return
        from rich import progress
        from rich.console import Console

        with progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=20),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            progress.TextColumn("{task.fields[remark]}", markup=False),
            console=Console(stderr=True),
            refresh_per_second=4,
            redirect_stdout=False,
        ) as bar:
            task = bar.add_task(self.label, total=total, completed=done, remark="")
            yield lambda done, remark: bar.update(task, completed=done, remark=remark)
            bar.update(task, completed=total)
