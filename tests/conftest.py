import gc
import os
from pathlib import Path

# The tests run in parallel processes, whose thread pools would only fight over the cores.
os.environ.setdefault("PJRT_NPROC", "1")
os.environ["JAX_NUM_CPU_DEVICES"] = "2"
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest

gc.set_threshold(200_000)  # Compiled code leaves many objects, which are slow to sweep.


def pytest_addoption(parser):
    parser.addoption(
        "--optimised", action="store_true", help="compile with XLA's default flags, as users do"
    )


def pytest_configure(config):
    if config.getoption("optimised"):
        os.environ.pop("XLA_FLAGS", None)
        return
    # Most tests are tiny, so their time goes into compiling; unoptimised code compiles faster.
    os.environ["XLA_FLAGS"] = (
        "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true "
        "--xla_cpu_parallel_codegen_split_count=1"
    )


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Keep commands out of the user's cache folder."""
    os.environ["DEEPBELIEF_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True, scope="session")
def more_compiled_code():
    """Tests come back to the same shapes, so they keep more programs than a user's process does."""
    from deepbelief.runtime import compiled

    compiled.MOST_MAPPINGS, compiled.MOST_PROGRAMS = 45_000, 8192


@pytest.fixture
def real_data():
    """The folder of real data sets."""
    if not os.environ.get("DEEPBELIEF_DATA"):
        pytest.skip("DEEPBELIEF_DATA is not set")
    return Path(os.environ["DEEPBELIEF_DATA"])


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, checks its status, and gives what it printed."""
    from deepbelief.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert ending.value.code == status, printed.err
        return printed

    return run
