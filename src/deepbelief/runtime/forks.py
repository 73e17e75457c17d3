"""A forked process has none of JAX's threads, and would wait for them for ever."""

import os

try:
    from jax._src.xla_bridge import backends_are_initialized  # JAX has no public name for it.
except ImportError:  # A late fork then goes unnoticed, but everything else works.
    backends_are_initialized = lambda: False  # noqa: E731

_owner: int | None = None
"""The process that has JAX's threads, once it has forked."""


def _before_fork() -> None:
    global _owner
    if _owner is None and backends_are_initialized():  # It takes a lock, so the child cannot ask.
        _owner = os.getpid()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork)


def require_usable() -> None:
    """Raise if this process was forked from one in which JAX had started."""
    if _owner not in (None, os.getpid()):
        raise RuntimeError(
            "This process was forked after JAX had started, and JAX cannot run in it. Start "
            "workers with multiprocessing.get_context('spawn') or joblib's default backend, or "
            "fork before the first fit or prediction."
        )
