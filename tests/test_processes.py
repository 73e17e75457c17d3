"""What surrounds a fit: the process, its threads, its cache folder and the installed packages."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import jax
import numpy as np
import platformdirs
import pytest
from packaging.requirements import Requirement

import deepbelief as db
from deepbelief.cli import cache
from deepbelief.rows.views import Computed
from deepbelief.runtime import compiled
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.parallel import in_parallel
from deepbelief.training.run import Run


def python(code, *arguments, **variables):
    """What a new process prints, on standard output and on standard error."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout, done.stderr


_MANY_SHAPES = """
from concurrent.futures import ThreadPoolExecutor
import jax, numpy as np
from jax.extend.backend import get_backend
from deepbelief.runtime import compiled
from deepbelief.runtime.mapping import map_rows

scaled = jax.jit(lambda scale, block: scale * block)

def held_after(width):
    rows = np.ones((5, width))
    assert (map_rows(scaled, np.float32(2), rows, "auto", size=2) == 2).all()
    return len(get_backend().live_executables())

for programs, mappings in ((6, 10**6), (10**6, 0)):
    compiled.MOST_PROGRAMS, compiled.MOST_MAPPINGS = programs, mappings
    with ThreadPoolExecutor(3) as pool:
        print(max(pool.map(held_after, range(1, 41))))
"""


def test_compiled_code_is_bounded_while_threads_use_it():
    assert all(int(most) < 20 for most in python(_MANY_SHAPES)[0].split())


def test_the_users_own_programs_do_not_count():
    before = compiled._programs.count
    jax.jit(lambda x: x + 1)(np.ones(3))
    assert compiled._programs.count == before


_FORKS = """
import os, signal, numpy as np, deepbelief as db

model, X = db.MADE(2, n_orderings=1, n_epochs=1, random_state=0), np.eye(4)

def in_child(call):
    if os.fork() == 0:
        signal.alarm(60)
        try:
            print(type(call(X)).__name__, flush=True)
        except RuntimeError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()

in_child(model.fit)
model.fit(X)
in_child(model.fit)
in_child(model.score_samples)
model.score_samples(X)
"""


def test_a_fork_works_before_jax_starts_and_is_refused_after():
    early, *late = python(_FORKS)[0].splitlines()
    assert early == "MADE"
    assert len(late) == 2 and all("get_context('spawn')" in message for message in late)


_NAME_GONE = """
import numpy as np
from jax._src import xla_bridge

hidden = vars(xla_bridge).pop("backends_are_initialized")
from deepbelief import MADE
xla_bridge.backends_are_initialized = hidden  # JAX itself needs it.
MADE(2, n_orderings=1, n_epochs=1, random_state=0).fit(np.eye(4))
"""


def test_fitting_does_not_need_the_private_name_that_reveals_forks():
    python(_NAME_GONE)


_ANOTHER_PLATFORM = """
import numpy as np, deepbelief as db
from jax._src.xla_bridge import make_cpu_client
from jax.extend.backend import register_backend_factory

register_backend_factory("other", make_cpu_client)
db.RBM(2, n_epochs=1, sampler="cd", random_state=0).fit(np.eye(4))
try:
    db.RBM(device="cpu").fit(np.eye(4))
except ValueError as error:
    print(error)
"""


def test_jax_may_have_no_cpu_platform():
    assert "add cpu to JAX_PLATFORMS" in python(_ANOTHER_PLATFORM, JAX_PLATFORMS="other")[0]


def test_threads_keep_the_default_device():
    second, seen = jax.devices("cpu")[1], []

    def note(*parts):
        seen.append(jax.device_put(0).device)
        return parts[0]

    with jax.default_device(second):
        in_parallel(note, [Run(0)] * 2, "both")
        map_rows(lambda _, x: note(x), None, Computed(note, 1, np.ones((3, 1))), "auto", size=1)
    assert seen == [second] * 8


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """The folder that DEEPBELIEF_CACHE names, and the user's own."""
    named, personal = tmp_path / "outer/named", tmp_path / "personal"
    monkeypatch.setenv("DEEPBELIEF_CACHE", str(named))
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: personal)
    return named, personal


