"""The settings that fine-tuning chooses for itself, from the data's size and the quality level."""

from dataclasses import dataclass

import numpy as np

from deepbelief.training.rows import Rows


@dataclass(frozen=True)
class Choices:
    """Values for the parameters left at "auto"."""

    widths: list[int]
    n_epochs: int
    batch_size: int
    learning_rate: float
    activation: str = "relu"
    n_networks: int = 1
    input_noise: float = 0.0
    hidden_noise: float = 0.0
    label_smoothing: float = 0.0
    weight_decay: float = 0.0
    adversarial_radius: float = 0.0
    batch_norm: bool = False


def choose(
    rows: Rows, n_labelled: int, *, shared: bool, classical: bool, quality: str, unlabelled: bool
) -> Choices:
    """``rows`` are all the coded rows; ``shared`` says that their columns are like pixels."""
    n_rows, width = rows.shape
    count = n_rows if unlabelled else n_labelled
    effort = {"fast": 0.25, "good": 1, "best": 2}[quality]
    n_epochs = max(3, round(effort * min(40 * (60_000 / count) ** 0.4, 200)))
    batch_size = int(np.clip(2 ** round(np.log2(count / 32)), 32, 256))
    size = int(np.clip(2 ** round(np.log2(np.sqrt(n_rows * width) / 3)), 64, 1024))
    widths = [size, size // 2] if size > 256 else [size, size]
    if classical:
        return Choices(widths, n_epochs, batch_size, 0.003, activation="sigmoid")
    return Choices(
        widths,
        n_epochs,
        batch_size,
        0.003,
        n_networks=5 if count < 5000 else 1,
        input_noise=0.3 if shared else 0.05,
        hidden_noise=0.1,
        label_smoothing=0.1,
        weight_decay=0.01,
    )
