import numpy as np
import pytest

import deepbelief as db

ROWS = (np.random.default_rng(0).random((60, 4)) < [0.1, 0.3, 0.6, 0.9]).astype("f")


@pytest.mark.parametrize(("accuracy", "depth"), [(0.01, 1), (0.999999, 2)])
def test_a_grown_stack_is_the_stack_of_that_depth(accuracy, depth, tmp_path):
    """Its top is trained as a generative model, whether the accuracy or the cap ends the growth."""
    shared = {"n_epochs": 2, "random_state": 0}
    grown = db.DBN("grow", grow_layer=4, grow_accuracy=accuracy, max_depth=2, **shared)
    grown.set_params(checkpoint=tmp_path / "checkpoint").fit(ROWS)
    given = db.DBN([4] * depth, **shared).fit(ROWS)
    for ours, theirs in zip(grown.layers_, given.layers_, strict=True):
        np.testing.assert_array_equal(ours.components_, theirs.components_)
