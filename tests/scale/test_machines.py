"""Two CPU devices in one process, and two real processes on the loopback address."""

import signal
import socket
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import deepbelief as db
from deepbelief.persistence import archive

rng = np.random.default_rng(0)
LABELS = rng.integers(2, size=256)
ROWS = (rng.random((256, 12)) < np.where(LABELS[:, None] == np.arange(12) % 2, 0.8, 0.2)).astype(
    "f"
)
SETTINGS = {
    "layers": [8],
    "n_networks": 1,
    "batch_norm": True,
    "batch_size": 32,
    "optimizer": "sgd",
}


def assert_same(model, other, tolerance):
    for ours, theirs in zip(model.coefs_, other.coefs_, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=tolerance)


@pytest.mark.parametrize("sampler", ["cd", "pcd"])
def test_one_update_on_two_devices_is_that_of_one(sampler):
    one, two, none = (
        db.RBM(5, sampler=sampler, gibbs_steps=1, optimizer="sgd", batch_size=256, random_state=0)
        .set_params(device="cpu", n_devices=count, n_epochs=n_epochs)
        .fit(ROWS)
        .components_
        for count, n_epochs in ((1, 1), (2, 1), (1, 0))
    )
    np.testing.assert_allclose(two, one, atol=1e-7)
    assert np.abs(one - none).max() > 1e-3


def test_two_devices_reach_the_same_classifier():
    one, two = (
        db.DBNClassifier(**SETTINGS, n_epochs=10, random_state=0)
        .set_params(device="cpu", n_devices=count)
        .fit(ROWS, LABELS)
        for count in (1, "all")
    )
    assert_same(two, one, 1e-3)
    assert two.score(ROWS, LABELS) > 0.95


def test_more_devices_than_there_are():
    with pytest.raises(ValueError, match="n_devices=3 was asked for, but JAX finds 2"):
        db.RBM(device="cpu", n_devices=3).fit(ROWS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("127.0.0.1", 2, 0), "HOST:PORT"),
        (("127.0.0.1:9", 2, 2), "from 0 to 1"),
        (("127.0.0.1:9", 2, 1), "this machine's own address"),
    ],
)
def test_a_cluster_that_is_wrongly_described(arguments, message):
    with pytest.raises(ValueError, match=message):
        db.join_cluster(*arguments)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """Start ``deepbelief fit`` as two machines, each in a folder of its own."""
    started = []
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")  # Two processes cannot share one GPU in a cluster.

    def start(n_epochs, second_rows=ROWS):
        port = free_port()
        for rank, rows in enumerate([ROWS, second_rows]):
            (folder := tmp_path / str(rank)).mkdir(exist_ok=True)
            np.savez(folder / "rows.npz", X=rows, y=LABELS)
            settings = SETTINGS | {"n_epochs": n_epochs, "early_stopping": False}
            command = [
                *(sys.executable, "-c", _QUICK_CHECKPOINTS, "fit", "rows.npz", "-o", "model", "-q"),
                *(f"--set={name}={value}" for name, value in settings.items()),
                *("--seed=0", "--checkpoint=checkpoint", f"--coordinator=127.0.0.1:{port}"),
                *("--machines=2", f"--rank={rank}", "--address=127.0.0.1"),
            ]
            started.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True))
        return started[-2:]

    yield start
    for process in started:
        process.kill()
        process.communicate()


_QUICK_CHECKPOINTS = """
from deepbelief import cli
from deepbelief.runtime import cluster
from deepbelief.training import run
run.CHECKPOINT_SECONDS, cluster.HEARTBEAT_SECONDS = 0.0, 10
cli.main()
"""


def tuning_step(checkpoint):
    phases = archive.read(checkpoint, "checkpoint")["phases"] if checkpoint.exists() else {}
    return phases.get(("fine-tuning",), {}).get("step", 0)


def test_a_killed_worker_ends_the_job_and_it_resumes(launch, tmp_path):
    leader, worker = launch(n_epochs=60)
    while not tuning_step(tmp_path / "0/checkpoint"):
        assert leader.poll() is None, leader.stderr.read()
        time.sleep(0.01)
    listening = [
        {c.laddr.ip for c in psutil.Process(p.pid).net_connections() if c.status == "LISTEN"}
        for p in (leader, worker)
    ]
    worker.kill()
    assert all(own and own <= {"127.0.0.1", "::ffff:127.0.0.1"} for own in listening)
    message = leader.communicate(timeout=120)[1]
    assert leader.returncode != 0 and "another machine" in message
    assert not (tmp_path / "0/model").exists()
    assert 0 < tuning_step(tmp_path / "0/checkpoint") < 60 * 8

    for process in launch(n_epochs=60):
        message = process.communicate(timeout=120)[1]
        assert process.returncode == 0, message
    assert [path.name for path in (tmp_path / "1").iterdir()] == ["rows.npz"]
    alone = db.DBNClassifier(**SETTINGS, n_epochs=60, early_stopping=False, random_state=0)
    together = db.load(tmp_path / "0/model")
    np.testing.assert_allclose(
        together.layers_[0].components_, alone.fit(ROWS, LABELS).layers_[0].components_, atol=1e-4
    )
    assert_same(together, alone, 1e-3)


def test_machines_with_different_rows_refuse_to_train(launch):
    for process in launch(n_epochs=1, second_rows=ROWS[::-1]):
        assert "The machines differ" in process.communicate(timeout=120)[1]
        assert process.returncode == 1


def test_a_port_that_is_in_use():
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(OSError, match=r"Rank 0 cannot listen on 127\.0\.0\.1.*another port"),
    ):
        db.join_cluster(f"127.0.0.1:{taken.getsockname()[1]}", 2, 0)


def test_joining_too_late():
    db.RBM(2, n_epochs=0, sampler="cd", random_state=0).fit(ROWS)
    with pytest.raises(RuntimeError, match="before anything is fitted"):
        db.join_cluster(f"127.0.0.1:{free_port()}", 2, 0)


_IDLE = """
import sys
from deepbelief.runtime.cluster import join_cluster
join_cluster(sys.argv[1], 2, int(sys.argv[2]), "127.0.0.1")
print("joined", flush=True)
sys.stdin.read()
"""


def test_sigterm_ends_rank_0_and_the_other_machine_says_so():
    command = [sys.executable, "-c", _IDLE, f"127.0.0.1:{free_port()}"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    leader, worker = (subprocess.Popen([*command, rank], text=True, **pipes) for rank in "01")
    try:
        assert "joined\n" in leader.stdout and "joined\n" in worker.stdout
        leader.terminate()
        assert leader.wait(60) == -signal.SIGTERM
        assert worker.wait(60) == 1
        assert worker.stderr.read().splitlines()[-1].startswith("Error: Lost contact")
    finally:
        for process in (leader, worker):
            process.kill()
            process.communicate()
