"""The models that read a table's columns, and are trained by the one loop."""

import os
import pickle
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import cloudpickle
import numpy as np
import optax
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from deepbelief.coding import targets
from deepbelief.coding.cells.spelling import KINDS
from deepbelief.coding.schema import remarks
from deepbelief.coding.schema.columns import Columns
from deepbelief.coding.schema.summary import Summary
from deepbelief.core.randomness import Seed
from deepbelief.estimators import parameters as p
from deepbelief.estimators.base import Model
from deepbelief.estimators.parameters import Auto, estimator, parameter
from deepbelief.messages import InputError, data_warnings, warn_of_data
from deepbelief.procedures.settings import shared_seed
from deepbelief.rows import storage
from deepbelief.rows.layout import Layout
from deepbelief.rows.views import Cells
from deepbelief.runtime import cluster
from deepbelief.runtime.devices import platform
from deepbelief.runtime.replicas import Replicas
from deepbelief.training.run import Run, fit_fingerprint

_SURROUNDINGS = ("checkpoint", "device", "n_devices", "verbose")
_TIED_TO_THE_RATE = ("learning_rate", "schedule", "weight_decay")


@estimator()
class Trainable(Model):
    """A model that is trained by the one loop."""

    _: KW_ONLY
    n_epochs: int | Auto = parameter(
        "auto", p.whole(0), "Passes over the rows. 'auto' follows the size of the data."
    )
    batch_size: int | Auto = parameter("auto", p.whole(1), "The rows in one update.")
    optimizer: str | optax.GradientTransformation = parameter(
        "adam",
        p.one_of("sgd", "adam")
        | p.instance("an optax transformation", optax.GradientTransformation),
        "An optax transformation brings its own learning rate, schedule and weight decay. It is "
        "given each batch's loss as ``value``.",
    )
    learning_rate: float | Auto = parameter(
        "auto",
        p.POSITIVE,
        "The schedule's highest rate. 'auto' follows the data and the optimizer.",
    )
    schedule: str = parameter(
        "auto",
        p.one_of("constant", "cosine"),
        "'cosine' warms up, then falls to zero. 'auto' is that, but 'constant' for SGD.",
    )
    l1: float | Auto = parameter("auto", p.AMOUNT, "Adds ``l1·Σ|w|`` to the mean loss of a row.")
    l2: float | Auto = parameter("auto", p.AMOUNT, "Adds ``l2·Σw²/2`` to the mean loss of a row.")
    averaging: float | Auto = parameter(
        "auto",
        p.SHARE,
        "ρ in the running mean ``W̄ ← ρW̄ + (1 − ρ)W`` that becomes the model; 0 for none.",
    )
    early_stopping: bool | Auto = parameter(
        "auto", p.FLAG, "Keep the state that did best on ``X_val``, or else on held-out rows."
    )
    patience: int | Auto = parameter(
        "auto", p.whole(1), "With early stopping, give up after this many epochs without a gain."
    )
    validation_fraction: float | Auto = parameter(
        "auto", p.INNER_SHARE, "The share of rows to hold out when there is no ``X_val``."
    )
    columns: dict[Any, str] | None = parameter(
        None, p.by_column(p.one_of(*KINDS, "ignore")), "Some columns' kinds, by name or position."
    )
    missing: list[Any] | None = parameter(
        None,
        p.list_of(p.instance("", str, Real), "a list of numbers and text"),
        "Values that stand for a missing cell in any column, such as ``[-999, 'unknown']``.",
    )
    checkpoint: str | os.PathLike[str] | None = parameter(
        None, p.PATH, "A file from which the same call resumes after an interruption."
    )
    device: str = parameter("auto", p.one_of("cpu", "gpu"), "Where to compute.")
    n_devices: int | str = parameter(
        1, p.whole(1) | p.one_of("all"), "How many devices on each machine share every batch."
    )
    verbose: bool = parameter(False, p.FLAG | p.whole(0), "Show progress on standard error.")
    random_state: Seed = parameter(None, p.SEED, "The same whole number gives the same model.")

    _state = "columns_ history_"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if isinstance(self.optimizer, str):
            return state
        return state | {"optimizer": _Closures(cloudpickle.dumps(self.optimizer))}

    def check_parameters(self) -> None:
        super().check_parameters()
        platform(self.device)
        Replicas.find(self.device, self.n_devices)
        given = [name for name in self._given() if name in _TIED_TO_THE_RATE]
        if given and not isinstance(self.optimizer, str):
            raise InputError(
                f"An optax optimizer has its own rate, schedule and weight decay: leave {given[0]} "
                "at 'auto', and give it to the optimizer."
            )

    def _keep_settings(self, values: Mapping[str, Any]) -> None:
        unused = () if isinstance(self.optimizer, str) else _TIED_TO_THE_RATE
        super()._keep_settings({name: v for name, v in values.items() if name not in unused})

    def _keep_columns(self, columns: Columns) -> None:
        self.columns_, self.n_features_in_ = columns, columns.count
        if columns.names is not None:
            self.feature_names_in_ = np.array(columns.names, dtype=object)

    def _training_cells(self, X: Any, sample_weight: Any) -> tuple[Cells, np.ndarray, np.ndarray]:
        """The cells and weights of the rows that have any weight, and which rows those are.

        The columns are learned from X, unless the model already knows them.
        """
        if hasattr(self, "columns_"):
            cells = self._cells(X)
        else:
            missing = () if self.missing is None else self.missing
            columns, cells = Columns.learn(X, self.columns, missing, type(self).__name__)
            self._keep_columns(columns)
        weights = targets.weights(sample_weight, cells.shape[0])
        kept = weights > 0
        return storage.subset(cells, kept), weights[kept], kept

    def _layout(
        self, cells: Cells, groups: np.ndarray | None, y: np.ndarray | None = None
    ) -> Layout:
        """Which of the training rows must be held out together, and which evenly."""
        return Layout.of(cells, y, groups, list(self.columns_.categories))

    def _learn_profile(
        self, cells: Cells, visible: str | dict[Any, str], more: Sequence[str] = ()
    ) -> Summary:
        """Describe the columns' values, and point out what the user may not expect."""
        summary, columns = Summary.of(cells), self.columns_
        as_given = [name for name, kind in (self.columns or {}).items() if kind == "number"]
        as_given += () if isinstance(visible, str) else visible
        all_given = isinstance(visible, str) and visible != "auto"
        exempt = range(columns.count) if all_given else set(map(columns.position, as_given))
        self.columns_ = columns.profiled(summary, exempt)
        warn_of_data([*remarks.on_training(self.columns_), *more])
        return summary

    def _cells(self, X: Any, gaps_expected: bool = False) -> Cells:
        if not hasattr(self, "columns_"):  # scikit-learn's check is slow beside one row.
            check_is_fitted(self, "columns_")
        cells = self.columns_.cells(X, type(self).__name__)
        warn_of_data(remarks.on_new_rows(self.columns_, cells, gaps_expected))
        return cells

    def _more_cells(self, X: Any) -> Cells:
        """The cells of further rows given to ``fit``, which has its own warning to give."""
        with data_warnings(0):
            return self._cells(X)

    def _identity(self) -> dict[str, Any]:
        """The parameters that decide the outcome of a fit."""
        return {
            name: value
            for name, value in self.get_params().items()
            if name.rpartition("__")[2] not in _SURROUNDINGS and not isinstance(value, Model)
        }

    def _begin(self, *data: Any, resumable: bool = True) -> Run:
        """Start training. ``data`` is all that it will learn from, which identifies it."""
        seed, checkpoint = shared_seed(self.random_state), self.checkpoint if resumable else None
        run = Run(seed, device=self.device, n_devices=self.n_devices, verbose=bool(self.verbose))
        self.history_ = run.history
        self._keep_settings({"device": platform(self.device)})
        if checkpoint is None and not cluster.is_joined():
            return run
        arrays = ([x.data, x.indices, x.indptr] if sparse.issparse(x) else x for x in data)
        own = fit_fingerprint(type(self).__name__, self._identity(), self.columns_, *arrays)
        if cluster.is_joined():
            cluster.require_same(fit_fingerprint(own, checkpoint is None, self.n_devices))
        return run if checkpoint is None else run.with_checkpoint(checkpoint, own)


