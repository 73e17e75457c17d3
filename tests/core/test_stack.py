import jax
import jax.numpy as jnp
import numpy as np
import pytest
from exact import Exact, dense, layer_of, tiny_machine
from scipy.special import expit

from deepbelief.core.boltzmann import stack
from deepbelief.core.boltzmann.autoencoder import Denoising
from deepbelief.core.boltzmann.rbm import Machine
from deepbelief.core.feedforward.network import Architecture
from deepbelief.core.feedforward.tuning import FineTuning
from deepbelief.core.randomness import new_key
from deepbelief.core.units import Units


def binary_machine(n_visible, n_hidden, seed):
    rng = np.random.default_rng(seed)
    parts = [
        rng.standard_normal(shape, "f") for shape in ((n_hidden, n_visible), n_hidden, n_visible)
    ]
    zeros = np.zeros(n_visible, "f")
    return Machine(
        layer_of(*parts, zeros),
        zeros,
        Units.of("bernoulli", n_visible),
        Units.of("bernoulli", n_hidden),
    )


def conditionals(machine):
    exact = Exact(machine)
    return exact, exact.joint / exact.p_v[:, None], (exact.joint / exact.joint.sum(0)).T


@pytest.mark.parametrize(
    ("schedule", "depth", "groups"),
    [
        ("nested", 4, "01 12 23"),
        ("non-nested", 4, "01 23"),
        ("incremental-nested", 4, "01 12 23 012 123 0123"),
        ("incremental-non-nested", 4, "01 23 012 0123"),
        ("non-nested", 5, "01 23"),
        ("incremental-non-nested", 6, "01 23 45 012 345 0123 01234 012345"),
        ("nested", 1, ""),
    ],
)
def test_schedules(schedule, depth, groups):
    assert stack.joint_groups(schedule, depth) == [tuple(map(int, g)) for g in groups.split()]


def test_joint_gradient_uses_the_lowest_machine_for_both_statistics():
    lowest, upper = binary_machine(3, 2, 0), binary_machine(2, 2, 1)
    (exact, up, down), (_, higher, lower) = conditionals(lowest), conditionals(upper)
    data = np.eye(8)[5]
    wanted = (up @ exact.h).T * (data @ up @ higher @ lower @ down - data) @ exact.v
    objective = stack.JointPretraining(lowest, (upper,), None, 0.0, 0, (), (True,))
    batch = {
        "x": np.tile(exact.v[5], (40_000, 1)).astype("f"),
        "weight": np.full(40_000, 1 / 40_000, "f"),
    }
    found = objective.gradient(lowest.layer, None, batch, new_key(0))[0]
    np.testing.assert_allclose(found.connection.weights, wanted, atol=0.012)


@pytest.mark.parametrize("visible", ["bernoulli", "mixed"])
def test_the_bound_is_the_exact_bound_and_lies_below_the_likelihood(visible):
    lowest, top = tiny_machine(visible), binary_machine(3, 2, 2)
    (exact, up, down), prior = conditionals(lowest), Exact(top)
    rows = np.argsort(-exact.p_v)[:8]
    joint = down.T[rows] * prior.p_v / np.exp(exact.v_volume[rows, None])
    wanted = (up[rows] * np.log(joint / up[rows])).sum(1)
    model = (stack.Stack((lowest, top), ()), new_key(0))
    found = stack.unnormalised_bound(model, exact.v[rows].astype("f"), n_draws=20_000) - prior.log_z
    np.testing.assert_allclose(found, wanted, atol=0.05)
    assert (found < np.log(joint.sum(1))).all()


def test_sampling_downward():
    lowest = binary_machine(3, 2, 0)
    exact, _, down = conditionals(lowest)
    samples = stack.sample_down([lowest], new_key(0), np.tile(exact.h[2], (20_000, 1)).astype("f"))
    np.testing.assert_allclose(samples.mean(0), down[2] @ exact.v, atol=0.016)


