import resource

import numpy as np
import psutil
import pytest

import deepbelief as db
from deepbelief.runtime import memory

MIB = 2**20
VERSION_1 = "7 1 0:5 {root} {mount} rw shared:3 - cgroup cgroup rw,memory"
VERSION_2 = "7 1 0:5 {root} {mount} rw - cgroup2 cgroup2 rw"


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Describe the process's control groups, on a system with no other limits."""
    monkeypatch.setattr(memory, "_PROCESS", tmp_path)
    monkeypatch.setattr(resource, "getrlimit", lambda _: (resource.RLIM_INFINITY,) * 2)

    def describe(groups, mount, root, files):
        (tmp_path / "cgroup").write_text(groups)
        (tmp_path / "mountinfo").write_text(mount.format(root=root, mount=tmp_path / "tree"))
        for name, content in files.items():
            (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "tree" / name).write_text(f"{content}\n")

    return describe


@pytest.mark.parametrize(
    "description",
    [
        ("0::/", VERSION_2, "/", {"memory.max": MIB}),
        ("0::/a/b", VERSION_2, "/", {"a/b/memory.max": "max", "a/memory.max": MIB}),
        ("0::/a", VERSION_2, "/", {"a/memory.max": MIB, "other/memory.max": 1}),
        ("4:memory:/a\n3:cpu:/b\n0::/", VERSION_1, "/", {"a/memory.limit_in_bytes": MIB}),
        ("4:cpu,memory:/docker/a", VERSION_1, "/docker/a", {"memory.limit_in_bytes": MIB}),
    ],
)
def test_a_containers_limit_counts(system, description):
    system(*description)
    assert memory.memory_limit() == MIB
    with pytest.raises(ValueError, match="this process may use"):
        db.RBM(50_000, n_epochs=0, random_state=0).fit(np.eye(4))


def test_without_a_limit_it_is_the_machines_memory(system):
    assert memory.memory_limit() == psutil.virtual_memory().total
    system("4:memory:/", VERSION_1, "/", {"memory.limit_in_bytes": 2**63 - 4096})
    assert memory.memory_limit() == psutil.virtual_memory().total


@pytest.mark.parametrize("kind", [resource.RLIMIT_AS, resource.RLIMIT_DATA])
def test_ulimit_counts(system, monkeypatch, kind):
    none = resource.RLIM_INFINITY
    monkeypatch.setattr(resource, "getrlimit", lambda asked: (MIB if asked == kind else none, none))
    assert memory.memory_limit() == MIB
