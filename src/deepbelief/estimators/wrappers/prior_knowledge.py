"""A classifier combined with what is known about each row beforehand."""

import functools
import inspect
import os
from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from deepbelief.coding import targets
from deepbelief.coding.folds import group_numbers
from deepbelief.coding.priors import as_prior, survivors
from deepbelief.coding.schema import containers
from deepbelief.coding.schema.columns import Columns
from deepbelief.coding.schema.containers import eager, select_rows
from deepbelief.core.randomness import Seed
from deepbelief.estimators import parameters as p
from deepbelief.estimators.base import Model, Overview
from deepbelief.estimators.parameters import Auto, estimator, parameter
from deepbelief.estimators.supervised.classifier import DBNClassifier
from deepbelief.messages import InputError, data_warnings, input_errors
from deepbelief.procedures.holdout import folds
from deepbelief.rows.layout import Layout
from deepbelief.training.parallel import in_parallel
from deepbelief.training.run import Run

_INHERITED = {"random_state": None, "device": "auto", "verbose": False, "checkpoint": None}
_HANDED_ON = "Handed to the classifiers that have this parameter and leave it at its default."
_CLASSIFIER = p.Rule(lambda x: hasattr(x, "predict_proba"), ("a classifier with predict_proba",))


def _log_probabilities(model: Any, X: Any) -> np.ndarray:
    if isinstance(model, Model) and hasattr(model, "predict_log_proba"):
        return model.predict_log_proba(X).astype(np.float64)
    # The floor lets the prior decide among classes that the classifier rules out.
    return np.log(np.maximum(model.predict_proba(X), 1e-300, dtype=np.float64))


class _Rows(NamedTuple):
    """Training rows, with the keywords of ``fit`` that have a value for each."""

    X: Any
    y: np.ndarray
    more: dict[str, np.ndarray]

    def select(self, index: np.ndarray) -> _Rows:
        more = {
            name: values[index] if values.ndim else values for name, values in self.more.items()
        }
        return _Rows(select_rows(self.X, index), self.y[index], more)

    def fit(self, method: Callable[..., Any], **options: Any) -> Any:
        """Only a classifier that takes groups is given them."""
        takes_groups = "groups" in inspect.signature(method).parameters
        more = {name: v for name, v in self.more.items() if name != "groups" or takes_groups}
        return method(self.X, self.y, **more, **options)


