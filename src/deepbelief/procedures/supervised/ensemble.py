"""Training several networks, and letting held-out rows choose between two ways to train them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from deepbelief.core.feedforward.derived import Reading
from deepbelief.core.feedforward.ensemble import Ensemble, logits
from deepbelief.procedures import phases
from deepbelief.procedures.holdout import Split
from deepbelief.procedures.supervised import mixing
from deepbelief.procedures.supervised.calibration import HeldOut, paired_statistic
from deepbelief.procedures.supervised.fine_tuning import Member, NetworkTrainer, Start, output_bias
from deepbelief.procedures.supervised.settings import SMALL, NetworkSettings, Problem
from deepbelief.procedures.supervised.table import Fold, Table
from deepbelief.rows.views import Selected, subsample
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.monitor import DivergenceError, discard
from deepbelief.training.parallel import in_parallel
from deepbelief.training.run import Phase, Run


class FittedEnsemble(NamedTuple):
    ensemble: Ensemble
    settings: NetworkSettings
    held_out: HeldOut | None  # the mixed outputs of the members that did not train on each row
    judged: np.ndarray | None  # which examples those are, unless they are the validation rows
    used_unlabelled: bool


@dataclass
class _Candidate:
    """An ensemble whose members are trained only when they are asked for."""

    phase: Phase
    trainer: NetworkTrainer
    settings: list[NetworkSettings]  # for each kind of network
    table: Table | None
    split: Split
    run: Run
    n_trained: int = 0
    members: dict[int, Member] = field(default_factory=dict)
    folds: dict[int, Fold] = field(default_factory=dict)

    def _place(self, index: int) -> tuple[int, int]:
        """A member's kind and fold. Each round of members goes through all the kinds."""
        rounds, kind = divmod(index, len(self.settings))
        fold = rounds if self.settings[0].kinds_share_folds else index
        return kind, fold % max(len(self.split.folds), 1)

    def _prepare(self, table: Table, folds: list[int]) -> None:
        with_rules = any(each.kind and each.kind.rules for each in self.settings)
        rng = self.run.rng
        prepared = in_parallel(
            lambda i, _: table.fold(
                *self.split.fold(folds[i]), with_rules, rng("derived", folds[i])
            ),
            [self.run] * len(folds),
            "deriving inputs",
        )
        self.folds |= dict(zip(folds, prepared, strict=True))

    def _member(self, index: int, run: Run) -> Member | DivergenceError:
        kind, fold = self._place(index)
        settings = self.settings[kind]
        try:
            if self.table is None:
                return self.trainer.fit(settings, *self.split.fold(fold), run)
            own = self.folds[fold]
            view = self.table.views([each.kind for each in self.settings if each.kind], own)[kind]
            return self.trainer.fit_on_view(settings, view, own.training, own.validation, run)
        except DivergenceError as error:
            return error

    def train(self, count: int) -> None:
        """Go on until ``count`` members were trained, or all of them if that is fewer."""
        size = self.settings[0].n_networks
        new = range(self.n_trained, min(count, size))
        if self.table is not None:
            self._prepare(self.table, sorted({self._place(i)[1] for i in new} - set(self.folds)))
        phase = phases.of_member(self.phase) if size > 1 else self.phase
        runs = [self.run.child(phase, index) for index in new]
        trained = in_parallel(lambda i, run: self._member(new[i], run), runs, self.phase.label)
        self.n_trained += len(new)
        self.members |= {i: m for i, m in zip(new, trained, strict=True) if isinstance(m, Member)}
        # A few members may diverge by chance. If most do, the settings are at fault.
        if 2 * len(self.members) < self.n_trained:
            raise next(error for error in trained if isinstance(error, DivergenceError))

    def by_fold(self) -> dict[int, dict[int, HeldOut]]:
        """For each fold, the outputs of each kind on it. The line comes after the kinds."""
        found: dict[int, dict[int, list[HeldOut]]] = {}
        for index, member in self.members.items():
            kind, fold = self._place(index)
            if member.held_out is not None:
                found.setdefault(fold, {}).setdefault(kind, []).append(member.held_out)
        for fold, kinds in found.items():
            if self.folds and (outputs := self.folds[fold].line_outputs) is not None:
                kinds[len(self.settings)] = [
                    next(iter(kinds.values()))[0]._replace(outputs=outputs)
                ]
        return {
            fold: {
                kind: alike[0]._replace(outputs=np.mean([each.outputs for each in alike], 0))
                for kind, alike in found[fold].items()
            }
            for fold in sorted(found)
        }

    @property
    def _has_line(self) -> bool:
        return self.table is not None and self.table.coding.regress

    def mix(self, folds: Iterable[int]) -> tuple[np.ndarray, HeldOut | None]:
        """The share of each kind and then of any line, and their mixed outputs on these folds."""
        parts = list(map(self.by_fold().__getitem__, folds))
        shares = mixing.fit(parts, len(self.settings) + self._has_line, self.trainer.link)
        return shares, mixing.mixed(parts, shares) if parts else None

    def result(self) -> FittedEnsemble:
        table, link, folds = self.table, self.trainer.link, self.by_fold()
        kinds = [self._place(index)[0] for index in self.members]
        (shares, held_out), counts, shift = self.mix(folds), Counter(kinds), None
        own = np.array([shares[kind] / counts[kind] for kind in kinds])
        own /= own.sum() + shares[-1] * (self._has_line and bool(folds))
        if held_out is not None and link is not None:
            shift = link.shift(*held_out, prior_events=1)
            held_out = held_out._replace(outputs=held_out.outputs + shift)
        layers, order = tuple(member.layers for member in self.members.values()), list(self.folds)
        parts: dict = {"link": link, "shift": shift}
        if table is not None:
            parts |= {
                "shares": own.astype(np.float32),
                "widths": tuple(table.widths),
                "derived": tuple(fold.derived for fold in self.folds.values()),
                "readings": tuple(
                    Reading(member.taken, order.index(self._place(index)[1]))
                    for index, member in self.members.items()
                ),
            }
            if self._has_line:  # Now that it is judged, it may learn from all the rows.
                parts["line"] = table.line(self.split.examples, self.run.rng("line"), True)[0]
        ensemble = Ensemble(layers, self.trainer.start.architecture, **parts)
        used_unlabelled = self.trainer.unlabelled is not None
        rows = [self.split.folds[fold] for fold in folds if self.split.folds]
        judged = np.concatenate(rows) if rows else None
        return FittedEnsemble(ensemble, self.settings[0], held_out, judged, used_unlabelled)

    def trails(self, other: _Candidate) -> float:
        """By how many standard errors it does worse, on the rows that both held out."""
        common = sorted(self.by_fold().keys() & other.by_fold().keys())
        ours, theirs = (each.mix(common)[1] for each in (self, other))
        assert ours is not None and theirs is not None
        if (link := self.trainer.link) is not None:
            ours, theirs = (h._replace(outputs=link.mean(h.outputs)) for h in (ours, theirs))
        return paired_statistic(ours.outputs, theirs)


