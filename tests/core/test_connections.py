"""Nothing assumes a matrix: a connection with tied weights equals the matrix that it stands for."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from exact import dense

from deepbelief.core.boltzmann import annealing, stack
from deepbelief.core.boltzmann.autoencoder import Denoising
from deepbelief.core.boltzmann.contrastive import Carry, Contrastive
from deepbelief.core.boltzmann.rbm import Layer, Machine
from deepbelief.core.boltzmann.samplers import (
    ContrastiveDivergence,
    ParallelTempering,
    PersistentChains,
)
from deepbelief.core.connections import Affine, Connection, Dense
from deepbelief.core.feedforward.network import Architecture
from deepbelief.core.feedforward.tuning import FineTuning
from deepbelief.core.mixture import Components, Mixture
from deepbelief.core.optimizer import Optimizer, State
from deepbelief.core.randomness import new_key
from deepbelief.core.records import record
from deepbelief.core.units import Units

WIDTH, TAPS = 6, 3
SHIFTS = np.array([np.roll(np.eye(WIDTH, dtype="f"), tap, axis=1) for tap in range(TAPS)])


@record
class Circular(Connection):
    """A circular convolution, whose weights have one axis."""

    weights: jax.Array

    def up(self, v):
        return sum(self.weights[tap] * jnp.roll(v, -tap, -1) for tap in range(TAPS))

    def down(self, h):
        return sum(self.weights[tap] * jnp.roll(h, tap, -1) for tap in range(TAPS))

    def statistics(self, v, h):
        return Circular(jnp.stack([(h * jnp.roll(v, -tap, -1)).sum() for tap in range(TAPS)]))

    scaled = capped = None


rng = np.random.default_rng(0)
KERNEL, *BIASES = rng.standard_normal(TAPS, "f"), *rng.standard_normal((2, WIDTH), "f")
ZEROS, UNITS = np.zeros(WIDTH, "f"), Units.of("bernoulli", WIDTH)
PAIR = [
    Machine(Layer(connection, *BIASES, ZEROS), ZEROS, UNITS, UNITS)
    for connection in (Circular(KERNEL), Dense(np.tensordot(KERNEL, SHIFTS, 1)))
]
X = rng.integers(2, size=(8, WIDTH)).astype("f")
BATCH = {"x": X, "y": np.arange(8) % 2, "weight": np.full(8, 1 / 8, "f")}


def assert_tied(gradient_of):
    """A tied weight's gradient is the sum of those of its copies."""
    tied, free = (jax.jit(gradient_of)(machine).connection.weights for machine in PAIR)
    np.testing.assert_allclose(tied, np.tensordot(SHIFTS, free, 2), atol=1e-5)
    assert np.abs(tied).max() > 1e-3


@pytest.mark.parametrize(
    "sampler", [ContrastiveDivergence(2), PersistentChains(2), ParallelTempering(1, 3)], ids=repr
)
def test_every_sampler_with_centring(sampler):
    objective = Contrastive(ZEROS, ZEROS + 0.4, 5.0, None, 0.0, UNITS, UNITS, sampler, False)

    def gradient(machine):
        params, carry = objective.centre(machine.layer, ZEROS + 0.3), Carry(sampler.start(X), ZEROS)
        return objective.gradient(params, carry, BATCH, new_key(0))[0].layer

    assert_tied(gradient)


def test_autoencoders_joint_pretraining_and_networks():
    denoising, key = Denoising(ZEROS, 0.2, None, 0.0, UNITS, UNITS, "masking"), new_key(0)
    assert_tied(lambda machine: denoising.gradient(machine.layer, None, BATCH, key)[0])

    def joint(machine):
        objective = stack.JointPretraining(machine, (machine,), None, 0.0, 0, (), (True,))
        return objective.gradient(machine.layer, None, BATCH, key)[0]

    assert_tied(joint)
    tuning = FineTuning(Architecture("silu", ()), (1, 1), None, None, 0.0, None, True)
    top = dense(np.arange(2 * WIDTH, dtype="f").reshape(2, -1) / 9, ZEROS[:2])
    assert_tied(
        lambda m: tuning.gradient((Affine(m.layer.connection, ZEROS), top), None, BATCH, key)[0][0]
    )


def test_annealing_and_the_bound():
    estimates = [annealing.estimate(machine, None, 16, 50)[:3] for machine in PAIR]
    np.testing.assert_allclose(*estimates, atol=1e-4)
    models = [(stack.Stack((machine, machine), ()), new_key(0)) for machine in PAIR]
    np.testing.assert_allclose(*(stack.unnormalised_bound(m, X, 4) for m in models), atol=1e-4)


@pytest.mark.parametrize("shape", [(70,), (1, 70), (32, 70)])
def test_no_product_copies_the_weights(shape):
    lowered = jax.jit(Dense.up).lower(Dense(np.ones((8, 70), "f")), np.ones(shape, "f"))
    assert "transpose" not in lowered.as_text()


def decay(objective, params):
    """The change that a weight decay of a half adds to one step."""
    rule = Optimizer(1.0, 0.0, 0.0, 0.5, "sgd")
    state = State(params, rule.first_moments(params), None, None)
    step = jax.jit(lambda rule: objective.step(state, BATCH, new_key(0), rule).params)
    return jax.tree.map(np.subtract, step(rule), step(replace(rule, weight_decay=0.0)))


def test_weights_are_what_the_objective_says_whatever_their_axes():
    change = decay(Denoising(ZEROS, 0.0, None, 0.0, UNITS, UNITS, "masking"), PAIR[0].layer)
    np.testing.assert_allclose(change.connection.weights, -KERNEL / 2, atol=1e-6)
    assert not change.hidden_bias.any() and not change.visible_bias.any()

    params = Components(*(rng.standard_normal(s, "f") for s in (2, (2, WIDTH), (2, WIDTH))))
    change = decay(Mixture(ZEROS, 9.0, Units.of("gaussian", WIDTH)), params)
    np.testing.assert_allclose(change.field, -params.field / 2, atol=1e-5)
    assert not change.log_precision.any() and not change.logits.any()
