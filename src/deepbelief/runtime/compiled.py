"""A bound on the compiled code that a process holds.

JAX keeps a program for every shape that it has met. On a CPU each takes megabytes and dozens of
memory mappings, and Linux kills a process that asks for more than 65,530 of those.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax

MOST_MAPPINGS = 8192
"""Room for the training code of about 25 shapes of model."""

MOST_PROGRAMS = 1024
"""The bound where programs take few mappings."""

_USUAL_MAPPINGS = 32
"""How many a program is taken to need on a system that does not list them."""

_WAIT_SECONDS = 5.0
"""If another thread stays in JAX for longer, dropping the code is put off."""


class _Programs:
    """What this package has compiled since JAX's caches were last cleared."""

    def __init__(self) -> None:
        self.count, self.other_mappings, self.too_many = 0, 0, False
        self.busy_threads: list[int] = []
        self.change = threading.Condition()

    def mappings(self) -> int:
        try:
            return Path("/proc/self/maps").read_bytes().count(b"\n")
        except OSError:
            return _USUAL_MAPPINGS * self.count

    def note(self, event: str, duration_secs: float, **_: Any) -> None:
        is_ours = threading.get_ident() in self.busy_threads
        if is_ours and event == "/jax/core/compile/backend_compile_duration":
            with self.change:
                self.count += 1
                # Listing the mappings takes milliseconds, so it is not done for every program.
                self.too_many |= self.count > MOST_PROGRAMS or (
                    self.count % 8 == 0 and self.mappings() - self.other_mappings > MOST_MAPPINGS
                )

    def drop(self) -> None:
        """Clear the caches, once no thread is in the middle of looking something up in them."""
        self.change.wait_for(lambda: not (self.too_many and self.busy_threads), _WAIT_SECONDS)
        if self.too_many and not self.busy_threads:
            jax.clear_caches()
            self.count = 0
            self.other_mappings = self.mappings()
        self.too_many = False
        self.change.notify_all()


_programs = _Programs()
jax.monitoring.register_event_duration_secs_listener(_programs.note)


@contextmanager
def bounded() -> Iterator[None]:
    """Surround a short use of JAX. If too much has been compiled, all of it is dropped first."""
    thread = threading.get_ident()
    with _programs.change:
        if _programs.too_many and thread not in _programs.busy_threads:
            _programs.drop()
        _programs.busy_threads.append(thread)
    try:
        yield
    finally:
        with _programs.change:
            _programs.busy_threads.remove(thread)
            if _programs.too_many:
                _programs.change.notify_all()
