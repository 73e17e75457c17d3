import numpy as np
import pytest
from numpy.testing import assert_allclose

from deepbelief.data.descriptors import DESCRIPTOR_SIZE, dense_descriptors


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


@pytest.mark.parametrize("shape", [(16, 16), (28, 28), (32, 32, 3), (40, 17, 4), (20, 3000, 1)])
def test_any_image_gives_a_useful_number_of_patches(shape):
    descriptors, positions = dense_descriptors(noise(*shape))
    assert 25 <= len(descriptors) <= 1000
    assert (descriptors.shape[1], descriptors.dtype) == (DESCRIPTOR_SIZE, np.float32)
    assert positions.shape == (len(descriptors), 2)
    assert ((positions >= 0) & (positions < 1)).all()
    assert_allclose(np.linalg.norm(descriptors, axis=1), 1, atol=1e-5)


def test_dtype_range_and_channels_make_no_difference():
    grey = noise(28, 28)
    opaque = np.dstack([grey] * 3 + [np.full_like(grey, 255)])
    for image in (grey / 255, grey.astype(int) * 9 - 50, opaque[..., :3], opaque, opaque * 1.0):
        assert_allclose(dense_descriptors(image)[0], dense_descriptors(grey)[0], atol=1e-4)


def test_positions_say_where_the_detail_is():
    image = np.zeros((64, 128))
    image[22:26, 94:98] = 1
    descriptors, positions = dense_descriptors(image, step=2)
    assert_allclose(positions[descriptors.any(axis=1)].mean(axis=0), [0.375, 0.75], atol=0.01)


def test_each_direction_of_gradient_has_its_own_bin():
    ramp = np.tile(np.arange(32.0), (32, 1))
    histograms = [dense_descriptors(np.rot90(ramp, turns))[0] for turns in range(4)]
    assert {h.reshape(-1, 8).sum(axis=0).argmax() for h in histograms} == {0, 2, 4, 6}


@pytest.mark.parametrize("image", [noise(8, 8), noise(784), np.full((16, 16), np.nan)])
def test_what_is_no_image_is_refused(image):
    with pytest.raises(ValueError, match="An image has"):
        dense_descriptors(image)
