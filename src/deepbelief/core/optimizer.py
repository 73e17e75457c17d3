"""The update rule: from a gradient to new parameters, with penalties on the weights."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from deepbelief.core.records import Scalar, record, static
from deepbelief.messages import InputError

_DIRECTIONS = {"sgd": optax.identity(), "adam": optax.scale_by_adam()}


class State[Params, Carry](NamedTuple):
    """Everything that changes from step to step."""

    params: Params
    moments: optax.OptState
    average: Params | None  # the running mean of ``params``, with Polyak averaging
    carry: Carry  # the objective's own, such as Markov chains

    @property
    def result(self) -> Params:
        return self.params if self.average is None else self.average


@record
class Optimizer:
    """SGD, Adam or an optax transformation. Its numbers are traced, so a search compiles once."""

    rate: Scalar
    l1: float
    l2: float
    weight_decay: float  # shrinks the weights by rate × decay a step
    method: str | optax.GradientTransformation = static()

    def first_moments(self, params: Any) -> optax.OptState:
        if not isinstance(self.method, str):
            return jax.jit(self.method.init)(params)
        shapes = jax.eval_shape(_DIRECTIONS[self.method].init, params)  # Zeros need no compiling.
        return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)

    def update[Params, Carry](
        self, state: State[Params, Carry], gradient: Params, is_weight: Params, share: Array,
        loss: Callable[[], Array],
    ) -> State[Params, Carry]:  # fmt: skip
        """One step. ``share`` is the batch's part of a full one, and so of the penalties."""
        params, l1, l2 = state.params, self.l1, self.l2

        def on_weights(change: Callable[[Array, Array], Array], tree: Params) -> Params:
            return jax.tree.map(lambda x, w, m: change(x, w) if m else x, tree, params, is_weight)

        # Plain SGD takes L1 as a proximal step, which gives true zeros. An optimiser that rescales
        # gradients must rescale the penalty's too, or it would minimise something else.
        proximal = self.method == "sgd"
        gradient = on_weights(
            lambda g, w: g + share * (l2 * w if proximal else l2 * w + l1 * jnp.sign(w)), gradient
        )
        if isinstance(self.method, str):
            step, moments = _DIRECTIONS[self.method].update(gradient, state.moments, params)
            step = on_weights(lambda s, w: s + self.weight_decay * w, step)
            step = jax.tree.map(lambda s: -self.rate * s, step)
        else:  # Unless the optimiser looks at the loss, the compiler drops it.
            step, moments = _users_step(self.method, gradient, state, loss() / share)
        new = optax.apply_updates(params, step)
        if proximal:
            reach = self.rate * share * l1
            new = on_weights(lambda w, _: w - jnp.clip(w, -reach, reach), new)
        return state._replace(params=new, moments=moments)


def _users_step[Params](
    method: optax.GradientTransformation, gradient: Params, state: State, loss: Array
) -> tuple[Params, optax.OptState]:
    update = optax.with_extra_args_support(method).update
    try:
        return update(gradient, state.moments, state.params, value=loss)
    except TypeError as error:
        if "keyword-only argument" not in str(error):
            raise
        raise InputError(
            f"The optimizer needs more than each batch's gradient and loss ({error}); use one "
            "without a line search."
        ) from None
