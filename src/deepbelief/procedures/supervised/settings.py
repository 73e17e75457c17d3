"""The settings that fine-tuning chooses for itself, from the data and the quality level."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from deepbelief.procedures.holdout import Split
from deepbelief.procedures.settings import Given, Settings, resolve
from deepbelief.procedures.supervised.kinds import KINDS, Kind
from deepbelief.procedures.supervised.table import Table
from deepbelief.rows.views import Rows, subsample, take

SMALL = 5000
"""With fewer rows than this, several networks are cheap, and one alone is erratic."""

LARGE = 12_000
"""From this many rows of a table, one fold is enough to weigh the kinds of network."""

_WIDE = 100_000
"""From this many rows of a table, its networks are twice as wide."""

Values = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Settings):
    widths: list[int]
    coupling: tuple[float, float]
    activation: str = "sigmoid"
    n_networks: int = 1
    input_noise: float = 0.0
    hidden_noise: float = 0.0
    label_smoothing: float = 0.0
    adversarial_radius: float = 0.0
    batch_norm: bool = False
    unlabelled_weight: float = 0.0  # of all the unlabelled rows, beside all the labelled ones
    margin: float = 0.0  # by how many standard errors it may trail plain training, and still win
    kind: Kind | None = None  # on a table
    gain_speed: float = 0.0
    gain_penalty: float = 0.0
    kinds_share_folds: bool = True  # Only then can held-out rows weigh them against each other.


@dataclass(frozen=True)
class Problem:
    """The parameters and the profile of the data, from which all settings follow."""

    given: Given
    rows: Rows  # coded: the labelled ones, and then any others
    n_labelled: int
    pixels: bool  # whether the columns were scaled together
    classify: bool
    table: Table | None

    @cached_property
    def features(self) -> Rows:
        return self.rows if self.table is None else self.table.features_of(self.rows)

    @property
    def classical(self) -> bool:
        return self.given.get("activation") == "sigmoid"

    @property
    def validation_fraction(self) -> float:
        """A share at which the networks go through the folds in whole rounds."""
        if self.table is None:
            count = self.given.get("n_networks", self._plain.get("n_networks", 1))
        else:
            count = self._table_networks // (len(self._kinds) if self._kinds_share_folds else 1)
        return 0.2 if count >= 5 and count % 10 else 0.1

    def settings(self, split: Split) -> tuple[list[NetworkSettings], NetworkSettings | None]:
        """Those of plain training, for each kind, and of adversarial training to try beside it."""
        given, asked = self.given, "adversarial_radius" in self.given
        if self.table is None:
            kinds = [self._plain]
        else:
            kinds = [self._for_table(kind, len(split.examples)) for kind in self._kinds]
        if asked and self.rows.shape[0] == self.n_labelled:
            return [self._resolve(given, split, values) for values in kinds], None
        values = self._adversarial() | ({"margin": math.inf} if asked else {})
        other = self._resolve(given, split, values)
        plain = [self._resolve({**given, "adversarial_radius": 0.0}, split, each) for each in kinds]
        return plain, other if other.adversarial_radius else None

    @property
    def _table_networks(self) -> int:
        rounds = self._by_quality(0, *((5, 10) if self.n_labelled < LARGE else (1, 3)))
        return self.given.get("n_networks", max(1, round(rounds * len(KINDS))))

    @property
    def _kinds(self) -> tuple[Kind, ...]:
        return KINDS[: self._table_networks]

    @property
    def _kinds_share_folds(self) -> bool:
        return self.n_labelled >= LARGE or self._table_networks >= 2 * len(KINDS)

    def _for_table(self, kind: Kind, count: int) -> Values:
        passes = min(48 * (2000 / count) ** 0.5, 160)
        if not kind.keeps_best:  # Many rows can teach a fine pattern, slowly.
            passes = 3 * self._passes(count) if count >= LARGE else 1.5 * passes
        adam = self.given["optimizer"] == "adam"  # Others would need another speed for the gains.
        return dict(
            widths=[128 if count >= _WIDE else 64] * 2,
            batch_size=256 if count >= _WIDE else 128 if count >= 1500 else 64,
            n_epochs=max(3, round(self._by_quality(0.25, 1, 1) * passes)),
            activation="relu",
            n_networks=self._table_networks,
            kinds_share_folds=self._kinds_share_folds,
            kind=kind,
            rate=kind.rate,
            input_noise=kind.input_noise,
            hidden_noise=kind.hidden_noise,
            weight_decay=kind.weight_decay,
            gain_speed=kind.gain_speed * adam,
            gain_penalty=kind.gain_penalty * (2000 / count) ** 0.5 * adam,
            stop=kind.keeps_best or self.given.get("early_stopping", False),
            patience_share=0.3,
            n_measurements=50 if "n_epochs" in self.given else 10,
        )

    def _resolve(self, given: Given, split: Split, values: Values) -> NetworkSettings:
        rates = values.get("rate", 0.003), 0.1 if self.classify else 0.02
        if not split.validated:  # Only held-out rows can undo what it does to the probabilities.
            values = values | {"label_smoothing": 0.0}
        values = {"patience_share": 0.5} | values
        return resolve(NetworkSettings, given, split, rates=rates, **values)

    @cached_property
    def _centred(self) -> np.ndarray:
        n_rows, width = self.features.shape
        sample = take(self.features, subsample(n_rows, int(np.clip(2**19 // width, 100, 1000))))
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

    def _by_quality(self, fast: float, good: float, best: float) -> float:
        return {"fast": fast, "good": good, "best": best}[self.given["quality"]]

    def _passes(self, count: int) -> float:
        return min(45 * (60_000 / count) ** (0.4 if count < 60_000 else 0.8), 200)

    def _sized(self, count: int, effort: float) -> Values:
        """For training on ``count`` rows an epoch."""
        n_rows, width = self.features.shape
        n_rows = n_rows if self.pixels else self.n_labelled
        size = int(np.clip(2 ** round(np.log2(np.sqrt(n_rows * width) / 3)), 64, 1024))
        size = size if self.pixels and 2 * self.n_labelled > n_rows else min(size, 512)
        passes = self._passes(count)
        sized = {
            "widths": [size, size // 2] if size > 256 else [size, size],
            "n_epochs": max(3, round(effort * self._by_quality(0.25, 1, 2) * passes)),
            "batch_size": np.clip(2 ** round(np.log2(count / 32)), 32, 256),
        }
        if self.classical:
            return sized
        n_networks = self._by_quality(1, 5, 15) if count < SMALL else self._by_quality(1, 1, 3)
        return sized | dict(activation="relu", n_networks=n_networks, label_smoothing=0.1)

    @cached_property
    def _plain(self) -> Values:
        """For training on the labelled rows as they are."""
        long = self.pixels and not self.classical and self.n_labelled >= SMALL
        sized = self._sized(self.n_labelled, self._by_quality(1, 1.4, 1) if long else 1)
        if self.classical:
            return sized
        if self.pixels:
            noise = 0.0 if "input_noise" in self.given else min(0.4 * self._deviation(), 0.45)
            share = self._by_quality(0.6, 1, 1)  # Noise pays only in a long training.
            sized |= dict(input_noise=share * noise, hidden_noise=share * 0.3)
            return sized | dict(weight_decay=0.01, batch_norm=True)
        noise = 0.1 if self.n_labelled < SMALL else 0.05
        return sized | dict(rate=0.005, input_noise=noise, hidden_noise=0.1, weight_decay=0.1)

    def _adversarial(self) -> Values:
        """For adversarial training, whose radius is 0 where it is not worth trying.

        Pixels repeat each other and form clusters, which is what it assumes. In other tables one
        column may decide, and a step along it is no small change; there it has to prove itself.
        """
        n_rows = self.rows.shape[0]
        if self.classical:
            return self._sized(n_rows, 0.5) | dict(unlabelled_weight=1.0)
        if n_rows == self.n_labelled:
            if not (self.pixels and self.given["quality"] == "best"):
                return self._sized(n_rows, 1)
            noise = dict(input_noise=0.4 * self._plain["input_noise"], hidden_noise=0.5)
            radius = 0.18 * self._distance()
            return self._plain | noise | dict(rate=0.005, adversarial_radius=radius, margin=2.0)
        # On pixels, "best" adds networks, not epochs.
        values = self._sized(n_rows, self._by_quality(0.5, 0.5, 0.25) if self.pixels else 0.2)
        values |= dict(batch_size=max(values["batch_size"], 64), rate=0.006, batch_norm=True)
        # A few held-out labels cannot tell the good epochs apart.
        values |= dict(label_smoothing=0.0, stop=False)
        if self.pixels:
            values |= dict(hidden_noise=0.5, weight_decay=0.01, unlabelled_weight=3.0)
            return values | dict(adversarial_radius=0.24 * self._distance(), margin=1.0)
        values |= dict(hidden_noise=0.2, weight_decay=0.1, unlabelled_weight=0.3, margin=-1.0)
        radius = 0.15 * self._distance()
        return values | dict(adversarial_radius=radius, n_networks=self._plain["n_networks"])