def test_autoencoder_loss_is_the_papers():
    machine = binary_machine(4, 3, 0)
    weights, hidden_bias, visible_bias, _ = jax.tree.leaves(machine.layer)
    x = np.random.default_rng(0).random((6, 4), "f")
    h = expit(x @ weights.T + hidden_bias)
    error = ((expit(h @ weights + visible_bias) - x) ** 2).sum(1).mean() / 2
    kl = (0.05 * np.log(0.05 / h.mean(0)) + 0.95 * np.log(0.95 / (1 - h.mean(0)))).sum()
    objective = Denoising(
        machine.base_field, 0.0, 0.05, 3.0, machine.visible, machine.hidden, "masking"
    )
    found = objective.training_loss(
        machine.layer, {"x": x, "weight": np.full(6, 1 / 6, "f")}, new_key(0)
    )
    assert found == pytest.approx(error + 3 * kl, rel=1e-4)


@pytest.mark.parametrize(
    ("noise", "mean", "deviation"), [("masking", 0.7, 0.21**0.5), ("gaussian", 1, 0.3)]
)
def test_corruption(noise, mean, deviation):
    units = Units.of("bernoulli", 1)
    noisy = Denoising(0.0, 0.3, None, 0.0, units, units, noise).corrupt(
        new_key(0), np.ones(40_000, "f")
    )
    np.testing.assert_allclose([noisy.mean(), noisy.std()], [mean, deviation], atol=0.01)


def test_coupled_gradient_is_p_main_plus_q_skips():
    rng = np.random.default_rng(0)
    shapes = [(4, 5), (3, 4), (2, 7), (3, 6), (2, 3)]
    layers = tuple(
        dense(rng.standard_normal(s, "f"), rng.standard_normal(s[0], "f")) for s in shapes
    )
    batch = {"x": rng.random((6, 5), "f"), "y": np.arange(6) % 2, "weight": np.full(6, 1 / 6, "f")}

    def by_hand(for_main, for_skips, rest):
        def unit(layer, *parts):
            return jax.nn.sigmoid(jnp.hstack(parts) @ layer.connection.weights.T + layer.bias)

        side = unit(for_skips, batch["x"])
        h = unit(rest[2], side, unit(rest[1], side, unit(rest[0], unit(for_main, batch["x"]))))
        logs = jax.nn.log_softmax(h @ rest[3].connection.weights.T + rest[3].bias)
        return -logs[np.arange(6), batch["y"]].mean()

    main, skips, rest = jax.grad(by_hand, (0, 1, 2))(layers[0], layers[0], layers[1:])
    architecture = Architecture("sigmoid", ((0, 2), (0, 3)))
    found = FineTuning(architecture, (0.1, 0.9), None, None, 0.0, None, True).gradient(
        layers, None, batch, new_key(0)
    )[0]
    np.testing.assert_allclose(
        found[0].connection.weights,
        0.1 * main.connection.weights + 0.9 * skips.connection.weights,
        atol=1e-7,
    )
    np.testing.assert_allclose(found[1].connection.weights, rest[0].connection.weights, atol=1e-7)
    np.testing.assert_array_equal(
        architecture.output(layers, batch["x"], (0.1, 0.9)), architecture.output(layers, batch["x"])
    )


def test_folding_batch_normalisation_keeps_the_outputs():
    rng = np.random.default_rng(0)
    hidden = dense(
        rng.standard_normal((4, 3), "f"), rng.standard_normal(4, "f"), rng.random(4, "f")
    )
    layers, x = (
        (hidden, dense(rng.standard_normal((2, 4), "f"), np.zeros(2, "f"))),
        rng.random((9, 3), "f"),
    )
    architecture = Architecture("relu", ())
    folded = architecture.run(layers, x)[1]
    np.testing.assert_allclose(
        architecture.output(folded, x[:2]), architecture.output(layers, x)[:2], atol=1e-5
    )
