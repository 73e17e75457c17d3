"""Images as bags of visual words."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from deepbelief.data.descriptors import dense_descriptors
from deepbelief.estimators.base import Model, all_or_nothing, estimator, rng_from
from deepbelief.messages import InputError
from deepbelief.persistence.tags import State, saved_as

_MOST_DESCRIPTORS = 100_000
_MOST_IMAGES = 5000


def are_images(X: Any) -> bool:
    """Whether ``X`` is a stack of images, or a sequence of images of different sizes."""
    listed = isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim > 0)
    return listed and len(X) > 0 and np.ndim(X[0]) in (2, 3)


@saved_as("visual-words")
@estimator
class VisualWords(TransformerMixin, Model):
    """Counts of quantised local descriptors in each cell of a grid over the image.

    Descriptors are dense histograms of gradient directions, in the manner of SIFT, and words are
    their k-means clusters. It needs the ``images`` extra.

    Parameters
    ----------
    n_words : int, default=200
    grid : int or pair of int, default=2
        Rows and columns of cells. Word w in cell c is column ``c * n_words + w``.
    step : int, default=None
        Pixels between descriptors; by default it follows the image's size.
    random_state : int, NumPy generator or None, default=None

    Attributes
    ----------
    centers_ : array of shape (n_words, 128)
    """

    n_words: int = 200
    _: KW_ONLY
    grid: int | tuple[int, int] = 2
    step: int | None = None
    random_state: Any = None

    _state: ClassVar[State] = ("centers_",)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def _require_images(self, X: Any) -> None:
        if not are_images(X):
            raise InputError(
                "VisualWords takes images: an array of shape (n, height, width[, channels]), or a "
                "list of images."
            )

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster a sample of the images' descriptors.

        Parameters
        ----------
        X : array of shape (n, height, width[, channels]), or a list of images of any sizes
        y : ignored
        """
        from sklearn.cluster import MiniBatchKMeans  # Slow to import, and only fitting needs it.

        self._require_images(X)
        rng = rng_from(self.random_state)
        picked = rng.permutation(len(X))[:_MOST_IMAGES]
        each = -(-_MOST_DESCRIPTORS // len(picked))
        sample = np.concatenate(
            [rng.permutation(dense_descriptors(X[i], self.step)[0])[:each].copy() for i in picked]
        )
        if len(sample) < self.n_words:
            raise InputError(f"The images give only {len(sample)} descriptors; lower n_words.")
        seed = int(rng.integers(2**31))
        kmeans = MiniBatchKMeans(self.n_words, batch_size=4096, random_state=seed)
        self.centers_ = kmeans.fit(sample).cluster_centers_
        return self

    def transform(self, X: Any) -> sparse.csr_array:
        """Count the words of each image.

        Returns
        -------
        sparse array of shape (n, cells × n_words)
        """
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
