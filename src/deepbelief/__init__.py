"""Deep belief networks, RBMs, denoising autoencoders and NADE as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from deepbelief.registry import ESTIMATORS

if TYPE_CHECKING:  # For editors alone.
    from deepbelief.estimators.boltzmann.autoencoder import DenoisingAutoencoder
    from deepbelief.estimators.boltzmann.dbn import DBN
    from deepbelief.estimators.boltzmann.rbm import RBM
    from deepbelief.estimators.density.made import MADE
    from deepbelief.estimators.density.mixture import BernoulliMixture
    from deepbelief.estimators.density.nade import NADE
    from deepbelief.estimators.supervised.classifier import DBNClassifier
    from deepbelief.estimators.supervised.regressor import DBNRegressor
    from deepbelief.estimators.topics.docnade import DocNADE
    from deepbelief.estimators.topics.supdocnade import SupDocNADEClassifier
    from deepbelief.estimators.topics.visual_words import VisualWords
    from deepbelief.estimators.wrappers.prior_knowledge import PriorKnowledgeClassifier
    from deepbelief.messages import DataWarning, InputError
    from deepbelief.registry import load
    from deepbelief.runtime.cluster import join_cluster
    from deepbelief.training.monitor import DivergenceError

_MODULES = {name: f"estimators.{entry.module}" for name, entry in ESTIMATORS.items()} | {
    "DataWarning": "messages",
    "DivergenceError": "training.monitor",
    "InputError": "messages",
    "join_cluster": "runtime.cluster",
    "load": "registry",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    # JAX and scikit-learn take a second to import, which `deepbelief --help` should not pay.
    if name not in __dir__():
        raise AttributeError(f"module 'deepbelief' has no attribute {name!r}")
    try:
        module = import_module(f"deepbelief.{_MODULES.get(name, name)}")
    except AttributeError as error:  # Python would take it to mean that we lack the name.
        raise ImportError(
            f"A package that deepbelief needs failed to import ({error}); upgrade the packages, "
            "whose versions may not suit each other."
        ) from error
    return getattr(module, name) if name in _MODULES else module


def __dir__() -> list[str]:
    return [*__all__, "recipes", "report"]
