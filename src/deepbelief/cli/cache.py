"""The cache of compiled code that commands share. Whoever can write to it can run code as us."""

import os
import stat
import warnings
from contextlib import suppress
from pathlib import Path

MOST_BYTES = 128 * 2**20
"""Each command first cuts the cache down to this size."""


def cache_compiled_code() -> None:
    """Let later commands reuse what this one compiles, unless the user set JAX's cache up."""
    import jax

    # An entry that cannot be read or written costs nothing but the time to compile it.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    if jax.config.values["jax_compilation_cache_dir"] is None and (folder := private_folder()):
        with suppress(OSError):  # It is read-only, or another command is tidying it too.
            tidy(folder)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def private_folder() -> Path | None:
    """A folder for compiled code that nobody else can change, if there can be one."""
    from platformdirs import user_cache_path

    from deepbelief.data.datasets import cache_folder

    if os.name != "posix":  # Modes say nothing there about who can write.
        return user_cache_path("deepbelief") / "compiled"
    for parent in (cache_folder, lambda: user_cache_path("deepbelief")):
        with suppress(OSError, RuntimeError):  # The latter means that the user has no home.
            folder = parent().expanduser().resolve() / "compiled"
            for step in (*reversed(folder.parents), folder):
                if not step.exists():
                    step.mkdir(0o700, exist_ok=True)
                if _is_shared(step.lstat(), sticky_will_do=step not in (folder, folder.parent)):
                    break
            else:
                folder.chmod(0o700)  # Its files get whatever mode the umask leaves.
                return folder
    return None


def _is_shared(folder: os.stat_result, sticky_will_do: bool) -> bool:
    """Whether others can replace what is in a folder. In a sticky one, as /tmp, they only add."""
    if not stat.S_ISDIR(folder.st_mode) or folder.st_uid not in (0, os.getuid()):
        return True
    if sticky_will_do and folder.st_mode & stat.S_ISVTX:
        return False
    by_group = folder.st_mode & stat.S_IWGRP and not _is_own_group(folder.st_gid)
    return bool(by_group or folder.st_mode & stat.S_IWOTH)


def _is_own_group(number: int) -> bool:
    """Many systems give each user a group of the same name, which may write to new folders."""
    import grp
    import pwd

    try:
        group, user = grp.getgrgid(number), pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return False
    return group.gr_name == user and set(group.gr_mem) <= {user}


def tidy(folder: Path) -> None:
    """Delete the entries that are damaged, which JAX never replaces, and the least recently used.

    JAX's own size limit needs a lock, and reads the whole folder for each entry that it writes.
    """
    stamp = folder / "checked"
    last_check = stamp.stat().st_mtime if stamp.exists() else 0.0
    stamp.touch()
    entries = {path: path.stat() for path in folder.glob("*-cache")}
    room = MOST_BYTES
    for path, status in sorted(entries.items(), key=lambda item: -item[1].st_atime):
        room -= status.st_size
        if room < 0 or (status.st_ctime >= last_check and _is_damaged(path)):
            path.unlink(missing_ok=True)


def _is_damaged(entry: Path) -> bool:
    try:  # JAX has no public name for the compression that it chose.
        from jax._src.compilation_cache import decompress_executable
    except ImportError:
        return False
    try:
        return not decompress_executable(entry.read_bytes())
    except Exception:  # Each compression library has an error class of its own.
        return True
