"""The one training loop: shuffled minibatches, run on the device in short chunks.

The host gathers the next chunk's rows while the device runs this one. So the data may be sparse,
memory-mapped or computed on demand, and compiled code does not depend on the number of rows.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from deepbelief.core.objective import Objective
from deepbelief.core.randomness import new_key
from deepbelief.core.records import Tree, aligned_copy
from deepbelief.rows.views import Examples, spread
from deepbelief.runtime import cluster, compiled
from deepbelief.runtime.devices import find_device
from deepbelief.runtime.replicas import Replicas
from deepbelief.training.feed import Feed
from deepbelief.training.monitor import Monitor, measurer
from deepbelief.training.run import Run
from deepbelief.training.update import Chunk, Penalties, Plan, initial_state, run_chunk

CHUNK_SECONDS = 0.1
"""About how long a chunk runs, and so how long Ctrl-C may have to wait."""

_CLUSTER_STEPS = 32
"""Machines must run the same chunks, so theirs cannot follow the clock."""

PROBE_ROWS = 256
"""The training curve is measured on a fixed sample of this many rows."""


class Trained(NamedTuple):
    """The outcome of a phase."""

    params: Tree
    validation_loss: float  # of ``params``, with early stopping; else infinite
    continuation: dict[str, Any]  # hand it back to ``train`` to go on with more rows


def _host(tree: Tree) -> list[np.ndarray]:
    return [aligned_copy(leaf) for leaf in jax.tree.leaves(tree)]


def _like(template: Tree, leaves: list[np.ndarray]) -> Tree:
    return jax.tree.unflatten(jax.tree.structure(template), leaves)


def _shapes(leaves: list[Any]) -> list[tuple[int, ...]]:
    return [leaf.shape for leaf in leaves]


def train(
    objective: Objective,
    params: Tree,
    examples: Examples | Callable[[np.random.Generator], Examples],
    plan: Plan,
    run: Run,
    *,
    validation: Examples | Callable[[Tree], dict[str, float]] | None = None,
    probe: Examples | None = None,
    carry: Tree = None,
    finish: Callable[[Tree], Tree] = lambda params: params,
    continuation: dict[str, Any] | None = None,
) -> Trained:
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
        From an earlier call, whose optimiser, average and carry go on if they still fit.
    """
    draw = examples if callable(examples) else lambda _: examples
    name, replicas = run.name or "training", Replicas.find(run.device, run.n_devices)
    with jax.default_device(find_device(run.device)), jax.enable_x64(False):
        with compiled.bounded():
            state, earlier_steps = initial_state(params, carry, plan), 0
        if continuation and _shapes(continuation["state"]) == _shapes(jax.tree.leaves(state)):
            state, earlier_steps = _like(state, continuation["state"]), continuation["step"]

        def feed(epoch: int) -> Feed:
            rng = run.rng("epoch", earlier_steps + epoch)
            return Feed(draw(rng), plan.batch_size, replicas, rng)

        current = feed(0)
        per_epoch = current.n_steps
        total = plan.n_epochs * per_epoch
        probe = probe or current.examples
        measure = measurer(objective, probe.select(spread(len(probe), PROBE_ROWS)))
        validate = (
            measurer(objective, validation) if isinstance(validation, Examples) else validation
        )

        def observe(epoch: int, figures: dict[str, float] | None = None) -> bool:
            result = finish(replicas.local(state.result))
            entry: dict[str, Any] = {"phase": name, "epoch": epoch, **(figures or measure(result))}
            # Training may pass through bad states, but must not end worse than knowing nothing.
            slack = 0.25 if epoch == plan.n_epochs else objective.tolerated_rise
            monitor.check(entry["loss"], result, plan, name, slack)
            if validate is not None:
                entry |= {f"validation_{key}": value for key, value in validate(result).items()}
            return monitor.observe(cluster.agreed(entry), result, plan)

        def save() -> None:
            if run.checkpoint is not None:
                snapshot = {"step": step, "state": _host(state), "monitor": dict(vars(monitor))}
                snapshot["monitor"]["history"] = list(monitor.history)
                run.checkpoint.save(name, snapshot)

        snapshot = run.checkpoint and run.checkpoint.content["phases"].get(name)
        if snapshot:
            step, monitor = snapshot["step"], Monitor(**snapshot["monitor"])
            state = replicas.copied(_like(state, _host(snapshot["state"])))
            current = feed(step // per_epoch)
        else:
            # Each leaf is a copy, because the compiled code updates them in place.
            step, state = 0, replicas.copied(_like(state, cluster.agreed(_host(state))))
            start = finish(replicas.local(state.result))
            nothing = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), start)
            figures = measure(start)
            monitor = Monitor(max(figures["loss"], measure(nothing)["loss"]))
            observe(0, figures)

        key = new_key(run.rng("steps"))
        penalties = Penalties(*map(float, (plan.l1, plan.l2, plan.weight_decay, plan.averaging)))
        length, started = 8, time.perf_counter()
        with run.progress(total, step) as show:
            while step < total:
                if run.cancelled.is_set():
                    raise KeyboardInterrupt
                n_steps = min(length, current.capacity, per_epoch - step % per_epoch)
                chunk = Chunk(
                    current.batches(step % per_epoch, n_steps),
                    plan.rates(step + np.arange(current.capacity), total),
                    np.int32(earlier_steps + step),
                    np.int32(n_steps),
                )
                jax.block_until_ready(state)
                elapsed, started = time.perf_counter() - started, time.perf_counter()
                if cluster.is_joined():
                    length = _CLUSTER_STEPS
                elif elapsed > 2 * CHUNK_SECONDS:
                    length = max(length // 2, 1)
                elif elapsed < CHUNK_SECONDS / 2:
                    length = min(length * 2, current.capacity)
                with compiled.bounded():
                    state = run_chunk(
                        state, chunk, objective, penalties, key, plan.optimizer, replicas.whole
                    )
                step += n_steps

                if step % per_epoch == 0:
                    epoch = step // per_epoch
                    due = epoch % plan.measure_every == 0 or step == total
                    if due and observe(epoch):
                        step = total
                    if step < total:
                        current = feed(epoch)
                if run.checkpoint is not None and (step == total or run.checkpoint.is_due()):
                    save()
                show(step, _remark(monitor.history[-1]))

        result = finish(replicas.local(state.result))
        final = _like(result, monitor.best or _host(result))
    run.history.extend(
        {**row, "kept": row["epoch"] == monitor.best_epoch} for row in monitor.history
    )
    leaves = jax.device_get(jax.tree.leaves(replicas.local(state)))
    return Trained(final, monitor.best_loss, {"state": leaves, "step": earlier_steps + step})


def _remark(entry: dict[str, Any]) -> str:
    for key in ("validation_error", "validation_loss", "loss"):
        if key in entry:
            value = f"{entry[key]:.2%}" if "error" in key else f"{entry[key]:.4g}"
            return f"epoch {entry['epoch']}, {key.replace('_', ' ')} {value}"
    return ""
