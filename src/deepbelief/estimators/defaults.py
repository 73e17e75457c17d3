"""The settings that fine-tuning chooses for itself, from the data and the quality level."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from deepbelief.training.rows import Rows, spread, take

_SMALL = 5000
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


def _spreads(rows: Rows) -> tuple[float, float]:
    """The rows' typical distance from their mean, and their deviation along a typical direction.

    That direction is the principal one at which half of the variance is reached. The more the
    columns repeat each other, the larger it is, and the more noise they can bear.
    """
    sample = take(rows, spread(rows.shape[0], int(np.clip(2**19 // rows.shape[1], 100, 1000))))
    centred = (sample - sample.mean(0)) / np.float32(len(sample) ** 0.5)
    total = float((centred**2).sum())
    deviations = randomized_svd(centred, min(20, *centred.shape), n_iter=1, random_state=0)[1]
    middle = min(int(np.searchsorted(np.cumsum(deviations**2), total / 2)), len(deviations) - 1)
    # Rounded, so that the last bits of the linear algebra cannot change a model.
    return round(total**0.5, 2), round(float(deviations[middle]), 2)


def choose(rows: Rows, n_labelled: int, *, shared: bool, classical: bool, quality: str) -> Choices:
    """``rows`` are all the coded rows; ``shared`` says that their columns are like pixels."""
    n_rows, width = rows.shape
    adversarial = shared and not classical and n_rows >= 2 * n_labelled
    count = n_rows if adversarial else n_labelled
    effort = {"fast": 0.25, "good": 1, "best": 2}[quality] * (0.5 if adversarial else 1)
    size = int(np.clip(2 ** round(np.log2(np.sqrt(n_rows * width) / 3)), 64, 1024))
    size = size if shared else min(size, 512)
    plain = Choices(
        widths=[size, size // 2] if size > 256 else [size, size],
        n_epochs=max(
            3, round(effort * min(45 * (60_000 / count) ** (0.4 if count < 60_000 else 0.8), 200))
        ),
        batch_size=int(np.clip(2 ** round(np.log2(count / 32)), 32, 256)),
    )
    if classical:
        return plain
    small = count < _SMALL
    n_networks = {"fast": 1, "good": 5 if small else 1, "best": 15 if small else 5}[quality]
    modern = replace(plain, activation="relu", n_networks=n_networks, label_smoothing=0.1)
    if not shared:
        return replace(
            modern,
            learning_rate=0.005,
            input_noise=0.1 if small else 0.05,
            hidden_noise=0.1,
            weight_decay=0.1,
        )
    distance, deviation = _spreads(rows)
    return replace(
        modern,
        input_noise=min(0.4 * deviation, 0.3 if adversarial else 0.45),
        hidden_noise=0.1 if adversarial else 0.3,
        weight_decay=0.01,
        adversarial_radius=0.35 * distance if adversarial else 0.0,
        batch_norm=not adversarial,
    )
