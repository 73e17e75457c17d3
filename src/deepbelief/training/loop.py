"""The one training loop: shuffled minibatches, run on the device in short chunks.

The host gathers the next chunk's rows while the device runs this one. So the data may be sparse,
memory-mapped or computed on demand, and compiled code does not depend on the number of rows.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np

from deepbelief.core.objective import Objective
from deepbelief.core.optimizer import State
from deepbelief.core.randomness import new_key
from deepbelief.core.records import host_leaves, with_leaves
from deepbelief.rows.examples import Examples
from deepbelief.runtime import cluster, compiled
from deepbelief.runtime.devices import find_device
from deepbelief.runtime.replicas import Replicas
from deepbelief.training.feed import Feed
from deepbelief.training.monitor import Curve, Monitor, Validator
from deepbelief.training.parallel import shares_cores, stop_if_cancelled
from deepbelief.training.run import Run
from deepbelief.training.update import Chunk, Plan, run_chunk, run_chunk_alone

CHUNK_SECONDS = 0.1
"""About how long a chunk runs, and so how long Ctrl-C may have to wait."""

_CLUSTER_STEPS = 32
"""Machines must run the same chunks, so theirs cannot follow the clock."""

Continuation = dict[str, Any]
"""The leaves of a phase's last ``"state"``, and the number of its next ``"step"``."""


class Trained[Params](NamedTuple):
    """The outcome of a phase."""

    params: Params
    validation_loss: float  # of ``params``, with early stopping; else infinite
    history: list[dict[str, Any]]
    continuation: Continuation | None


def train[Params](
    objective: Objective[Params, Any],
    params: Params,
    examples: Examples | Callable[[np.random.Generator], Examples],
    plan: Plan,
    run: Run,
    *,
    validation: Examples | Validator[Params] | None = None,
    probe: Examples | None = None,
    carry: Any = None,
    finish: Callable[[Params], Params] = lambda params: params,
    continuation: Continuation | None = None,
) -> Trained[Params]:
    """Run one phase of training, and add its curves to ``run.history``.

    Parameters
    ----------
    examples
        The rows, or a function that draws them anew for each epoch.
    validation
        Held-out rows, or a function from parameters to figures that include ``"loss"``.
    probe
        The rows for the training curve, if not the examples themselves.
    carry
        The objective's own state at the start.
    finish
        Turns the parameters being trained into those that are measured and returned.
    continuation
        From an earlier call, whose optimiser, average and carry go on if they still fit. An
        empty one asks for the first.
    """
    replicas = Replicas.find(run.device, run.n_devices)
    with jax.default_device(find_device(run.device)), jax.enable_x64(False):
        state, earlier = _first_state(params, carry, plan, continuation)
        feed = Feed(
            examples,
            plan.batch_size,
            replicas,
            lambda i: run.rng("epoch", earlier + i),
            plan.measure_every,
        )
        monitor = Monitor(objective, plan, run, probe or feed.examples, validation)
        loop = _Loop(objective, plan, run, feed, monitor, finish, earlier)
        state = loop.run_from(*loop.start(state))
        result = loop.result(state)
        result = with_leaves(result, monitor.curve.best or host_leaves(result))
    run.history.extend(history := monitor.curve.entries())
    if continuation is not None:
        continuation = {"state": host_leaves(replicas.local(state)), "step": earlier + loop.n_steps}
    return Trained(result, monitor.curve.best_loss, history, continuation)


def _first_state[Params](
    params: Params, carry: Any, plan: Plan, continuation: Continuation | None
) -> tuple[State[Params, Any], int]:
    """The state to start from, and how many steps led to it."""
    with compiled.bounded():
        moments = plan.update_rule.first_moments(params)
    state = State(params, moments, params if plan.averaging else None, carry)
    shapes = [leaf.shape for leaf in jax.tree.leaves(state)]
    if continuation and [leaf.shape for leaf in continuation["state"]] == shapes:
        return with_leaves(state, continuation["state"]), continuation["step"]
    return state, 0


@dataclass
class _Loop[Params]:
    objective: Objective[Params, Any]
    plan: Plan
    run: Run
    feed: Feed
    monitor: Monitor[Params]
    finish: Callable[[Params], Params]
    earlier_steps: int
    length: int = 8  # of the next chunk
    started: float = field(default_factory=time.perf_counter)

    @property
    def n_steps(self) -> int:
        return self.plan.n_epochs * self.feed.n_steps

    def result(self, state: State[Params, Any]) -> Params:
        return self.finish(self.feed.replicas.local(state.result))

    def start(self, state: State[Params, Any]) -> tuple[int, State[Params, Any]]:
        """The first step and the state on the devices, from the checkpoint if it has them."""
        saved = self.run.checkpoint and self.run.checkpoint.content["phases"].get(self.run.key)
        # Each leaf is a copy, because the compiled code updates them in place.
        leaves = host_leaves(saved["state"]) if saved else cluster.broadcast(host_leaves(state))
        state = self.feed.replicas.copied(with_leaves(state, leaves))
        if saved:
            self.monitor.curve = Curve(**saved["curve"])
            return saved["step"], state
        self.monitor.begin(self.result(state))
        return 0, state

    def run_from(self, step: int, state: State[Params, Any]) -> State[Params, Any]:
        plan, feed, total, checkpoint = self.plan, self.feed, self.n_steps, self.run.checkpoint
        fixed = self.objective, plan.update_rule, plan.averaging, new_key(self.run.rng("steps"))
        compiled_chunk = run_chunk_alone if shares_cores() else run_chunk
        with self.run.progress(total, step) as show:
            while step < total:
                stop_if_cancelled()
                count = min(self.length, feed.room(step), total - step)
                rates = plan.rates(step + np.arange(feed.capacity), total)
                first = np.int32(self.earlier_steps + step)
                chunk = Chunk(feed.batches(step, count), rates, first, np.int32(count))
                self._wait_and_adapt(state)
                with compiled.bounded():
                    state = compiled_chunk(state, chunk, *fixed, feed.replicas.whole)
                epoch, rest = divmod(step := step + count, feed.n_steps)
                due = not rest and (epoch % plan.measure_every == 0 or step == total)
                if due and self.monitor.observe(epoch, self.result(state)):
                    step = total
                if checkpoint and (step == total or checkpoint.is_due()):
                    saved = {"state": host_leaves(state), "curve": self.monitor.curve.snapshot()}
                    checkpoint.save(self.run.key, saved | {"step": step})
                show(step, self.monitor.curve.remark())
        return state

    def _wait_and_adapt(self, state: State[Params, Any]) -> None:
        """Wait for the last chunk, and let its time set the length of those to come."""
        jax.block_until_ready(state)
        elapsed, self.started = time.perf_counter() - self.started, time.perf_counter()
        if cluster.is_joined():
            self.length = _CLUSTER_STEPS
        elif elapsed > 2 * CHUNK_SECONDS:
            self.length = max(self.length // 2, 1)
        elif elapsed < CHUNK_SECONDS / 2:
            self.length = min(self.length * 2, self.feed.capacity)
