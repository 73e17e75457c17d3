"""Training several networks, and letting held-out rows choose between two ways to train them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from deepbelief.core.feedforward import network
from deepbelief.core.feedforward.network import Ensemble
from deepbelief.procedures import phases
from deepbelief.procedures.holdout import Split
from deepbelief.procedures.supervised.calibration import HeldOut, paired_statistic
from deepbelief.procedures.supervised.fine_tuning import Member, NetworkTrainer, Start, output_bias
from deepbelief.procedures.supervised.settings import SMALL, NetworkSettings, Problem
from deepbelief.rows.views import Selected, subsample
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.monitor import discard
from deepbelief.training.parallel import in_parallel
from deepbelief.training.run import Phase, Run


class FittedEnsemble(NamedTuple):
    ensemble: Ensemble
    settings: NetworkSettings
    held_out: HeldOut | None
    used_unlabelled: bool


@dataclass
class _Candidate:
    """An ensemble whose members are trained only when they are asked for."""

    phase: Phase
    trainer: NetworkTrainer
    split: Split
    run: Run
    members: list[Member] = field(default_factory=list)

    def train(self, count: int) -> Ensemble:
        """Bring the ensemble up to ``count`` members, or to its full size if that is less."""
        size = self.trainer.settings.n_networks
        new = range(len(self.members), min(count, size))
        phase = phases.of_member(self.phase) if size > 1 else self.phase
        self.members += in_parallel(
            lambda i, run: self.trainer.fit(*self.split.fold(new[i]), run),
            [self.run.child(phase, index) for index in new],
            self.phase.label,
        )
        return Ensemble(tuple(m.layers for m in self.members), self.trainer.start.architecture)

    def held_out(self, count: int | None = None) -> HeldOut:
        """The outputs of the first members, each on its own validation rows."""
        parts = filter(None, (member.held_out for member in self.members[:count]))
        return HeldOut(*map(np.concatenate, zip(*parts, strict=True)))

    def trails(self, other: "_Candidate") -> float:
        """By how many standard errors it does worse, on the rows that both held out."""
        count = min(len(self.members), len(other.members))
        return paired_statistic(self.held_out(count).outputs, other.held_out(count))


def fit(
    problem: Problem, start: Start, split: Split, plain: NetworkSettings,
    adversarial: NetworkSettings | None, run: Run,
) -> FittedEnsemble:  # fmt: skip
    bias, n_rows, n_labelled = (
        output_bias(split.examples),
        problem.rows.shape[0],
        problem.n_labelled,
    )
    winner = _Candidate(phases.FINE_TUNING, NetworkTrainer(start, plain, bias), split, run)
    if adversarial is not None and (split.validated or adversarial.margin > 0):
        n_tried = round(1 / problem.validation_fraction) if n_labelled < SMALL else 1
        tried, trainer = winner.train(n_tried), NetworkTrainer(start, adversarial, bias)
        if n_rows > n_labelled:
            rest = Selected(problem.rows, np.arange(n_labelled, n_rows))
            shares = _class_shares(tried, rest, run.device) if problem.classify else 1.0
            trainer = trainer._replace(unlabelled=rest, shares=shares)
        other = _Candidate(phases.ADVERSARIAL, trainer, split, run)
        other.train(n_tried)
        if not split.validated or other.trails(winner) < adversarial.margin:
            winner, other = other, winner
        for member in other.members:
            discard(member.history)
    settings, used_unlabelled = winner.trainer.settings, winner.trainer.unlabelled is not None
    ensemble = winner.train(settings.n_networks)
    held_out = winner.held_out() if split.validated else None
    return FittedEnsemble(ensemble, settings, held_out, used_unlabelled)


def _class_shares(ensemble: Ensemble, rows: Selected, device: str) -> np.ndarray:
    """The share of these rows that the networks give to each class."""
    sample = Selected(rows, subsample(rows.shape[0], 10_000))
    logits = map_rows(network.logits, ensemble, sample, device)
    return (np.bincount(logits.argmax(1), minlength=logits.shape[1]) / len(logits)).astype("f")
