"""A forked process has none of JAX's threads, and would wait for them for ever."""

import os

from jax._src.xla_bridge import backends_are_initialized  # JAX has no public name for it.

_was_running = _is_stranded = False


def _before_fork() -> None:
    global _was_running
    _was_running = backends_are_initialized()  # It takes a lock, so the child cannot ask.


def _in_child() -> None:
    global _is_stranded
    _is_stranded = _was_running


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)


def require_usable() -> None:
    """Raise if this process was forked from one in which JAX had started."""
    if _is_stranded:
        raise RuntimeError(
            "This process was forked after JAX had started, and JAX cannot run in it. Start "
            "workers with multiprocessing.get_context('spawn') or joblib's default backend, or "
            "fork before the first fit or prediction."
        )
