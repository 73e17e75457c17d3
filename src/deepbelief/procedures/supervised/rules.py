"""Small trees whose leaves become inputs, because a network is slow to find sharp thresholds."""

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from deepbelief.core.feedforward.derived import Rules

N_TREES, N_LEAVES = 20, 10
_STEP = 0.15  # Each tree fits what is left after this share of each earlier one.
_ROW_SHARE, _INPUT_SHARE, _MOST_INPUTS = 0.7, 1 / 3, 40


def grow(
    x: np.ndarray, inputs: np.ndarray, y: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> Rules:
    """Rules on some ``inputs`` of the rows. A tree with fewer leaves is filled with empty ones."""
    rules = Rules(
        np.zeros((N_TREES, N_LEAVES - 1), np.int32),
        np.zeros((N_TREES, N_LEAVES - 1), np.float32),
        np.zeros((N_TREES, N_LEAVES - 1, N_LEAVES), np.float32),
        np.ones((N_TREES, N_LEAVES), np.float32),
    )
    x, left = np.ascontiguousarray(x[:, inputs], np.float32), y.astype(float)
    count = int(min(max(_INPUT_SHARE * len(inputs), len(inputs) ** 0.5 + 0.5), _MOST_INPUTS))
    for index in range(N_TREES if len(inputs) else 0):
        drawn = weights * (rng.permutation(len(x)) < _ROW_SHARE * len(x))
        model = DecisionTreeRegressor(
            max_leaf_nodes=N_LEAVES,
            max_features=count,
            min_samples_leaf=5,
            random_state=rng.integers(2**31),
        )
        with config_context(skip_parameter_validation=True):
            tree = model.fit(x, left, drawn, check_input=False).tree_
        left -= _STEP * tree.predict(x).reshape(left.shape)
        splits = np.flatnonzero(tree.children_left >= 0)
        paths = np.zeros((tree.node_count, N_LEAVES - 1))
        for place, node in enumerate(splits):  # A node's number is above its parent's.
            children = [tree.children_left[node], tree.children_right[node]]
            paths[children] = paths[node]
            paths[children, place] = -1, 1
        paths = np.delete(paths, splits, axis=0)
        rules.inputs[index, : len(splits)] = inputs[tree.feature[splits]]
        rules.thresholds[index, : len(splits)] = tree.threshold[splits]
        rules.paths[index, :, : len(paths)] = paths.T
        rules.depths[index, : len(paths)] = (paths > 0).sum(1)
    return rules
