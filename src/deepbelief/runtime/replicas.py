"""Data parallelism: each device holds the whole model, and takes a part of every batch."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from deepbelief.messages import InputError
from deepbelief.runtime.devices import platform


@dataclass(frozen=True)
class Replicas:
    """The devices of one phase. Without a mesh there is one, the default device."""

    mesh: Mesh | None

    @classmethod
    def find(cls, device: str, n_devices: int | str) -> Replicas:
        """The first ``n_devices`` devices of this kind on each machine."""
        if n_devices == 1 and jax.process_count() == 1:
            return cls(None)
        known, chosen = jax.devices(platform(device)), []
        for machine in range(jax.process_count()):
            own = [device for device in known if device.process_index == machine]
            count = len(own) if n_devices == "all" else int(n_devices)
            if len(own) < count:
                raise InputError(f"n_devices={count} was asked for, but JAX finds {len(own)}.")
            chosen += own[:count]
        return cls(Mesh(np.array(chosen), ("rows",)) if chosen[1:] else None)

    @property
    def count(self) -> int:
        return 1 if self.mesh is None else self.mesh.size

    @property
    def whole(self) -> NamedSharding | None:
        """How an array lies when every device has all of it."""
        return None if self.mesh is None else NamedSharding(self.mesh, PartitionSpec())

    def own_rows(self, size: int) -> slice:
        """This machine's rows of a batch, whose size is a multiple of ``count``."""
        if self.mesh is None:
            return slice(size)
        own = np.flatnonzero([d.process_index == jax.process_index() for d in self.mesh.devices])
        return slice(own[0] * size // self.count, (own[-1] + 1) * size // self.count)

    def copied[T](self, tree: T) -> T:
        """NumPy arrays, each put on every device."""
        if self.mesh is None:
            return jax.device_put(tree)
        return jax.make_array_from_process_local_data(self.whole, tree)

    def sharded(self, part: np.ndarray, size: int) -> Any:
        """The batches of all machines, from this one's (steps, own rows, …)."""
        if self.mesh is None:
            return part
        by_rows = NamedSharding(self.mesh, PartitionSpec(None, "rows"))
        shape = (len(part), size, *part.shape[2:])
        return jax.make_array_from_process_local_data(by_rows, part, shape)

    def local[T](self, tree: T) -> T:
        """One of this machine's copies of arrays that every device has."""
        if self.mesh is None:
            return tree
        return jax.tree.map(lambda leaf: leaf.addressable_data(0), tree)
