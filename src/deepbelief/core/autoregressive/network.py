"""The network behind NADE and MADE: each column's distribution given the columns before it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random
from jaxtyping import Float, Int

from deepbelief.core.autoregressive import gaussian
from deepbelief.core.autoregressive.gaussian import Normal
from deepbelief.core.autoregressive.heads import Head
from deepbelief.core.connections import ACTIVATIONS, Affine, Dense
from deepbelief.core.records import (
    Hidden,
    Key,
    PerRow,
    Scalar,
    Tensor,
    Visible,
    record,
    static,
    wide_jit,
)
from deepbelief.core.units import Units

WALKED_ROWS = 64
"""Rows that are walked together; their hidden state should stay in the processor's cache."""

_INPUT_LIMIT = 10.0
"""Real inputs are cut off here, so that one wild cell cannot make its neighbours look likely."""


class Weights(NamedTuple):
    """The parameters of one network."""

    inputs: Float[Tensor, "visible hidden"]
    hidden_bias: Float[Tensor, " hidden"]
    outputs: Float[Tensor, "outputs hidden"]
    output_bias: Float[Tensor, " outputs"]
    presence: Float[Tensor, "columns hidden"] | None = None  # what knowing a column adds
    deep: tuple[Affine, ...] = ()
    direct: Float[Tensor, "outputs visible"] | None = None


class Span(NamedTuple):
    """Where a block's columns, units and outputs are."""

    head: Head
    columns: slice
    units: slice
    outputs: slice


@dataclass(frozen=True)
class Shape:
    """The structure of a network."""

    units: Units
    n_mixture: int
    activation: str

    def spans(self) -> Iterator[Span]:
        column = output = 0
        for block, units in self.units.spans():
            head = Head(block, self.n_mixture)
            end = output + block.count * head.size
            yield Span(head, slice(column, column + block.count), units, slice(output, end))
            column, output = column + block.count, end

    def column_of_output(self) -> np.ndarray:
        sizes = [span.head.size for span in self.spans() for _ in range(span.head.block.count)]
        return np.repeat(np.arange(self.units.n_columns), sizes)


def _as_input(x: Tensor) -> Array:
    return jnp.where(jnp.isnan(x), 0, jnp.clip(x, -_INPUT_LIMIT, _INPUT_LIMIT))


