import numpy as np

from deepbelief.data.shapeset import CLASSES, make_shapeset


def test_the_seed_decides_the_images():
    images, _ = make_shapeset(5, 0)
    assert (images.shape, images.dtype) == ((5, 32, 32), np.uint8)
    assert (images == make_shapeset(5, 0)[0]).all()
    assert (images != make_shapeset(5, 1)[0]).any()


def test_one_or_two_shapes_are_equally_likely():
    _, labels = make_shapeset(3000, 0)
    expected = 3000 * np.array([1 / 6] * 3 + [1 / 12] * 6)
    assert (np.abs(np.bincount(labels) - expected) < 4 * np.sqrt(expected)).all()


def test_every_shape_is_visible_and_inside():
    for image, label in zip(*make_shapeset(500, 0), strict=True):
        levels, areas = np.unique(image, return_counts=True)
        assert len(levels) == 2 + CLASSES[label].count("+")
        assert areas.min() >= 15
        assert len({*image[0], *image[-1], *image[:, 0], *image[:, -1]}) == 1


def test_labels_name_the_shapes():
    # Area over the root determinant of the covariance is the same for all affine images.
    exact = [6 * np.sqrt(3), 12, 4 * np.pi]
    images, labels = make_shapeset(600, 0)
    for label in range(3):
        shapes = [np.argwhere(image != image[0, 0]) for image in images[labels == label]]
        ratios = [len(p) / np.sqrt(np.linalg.det(np.cov(p.T, bias=True))) for p in shapes]
        assert abs(np.mean(ratios) - exact[label]) < 0.2
