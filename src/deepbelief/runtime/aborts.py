"""A sentence in place of the C++ trace with which JAX aborts when it loses another machine.

JAX has no working hook for this: a ``missed_heartbeat_callback`` written in Python aborts before it
is called. So does a handler from the ``signal`` module, which would only run later.
"""

import ctypes
import os
import signal
import time

import jax

_ABOVE_FATAL = 4
"""A level of Abseil's logging at which nothing is written."""

_GRACE_SECONDS = 1.0
"""The main thread may have met the same loss, and gets this long to report it as an error."""

_sentence: str | None = None


@ctypes.CFUNCTYPE(None, ctypes.c_int)
def _end(_signal: int) -> None:
    try:
        time.sleep(_GRACE_SECONDS)
        if _sentence is not None:
            # Any other abort ends here too, so say where to find the true cause.
            hint = "JAX_LOGGING_LEVEL=ERROR gives details"
            os.write(2, f"Error: {_sentence.removesuffix('.')} ({hint}).\n".encode())
    finally:
        os._exit(1)


def explain(sentence: str | None) -> None:
    """From now on, end an abort with this sentence, or with none, and with the status 1.

    A user who has set ``JAX_LOGGING_LEVEL`` gets JAX's own account instead.
    """
    global _sentence
    _sentence = sentence
    if os.name == "posix" and jax.config.values["jax_logging_level"] in (None, "NOTSET"):
        from jaxlib.utils import absl_set_min_log_level

        absl_set_min_log_level(_ABOVE_FATAL)
        ctypes.CDLL(None).signal(signal.SIGABRT, _end)
