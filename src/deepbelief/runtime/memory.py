"""How much memory this process may use. Nothing here imports JAX."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_PROCESS = Path("/proc/self")
_LIMIT_FILES = {"cgroup": "memory.limit_in_bytes", "cgroup2": "memory.max"}


def memory_limit() -> int:
    """The bytes that this process may use: the machine's, unless a container or ulimit has less."""
    limits = [psutil.virtual_memory().total, *_resource_limits()]
    with suppress(OSError):  # Only Linux has control groups.
        for file in _control_group_files():
            with suppress(OSError, ValueError):  # Without a limit, it is absent or says "max".
                limits.append(int(file.read_text()))
    return min(limits)


def _resource_limits() -> list[int]:
    if sys.platform == "win32":
        return []
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return [limit for limit in limits if limit != resource.RLIM_INFINITY]


def _control_group_files() -> Iterator[Path]:
    """The files that may limit this process's group, or a group above it, in either version."""
    groups = {}
    for line in _lines("cgroup"):
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = Path(group)
    for fields in map(str.split, _lines("mountinfo")):
        root, mount, kind = fields[3], fields[4], fields[fields.index("-") + 1]
        if kind in groups and groups[kind].is_relative_to(root):
            # A container is often shown only its own part of the tree, from ``root`` down.
            own = groups[kind].relative_to(root)
            yield from (mount / group / _LIMIT_FILES[kind] for group in (own, *own.parents))


def _lines(name: str) -> list[str]:
    return (_PROCESS / name).read_text(errors="surrogateescape").splitlines()