@estimator(tag="prior-knowledge-classifier")
class PriorKnowledgeClassifier(MetaEstimatorMixin, ClassifierMixin, Model):
    """Predicts argmax pᵢ·oᵢ, for a prior p that comes with each row and a classifier's output o.

    ``prior=`` is an array with a column for each of the sorted classes, a data frame whose columns
    are named after the classes, or a function of X that returns either. Its rows are scaled to sum
    to 1. A function given to ``fit`` also serves later calls. With metadata routing on, ``prior``
    is requested by default. Without any prior, the classifier's own output is used.

    {parameters}

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    estimator_, prior_estimator_ : the fitted classifiers
    specialists_ : dict
        From a tuple of labels to its classifier.
    class_frequency_ : array of shape (n_classes,)

    Examples
    --------
    >>> model = PriorKnowledgeClassifier(random_state=0).fit([[0], [1]] * 20, ["a", "b"] * 20)
    >>> model.predict([[0], [0]], prior=[[0.5, 0.5], [0, 1]]).tolist()
    ['a', 'b']
    """

    __metadata_request__fit: ClassVar = {"prior": True}
    __metadata_request__predict: ClassVar = {"prior": True}
    __metadata_request__predict_proba: ClassVar = {"prior": True}
    __metadata_request__predict_log_proba: ClassVar = {"prior": True}
    __metadata_request__score: ClassVar = {"prior": True}

    estimator: Any = parameter(None, _CLASSIFIER, "None is ``DBNClassifier()``.")
    _: KW_ONLY
    prior_estimator: Any = parameter(
        None,
        _CLASSIFIER,
        "A rough classifier whose output is the prior, or multiplies a given one.",
    )
    prior_kind: str = parameter(
        "auto",
        p.one_of("prior", "posterior"),
        "A 'prior' is multiplied in as it is. A 'posterior' already reflects how common the "
        "classes are, so it is first divided by their training frequencies. 'auto' takes a given "
        "prior as a 'prior' and the ``prior_estimator``'s as a 'posterior'.",
    )
    epsilon: float | None = parameter(
        None, p.SHARE, "Rule out the classes whose prior is at most this, but not a row's best."
    )
    specialists: bool = parameter(
        False,
        p.FLAG,
        "Train a classifier for each set of surviving classes in the priors given to ``fit``, on "
        "the rows of those classes. A set without one uses the general classifier. Specialists of "
        "a ``DBNClassifier`` are single networks that start from its pretrained stack.",
    )
    max_specialists: int = parameter(50, p.whole(1), "The commonest sets get one.")
    specialist_depth: int | Auto = parameter(
        "auto", p.whole(1), "How many of the stack's layers they use; 'auto' leaves out the top."
    )
    checkpoint: str | os.PathLike[str] | None = parameter(None, p.PATH, _HANDED_ON)
    device: str = parameter("auto", p.one_of("cpu", "gpu"), _HANDED_ON)
    verbose: bool = parameter(False, p.FLAG | p.whole(0), _HANDED_ON)
    random_state: Seed = parameter(None, p.SEED, _HANDED_ON)

    _state = "classes_ class_frequency_ prior_function_ prior_estimator_ estimator_ specialists_"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        parts = [
            get_tags(m).input_tags for m in (self._general(), self.prior_estimator) if m is not None
        ]
        tags.input_tags.allow_nan = all(part.allow_nan for part in parts)
        tags.input_tags.sparse = all(part.sparse for part in parts)
        return tags

    @property
    def history_(self) -> list[dict[str, Any]]:
        """The general classifier's curves."""
        return self.estimator_.history_

    def submodels(self) -> list[Any]:
        return [self.estimator_, self.prior_estimator_, *self.specialists_.values()]

    def overview(self) -> Overview:
        return Overview(counts={"Specialists": len(self.specialists_)})

    def unwrap(self) -> Any:
        """The general classifier."""
        return self.estimator_

    def _general(self) -> Any:
        return DBNClassifier() if self.estimator is None else self.estimator

    def _fresh(self, model: Any, suffix: str = "") -> Any:
        """A clone with this estimator's surroundings; ``suffix`` gives it its own checkpoint."""
        model = clone(model)
        own = model.get_params(deep=False)
        names = _INHERITED if isinstance(model, Model) else ["random_state"]
        for name in names:
            if name in own and own[name] == _INHERITED[name]:
                model.set_params(**{name: getattr(self, name)})
        if suffix and isinstance(model, Model) and model.checkpoint is not None:
            model.set_params(checkpoint=f"{os.fspath(model.checkpoint)}.{suffix}")
        return model

    def fit(
        self, X: Any, y: Any, *, prior: Any = None, sample_weight: Any = None, X_val: Any = None,
        y_val: Any = None, X_unlabeled: Any = None, groups: Any = None,
    ) -> Self:  # fmt: skip
        """Train the classifiers. ``prior`` only decides which sets of classes get a specialist.

        The other keywords, where given, are passed on to the classifier.
        """
        more = {"X_val": X_val, "y_val": y_val, "X_unlabeled": X_unlabeled, "groups": groups}
        more = {name: value for name, value in more.items() if value is not None}
        with self._fitting():
            return self._fit(eager(X), y, prior, sample_weight, more)

    def _fit(self, X: Any, y: Any, prior: Any, sample_weight: Any, more: dict[str, Any]) -> Self:
        n_rows = containers.n_rows(X)
        y = targets.labels(y, n_rows, type(self).__name__)
        weights = targets.weights(sample_weight, n_rows)
        self.classes_, positions = np.unique(y[weights > 0], return_inverse=True)
        self.class_frequency_ = np.bincount(positions, weights[weights > 0]) / weights.sum()
        self.prior_function_ = prior if callable(prior) else None
        if prior is not None:
            prior = as_prior(prior(X) if callable(prior) else prior, self.classes_, n_rows)
        elif self.specialists and self.prior_estimator is None:
            raise InputError("specialists=True needs a prior in fit, or a prior_estimator.")
        by_row = {"sample_weight": sample_weight, "groups": more.pop("groups", None)}
        rows = _Rows(X, y, {name: np.asarray(v) for name, v in by_row.items() if v is not None})
        self.prior_estimator_ = None
        if self.prior_estimator is not None:
            self.prior_estimator_ = rows.fit(self._fresh(self.prior_estimator, "prior").fit)
        self.estimator_ = rows.fit(self._fresh(self._general()).fit, **more)
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        self.specialists_: dict[tuple[Any, ...], Any] = {}
        inner = self.estimator_.settings_ if isinstance(self.estimator_, Model) else {}
        self._keep_settings({"device": inner["device"]} if "device" in inner else {})
        kind = "prior" if self.prior_estimator is None else "posterior"
        if prior is None or kind == "prior" or self.prior_kind != "auto":  # Else it became both.
            self._keep_settings({"prior_kind": self._given().get("prior_kind", kind)})
        if self.specialists:
            rough = None if self.prior_estimator is None else self._unseen_priors(rows, weights)
            self._fit_specialists(rows, self._log_prior(X, prior, n_rows, rough) > -np.inf)
        return self

    def _unseen_priors(self, rows: _Rows, weights: np.ndarray) -> np.ndarray:
        """The rough classifier's output on each row, had it not trained on that row.

        On its own training rows it is too sure, and rules out classes that it will keep later.
        """
        kept = np.flatnonzero(weights)
        groups = group_numbers(rows.more.get("groups"), weights > 0)
        cells = Columns.learn(select_rows(rows.X, kept))[1]
        layout = Layout.of(cells, np.searchsorted(self.classes_, rows.y[kept]), groups)
        logs = self._on_classes(self.prior_estimator_, rows.X)
        with data_warnings(0):
            for index, fold in enumerate(folds(layout, 1 / 3, Run(seed=0))):
                model = self._fresh(self.prior_estimator, f"prior-{index}")
                rows.select(np.delete(kept, fold)).fit(model.fit)
                logs[kept[fold]] = self._on_classes(model, select_rows(rows.X, kept[fold]))
        return logs

    def _fit_specialists(self, rows: _Rows, alive: np.ndarray) -> None:
        partial = (alive.sum(1) > 1) & ~alive.all(1)
        sets, counts = np.unique(alive[partial], axis=0, return_counts=True)
        sets = sets[np.argsort(-counts, kind="stable")[: self.max_specialists]]
        names = ["-".join(map(str, np.flatnonzero(members))) for members in sets]

        def specialist(index: int, _: Run) -> Any:
            own = rows.select(np.flatnonzero(np.isin(rows.y, self.classes_[sets[index]])))
            model = self._fresh(self._general(), names[index])
            if not isinstance(model, DBNClassifier):
                return own.fit(model.fit)
            model.set_params(**self._specialist_parameters(sets[index]))
            return own.fit(functools.partial(model.fit_from, self.estimator_))

        n_devices = self.estimator_.get_params().get("n_devices", 1)
        run = Run(seed=0, n_devices=n_devices, verbose=bool(self.verbose))
        with data_warnings(0):
            models = in_parallel(specialist, [run] * len(sets), "specialists")
        self.specialists_ = {
            tuple(self.classes_[members].tolist()): model
            for members, model in zip(sets, models, strict=True)
        }

    def _specialist_parameters(self, members: np.ndarray) -> dict[str, Any]:
        """What makes a DBNClassifier one plain network on the general one's lower layers."""
        general = self.estimator_
        widths, architecture = general.overview().widths, general.network_.architecture
        widths = widths[: self._given().get("specialist_depth", max(1, len(widths) - 1))]
        self._keep_settings({"specialist_depth": len(widths)})
        single = {"n_networks": 1, "adversarial_radius": 0.0, "activation": architecture.activation}
        own = {name: v for name, v in single.items() if getattr(general, name) == "auto"}
        if isinstance(general.class_weight, dict):
            pair = self.classes_[members].tolist(), general.class_weight_[members].tolist()
            own["class_weight"] = dict(zip(*pair, strict=True))
        skips = [skip for skip in architecture.skips if skip[1] < len(widths)]
        return own | dict(layers=widths, skips=skips, joint_pretraining=None, verbose=False)

    def _log_prior(
        self, X: Any, prior: Any, n_rows: int, rough: np.ndarray | None = None
    ) -> np.ndarray:
        """What to add to the classifier's log-probabilities; −∞ for a class that is ruled out."""
        prior = self.prior_function_ if prior is None else prior
        parts = []
        if prior is not None:
            values = as_prior(prior(X) if callable(prior) else prior, self.classes_, n_rows)
            logs = np.log(values, out=np.full(values.shape, -np.inf), where=values > 0)
            parts.append((logs, self._given().get("prior_kind", "prior")))
        if self.prior_estimator_ is not None:
            logs = self._on_classes(self.prior_estimator_, X) if rough is None else rough
            parts.append((logs, self._given().get("prior_kind", "posterior")))
        total = sum((logs for logs, _ in parts), np.zeros((n_rows, len(self.classes_))))
        if parts and (self.epsilon is not None or self.specialists):
            total[~survivors(softmax(total, axis=1), self.epsilon or 0.0)] = -np.inf
        return total - sum(kind == "posterior" for _, kind in parts) * np.log(self.class_frequency_)

    def _on_classes(self, model: Any, X: Any) -> np.ndarray:
        """A classifier's log-probabilities, with a column for each of this model's classes."""
        logs = _log_probabilities(model, X)
        result = np.full((len(logs), len(self.classes_)), -np.inf)
        known = np.isin(model.classes_, self.classes_)
        result[:, np.searchsorted(self.classes_, model.classes_[known])] = logs[:, known]
        return result

    def predict_log_proba(self, X: Any, prior: Any = None) -> np.ndarray:
        """The logarithm of ``predict_proba``."""
        check_is_fitted(self)
        X = eager(X)
        with data_warnings(1):
            logs = self._on_classes(self.estimator_, X)
            log_prior = self._log_prior(X, prior, len(logs))
        alive = log_prior > -np.inf
        for labels, model in self.specialists_.items():
            rows = np.flatnonzero((alive == np.isin(self.classes_, labels)).all(1))
            if rows.size:
                with data_warnings(0):
                    logs[rows] = self._on_classes(model, select_rows(X, rows))
        return log_softmax(logs + log_prior, axis=1)

    def predict_proba(self, X: Any, prior: Any = None) -> np.ndarray:
        """The product of the prior and the classifier's output, scaled to sum to 1."""
        return np.exp(self.predict_log_proba(X, prior))

    def predict(self, X: Any, prior: Any = None) -> np.ndarray:
        """The most probable class of each row."""
        best = self.predict_log_proba(X, prior).argmax(1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None, prior: Any = None) -> float:
        """The accuracy of ``predict``."""
        from sklearn.metrics import accuracy_score

        predicted = self.predict(X, prior)
        with input_errors():
            return float(accuracy_score(y, predicted, sample_weight=sample_weight))
