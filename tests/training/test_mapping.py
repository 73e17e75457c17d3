import jax
import numpy as np
import pytest

from deepbelief.rows.views import Computed
from deepbelief.runtime.mapping import map_rows

ROWS = 1 + np.arange(206.0).reshape(103, 2) / 2**40  # Their differences are lost in float32.


@jax.jit
def scaled(scale, block):
    return {"each": scale * block, "first": block[:, 0]}


@pytest.mark.parametrize("size", [1, 10, 103, 200])
def test_blocks_keep_their_order_and_precision(size):
    result = map_rows(scaled, np.array([2.0, 4.0]), ROWS, "cpu", np.float64, size)
    np.testing.assert_array_equal(result["each"], ROWS * [2, 4])
    np.testing.assert_array_equal(result["first"], ROWS[:, 0])


def test_an_error_in_a_late_block_is_raised():
    def refuse_the_last(part):
        if (part == ROWS[-1]).any():
            raise ValueError("a bad row")
        return part

    with pytest.raises(ValueError, match="a bad row"):
        map_rows(scaled, np.ones(2), Computed(refuse_the_last, 2, ROWS), "cpu", size=10)
