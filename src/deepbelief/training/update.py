"""The compiled part of training: a chunk of parameter updates."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax, random

from deepbelief.core.objective import Batch, Objective
from deepbelief.core.records import Tensor, Tree, wide_jit
from deepbelief.messages import InputError

_DIRECTIONS = {"sgd": optax.identity(), "adam": optax.scale_by_adam()}


@dataclass(frozen=True)
class Plan:
    """The settings of one phase of training."""

    n_epochs: int
    batch_size: int
    optimizer: Any  # "sgd", "adam", or an optax transformation, which brings its own rate
    learning_rate: float
    schedule: str = "constant"
    l1: float = 0.0
    l2: float = 0.0
    weight_decay: float = 0.0  # shrinks by rate × decay a step, with "sgd" and "adam"
    averaging: float = 0.0
    patience: int | None = None  # epochs without a better validation loss; None never stops
    tolerance: float = 0.0  # the relative gain that counts as better
    measure_every: int = 1

    def rates(self, steps: np.ndarray, total: int) -> np.ndarray:
        """The learning rate at each step."""
        if self.schedule == "constant":
            return np.full(len(steps), self.learning_rate, np.float32)
        position = (steps + 0.5) / total
        shape = np.minimum(position / 0.05, 1) * (1 + np.cos(math.pi * position)) / 2
        return (self.learning_rate * shape).astype(np.float32)


class State(NamedTuple):
    """Everything that changes from step to step."""

    params: Tree
    optimizer: Tree
    average: Tree
    carry: Tree

    @property
    def result(self) -> Tree:
        return self.params if self.average is None else self.average


class Chunk(NamedTuple):
    """Room for a fixed number of steps, of which the first ``n_steps`` are run."""

    batches: Batch  # (steps, rows, …)
    rates: Tensor
    first_step: Tensor
    n_steps: Tensor


class Penalties(NamedTuple):
    """Traced, so that a search over them compiles once."""

    l1: float
    l2: float
    weight_decay: float
    averaging: float


def _users_update(optimizer: Any, gradient: Tree, state: State, loss: Array) -> tuple[Tree, Tree]:
    update = optax.with_extra_args_support(optimizer).update
    try:
        return update(gradient, state.optimizer, state.params, value=loss)
    except TypeError as error:
        if "keyword-only argument" not in str(error):
            raise
        raise InputError(
            f"The optimizer needs more than each batch's gradient and loss ({error}); use one "
            "without a line search."
        ) from None


def initial_state(params: Tree, carry: Tree, plan: Plan) -> State:
    if isinstance(plan.optimizer, str):  # These start from zeros, which need no compiling.
        shapes = jax.eval_shape(_DIRECTIONS[plan.optimizer].init, params)
        optimizer = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
    else:
        optimizer = jax.jit(plan.optimizer.init)(params)
    return State(params, optimizer, params if plan.averaging else None, carry)


def _on_weights(function: Any, tree: Tree, params: Tree) -> Tree:
    """Apply ``function(leaf, parameter)`` to weight matrices, leaving biases alone."""
    return jax.tree.map(lambda x, p: function(x, p) if p.ndim > 1 else x, tree, params)


@partial(wide_jit, static_argnames=("optimizer", "whole"), donate_argnames="state")
def run_chunk(
    state: State, chunk: Chunk, objective: Objective, penalties: Penalties, key: Array,
    optimizer: Any, whole: Any,
) -> State:  # fmt: skip
    """Run a chunk. Random numbers follow from the step's number, however steps are chunked.

    On several devices the batches come shared out, and the state leaves as ``whole`` says.
    """
    l1, l2, weight_decay, averaging = penalties
    # Plain SGD takes L1 as a proximal step, which gives true zeros. An optimiser that rescales
    # gradients must rescale the penalty's too, or it would minimise something else.
    proximal = optimizer == "sgd"

    def step(i: Array, state: State) -> State:
        number, rate = chunk.first_step + i, chunk.rates[i]
        batch = {name: values[i] for name, values in chunk.batches.items()}
        share = batch["weight"].sum()  # A short batch carries its share of the penalties.
        step_key = random.fold_in(key, number)
        gradient, carry = objective.gradient(state.params, state.carry, batch, step_key)
        gradient = _on_weights(
            lambda g, w: g + share * (l2 * w if proximal else l2 * w + l1 * jnp.sign(w)),
            gradient,
            state.params,
        )
        if isinstance(optimizer, str):
            change, moments = _DIRECTIONS[optimizer].update(gradient, state.optimizer, state.params)
            change = _on_weights(lambda c, w: c + weight_decay * w, change, state.params)
            change = jax.tree.map(lambda c: -rate * c, change)
        else:  # Unless the optimizer looks at the loss, the compiler drops it.
            loss = objective.training_loss(state.params, batch, step_key) / share
            change, moments = _users_update(optimizer, gradient, state, loss)
        params = optax.apply_updates(state.params, change)
        if proximal:
            reach = rate * share * l1
            params = _on_weights(lambda w, _: w - jnp.clip(w, -reach, reach), params, params)
        params = objective.constrain(params, carry, random.fold_in(step_key, 2**31 - 1))
        average = state.average
        if average is not None:
            # Until there are enough steps for the running mean, take the plain one.
            fresh = jnp.maximum(1 - averaging, 1 / (number + 1.0))
            average = optax.incremental_update(params, average, fresh)
        return State(params, moments, average, carry)

    state = lax.fori_loop(0, chunk.n_steps, step, state)
    return state if whole is None else lax.with_sharding_constraint(state, whole)
