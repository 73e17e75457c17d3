"""What the report and the command line may ask of a model, beside ``Model.overview``."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from sklearn.utils.validation import check_is_fitted

from deepbelief.coding.schema.columns import Columns
from deepbelief.core.units import Units
from deepbelief.estimators.base import Model, Overview


class Coding(Protocol):
    """From cells to the inputs of a model's first layer."""

    column: np.ndarray  # the column that each input reads
    units: Units
    shared: bool  # whether all columns are on one bounded scale, as pixels are


@runtime_checkable
class HasColumns(Protocol):
    columns_: Columns
    history_: list[dict[str, Any]]


@runtime_checkable
class HasCoding(HasColumns, Protocol):
    coding_: Coding


@runtime_checkable
class HasTopics(HasColumns, Protocol):
    visual_words_: Any  # what turns images into words, if it reads images

    def top_words(self, n_words: int) -> np.ndarray: ...


@runtime_checkable
class Wrapper(Protocol):
    def unwrap(self) -> Any: ...


def offers(model: object, method: str) -> bool:
    """Whether the model, with its present parameters, has this method."""
    return hasattr(model, method)


def inner(model: Any) -> Any:
    """The fitted model that has the layers: this one, or the one that it wraps."""
    check_is_fitted(model)
    return inner(model.unwrap()) if isinstance(model, Wrapper) else model


def columns_of(model: Any) -> Columns | None:
    return own.columns_ if isinstance(own := inner(model), HasColumns) else None


def overview_of(model: Any) -> Overview:
    """A model's overview. That of another library's, within a wrapper, is empty."""
    return model.overview() if isinstance(model, Model) else Overview()