@record
class Network:
    """One network with one ordering of the columns."""

    weights: Weights
    order: Int[Tensor, " columns"] | None
    normal: Normal | None  # over the real columns
    shape: Shape = static()

    def _hidden(self, total: Hidden) -> Array:
        activation = ACTIVATIONS[self.shape.activation]
        h = activation(total)
        for layer in self.weights.deep:
            h += activation(layer(h))
        return h

    def _conditionals(self, known: Visible) -> Iterator[tuple[Span, Tensor, Scalar, Scalar]]:
        """For each block: its outputs, centres and scales given the cells that are not NaN."""
        weights, x = self.weights, _as_input(known)
        total = x @ weights.inputs + weights.hidden_bias
        if weights.presence is not None:
            total += ~jnp.isnan(known[:, self.shape.units.first_units()]) @ weights.presence
        outputs = Dense(weights.outputs).up(self._hidden(total)) + weights.output_bias
        if weights.direct is not None:
            outputs += Dense(weights.direct).up(x)
        for span in self.shape.spans():
            frame: tuple[Scalar, Scalar] = (0.0, 1.0)
            if span.head.is_real and self.normal is not None:
                condition = jax.vmap(partial(gaussian.condition_on_row, self.normal))
                given = condition(known[:, span.units])
                frame = given.mean[..., None], jax.vmap(lambda n: n.deviation)(given)[..., None]
            yield span, outputs[:, span.outputs].reshape(len(x), -1, span.head.size), *frame

    def column_log_probabilities(self, known: Visible, x: Visible) -> Float[Array, "rows columns"]:
        """In one pass, each column's log p(x | known)."""
        parts = []
        for span, outputs, centre, scale in self._conditionals(known):
            values = jnp.nan_to_num(x[:, span.units]).reshape(*outputs.shape[:2], -1)
            parts.append(span.head.log_probability(outputs, values, centre, scale))
        return jnp.concatenate(parts, axis=1)

    def column_means(self, known: Visible) -> Visible:
        """In one pass, each unit's mean given the known cells."""
        parts = [span.head.mean(o, c, s) for span, o, c, s in self._conditionals(known)]
        return jnp.concatenate([part.reshape(len(known), -1) for part in parts], axis=1)

    def walk(self, row: Visible, key: Key | None = None) -> Walk:
        """Visit one row's columns in order, at a cost of O(H) each for one hidden layer.

        With a key, a missing cell is drawn from its conditional; without, it is passed over.
        """
        weights, spans = self.weights, list(self.shape.spans())
        block_of = np.repeat(np.arange(len(spans)), [s.head.block.count for s in spans])

        def visit(span: Span, state: Walk, column: Array) -> Walk:
            head, local = span.head, column - span.columns.start
            unit = span.units.start + local * head.block.states
            of_units = partial(
                lax.dynamic_slice_in_dim, start_index=unit, slice_size=head.block.states
            )
            of_outputs = partial(
                lax.dynamic_slice_in_dim,
                start_index=span.outputs.start + local * head.size,
                slice_size=head.size,
            )
            outputs = of_outputs(weights.outputs) @ self._hidden(state.total)
            outputs += of_outputs(weights.output_bias)
            if weights.direct is not None:
                outputs += of_outputs(weights.direct) @ _as_input(state.values)
            normal = state.normal
            frame: tuple[Scalar, Scalar] = (0.0, 1.0)
            if head.is_real and normal is not None:
                frame = (normal.mean[local], normal.deviation[local])
            x = of_units(row)
            seen = ~jnp.isnan(x[0])
            gain = jnp.where(seen, head.log_probability(outputs, jnp.nan_to_num(x), *frame), 0)
            if key is not None:
                x = jnp.where(seen, x, head.sample(random.fold_in(key, column), outputs, *frame))
            total = state.total + (_as_input(x)[:, None] * of_units(weights.inputs)).sum(0)
            if weights.presence is not None:
                total += ~jnp.isnan(x[0]) * weights.presence[column]
            if head.is_real and normal is not None:
                normal = gaussian.condition(normal, local, x[0])
            values = lax.dynamic_update_slice_in_dim(state.values, x, unit, 0)
            return Walk(state.log_probability + gain, values, total, normal)

        def step(state: Walk, column: Array) -> tuple[Walk, None]:
            branches = [partial(visit, span) for span in spans]
            return lax.switch(jnp.asarray(block_of)[column], branches, state, column), None

        start = Walk(
            jnp.zeros((), row.dtype), jnp.zeros_like(row), weights.hidden_bias, self.normal
        )
        return lax.scan(step, start, jnp.asarray(self.order))[0]


class Walk(NamedTuple):
    """The state after some of a row's columns."""

    log_probability: Array  # of the observed cells among them
    values: Array
    total: Hidden  # the first hidden layer's input
    normal: Normal | None


@wide_jit
def log_probability(network: Network, rows: Visible) -> PerRow:
    """Exact for complete rows; for an order-agnostic network also with the missing columns last."""
    return jax.vmap(network.walk)(rows).log_probability


@jax.jit
def masked_log_probability(network: Network, rows: Visible) -> PerRow:
    """The same in one pass, for a network whose masks keep each column from the later ones."""
    return network.column_log_probabilities(rows, rows).sum(1)


column_means = jax.jit(Network.column_means)


@partial(jax.jit, static_argnames="n_samples")
def sample(network: Network, key: Key, n_samples: int) -> Visible:
    empty = jnp.full(network.shape.units.width, jnp.nan, network.weights.inputs.dtype)
    return jax.vmap(partial(network.walk, empty))(random.split(key, n_samples)).values


@partial(wide_jit, static_argnames="n_draws")
def weighted_draws(
    model: tuple[Network, Key], rows: Visible, n_draws: int = 128
) -> tuple[PerRow, Visible]:
    """Estimates of the observed cells' log-probability and of every unit's mean given them.

    Missing cells are drawn in order, and each draw is weighted by the probability that it gives
    the observed ones. All rows share the random numbers.
    """
    network, key = model

    def of_row(row: Visible) -> tuple[Array, Array]:
        draws = jax.vmap(partial(network.walk, row))(random.split(key, n_draws))
        total = jax.nn.logsumexp(draws.log_probability) - np.log(n_draws).item()
        return total, jax.nn.softmax(draws.log_probability) @ draws.values

    return lax.map(of_row, rows)