@pytest.mark.parametrize(
    ("place", "mode", "is_used"),
    [
        (".", 0o755, True),
        (".", 0o777, False),
        (".", 0o1777, False),
        ("..", 0o777, False),
        ("..", 0o1777, True),
        ("compiled", 0o777, False),
    ],
)
def test_compiled_code_is_kept_where_nobody_else_can_write(folders, place, mode, is_used):
    named, personal = folders
    (named / "compiled").mkdir(parents=True)
    (named / place).chmod(mode)
    assert cache.private_folder() == (named if is_used else personal) / "compiled"
    assert cache.private_folder().stat().st_mode & 0o777 == 0o700


def test_a_group_with_other_members_counts_as_others(folders, monkeypatch):
    named, personal = folders
    named.mkdir(parents=True)
    named.chmod(0o770)
    monkeypatch.setattr(cache, "_is_own_group", lambda _: False)
    assert cache.private_folder() == personal / "compiled"


def test_there_is_no_cache_where_no_folder_can_be_made(folders):
    named, personal = folders
    named.parent.touch()
    personal.touch()
    assert cache.private_folder() is None


def test_the_least_recently_used_entries_go(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_is_damaged", lambda _: False)
    monkeypatch.setattr(cache, "MOST_BYTES", 250)
    for name, time in {"a": 3, "b": 1, "c": 4, "d": 2}.items():
        (tmp_path / f"{name}-cache").write_bytes(bytes(100))
        os.utime(tmp_path / f"{name}-cache", (time, time))
    cache.tidy(tmp_path)
    assert {path.name for path in tmp_path.glob("*-cache")} == {"a-cache", "c-cache"}


_CACHED = """
import jax, numpy as np
from deepbelief.cli.cache import cache_compiled_code

cache_compiled_code()
jax.jit(lambda x: x + 1)(np.ones(3))
"""


def test_a_truncated_entry_is_quietly_replaced(tmp_path):
    python(_CACHED, DEEPBELIEF_CACHE=str(tmp_path))
    (entry,) = (tmp_path / "compiled").glob("*-cache")
    entry.write_bytes(entry.read_bytes()[:100])
    assert python(_CACHED, DEEPBELIEF_CACHE=str(tmp_path))[1] == ""
    assert entry.stat().st_size > 100


_COMMAND_THEN_PLOTS = f"""
import contextlib
from deepbelief.cli import main

with contextlib.suppress(SystemExit):
    main()
import matplotlib
{_CACHED}
"""


def test_a_home_that_cannot_be_written_to_is_quiet(tmp_path):
    (tmp_path / "home").touch()  # Unlike a mode, this stops the superuser too.
    unset = ("DEEPBELIEF_CACHE", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "MPLCONFIGDIR")
    variables = dict.fromkeys(unset, "") | {"HOME": str(tmp_path / "home")}
    assert python(_COMMAND_THEN_PLOTS, "--help", **variables)[1] == ""


@pytest.mark.parametrize("name", ["RBM", "recipes"])
def test_a_package_that_fails_to_import_is_named(name, monkeypatch):
    def fail(_):
        raise AttributeError("module 'jax' has no attribute 'old'")

    monkeypatch.setattr(db, "import_module", fail)
    with pytest.raises(ImportError, match="'jax' has no attribute 'old'"):
        db.__getattr__(name)


@pytest.mark.parametrize(("name", "version"), [("optax", "0.2.7"), ("joblib", "1.3.0")])
def test_versions_that_do_not_work_are_ruled_out(name, version):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    declared = {each.name: each.specifier for each in map(Requirement, project["dependencies"])}
    assert version not in declared[name]
