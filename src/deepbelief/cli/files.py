"""The files that commands write."""

import os
from pathlib import Path


def require_writable(path: Path | None, force: bool) -> None:
    """Refuse, before any work is done, an output that would be lost or would destroy a file."""
    if path is None:
        return
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file; name a file for the output.")
    if path.exists() and not force:
        raise ValueError(f"{path} exists; name another output, or add --force to replace it.")
    if not os.access(path.resolve().parent, os.W_OK | os.X_OK):
        raise ValueError(f"The folder of {path} does not exist or cannot be written to.")
