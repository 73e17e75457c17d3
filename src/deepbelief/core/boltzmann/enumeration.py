"""Exact answers for an RBM that has a layer with few enough states to sum over."""

import jax
import numpy as np
from jax import Array
from scipy.special import softmax

from deepbelief.core.boltzmann.rbm import Machine
from deepbelief.core.randomness import new_key
from deepbelief.core.records import Key, PerRow, Visible
from deepbelief.core.units import Units


def _smaller_side(machine: Machine) -> Units:
    return min(machine.hidden, machine.visible, key=Units.n_configurations)


def is_enumerable(machine: Machine) -> bool:
    """Whether summing over the smaller layer takes no more than a few seconds."""
    count = _smaller_side(machine).n_configurations()
    return count <= 2**22 and count * (machine.visible.width + machine.hidden.width) <= 2**30


def _configurations(machine: Machine, index: Array) -> Array:
    return _smaller_side(machine).configuration(index).astype(machine.layer.hidden_bias.dtype)


@jax.jit
def _log_weights(machine: Machine, index: Array) -> PerRow:
    hidden = _smaller_side(machine) is machine.hidden
    energy = machine.hidden_free_energy if hidden else machine.free_energy
    return -energy(_configurations(machine, index))


def enumerated_log_weights(machine: Machine) -> np.ndarray:
    """−free energy of every state of the smaller layer."""
    count = int(_smaller_side(machine).n_configurations())
    block = np.arange(min(count, 4096), dtype=np.int32)
    parts = [np.asarray(_log_weights(machine, block + i)) for i in range(0, count, len(block))]
    return np.concatenate(parts)[:count].astype(np.float64)


@jax.jit
def _visible_of(machine: Machine, index: Array, key: Key) -> Visible:
    states = _configurations(machine, index)
    hidden = _smaller_side(machine) is machine.hidden
    return machine.sample_visible(key, states) if hidden else states


def samples(machine: Machine, rng: np.random.Generator, n_rounds: int, size: int) -> list[Visible]:
    """Independent visible states, ``size`` at a time."""
    probability = softmax(enumerated_log_weights(machine))
    indices = rng.choice(len(probability), (n_rounds, size), p=probability).astype(np.int32)
    return [_visible_of(machine, index, new_key(rng)) for index in indices]
