"""Writing a file so that nobody sees half of it, and no other file is lost."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str], overwrite: bool = True) -> Iterator[Path]:
    """A temporary path that becomes ``path`` once it is safely on disk, or else is removed.

    Without ``overwrite``, a file that has appeared at ``path`` by then raises FileExistsError.
    """
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(4)}.draft")
    try:
        try:
            draft.touch(target.stat().st_mode & 0o777 if target.exists() else 0o666, exist_ok=False)
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if not overwrite:
                target.touch(exist_ok=False)  # Of two processes, only one can make it.
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
