"""The files that commands write. No input is overwritten, and no result is lost."""

import os
import secrets
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from deepbelief.messages import InputError

Source = str | Path | None
"""Something that a command reads; None if its option was not given."""


@dataclass(frozen=True)
class Destination:
    """An output that has been checked. A ``path`` of None is standard output."""

    path: Path | None
    force: bool

    @classmethod
    def checked(cls, path: Path | None, force: bool, *inputs: Source) -> Destination:
        """Refuse, before any work is done, an output that would be lost or would destroy a file."""
        if path is None:
            return cls(None, force)
        if path.exists():
            if not path.is_file():
                raise InputError(f"{path} is not a regular file; name a file for the output.")
            if any(_is_part_of(path, str(source)) for source in inputs if source is not None):
                raise InputError(f"{path} exists, and this command reads it; name another output.")
            if not force:
                raise InputError(
                    f"{path} exists; name another output, or add --force to replace it."
                )
        if not os.access(path.resolve().parent, os.W_OK | os.X_OK):
            raise InputError(f"The folder of {path} does not exist or cannot be written to.")
        return cls(path, force)

    @classmethod
    def for_table(cls, path: Path | None, force: bool, *inputs: Source) -> Destination:
        """``checked``, for a name whose ending must also be that of a table's format."""
        destination = cls.checked(path, force, *inputs)
        from deepbelief.data.tables.writing import require_format

        require_format(path)
        return destination

    def write(self, content: Callable[[IO[bytes]], Any]) -> None:
        """Write the file. If that fails, keep it elsewhere, and raise an error that says where."""
        assert self.path is not None
        try:
            _write(self.path, content, self.force)
            return
        except FileExistsError:
            problem = f"{self.path} was made by something else while this command ran"
        except OSError as error:
            problem = f"{self.path} cannot be written ({error.strerror})"
        stem, dot, endings = self.path.name.partition(".")
        name = f"{stem[:40]}-{secrets.token_hex(3)}{dot}{endings[-30:]}"
        for folder in (lambda: self.path.parent, Path.cwd, Path.home, tempfile.mkdtemp):
            with suppress(OSError, RuntimeError):
                _write(elsewhere := Path(folder(), name), content, False)
                break
        else:
            raise OSError(
                f"{problem}, nor can any other file; make room, and run the command again."
            )
        raise OSError(f"{problem}, so the result was saved as {elsewhere} instead.")


def _write(path: Path, content: Callable[[IO[bytes]], Any], overwrite: bool) -> None:
    from deepbelief.persistence.writing import replacing

    with replacing(path, overwrite) as draft, draft.open("wb") as file:
        content(file)


def _is_part_of(path: Path, source: str) -> bool:
    """Whether a file is the source under any name, or is read with the source's folder."""
    if source == "-":
        with suppress(OSError, ValueError):
            return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
        return False
    from deepbelief.data.sources import files_of

    return any(path.samefile(file) for file in files_of(source))
