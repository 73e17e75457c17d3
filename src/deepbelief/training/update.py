"""The compiled part of training: a chunk of parameter updates, and the settings that govern it."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax, random
from jax.sharding import Sharding

from deepbelief.core.objective import Objective
from deepbelief.core.optimizer import Optimizer, State
from deepbelief.core.records import WIDE, Batch, Key, Tensor


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The settings of one phase of training. Most are estimators' parameters of the same name."""

    n_epochs: int
    batch_size: int
    optimizer: str | optax.GradientTransformation
    learning_rate: float
    schedule: str = "constant"
    l1: float = 0.0
    l2: float = 0.0
    weight_decay: float = 0.0
    averaging: float = 0.0
    early_stopping: bool = False
    patience: int = 1
    tolerance: float = 0.0  # the relative gain in the validation loss that counts as better
    measure_every: int = 1

    @property
    def update_rule(self) -> Optimizer:
        return Optimizer(self.learning_rate, self.l1, self.l2, self.weight_decay, self.optimizer)

    def rates(self, steps: np.ndarray, total: int) -> np.ndarray:
        """The learning rate at each step."""
        if self.schedule == "constant":
            return np.full(len(steps), self.learning_rate, np.float32)
        position = (steps + 0.5) / total
        shape = np.minimum(position / 0.05, 1) * (1 + np.cos(math.pi * position)) / 2
        return (self.learning_rate * shape).astype(np.float32)


class Chunk(NamedTuple):
    """The inputs of several steps. The arrays have a fixed length, of which ``n_steps`` is used."""

    batches: Batch  # (steps, rows, …)
    rates: Tensor
    first_step: np.int32
    n_steps: np.int32


def _run_chunk[Params, Carry](
    state: State[Params, Carry], chunk: Chunk, objective: Objective[Params, Carry],
    optimizer: Optimizer, averaging: float, key: Key, sharding: Sharding | None,
) -> State[Params, Carry]:  # fmt: skip
    """Run a chunk. Random numbers follow from the step's number, however steps are chunked."""

    def step(i: Array, state: State[Params, Carry]) -> State[Params, Carry]:
        number, rule = chunk.first_step + i, replace(optimizer, rate=chunk.rates[i])
        batch = {name: values[i] for name, values in chunk.batches.items()}
        state = objective.step(state, batch, random.fold_in(key, number), rule)
        if state.average is None:
            return state
        # Until there are enough steps for the running mean, take the plain one.
        fresh = jnp.maximum(1 - averaging, 1 / (number + 1.0))
        return state._replace(average=optax.incremental_update(state.params, state.average, fresh))

    state = lax.fori_loop(0, chunk.n_steps, step, state)
    return state if sharding is None else lax.with_sharding_constraint(state, sharding)


_compile = partial(jax.jit, _run_chunk, static_argnames="sharding", donate_argnames="state")

run_chunk = _compile(compiler_options=WIDE)

run_chunk_alone = _compile(
    compiler_options=WIDE
    | {"xla_disable_hlo_passes": "cpu-parallel-task-assigner", "xla_backend_optimization_level": 1}
)
"""For a phase among others. Loops that XLA splits over busy cores take twice the CPU time, and
such short phases do not repay a thorough compilation."""
