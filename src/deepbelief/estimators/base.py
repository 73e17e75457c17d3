"""What all estimators share: parameters, an all-or-nothing ``fit``, input, and saving."""

import functools
import inspect
import os
import pickle
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, TypeVar, dataclass_transform

import cloudpickle
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from deepbelief.coding import targets
from deepbelief.coding.schema import remarks
from deepbelief.coding.schema.columns import Columns
from deepbelief.coding.schema.summary import Summary
from deepbelief.estimators import rules
from deepbelief.messages import InputError, data_warnings, warn_of_data
from deepbelief.persistence import archive
from deepbelief.persistence.tags import State
from deepbelief.rows import storage
from deepbelief.rows.views import Examples, Rows
from deepbelief.runtime import cluster
from deepbelief.runtime.devices import find_device
from deepbelief.runtime.replicas import Replicas
from deepbelief.training.run import Run, identity
from deepbelief.training.update import Plan

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., Any])

_SURROUNDINGS = ("checkpoint", "device", "n_devices", "verbose")
_TIED_TO_THE_RATE = ("learning_rate", "schedule", "weight_decay")
_MOST_HELD_OUT = 2500


@dataclass_transform(eq_default=False)
def estimator(cls: type[T]) -> type[T]:
    """Give a class the constructor that scikit-learn expects, from its annotated attributes."""
    return dataclass(eq=False, repr=False)(cls)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def chosen(value: Any, default: Any) -> Any:
    """The user's value, or the default where it was left at ``"auto"``."""
    return default if is_auto(value) else value


def rng_from(random_state: Any) -> np.random.Generator:
    rules.check("random_state", random_state, "this call")
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def working_dtype(cells: Rows) -> Any:
    """Inference is in float32 for float32 input, and otherwise in float64."""
    return np.float32 if cells.dtype == np.float32 else np.float64


def all_or_nothing(fit: Method) -> Method:
    """Check the parameters first, and leave nothing fitted if ``fit`` does not finish."""

    @functools.wraps(fit)
    def guarded(self: "Model", *args: Any, **kwargs: Any) -> Any:
        self._forget()
        self._check_parameters()
        try:
            with cluster.reporting_losses(), data_warnings(1):
                return fit(self, *args, **kwargs)
        except BaseException:
            self._forget()
            raise

    return guarded  # type: ignore[return-value]


