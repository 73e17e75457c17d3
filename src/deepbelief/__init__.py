"""Deep belief networks, RBMs, denoising autoencoders and NADE as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deepbelief.loading import (
        DBN,
        MADE,
        NADE,
        RBM,
        BernoulliMixture,
        DataWarning,
        DBNClassifier,
        DBNRegressor,
        DenoisingAutoencoder,
        DivergenceError,
        DocNADE,
        PriorKnowledgeClassifier,
        SupDocNADEClassifier,
        VisualWords,
        join_cluster,
        load,
    )

__all__ = [
    "DBN",
    "MADE",
    "NADE",
    "RBM",
    "BernoulliMixture",
    "DBNClassifier",
    "DBNRegressor",
    "DataWarning",
    "DenoisingAutoencoder",
    "DivergenceError",
    "DocNADE",
    "PriorKnowledgeClassifier",
    "SupDocNADEClassifier",
    "VisualWords",
    "join_cluster",
    "load",
]


def _imported(name: str) -> Any:
    try:
        return import_module(f"deepbelief.{name}")
    except AttributeError as error:  # Python would take it to mean that we lack the name.
        raise ImportError(
            f"A package that deepbelief needs failed to import ({error}); upgrade the packages, "
            "whose versions may not suit each other."
        ) from error


def __getattr__(name: str) -> Any:
    # JAX and scikit-learn take a second to import, which `deepbelief --help` should not pay.
    if name in __all__:
        return getattr(_imported("loading"), name)
    if name in ("recipes", "report"):
        return _imported(name)
    raise AttributeError(f"module 'deepbelief' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "recipes", "report"]
