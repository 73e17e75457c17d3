"""Images as bags of visual words."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from deepbelief.core.randomness import Seed
from deepbelief.data.descriptors import dense_descriptors
from deepbelief.estimators import parameters as p
from deepbelief.estimators.base import Model, Overview, checked_generator
from deepbelief.estimators.parameters import estimator, parameter
from deepbelief.messages import InputError

_MOST_DESCRIPTORS = 100_000
_MOST_IMAGES = 5000


def are_images(X: Any) -> bool:
    """Whether ``X`` is a stack of images, or a sequence of images of different sizes."""
    listed = isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim > 0)
    return listed and len(X) > 0 and np.ndim(X[0]) in (2, 3)


@estimator(tag="visual-words")
class VisualWords(TransformerMixin, Model):
    """Counts of quantised local descriptors in each cell of a grid over the image.

    Descriptors are dense histograms of gradient directions, in the manner of SIFT, and words are
    their k-means clusters. It needs the ``images`` extra.

    {parameters}

    Attributes
    ----------
    centers_ : array of shape (n_words, 128)

    Examples
    --------
    >>> images = np.random.default_rng(0).random((3, 32, 32))
    >>> VisualWords(5, random_state=0).fit_transform(images).shape
    (3, 20)
    """

    n_words: int = parameter(200, p.whole(2), "The number of clusters.")
    _: KW_ONLY
    grid: int | tuple[int, int] = parameter(
        2,
        p.whole(1) | p.list_of(p.whole(1), "a pair of whole numbers", 2),
        "Rows and columns of cells. Word w in cell c is column ``c * n_words + w``.",
    )
    step: int | None = parameter(None, p.whole(1), "Pixels between descriptors; None follows size.")
    random_state: Seed = parameter(None, p.SEED, "The same whole number gives the same words.")

    _state = "centers_"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def overview(self) -> Overview:
        return Overview(self.centers_)

    def _require_images(self, X: Any) -> None:
        if not are_images(X):
            raise InputError(
                "VisualWords takes images: an array of shape (n, height, width[, channels]), or a "
                "list of images."
            )

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster a sample of the descriptors of an array of images, or a list of any sizes."""
        from sklearn.cluster import MiniBatchKMeans  # Slow to import, and only fitting needs it.

        with self._fitting():
            self._require_images(X)
            rng = checked_generator(self.random_state)
            picked = rng.permutation(len(X))[:_MOST_IMAGES]
            each = -(-_MOST_DESCRIPTORS // len(picked))
            every = (dense_descriptors(X[index], self.step)[0] for index in picked)
            sample = np.concatenate([rng.permutation(part)[:each].copy() for part in every])
            if len(sample) < self.n_words:
                raise InputError(f"The images give only {len(sample)} descriptors; lower n_words.")
            seed = int(rng.integers(2**31))
            kmeans = MiniBatchKMeans(self.n_words, batch_size=4096, random_state=seed)
            self.centers_ = kmeans.fit(sample).cluster_centers_
            self._keep_settings({})
        return self

    def transform(self, X: Any) -> sparse.csr_array:
        """Count the words of each image, in a sparse array of shape (n, cells × n_words)."""
        check_is_fitted(self)
        self._require_images(X)
        grid, count = np.broadcast_to(self.grid, 2), len(self.centers_)
        half_norms, columns = (self.centers_**2).sum(1) / 2, []
        for image in X:
            descriptors, positions = dense_descriptors(image, self.step)
            word = (descriptors @ self.centers_.T - half_norms).argmax(1)
            row, column = (positions * grid).astype(int).T
            columns.append((row * grid[1] + column) * count + word)
        rows = np.repeat(np.arange(len(X)), list(map(len, columns)))
        entries = (np.ones(len(rows), np.float32), (rows, np.concatenate(columns)))
        return sparse.csr_array(entries, shape=(len(X), grid.prod() * count))
