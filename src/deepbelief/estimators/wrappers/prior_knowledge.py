"""A classifier combined with what is known about each row beforehand."""

import os
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils.validation import check_is_fitted

from deepbelief.coding import targets
from deepbelief.coding.priors import as_prior, survivors
from deepbelief.coding.schema.containers import eager
from deepbelief.estimators.base import Model, all_or_nothing, chosen, estimator
from deepbelief.estimators.supervised.classifier import DBNClassifier
from deepbelief.messages import InputError, data_warnings
from deepbelief.persistence.tags import State, saved_as
from deepbelief.training.parallel import side_by_side
from deepbelief.training.run import Run

_INHERITED = {"random_state": None, "device": "auto", "verbose": False, "checkpoint": None}


def _log_probabilities(model: Any, X: Any) -> np.ndarray:
    if isinstance(model, Model) and hasattr(model, "predict_log_proba"):
        return model.predict_log_proba(X).astype(np.float64)
    # The floor lets the prior decide among classes that the classifier rules out.
    return np.log(np.maximum(model.predict_proba(X), 1e-300, dtype=np.float64))


def _rows(X: Any, index: np.ndarray) -> Any:
    indexable = (
        X.tocsr() if sparse.issparse(X) else X if hasattr(X, "shape") else np.asarray(X, "O")
    )
    return _safe_indexing(indexable, index)


