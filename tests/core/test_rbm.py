"""The RBM's mathematics against enumeration and quadrature, for every kind of unit."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from exact import CASES, Exact, assert_frequencies, layer_of, tiny_machine
from scipy import stats
from scipy.special import logsumexp

from deepbelief.core.boltzmann import annealing, enumeration, rbm
from deepbelief.core.boltzmann.contrastive import Carry, Contrastive, normalisable
from deepbelief.core.boltzmann.rbm import Machine
from deepbelief.core.boltzmann.samplers import (
    ContrastiveDivergence,
    ParallelTempering,
    PersistentChains,
)
from deepbelief.core.randomness import new_key
from deepbelief.core.records import with_leaves
from deepbelief.core.units import Units


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def exact(request):
    return Exact(tiny_machine(*request.param))


def objective_for(machine, **options):
    settings = {
        "visible_offset": None, "max_log_precision": 5.0, "sparsity_target": None,
        "sparsity_weight": 0.0, "sampler": PersistentChains(25), "missing": False,
    }  # fmt: skip
    return Contrastive(
        base_field=machine.base_field,
        visible=machine.visible,
        hidden=machine.hidden,
        **settings | options,
    )


def numerical_gradient(machine, loss):
    leaves, parts = jax.tree.leaves(machine.layer), []
    for place, values in enumerate(leaves):
        slope = np.zeros(values.shape)
        for index in np.ndindex(values.shape):
            if (
                values is machine.layer.log_precision
                and not machine.visible.mask("gaussian")[index]
            ):
                continue
            for sign in (1, -1):
                moved = [np.array(leaf, np.float64) for leaf in leaves]
                moved[place][index] += sign * 1e-4
                layer = with_leaves(machine.layer, moved)
                slope[index] += sign * loss(replace(machine, layer=layer))
        parts.append(slope / 2e-4)
    return with_leaves(machine.layer, parts)


def assert_close(found, wanted, atol):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=atol), found, wanted)


def expected_gradient(objective, machine, rows, chains=40_000):
    params = objective.centre(machine.layer, np.full(machine.hidden.width, 0.3, "f"))
    start = np.zeros((chains, machine.hidden.width), "f")
    carry = Carry(objective.sampler.start(start), start[0])
    x = np.tile(rows, (chains // len(rows), 1))
    batch = {"x": x, "weight": np.full(len(x), 1 / len(x), "f")}
    return jax.jit(Contrastive.gradient)(objective, params, carry, batch, new_key(0))[0].layer


def test_conditionals(exact):
    likely_v, likely_h = np.argsort(-exact.p_v)[:4], np.argsort(-exact.joint.sum(0))[:4]
    given_v = exact.joint[likely_v] / exact.p_v[likely_v, None]
    given_h = (exact.joint / exact.joint.sum(0))[:, likely_h].T
    found = rbm.encode(exact.machine, exact.v[likely_v].astype("f"))
    np.testing.assert_allclose(found, given_v @ exact.h, atol=1e-4)
    found = rbm.decode(exact.machine, exact.h[likely_h].astype("f"))
    np.testing.assert_allclose(found, given_h @ exact.v, atol=1e-4)


def test_free_energy(exact):
    v = exact.draw(20)
    np.testing.assert_allclose(rbm.free_energy(exact.machine, v), exact.free_energy(v), atol=1e-4)


def test_gibbs_frequencies(exact):
    start = np.zeros((20_000, exact.machine.hidden.width), "f")
    samples = annealing.run_gibbs(exact.machine, new_key(1), start, 60).visible
    exact.assert_drawn_from(samples)
    if not exact.machine.visible.unbounded().any():
        assert_frequencies(samples, exact.v, exact.p_v)


def test_one_long_chain_gets_new_noise_at_every_step():
    exact = Exact(tiny_machine())

    def step(h, key):
        chain = rbm.gibbs(exact.machine, key, h, 10)
        return chain.hidden, chain.visible

    samples = jax.lax.scan(step, np.zeros(3, "f"), jax.random.split(new_key(2), 10_000))[1]
    assert_frequencies(samples, exact.v, exact.p_v)


def test_expected_gradient_is_that_of_the_likelihood(exact):
    rows = exact.draw(8, seed=3)
    found = expected_gradient(objective_for(exact.machine), exact.machine, rows)
    wanted = numerical_gradient(exact.machine, lambda m: -Exact(m).log_likelihood(rows).mean())
    assert_close(found, wanted, atol=0.035)
    assert np.abs(wanted.connection.weights).max() > 0.08


def test_cd1_gradient_matches_one_exact_gibbs_step():
    exact = Exact(tiny_machine())
    up, down = exact.joint / exact.p_v[:, None], (exact.joint / exact.joint.sum(0)).T
    data = np.zeros(16)
    data[[1, 14]] = 0.5
    wanted = (up @ exact.h).T * (data @ up @ down - data) @ exact.v
    objective = objective_for(exact.machine, sampler=ContrastiveDivergence(1))
    found = expected_gradient(objective, exact.machine, exact.v[[1, 14]].astype("f"))
    np.testing.assert_allclose(found.connection.weights, wanted, atol=0.012)


def test_gradient_with_missing_cells_is_that_of_the_marginal_likelihood():
    machine = tiny_machine()
    rows = np.array([[1, np.nan, 0, np.nan], [np.nan, 1, 1, 0]], "f")
    found = expected_gradient(objective_for(machine, missing=True), machine, rows)
    wanted = numerical_gradient(machine, lambda m: -np.mean([Exact(m).given(r)[0] for r in rows]))
    assert_close(found, wanted, atol=0.015)


def test_centred_gradient_is_that_of_the_centred_parameters():
    machine = tiny_machine()
    rows, offset = Exact(machine).draw(8), np.array([0.2, 0.5, 0.7, 0.4], "f")
    plain = expected_gradient(objective_for(machine), machine, rows)
    centred = expected_gradient(objective_for(machine, visible_offset=offset), machine, rows)
    wanted = (
        plain.connection.weights - np.outer(plain.hidden_bias, offset) - 0.3 * plain.visible_bias
    )
    np.testing.assert_allclose(centred.connection.weights, wanted, atol=1e-3)


def test_moving_the_offsets_leaves_the_model_unchanged():
    machine = tiny_machine()
    objective = objective_for(machine, visible_offset=np.array([0.2, 0.5, 0.7, 0.4], "f"))
    params = objective.centre(machine.layer, np.full(3, 0.3, "f"))
    moved = objective.constrain(params, Carry(None, np.array([0.9, 0.1, 0.5], "f")), new_key(0))
    assert_close(objective.machine(moved).layer, machine.layer, atol=1e-5)


def two_modes(size):
    """All off or all on, with a barrier that plain Gibbs sampling does not cross."""
    weights = np.full((size, size), 32 / size, "f")
    layer = layer_of(
        weights, np.full(size, -16, "f"), np.full(size, -16 + 1 / size, "f"), np.zeros(size, "f")
    )
    return Machine(layer, np.zeros(size, "f"), *[Units.of("bernoulli", size)] * 2)


SHARE_ON = 1 / (1 + np.exp(-1))


def test_tempering_crosses_a_barrier_that_gibbs_sampling_cannot():
    machine, start = two_modes(2), np.zeros((10, 2000, 2), "f")
    assert annealing.run_gibbs(machine, new_key(0), start[0], 300).visible.mean() < 0.01

    def step(h, key):
        return ParallelTempering(1, 10).advance(machine, key, h).hidden, None

    h = jax.lax.scan(step, start, jax.random.split(new_key(0), 300))[0]
    exact = Exact(machine)
    assert h[0].mean() == pytest.approx((exact.joint.sum(0) @ exact.h).mean(), abs=0.05)


def test_samples_visit_both_modes_in_proportion():
    machine = two_modes(30)
    assert not enumeration.is_enumerable(machine)
    samples = annealing.sample(machine, np.random.default_rng(0), 2048)
    assert samples.mean() == pytest.approx(SHARE_ON, abs=0.06)


def test_enumerated_partition_function(exact):
    if enumeration.is_enumerable(exact.machine):
        found = logsumexp(enumeration.enumerated_log_weights(exact.machine))
        assert found == pytest.approx(exact.log_z, abs=1e-4)
    else:
        assert exact.machine.visible.unbounded().any() and exact.machine.hidden.unbounded().any()


def test_annealing_falls_within_its_error_bars(exact):
    result = annealing.estimate(exact.machine, None, 256, 100)
    assert 0 < result.stderr < 0.03
    assert abs(result.estimate - exact.log_z) < 4 * result.stderr
    assert result.reverse_estimate == pytest.approx(exact.log_z, abs=0.1)


def test_samples(exact):
    samples = annealing.sample(exact.machine, np.random.default_rng(0), 4096)
    exact.assert_drawn_from(samples)


def test_missing_cells(exact):
    row = exact.draw(1)
    row[:, exact.machine.visible.column_of_unit() > 0] = np.nan
    log_probability, mean = exact.given(row[0])
    found = annealing.posterior((exact.machine, new_key(0)), row)
    assert -found.free_energy[0] - exact.log_z == pytest.approx(log_probability, abs=0.08)
    missing = np.isnan(row[0])
    np.testing.assert_allclose(found.mean[0, missing], mean[missing], atol=0.08)


@pytest.mark.parametrize("field", [-40.0, -10.5, -9.5, -2.0, 0.0, 3.0])
def test_rectified_units_are_truncated_normals_far_into_the_tail(field):
    units, truth = Units.of("rectified", 5000), stats.truncnorm(-field, np.inf, loc=field)
    fields = np.full(5000, field, "f")
    assert units.mean(fields)[0] == pytest.approx(truth.mean(), rel=5e-3)
    assert stats.kstest(units.sample(new_key(0), fields), truth.cdf).pvalue > 1e-3


def test_real_units_on_both_sides_stay_normalisable():
    machine = tiny_machine("gaussian", "rectified")
    strong = replace(
        machine, layer=machine.layer._replace(connection=machine.layer.connection.scaled(10))
    )
    layer = normalisable(strong).layer
    assert np.linalg.norm(layer.connection.weights * np.exp(layer.log_precision / 2), 2) < 1