class Model(BaseEstimator):
    """An estimator of this package."""

    _parameter_docs: ClassVar[tuple[str, str]]
    """A placeholder, and the text about this class's parameters that replaces it in subclasses."""

    _state: ClassVar[State] = ("n_features_in_", "feature_names_in_", "source_")
    """The fitted attributes that a model file holds, beside those that the base classes name."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.__doc__ = inspect.cleandoc(cls.__doc__ or "")
        for base in cls.__mro__:
            if "_parameter_docs" in vars(base):
                placeholder, text = vars(base)["_parameter_docs"]
                cls.__doc__ = cls.__doc__.replace(placeholder, inspect.cleandoc(text))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one safetensors file, which ``deepbelief.load`` reads.

        An existing file is replaced only once the new one is complete.

        Raises
        ------
        ValueError
            If the model needs another library's estimator, or a function, to predict.
        """
        check_is_fitted(self)
        archive.write(path, "model", self)

    def check_savable(self) -> None:
        """Raise now the error that ``save`` would raise about a parameter after training."""
        archive.pack(self, "", {})

    def _forget(self) -> None:
        for name in archive.fitted_names(self):
            delattr(self, name)

    def _own_parameters(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _check_parameters(self) -> None:
        for name, value in self._own_parameters().items():
            rules.check(name, value, type(self).__name__)

    def _keep_columns(self, columns: Columns) -> None:
        self.columns_ = columns
        self.n_features_in_ = columns.count
        if columns.names is not None:
            self.feature_names_in_ = np.array(columns.names, dtype=object)

    def _cells(self, X: Any, gaps_expected: bool = False) -> Rows:
        if not hasattr(self, "columns_"):  # scikit-learn's check is slow beside one row.
            check_is_fitted(self, "columns_")
        cells = self.columns_.cells(X, type(self).__name__)
        warn_of_data(remarks.on_new_rows(self.columns_, cells, gaps_expected))
        return cells

    def _more_cells(self, X: Any) -> Rows:
        """The cells of further rows given to ``fit``, which has its own warning to give."""
        with data_warnings(0):
            return self._cells(X)

    def _feature_names(self, count: int, input_features: Any) -> np.ndarray:
        """The names of ``count`` outputs. The inputs' names, if given, must be the known ones."""
        if input_features is not None and len(input_features) != self.n_features_in_:
            raise InputError("input_features should have length equal to the number of features.")
        known = self.columns_.names
        if input_features is not None and known is not None and list(input_features) != known:
            raise InputError("input_features is not equal to feature_names_in_.")
        return np.array([f"{type(self).__name__.lower()}{i}" for i in range(count)], dtype=object)


TRAINING_PARAMETERS = """n_epochs, batch_size, learning_rate : number or "auto", default="auto"
        "auto" follows the size of the data and the optimizer.
    optimizer : {"adam", "sgd"} or optax transformation, default="adam"
        An optax transformation brings its own learning rate, schedule and weight decay. It is
        given each batch's loss as ``value``.
    schedule : {"auto", "constant", "cosine"}, default="auto"
        "cosine" warms up, then falls to zero. "auto" is "constant" for SGD.
    l1, l2 : float or "auto", default="auto"
        The penalties ``l1·Σ|w|`` and ``l2·Σw²/2``, added to the mean loss of a row.
    averaging : float or "auto", default="auto"
        ρ in the running mean ``W̄ ← ρW̄ + (1 − ρ)W`` that becomes the model; 0 for none.
    early_stopping : bool or "auto", default="auto"
        Keep the state that did best on ``X_val``, or else on held-out rows.
    patience : int or "auto", default="auto"
        With early stopping, give up after this many epochs without a gain.
    validation_fraction : float or "auto", default="auto"
        The share of rows to hold out when there is no ``X_val``.
    columns : dict, default=None
        "number", "category", "date", "time", "duration" or "ignore" for some columns, by name or
        position.
    missing : list, default=None
        Values that stand for a missing cell in any column, such as ``[-999, "unknown"]``.
    checkpoint : path, default=None
        A file from which the same call resumes after an interruption.
    device : {"auto", "cpu", "gpu"}, default="auto"
    n_devices : int or "all", default=1
        How many devices of that kind, on each machine, share every batch in training.
    verbose : bool, default=False
        Show progress on standard error.
    random_state : int, NumPy generator or None, default=None
        The same whole number gives the same model."""


@dataclass(eq=False, repr=False, kw_only=True)
class Trainable(Model):
    """A model that is trained by the one loop."""

    n_epochs: int | str = "auto"
    batch_size: int | str = "auto"
    optimizer: Any = "adam"
    learning_rate: float | str = "auto"
    schedule: str = "auto"
    l1: float | str = "auto"
    l2: float | str = "auto"
    averaging: float | str = "auto"
    early_stopping: bool | str = "auto"
    patience: int | str = "auto"
    validation_fraction: float | str = "auto"
    columns: dict[Any, str] | None = None
    missing: list[Any] | None = None
    checkpoint: str | os.PathLike[str] | None = None
    device: str = "auto"
    n_devices: int | str = 1
    verbose: bool = False
    random_state: Any = None

    _parameter_docs = ("{training}", TRAINING_PARAMETERS)

    _state: ClassVar[State] = ("columns_", "history_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _check_parameters(self) -> None:
        super()._check_parameters()
        find_device(self.device)
        Replicas.find(self.device, self.n_devices)
        given = [name for name in _TIED_TO_THE_RATE if not is_auto(getattr(self, name, "auto"))]
        if given and not isinstance(self.optimizer, str):
            raise InputError(
                f"An optax optimizer has its own rate, schedule and weight decay: leave {given[0]} "
                "at 'auto', and give it to the optimizer."
            )

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if isinstance(self.optimizer, str):
            return state
        return state | {"optimizer": _Closures(cloudpickle.dumps(self.optimizer))}

    def _learn_columns(
        self, X: Any, sample_weight: Any, known: Columns | None = None
    ) -> tuple[Rows, np.ndarray, np.ndarray]:
        """The cells and weights of the rows that have any weight, and which rows those are."""
        if known is None:
            missing = () if self.missing is None else self.missing
            known, cells = Columns.learn(X, self.columns, missing, type(self).__name__)
        else:
            cells = known.cells(X)
        self._keep_columns(known)
        weights = targets.weights(sample_weight, cells.shape[0])
        kept = weights > 0
        return storage.subset(cells, kept), weights[kept], kept

    def _learn_profile(self, cells: Rows, visible: Any) -> Summary:
        """Describe the columns' values, and point out what the user may not expect."""
        summary = Summary.of(cells)
        as_given = [name for name, kind in (self.columns or {}).items() if kind == "number"]
        as_given += () if isinstance(visible, str) else visible
        all_given = isinstance(visible, str) and visible != "auto"
        exempt = (
            range(self.columns_.count) if all_given else set(map(self.columns_.position, as_given))
        )
        self.columns_ = self.columns_.profiled(summary, exempt)
        warn_of_data(remarks.on_training(self.columns_))
        return summary

    def _settings(self) -> dict[str, Any]:
        """The parameters that decide the outcome of a fit."""
        return {
            name: value
            for name, value in self.get_params().items()
            if name.rpartition("__")[2] not in _SURROUNDINGS and not isinstance(value, Model)
        }

    def _new_run(self) -> Run:
        seed = cluster.agreed(int(rng_from(self.random_state).integers(2**63)))
        return Run(seed, device=self.device, n_devices=self.n_devices, verbose=bool(self.verbose))

    def _begin(self, *data: Any) -> Run:
        """Start a fit. ``data`` is all that it will learn from, which identifies it."""
        run = self._new_run()
        self.history_ = run.history
        if self.checkpoint is None and not cluster.is_joined():
            return run
        own = identity(type(self).__name__, self._settings(), self.columns_, *map(_plain, data))
        if cluster.is_joined():
            cluster.require_same(identity(own, self.checkpoint is None, self.n_devices))
        return run if self.checkpoint is None else run.with_checkpoint(self.checkpoint, own)

    def _plan(
        self, *, n_epochs: int, batch_size: int, rates: tuple[float, float], stop: bool,
        l1: float = 0.0, l2: float = 0.0, averaging: float = 0.0, schedule: str = "cosine",
        patience_share: float = 0.3, measurements: int = 50, **extras: Any,
    ) -> Plan:  # fmt: skip
        """The user's settings over a model's defaults. ``rates`` are those for Adam and SGD."""
        sgd = self.optimizer == "sgd"
        n_epochs = int(chosen(self.n_epochs, n_epochs))
        patience = chosen(self.patience, max(5, round(patience_share * n_epochs)))
        every = 1 if not is_auto(self.n_epochs) and measurements >= 50 else n_epochs // measurements
        return Plan(
            n_epochs=n_epochs,
            batch_size=int(chosen(self.batch_size, batch_size)),
            optimizer=self.optimizer,
            learning_rate=float(chosen(self.learning_rate, rates[sgd])),
            schedule=chosen(self.schedule, "constant" if sgd else schedule),
            l1=chosen(self.l1, l1),
            l2=chosen(self.l2, l2),
            averaging=chosen(self.averaging, averaging),
            patience=patience if stop and chosen(self.early_stopping, True) else None,
            measure_every=max(1, min(every, patience)),
            **extras,
        )

    def _folds(
        self, strata: np.ndarray, run: Run, fraction: float = 0.1, by_default: bool = True
    ) -> list[np.ndarray]:
        """Disjoint sets of rows to hold out for early stopping; none if there is to be none."""
        if not chosen(self.early_stopping, by_default and len(strata) >= 40):
            return []
        share = chosen(self.validation_fraction, min(fraction, _MOST_HELD_OUT / len(strata)))
        folds = [fold for fold in targets.folds(strata, run.rng("folds"), share) if len(fold)]
        if not folds and not is_auto(self.early_stopping):
            raise InputError("There are too few rows to hold any out: set early_stopping=False.")
        return folds

    def _hold_out(
        self, examples: Examples, validation: Examples | None, run: Run, by_default: bool = True
    ) -> tuple[Examples, Examples | None]:
        """Training and validation rows: the given ones, or else a split of the training rows."""
        if validation is not None:
            return examples, validation
        folds = self._folds(np.zeros(len(examples), int), run, by_default=by_default)
        return examples.split(folds[0]) if folds else (examples, None)


@dataclass(frozen=True)
class _Closures:
    """Unpickles as an optax optimizer, whose local functions ``pickle`` cannot write itself."""

    data: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.data,)


def _plain(data: Any) -> Any:
    return [data.data, data.indices, data.indptr] if sparse.issparse(data) else data
