"""Tiny asymmetric models, and their exact answers by enumeration and quadrature in NumPy."""

import itertools

import jax
import numpy as np
from scipy.special import logsumexp

from deepbelief.core.boltzmann.rbm import Layer, Machine
from deepbelief.core.connections import Affine, Dense
from deepbelief.core.units import Block, Units

VISIBLE = {
    "bernoulli": Units.of("bernoulli", 4),
    "spin": Units.of("spin", 3),
    "categorical": Units((Block("categorical", 2, 3),)),
    "gaussian": Units.of("gaussian", 2),
    "mixed": Units((Block("bernoulli", 1), Block("gaussian", 1), Block("categorical", 1, 3))),
}
CASES = [(name, "bernoulli") for name in VISIBLE] + [
    ("bernoulli", "rectified"),
    ("mixed", "rectified"),
]


def layer_of(*arrays):
    weights, *rest = (np.asarray(array, "f") for array in arrays)
    return Layer(Dense(weights), *rest)


def dense(weights, *rest):
    return Affine(Dense(weights), *rest)


def tiny_machine(visible="bernoulli", hidden="bernoulli", seed=0):
    rng = np.random.default_rng(seed)
    units, width = VISIBLE[visible], 2 if hidden == "rectified" else 3
    scale = 0.4 if hidden == "rectified" else 0.8
    layer = layer_of(
        scale * rng.standard_normal((width, units.width)),
        0.5 * rng.standard_normal(width),
        0.5 * rng.standard_normal(units.width),
        units.mask("gaussian") * rng.uniform(-0.3, 0.7, units.width),
    )
    base_field = (0.3 * rng.standard_normal(units.width)).astype("f")
    return Machine(layer, base_field, units, Units.of(hidden, width))


def states(units, nodes=60, reach=10):
    """Every state of a layer (quadrature nodes for real units), and the log of its volume."""
    columns = []
    for block in units.blocks:
        if block.kind in ("gaussian", "rectified"):
            points, volumes = np.polynomial.legendre.leggauss(
                nodes if block.kind == "gaussian" else 28
            )
            centre, half = (0, reach) if block.kind == "gaussian" else (5, 5)
            options = [
                ([centre + half * x], half * w) for x, w in zip(points, volumes, strict=True)
            ]
        else:
            values = {"bernoulli": [[0], [1]], "spin": [[-1], [1]]}.get(
                block.kind, np.eye(block.states)
            )
            options = [(value, 1.0) for value in values]
        columns += [options] * block.count
    combinations = list(itertools.product(*columns))
    values = np.array([np.concatenate([value for value, _ in c]) for c in combinations], float)
    return values, np.array([np.log([volume for _, volume in c]).sum() for c in combinations])


def energy(machine, v, h):
    """E(v, h) for every pair, as (len(v), len(h))."""
    weights, hidden_bias, visible_bias, log_precision = map(
        np.float64, jax.tree.leaves(machine.layer)
    )
    scaled = v * np.exp(log_precision)
    own = (machine.visible.mask("gaussian") * scaled * v).sum(1) / 2 - scaled @ visible_bias
    hidden = (machine.hidden.mask("rectified") * h**2).sum(1) / 2 - h @ hidden_bias
    return own[:, None] + hidden - scaled @ weights.T @ h.T


class Exact:
    def __init__(self, machine):
        self.machine = machine
        self.v, self.v_volume = states(machine.visible)
        self.h, self.h_volume = states(machine.hidden)
        logs = self.v_volume[:, None] + self.h_volume - energy(machine, self.v, self.h)
        self.log_z = logsumexp(logs)
        self.joint = np.exp(logs - self.log_z)
        self.p_v = self.joint.sum(1)

    def free_energy(self, v):
        return -logsumexp(self.h_volume - energy(self.machine, v, self.h), axis=1)

    def log_likelihood(self, v):
        return -self.free_energy(v) - self.log_z

    def draw(self, count, seed=0):
        return self.v[np.random.default_rng(seed).choice(len(self.v), count, p=self.p_v)].astype(
            "f"
        )

    def given(self, row):
        """For a row with NaN cells: the log-probability of the others, and the row's mean."""
        missing = np.isnan(row)
        parts = [
            Block(block.kind, int(missing[span].sum()) // block.states, block.states)
            for block, span in self.machine.visible.spans()
        ]
        values, volume = states(Units(tuple(parts)))
        rows = np.tile(np.float64(row), (len(values), 1))
        rows[:, missing] = values
        logs = self.log_likelihood(rows) + volume
        return logsumexp(logs), np.exp(logs - logsumexp(logs)) @ rows

    def assert_drawn_from(self, samples, n_independent=None):
        """First and second moments within 4.5 standard errors."""

        def moments(v):
            return np.hstack([v, (v[:, :, None] * v[:, None]).reshape(len(v), -1)])

        mean = self.p_v @ moments(self.v)
        error = np.sqrt(self.p_v @ (moments(self.v) - mean) ** 2 / (n_independent or len(samples)))
        np.testing.assert_array_less(
            np.abs(moments(np.float64(samples)).mean(0) - mean), 4.5 * error + 1e-6
        )


def assert_frequencies(samples, values, probabilities):
    """Each state's frequency within 4.5 standard errors."""
    found = (np.asarray(samples)[:, None] == values).all(2).mean(0)
    error = np.sqrt(probabilities * (1 - probabilities) / len(samples))
    assert found.sum() > 1 - 1e-9
    np.testing.assert_array_less(np.abs(found - probabilities), 4.5 * error + 1 / len(samples))
