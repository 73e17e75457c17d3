"""Fitting a mixture of independent columns, and its density."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from deepbelief.core import mixture
from deepbelief.core.mixture import Components, Mixture
from deepbelief.core.randomness import new_key
from deepbelief.procedures.holdout import hold_out
from deepbelief.procedures.settings import Given, Settings, Task, resolve
from deepbelief.rows.views import Rows, take
from deepbelief.runtime.devices import full_precision, require_memory
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.loop import train
from deepbelief.training.run import Run


def fit(given: Given, task: Task, run: Run) -> tuple[Mixture, Components, Settings]:
    units, split = task.visible, hold_out(given, task.examples, task.validation, run)
    examples, validation = split.fold()
    n_rows, mean, rng = len(examples), examples.mean("x"), run.rng("start")
    settings = resolve(
        Settings,
        given,
        split,
        n_components=np.clip(math.sqrt(n_rows) / 1.5, 1, 128),
        n_epochs=int(np.clip(1_000_000 / n_rows, 3, 200)),
        batch_size=128,
        rates=(0.05, 0.5),
        l2=0.2 / n_rows,
    )
    count = settings.n_components
    require_memory(2 * count * units.width, f"A mixture of {count:,} components")
    # Each component starts by leaning towards one row.
    rows = take(examples["x"], rng.choice(n_rows, count, replace=count > n_rows))
    lean = np.nan_to_num(rows - mean) + 0.1 * rng.standard_normal(rows.shape, np.float32)
    start = Components(np.zeros(count, np.float32), lean, np.zeros_like(lean))
    model = Mixture(units.field_for(mean, n_rows), -math.log(given["min_variance"]), units)
    return (
        model,
        train(model, start, examples, settings, run, validation=validation).params,
        settings,
    )


@dataclass(frozen=True)
class MixtureDensity:
    model: tuple[Mixture, Components]
    device: str

    def log_density(self, rows: Rows, dtype: DTypeLike) -> np.ndarray:
        return map_rows(mixture.posterior, self.model, rows, self.device, dtype)[0]

    log_marginal = log_density

    def posterior_mean(self, rows: Rows, dtype: DTypeLike) -> np.ndarray:
        return map_rows(mixture.posterior, self.model, rows, self.device, dtype)[1]

    def sample(self, n_samples: int, rng: np.random.Generator) -> np.ndarray:
        with full_precision(self.device):
            rounds = range(0, n_samples, 1024)
            parts = [mixture.sample(self.model, new_key(rng), 1024) for _ in rounds]
        return np.concatenate(parts)[:n_samples]
