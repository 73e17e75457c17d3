"""The inputs of each network on a table: what is derived from its own training rows, and scaled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from deepbelief.coding.feature_coding import FeatureCoding
from deepbelief.coding.table_coding import TableCoding
from deepbelief.core.connections import Affine, Dense
from deepbelief.core.feedforward.derived import Derived, Line, Parts
from deepbelief.core.feedforward.link import Link
from deepbelief.procedures.supervised import effects, line, rules
from deepbelief.procedures.supervised.kinds import Kind
from deepbelief.rows.examples import Examples
from deepbelief.rows.views import Computed, Rows, cached, per_block, subsample, take

_MOST_OUTPUTS = 16  # More classes than this are projected at random, for effects and rules.
_TREE_ROWS = 10_000
_MOST_PADDING = 256  # Inputs that are always 0 cost less than compiling for another width.
_LEAST_SHARE = 0.02  # of the rows that set an indicator, for a tree to try it


def _rounded_up(width: int) -> int:
    """To one of a few widths, so that similar tables and folds share compiled code."""
    step = max(32, 2 ** (width.bit_length() - 3))
    return -(-width // step) * step


class Fold(NamedTuple):
    """Training and validation rows, whose ``"x"`` is all that their ``derived`` gives."""

    derived: Derived
    training: Examples
    validation: Examples | None
    mean: np.ndarray
    deviation: np.ndarray
    line_outputs: np.ndarray | None  # on the validation rows


class View(NamedTuple):
    """The centred and scaled inputs of one network, filled up with zeros to a common width."""

    taken: np.ndarray
    mean: np.ndarray  # of all that the fold has
    scale: np.ndarray
    width: int

    def __call__(self, x: np.ndarray) -> np.ndarray:
        result = np.zeros((len(x), self.width), np.float32)
        result[:, : len(self.taken)] = (x[:, self.taken] - self.mean[self.taken]) * self.scale
        return result

    def of(self, rows: Examples) -> Examples:
        return rows.with_sources(
            x=cached(Computed(self.__call__, self.width, rows["x"]), 1 / 8), y=rows["y"]
        )

    def adapted(self, layer: Affine) -> Affine:
        """A layer that reads the features, as one that reads this view of them."""
        old = layer.connection.weights
        shared = self.taken[self.taken < old.shape[1]]
        weights = np.zeros((len(old), self.width), np.float32)
        weights[:, : len(shared)] = old[:, shared] / np.maximum(self.scale[: len(shared)], 1)
        return Affine(Dense(weights), layer.bias + old @ self.mean[: old.shape[1]])

    def undone(self, layer: Affine) -> Affine:
        """A layer that reads this view, as one that reads the ``taken`` inputs as they are."""
        weights = layer.connection.weights[:, : len(self.taken)] * self.scale
        return Affine(Dense(weights), layer.bias - weights @ self.mean[self.taken])


@dataclass(frozen=True)
class Table:
    """A table's codings, and what follows from them."""

    features: FeatureCoding
    coding: TableCoding
    link: Link | None = None

    @cached_property
    def widths(self) -> Parts:
        return self.coding.widths(self.features)

    @cached_property
    def indicators(self) -> np.ndarray:
        """The features that the line reads. A many-valued column has its effects instead."""
        features = self.features
        others = ~(
            features.is_smooth | features.is_piece | np.isin(features.column, self.coding.many)
        )
        return np.flatnonzero(others)

    def features_of(self, rows: Rows) -> Rows:
        width = self.widths.features
        return Computed(lambda x: x[:, :width], width, rows)

    def on_features(self, rows: Examples) -> Examples:
        return rows.with_sources(x=cached(self.features_of(rows["x"])), y=rows["y"])

    def _working(self, rows: Examples) -> np.ndarray:
        """The targets as a few columns of numbers, of about unit variance."""
        y = take(rows["y"], slice(None))
        if y.ndim > 1:
            return (y if self.link is None else self.link.working(y)).astype(float)
        count = y.max() + 1
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (count, _MOST_OUTPUTS))
        values = (signs if count > _MOST_OUTPUTS else np.eye(count)[:, int(count == 2) :])[y]
        return (values - values.mean(0)) / max(values.std(0).mean(), 1e-6)

    def line(
        self, rows: Examples, rng: np.random.Generator, with_slopes: bool = False
    ) -> tuple[Line, np.ndarray]:
        y, widths = self._working(rows), self.widths
        found, own = line.fit(rows, y, widths, self.indicators, self.coding.starts[-1], rng)
        if self.link is not None:  # The mean of a logarithm is below the logarithm of the mean.
            outputs = per_block(lambda x: found(widths.of(x)), rows["x"])
            shift = self.link.shift(outputs, take(rows["y"], slice(None)), rows.weights)
            found = replace(found, intercept=found.intercept + shift)
        if with_slopes:
            found = line.with_slopes(found, rows, y, widths, self.indicators)
        return found, own

    def fold(
        self, training: Examples, validation: Examples | None, with_rules: bool,
        rng: np.random.Generator,
    ) -> Fold:  # fmt: skip
        assert training.layout is not None
        y, widths, outputs = self._working(training), self.widths, None
        if self.coding.regress:
            found, own = self.line(training, rng)
            table = found.effects
            if validation:
                outputs = per_block(lambda x: found(widths.of(x)), validation["x"])
        else:
            codes = per_block(lambda x: widths.of(x).codes.astype(int), training["x"])
            units, n_codes = training.layout.units, self.coding.starts[-1]
            table, own = effects.fit(codes, y, training.weights, units, n_codes, rng)
        derived, own = Derived(table), own.reshape(len(y), own.shape[1] * own.shape[2])
        index = subsample(len(y), min(_TREE_ROWS, max(1000, 2**22 // training["x"].shape[1])))
        parts = widths.of(take(training["x"], index))
        sample = derived(parts, own[index])
        if with_rules:
            share, features = parts.features.mean(0), self.features
            common = ~features.is_piece & (np.minimum(share, 1 - share) > _LEAST_SHARE)
            tried = np.r_[
                np.flatnonzero(common), widths.features + widths.components : sample.shape[1]
            ]
            grown = rules.grow(sample, tried, y[index], training.weights[index], rng)
            derived = Derived(table, grown)
            sample = derived(parts, own[index])

        def extended(rows: Examples, *more: np.ndarray) -> Examples:
            x = Computed(lambda x, *e: derived(widths.of(x), *e), sample.shape[1], rows["x"], *more)
            return rows.with_sources(x=cached(x, 1 / 2), y=rows["y"])

        rows = extended(training, own), validation and extended(validation)
        return Fold(derived, *rows, sample.mean(0), sample.std(0), outputs)

    def scales(self, kind: Kind, fold: Fold) -> np.ndarray:
        """The factor on each of a fold's inputs."""
        features, widths = self.features, self.widths
        n_rules = 0 if fold.derived.rules is None else fold.derived.rules.depths.size
        own, _, of_effects = np.split(
            fold.deviation[: len(fold.deviation) - n_rules], np.cumsum(widths[:2])
        )
        smooth = kind.smooth / np.maximum(own, 0.05)
        return np.r_[
            np.select([features.is_smooth, features.is_piece], [smooth, kind.ramps], 1.0),
            np.full(widths.components, kind.components),
            1 / (of_effects + 0.1),
            np.full(n_rules, kind.rules),
        ].astype(np.float32)

    def views(self, kinds: Sequence[Kind], fold: Fold) -> list[View]:
        """Kinds of a like width get the same one, so that they share compiled code."""
        scales, widths = [self.scales(kind, fold) for kind in kinds], [0]
        taken = [np.flatnonzero(scale).astype(np.int32) for scale in scales]
        for needed in sorted((_rounded_up(len(each)) for each in taken), reverse=True):
            widths += [] if needed <= widths[-1] <= needed + _MOST_PADDING else [needed]
        return [
            View(some, fold.mean, scale[some], min(w for w in widths if w >= len(some)))
            for some, scale in zip(taken, scales, strict=True)
        ]