@dataclass(frozen=True)
class _Closures:
    """Unpickles as an optax optimizer, whose local functions ``pickle`` cannot write itself."""

    data: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.data,)


class Layered(TransformerMixin, Trainable):
    """A model whose hidden layers turn rows into features."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @abstractmethod
    def _activations(self, X: Any, layer: int) -> np.ndarray: ...

    def layer_output(self, X: Any, layer: int) -> np.ndarray:
        """The activations of a hidden layer (of the first network): 0 is the lowest, −1 the top."""
        check_is_fitted(self)
        depth = len(self.overview().widths)
        if not (p.whole(-depth).accepts(layer) and layer < depth):
            raise InputError(f"There is no hidden layer {layer}; the model has {depth}.")
        return self._activations(X, int(layer))

    def transform(self, X: Any) -> np.ndarray:
        """The mean activations of the top hidden layer, of shape (n_samples, its width)."""
        return self._activations(X, -1)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names for the columns that ``transform`` gives."""
        check_is_fitted(self)
        if input_features is not None and len(input_features) != self.n_features_in_:
            raise InputError("input_features should have length equal to the number of features.")
        known, prefix = self.columns_.names, type(self).__name__.lower()
        if input_features is not None and known is not None and list(input_features) != known:
            raise InputError("input_features is not equal to feature_names_in_.")
        return np.array([f"{prefix}{i}" for i in range(self.overview().widths[-1])], dtype=object)