@saved_as("prior-knowledge-classifier")
@estimator
class PriorKnowledgeClassifier(MetaEstimatorMixin, ClassifierMixin, Model):
    """Predicts argmax pᵢ·oᵢ, for a prior p that comes with each row and a classifier's output o.

    ``prior=`` is an array with a column for each of the sorted classes, a data frame whose columns
    are named after the classes, or a function of X that returns either. Its rows are scaled to sum
    to 1. A function given to ``fit`` also serves later calls. With metadata routing on, ``prior``
    is requested by default. Without any prior, the classifier's own output is used.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, default=None
        None is ``DBNClassifier()``.
    prior_estimator : classifier with ``predict_proba``, default=None
        A rough first classifier whose output is the prior, or is multiplied into a given one.
    prior_kind : {"auto", "prior", "posterior"}, default="auto"
        A "prior" is multiplied in as it is. A "posterior" already reflects how common the classes
        are, as the classifier's output does, so it is first divided by their training frequencies.
        "auto" takes a given prior as a "prior" and the ``prior_estimator``'s as a "posterior".
    epsilon : float, default=None
        Rule out the classes whose prior is at most this. A row that would have none left keeps
        its most probable ones.
    specialists : bool, default=False
        Train a classifier for each set of surviving classes in the priors given to ``fit``, on the
        rows of those classes. A set without one uses the general classifier. Specialists of a
        ``DBNClassifier`` are single networks that start from its pretrained stack.
    max_specialists : int, default=50
        The commonest sets get one.
    specialist_depth : int or "auto", default="auto"
        How many of the stack's layers they use; "auto" leaves out the top one.
    checkpoint, device, verbose, random_state
        Handed to the classifiers that have such a parameter and leave it at its default.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    estimator_, prior_estimator_ : the fitted classifiers
    specialists_ : dict
        From a tuple of labels to its classifier.
    class_frequency_ : array of shape (n_classes,)
    """

    __metadata_request__fit: ClassVar = {"prior": True}
    __metadata_request__predict: ClassVar = {"prior": True}
    __metadata_request__predict_proba: ClassVar = {"prior": True}
    __metadata_request__predict_log_proba: ClassVar = {"prior": True}
    __metadata_request__score: ClassVar = {"prior": True}

    estimator: Any = None
    _: KW_ONLY
    prior_estimator: Any = None
    prior_kind: str = "auto"
    epsilon: float | None = None
    specialists: bool = False
    max_specialists: int = 50
    specialist_depth: int | str = "auto"
    checkpoint: str | os.PathLike[str] | None = None
    device: str = "auto"
    verbose: bool = False
    random_state: Any = None

    _state: ClassVar[State] = (
        "classes_",
        "class_frequency_",
        "prior_function_",
        "prior_estimator_",
        "estimator_",
        "specialists_",
    )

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

    @all_or_nothing
    def fit(
        self, X: Any, y: Any, *, prior: Any = None, sample_weight: Any = None, X_val: Any = None,
        y_val: Any = None, X_unlabeled: Any = None,
    ) -> Self:  # fmt: skip
        """Train the classifiers. ``prior`` only decides which sets of classes get a specialist.

        The other keywords, where given, are passed on to the classifier.
        """
        X = eager(X)
        n_rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X, "O"))
        y = targets.labels(y, n_rows, type(self).__name__)
        weights = targets.weights(sample_weight, n_rows)
        self.classes_, positions = np.unique(y[weights > 0], return_inverse=True)
        self.class_frequency_ = np.bincount(positions, weights[weights > 0]) / weights.sum()
        self.prior_function_ = prior if callable(prior) else None
        if prior is not None:
            prior = as_prior(prior(X) if callable(prior) else prior, self.classes_, n_rows)
        elif self.specialists and self.prior_estimator is None:
            raise InputError("specialists=True needs a prior in fit, or a prior_estimator.")
        weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
        given = {"X_val": X_val, "y_val": y_val, "X_unlabeled": X_unlabeled}
        given = {name: value for name, value in given.items() if value is not None}

        self.prior_estimator_ = None
        if self.prior_estimator is not None:
            self.prior_estimator_ = self._fresh(self.prior_estimator, "prior").fit(X, y, **weighted)
        self.estimator_ = self._fresh(self._general()).fit(X, y, **weighted, **given)
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        self.specialists_: dict[tuple[Any, ...], Any] = {}
        if self.specialists:
            alive = self._log_prior(X, prior, n_rows) > -np.inf
            self._fit_specialists(X, y, None if sample_weight is None else weights, alive)
        return self

    def _fit_specialists(self, X: Any, y: np.ndarray, weights: Any, alive: np.ndarray) -> None:
        partial = (alive.sum(1) > 1) & ~alive.all(1)
        sets, counts = np.unique(alive[partial], axis=0, return_counts=True)
        sets = sets[np.argsort(-counts, kind="stable")[: self.max_specialists]]
        names = ["-".join(map(str, np.flatnonzero(members))) for members in sets]

        def specialist(index: int, run: Run) -> Any:
            rows = np.flatnonzero(np.isin(y, self.classes_[sets[index]]))
            data = _rows(X, rows), y[rows]
            weighted = {} if weights is None else {"sample_weight": weights[rows]}
            model = self._fresh(self._general(), names[index])
            if not isinstance(model, DBNClassifier):
                return model.fit(*data, **weighted)
            if isinstance(model.class_weight, dict):
                shares = self.estimator_.class_weight_[sets[index]].tolist()
                model.class_weight = dict(
                    zip(self.classes_[sets[index]].tolist(), shares, strict=True)
                )
            depth = chosen(self.specialist_depth, max(1, len(self.estimator_.coefs_) - 2))
            return model._specialise(self.estimator_, depth, run, *data, **weighted)

        run = Run(
            seed=0, n_devices=getattr(self.estimator_, "n_devices", 1), verbose=bool(self.verbose)
        )
        models = side_by_side(specialist, names, run, "specialists")
        self.specialists_ = {
            tuple(self.classes_[members].tolist()): model
            for members, model in zip(sets, models, strict=True)
        }

    def _log_prior(self, X: Any, prior: Any, n_rows: int) -> np.ndarray:
        """What to add to the classifier's log-probabilities; −∞ for a class that is ruled out."""
        prior = self.prior_function_ if prior is None else prior
        parts = []
        if prior is not None:
            values = as_prior(prior(X) if callable(prior) else prior, self.classes_, n_rows)
            logs = np.log(values, out=np.full(values.shape, -np.inf), where=values > 0)
            parts.append((logs, chosen(self.prior_kind, "prior")))
        if self.prior_estimator_ is not None:
            logs = self._on_classes(self.prior_estimator_, X)
            parts.append((logs, chosen(self.prior_kind, "posterior")))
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
                    logs[rows] = self._on_classes(model, _rows(X, rows))
        return log_softmax(logs + log_prior, axis=1)

    def predict_proba(self, X: Any, prior: Any = None) -> np.ndarray:
        """The product of the prior and the classifier's output, scaled to sum to 1.

        Returns
        -------
        array of shape (n_samples, n_classes)
        """
        return np.exp(self.predict_log_proba(X, prior))

    def predict(self, X: Any, prior: Any = None) -> np.ndarray:
        """The most probable class of each row."""
        best = self.predict_log_proba(X, prior).argmax(1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None, prior: Any = None) -> float:
        """The accuracy of ``predict``."""
        from sklearn.metrics import accuracy_score

        return float(accuracy_score(y, self.predict(X, prior), sample_weight=sample_weight))
