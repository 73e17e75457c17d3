"""Wording that errors and warnings share, in Python and on the command line."""

import inspect
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

_on_command_line = ContextVar("on_command_line", default=False)
_warnings_left: ContextVar[list[bool] | None] = ContextVar("warnings_left", default=None)


class DataWarning(UserWarning):
    """Names the columns that training left out or doubts, or that look wrong in new rows.

    A call gives at most one, of one line.
    """


class InputError(ValueError):
    """The data, a file or a parameter is wrong, and the message says how."""


@contextmanager
def input_errors() -> Iterator[None]:
    """Surround another library's check of the user's input, so that it raises ``InputError``."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


@contextmanager
def command_line() -> Iterator[None]:
    """Make messages name options instead of parameters."""
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


def either(in_python: str, on_command_line: str) -> str:
    """The advice that suits the interface in use."""
    return on_command_line if _on_command_line.get() else in_python


def listing(names: Sequence[Any], most: int = 12) -> str:
    """Names for a message, cut short if there are many."""
    shown = ", ".join(map(quoted, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def quoted(value: Any, most: int = 60) -> str:
    """A name or a cell for a message, cut short if it is long."""
    return repr(value[:most] + "…" if isinstance(value, str) and len(value) > most else value)


@contextmanager
def data_warnings(most: int) -> Iterator[None]:
    """Let only the first few warnings through, for a call that passes over its data repeatedly."""
    inherited = _warnings_left.get() if most else None
    token = _warnings_left.set([True] * most if inherited is None else inherited)
    try:
        yield
    finally:
        _warnings_left.reset(token)


def warn_of_data(remarks: Sequence[str]) -> None:
    """Give these sentences as one ``DataWarning``, at the user's own line."""
    left = _warnings_left.get()
    if not remarks or left == []:
        return
    if left:
        left.pop()
    level, frame, package = 1, inspect.currentframe(), Path(__file__).parent
    while frame is not None and (
        Path(frame.f_code.co_filename).is_relative_to(package)
        or frame.f_globals.get("__name__", "").startswith(("sklearn.", "contextlib"))
    ):
        level, frame = level + 1, frame.f_back
    warnings.warn(" ".join(remarks), DataWarning, stacklevel=level)
