"""The settings that fine-tuning chooses for itself, from the data and the quality level."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sklearn.utils.extmath import randomized_svd

from deepbelief.rows.views import Rows, spread, take

SMALL = 5000
"""With fewer rows than this, several networks are cheap, and one alone is erratic."""


@dataclass(frozen=True)
class Choices:
    """Values for the parameters left at "auto"."""

    widths: list[int]
    n_epochs: int
    batch_size: int
    learning_rate: float = 0.003
    activation: str = "sigmoid"
    n_networks: int = 1
    input_noise: float = 0.0
    hidden_noise: float = 0.0
    label_smoothing: float = 0.0
    weight_decay: float = 0.0
    adversarial_radius: float = 0.0
    batch_norm: bool = False
    stop_early: bool = True
    unlabelled_weight: float = 0.0  # of all the unlabelled rows, beside all the labelled ones
    trust: float = 0.0  # by how many standard errors it may trail plain training, and still win


@dataclass(frozen=True)
class Defaults:
    """``rows`` are all the coded rows; ``shared`` says that their columns are like pixels."""

    rows: Rows
    n_labelled: int
    shared: bool
    classical: bool
    classify: bool
    quality: str

    @cached_property
    def _centred(self) -> np.ndarray:
        n_rows, width = self.rows.shape
        sample = take(self.rows, spread(n_rows, int(np.clip(2**19 // width, 100, 1000))))
        return (sample - sample.mean(0)) / np.float32(len(sample) ** 0.5)

    def _distance(self) -> float:
        """The rows' typical distance from their mean."""
        # Rounded, so that the last bits of the linear algebra cannot change a model.
        return round(float((self._centred**2).sum()) ** 0.5, 2)

    def _deviation(self) -> float:
        """The rows' deviation along the principal direction that reaches half of the variance.

        The more the columns repeat each other, the larger it is, and the more noise they bear.
        """
        centred = self._centred
        deviations = randomized_svd(centred, min(20, *centred.shape), n_iter=1, random_state=0)[1]
        middle = int(np.searchsorted(np.cumsum(deviations**2), (centred**2).sum() / 2))
        return round(float(deviations[min(middle, len(deviations) - 1)]), 2)

    def _sized(self, count: int, effort: float) -> Choices:
        """Choices for training on ``count`` rows an epoch."""
        n_rows, width = self.rows.shape
        n_rows = n_rows if self.shared else self.n_labelled
        size = int(np.clip(2 ** round(np.log2(np.sqrt(n_rows * width) / 3)), 64, 1024))
        size = size if self.shared and 2 * self.n_labelled > n_rows else min(size, 512)
        effort *= {"fast": 0.25, "good": 1, "best": 2}[self.quality]
        passes = min(45 * (60_000 / count) ** (0.4 if count < 60_000 else 0.8), 200)
        sized = Choices(
            widths=[size, size // 2] if size > 256 else [size, size],
            n_epochs=max(3, round(effort * passes)),
            batch_size=int(np.clip(2 ** round(np.log2(count / 32)), 32, 256)),
        )
        if self.classical:
            return sized
        usual, most = (5, 15) if count < SMALL else (1, 3)
        n_networks = {"fast": 1, "good": usual, "best": most}[self.quality]
        return replace(sized, activation="relu", n_networks=n_networks, label_smoothing=0.1)

    def plain(self, noise_is_given: bool = False) -> Choices:
        """For training on the labelled rows as they are."""
        long = self.shared and not self.classical and self.quality == "good"
        sized = self._sized(self.n_labelled, 1.4 if long and self.n_labelled >= SMALL else 1)
        if self.classical:
            return sized
        if not self.shared:
            table = replace(
                sized, learning_rate=0.005, input_noise=0.05, hidden_noise=0.1, weight_decay=0.1
            )
            if self.n_labelled >= SMALL:
                return table
            table = replace(table, input_noise=0.1)
            if self.classify:  # What follows takes twice as long, and gains classifiers little.
                return table
            count = {"fast": 1, "good": 10, "best": 20}[self.quality]
            table = replace(table, n_networks=count)
            # The saved network standardises clean rows as training did noisy ones, so the rows
            # must vary far more than the noise.
            varied = self._distance() > 2 * table.input_noise * self.rows.shape[1] ** 0.5
            return replace(table, hidden_noise=0.4, batch_norm=True) if varied else table
        noise = 0.0 if noise_is_given else min(0.4 * self._deviation(), 0.45)
        share = 0.6 if self.quality == "fast" else 1.0  # Noise pays only in a long training.
        return replace(
            sized,
            input_noise=share * noise,
            hidden_noise=share * 0.3,
            weight_decay=0.01,
            batch_norm=True,
        )

    def adversarial(self) -> Choices:
        """For the rival of plain training. Its radius is 0 where it is not worth trying.

        Pixels repeat each other and form clusters, which is what it assumes. In other tables one
        column may decide, and a step along it is no small change; there it has to prove itself.
        """
        n_rows = self.rows.shape[0]
        if self.classical:
            return replace(self._sized(n_rows, 0.5), unlabelled_weight=1.0)
        if n_rows == self.n_labelled:
            if not (self.shared and self.quality == "best"):
                return self._sized(n_rows, 1)
            plain = self.plain()
            return replace(
                plain,
                learning_rate=0.005,
                input_noise=0.4 * plain.input_noise,
                hidden_noise=0.5,
                adversarial_radius=0.18 * self._distance(),
                trust=2.0,
            )
        on_pixels = 0.25 if self.quality == "best" else 0.5  # "best" adds networks, not epochs.
        sized = self._sized(n_rows, on_pixels if self.shared else 0.2)
        common = replace(
            sized,
            batch_size=max(sized.batch_size, 64),
            learning_rate=0.006,
            label_smoothing=0.0,
            batch_norm=True,
            stop_early=False,  # A few held-out labels cannot tell the good epochs apart.
        )
        if self.shared:
            return replace(
                common,
                hidden_noise=0.5,
                weight_decay=0.01,
                adversarial_radius=0.24 * self._distance(),
                unlabelled_weight=3.0,
                trust=1.0,
            )
        return replace(
            common,
            n_networks=self.plain().n_networks,
            hidden_noise=0.2,
            weight_decay=0.1,
            adversarial_radius=0.15 * self._distance(),
            unlabelled_weight=0.3,
            trust=-1.0,
        )
