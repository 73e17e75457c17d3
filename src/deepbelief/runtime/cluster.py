"""Several machines that run the same program, and train one model together."""

import json
import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import jax
import numpy as np
import psutil
import safetensors.numpy

from deepbelief.messages import InputError
from deepbelief.persistence import archive
from deepbelief.runtime import aborts, forks

HEARTBEAT_SECONDS = 30
"""A machine that is silent for this long counts as dead, which ends the job on all the others."""

JOINING_SECONDS = 300
"""How long a machine waits for the others at the start."""

_LOST = (
    "Lost contact with another machine; start the job again on all of them, and with a checkpoint "
    "it resumes."
)


def _interface(address: str) -> str:
    """The name of the network interface that has this address."""
    try:
        number = socket.gethostbyname(address)
    except OSError:
        raise InputError(f"The host {address!r} is unknown; give its IPv4 address.") from None
    for name, entries in psutil.net_if_addrs().items():
        if any(entry.address == number for entry in entries):
            return name
    raise InputError(f"{address} is not one of this machine's own addresses.")


def _require_free(host: str, port: int) -> None:
    """JAX would crash on a port that is taken, or share it with another job's coordinator."""
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        raise OSError(
            f"Rank 0 cannot listen on {host}:{port} ({os.strerror(error.errno or 0).lower()}); "
            "give all the machines another port."
        ) from None


def join_cluster(coordinator: str, n_machines: int, rank: int, address: str | None = None) -> None:
    """Wait for the other machines. Every later ``fit`` then shares its batches among them.

    Call it before anything is computed. All machines must make the same calls of ``fit``, with the
    same data and settings, and all end with the same model. Their traffic is neither encrypted nor
    authenticated, so use a network that you trust. If a machine dies, the process ends on the
    others, with one sentence and the status 1.

    Parameters
    ----------
    coordinator : str
        ``"HOST:PORT"`` of the machine of rank 0, which listens there.
    n_machines : int
    rank : int
        This machine's number, from 0.
    address : str, default=None
        This machine's own address, at which the others reach it. It listens on no other. Rank 0
        may leave it out.
    """
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise InputError(f"The coordinator must be given as HOST:PORT, not {coordinator!r}.")
    if not 0 <= rank < n_machines:
        raise InputError(f"The rank must be from 0 to {n_machines - 1}, not {rank}.")
    forks.require_usable()
    if rank == 0:
        _interface(host)
        _require_free(host, int(port))
    elif address is None:
        raise InputError("Give this machine's own address, at which the others can reach it.")
    address = address or host
    os.environ["NCCL_SOCKET_IFNAME"] = f"={_interface(address)}"
    if jax.distributed.is_initialized() or forks.backends_are_initialized():
        raise RuntimeError("Call join_cluster once, before anything is fitted or predicted.")
    # That service would catch SIGTERM, and leave it to the program to notice.
    jax.config.update("jax_enable_preemption_service", False)
    aborts.explain(
        f"The {n_machines} machines did not all meet at {coordinator}; start each within "
        f"{JOINING_SECONDS} seconds, with the same coordinator and a rank of its own."
    )
    jax.distributed.initialize(
        coordinator,
        n_machines,
        rank,
        cluster_detection_method="deactivate",
        initialization_timeout=JOINING_SECONDS,
        heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
        coordinator_bind_address=coordinator,
    )
    aborts.explain(_LOST)
    _bind_collectives(socket.gethostbyname(address))
    jax.devices()  # The machines meet here, before any of them can be busy reading.


def _bind_collectives(address: str) -> None:
    """JAX has no public setting for this, and would listen wherever the host's name points."""
    from jax._src import distributed, xla_bridge
    from jax.extend.backend import register_backend_factory
    from jaxlib._jax import make_gloo_tcp_collectives

    def client() -> Any:
        collectives = make_gloo_tcp_collectives(distributed.global_state.client, hostname=address)
        return xla_bridge.make_cpu_client(collectives)

    register_backend_factory("cpu", client, priority=0, fail_quietly=False)


def is_joined() -> bool:
    return jax.distributed.is_initialized() and jax.process_count() > 1


def is_leader() -> bool:
    """Whether this is the machine that writes files, as a lone one is."""
    return not is_joined() or jax.process_index() == 0


@contextmanager
def reporting_losses() -> Iterator[None]:
    """Put the failure of an exchange between machines in plain words."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if not (is_joined() and re.search("gloo|nccl", str(error), re.IGNORECASE)):
            raise
        raise ConnectionError(_LOST) from error


def abandon(status: int) -> NoReturn:
    """End the process. The usual exit would wait for the others, as they wait for this one."""
    aborts.explain(None)  # The cause has been reported.
    time.sleep(1)  # If they have met the same error, let them report it.
    os._exit(status)


def _leaders_bytes(data: bytes) -> bytes:
    from jax.experimental.multihost_utils import broadcast_one_to_all

    size = int.from_bytes(bytes(broadcast_one_to_all(np.frombuffer(len(data).to_bytes(8), "u1"))))
    room = max(4096, 1 << size.bit_length())  # Few sizes, so that little is compiled.
    return bytes(broadcast_one_to_all(np.frombuffer(data[:room].ljust(room), "u1")))[:size]


def broadcast(value: Any) -> Any:
    """The leader's version of some plain values and arrays. All machines must ask together."""
    if not is_joined():
        return value
    tensors: dict[str, np.ndarray] = {}
    content = json.dumps(archive.pack(value, "value", tensors)).encode()
    content, arrays = map(_leaders_bytes, (content, safetensors.numpy.save(tensors)))
    return archive.unpack(json.loads(content), safetensors.numpy.load(arrays))


def require_same(fingerprint: str) -> None:
    """Raise on every machine unless all have this fingerprint."""
    from jax.experimental.multihost_utils import process_allgather

    own = np.frombuffer(fingerprint.encode(), "u1")
    if (process_allgather(own) != own).any():
        raise InputError(
            "The machines differ in their data, their settings or their version of deepbelief; "
            "give each the same."
        )