def fit(
    problem: Problem, start: Start, split: Split, plain: list[NetworkSettings],
    adversarial: NetworkSettings | None, run: Run,
) -> FittedEnsemble:  # fmt: skip
    table, n_rows, n_labelled = problem.table, problem.rows.shape[0], problem.n_labelled
    trainer = NetworkTrainer(start, output_bias(split.examples), table.link if table else None)
    winner = _Candidate(phases.FINE_TUNING, trainer, plain, table, split, run)
    if adversarial is not None and (split.validated or adversarial.margin > 0):
        n_tried = round(1 / problem.validation_fraction) if n_labelled < SMALL else 1
        winner.train(n_tried if table is None else plain[0].n_networks)
        if n_rows > n_labelled:
            rest = np.arange(n_labelled, n_rows)
            some = Selected(problem.rows, rest[subsample(len(rest), 10_000)])
            shares = _class_shares(winner.result().ensemble, some, run) if problem.classify else 1.0
            trainer = trainer._replace(unlabelled=Selected(problem.features, rest), shares=shares)
        if table is not None:  # Its steps are taken in the features alone.
            validation = split.validation and table.on_features(split.validation)
            split = split._replace(
                examples=table.on_features(split.examples), validation=validation
            )
        other = _Candidate(phases.ADVERSARIAL, trainer, [adversarial], None, split, run)
        other.train(n_tried)
        if not split.validated or other.trails(winner) < adversarial.margin:
            winner, other = other, winner
        for member in other.members.values():
            discard(member.history)
    winner.train(winner.settings[0].n_networks)
    return winner.result()


def _class_shares(ensemble: Ensemble, rows: Selected, run: Run) -> np.ndarray:
    """The share of these rows that the networks give to each class."""
    scores = map_rows(logits, ensemble, rows, run.device)
    return (np.bincount(scores.argmax(1), minlength=scores.shape[1]) / len(scores)).astype("f")
