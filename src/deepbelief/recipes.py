"""The models of the five papers, as configured estimators. docs/methods.md describes them.

>>> from deepbelief import recipes
>>> recipes.get("mgs-dbn", layers=[300] * 4, layers__n_epochs=5).layers[0].n_components
300
"""

from collections.abc import Callable
from numbers import Integral
from typing import Any

from sklearn.base import clone

from deepbelief.estimators.boltzmann.autoencoder import DenoisingAutoencoder
from deepbelief.estimators.boltzmann.layer import LAYER
from deepbelief.estimators.boltzmann.rbm import RBM
from deepbelief.estimators.density.made import MADE
from deepbelief.estimators.density.nade import NADE
from deepbelief.estimators.parameters import whole
from deepbelief.estimators.supervised.classifier import DBNClassifier
from deepbelief.estimators.topics.supdocnade import SupDocNADEClassifier
from deepbelief.estimators.wrappers.prior_knowledge import PriorKnowledgeClassifier
from deepbelief.messages import InputError, input_errors


def _sgd(rate: float, batch_size: int, n_epochs: int) -> dict[str, Any]:
    return {
        "optimizer": "sgd",
        "learning_rate": rate,
        "batch_size": batch_size,
        "n_epochs": n_epochs,
    }


def _rbms(widths: list[int], training: dict[str, Any], **options: Any) -> list[RBM]:
    return [RBM(width, sampler="cd", gibbs_steps=1, **training, **options) for width in widths]


def _classical(layers: Any, training: dict[str, Any], **options: Any) -> DBNClassifier:
    settings: dict[str, Any] = {"early_stopping": False, **training, **options}
    return DBNClassifier(layers, activation="sigmoid", **settings)


def _joint_gibbs() -> DBNClassifier:
    return _classical(
        _rbms([1300] * 4, _sgd(0.01, 10, 100)),
        _sgd(0.1, 10, 1000),
        joint_pretraining="nested",
        joint_epochs=100,
        joint_learning_rate=0.01,
        early_stopping=True,
        patience=20,
    )


def _autoencoder_paper(name: str, batch_size: int = 100, n_epochs: int = 50) -> DBNClassifier:
    # The paper gives no rates, penalty, corruption or β; these were chosen on validation rows.
    def training(rate: float) -> dict[str, Any]:
        return _sgd(rate * (batch_size / 100) ** 0.5, batch_size, n_epochs)

    def denoising() -> DenoisingAutoencoder:
        return DenoisingAutoencoder(corruption=0.3, **training(1.0))

    def sparse() -> DenoisingAutoencoder:
        return denoising().set_params(sparsity_target=0.05, sparsity_weight=0.05)

    rbms = _rbms([100, 100], training(0.1))
    tuning = training(1.0 if name == "dbnn" else 1.5) | {"l2": 2e-5}
    layers = {
        "dbns": [clone(rbms[0]).set_params(init=sparse()), rbms[1]],
        "dbn": rbms,
        "sdae": [sparse(), sparse()],
        "sda-dbn2": [denoising(), *rbms],
        "sda2-dbn2": [denoising(), denoising(), *rbms],
    }
    if name == "dbnn":
        return _classical("grow", tuning, grow_layer=rbms[0])
    return _classical([layer.set_params(n_components=100) for layer in layers[name]], tuning)


def _prior_knowledge(**options: Any) -> PriorKnowledgeClassifier:
    network = _classical(_rbms([500, 500, 2000], _sgd(0.1, 100, 10)), _sgd(0.3, 100, 30))
    return PriorKnowledgeClassifier(network, **options)


def _coupled() -> DBNClassifier:
    # The paper gives no batch size; at its rate, smaller ones did better on validation rows.
    layers = _rbms([600, 200, 100], _sgd(0.1, 20, 30))
    return _classical(layers, _sgd(0.1, 3, 30), skips=[(0, 2)], coupling=(0.1, 0.9), l2=1e-5)


def _nade(**options: Any) -> NADE:
    return NADE(
        500, n_orderings=1, ordering="random", **_sgd(0.05, 10, 100), patience=10, **options
    )


def _supdocnade(**options: Any) -> SupDocNADEClassifier:
    # Averaging does nothing once a rate has fallen to zero, and no one rate of plain SGD suits
    # documents of every length.
    return SupDocNADEClassifier(
        weighting="counts", activation="relu", dropout=0.0, schedule="constant", learning_rate=5e-4,
        **options,
    )  # fmt: skip


_AUTOENCODER_PAPER = ("dbns", "dbn", "sdae", "sda-dbn2", "sda2-dbn2", "dbnn")
_OTHERS: dict[str, Callable[[], Any]] = {
    "mgs-dbn": _joint_gibbs,
    "rpk": _prior_knowledge,
    "dpk": lambda: _prior_knowledge(epsilon=0.01, specialists=True, specialist_depth=3),
    "c-dbn": _coupled,
    "pas-nade": lambda: _nade(averaging=0.7),
    "nade": lambda: _nade(l1=0.0, averaging=0.0),
    "fvsbn": lambda: MADE(0, n_orderings=1, ordering="random", l1=0.0, averaging=0.0),
    "pas-supdocnade": lambda: _supdocnade(l1=1e-5, averaging=0.7),
    "supdocnade": lambda: _supdocnade(l1=0.0, averaging=0.0),
}


def names() -> list[str]:
    """The names that ``get`` takes."""
    return sorted([*_AUTOENCODER_PAPER, *_OTHERS])


def get(name: str, **overrides: Any) -> Any:
    """A fresh, unfitted estimator with a paper's settings.

    Parameters
    ----------
    name : str
        One of ``names()``.
    **overrides
        As for ``set_params``. Widths given as ``layers`` keep the recipe's kind of layer and its
        settings. In the six models of the autoencoder paper, ``batch_size`` and ``n_epochs`` apply
        to every phase. In ``rpk`` and ``dpk``, the network's parameters need no prefix.
    """
    if name in _AUTOENCODER_PAPER:
        shared = {key: overrides[key] for key in ("batch_size", "n_epochs") if key in overrides}
        # A wrong value is left to the estimator's own check.
        valid = {key: int(value) for key, value in shared.items() if whole(0).accepts(value)}
        model = _autoencoder_paper(name, **valid)
    elif name in _OTHERS:
        model = _OTHERS[name]()
    else:
        raise InputError(f"There is no recipe {name!r}; the recipes are {', '.join(names())}.")
    return configure(model, **overrides)


def configure(model: Any, **overrides: Any) -> Any:
    """``set_params``, with the shorthands that ``get`` describes."""
    network, own = model, overrides
    if isinstance(model, PriorKnowledgeClassifier):
        outer = [key for key in own if key in model.get_params(deep=False) or "prior_" in key]
        _set_params(model, {key: own[key] for key in outer})
        network = model.estimator = DBNClassifier() if model.estimator is None else model.estimator
        own = {key.removeprefix("estimator__"): own[key] for key in own if key not in outer}
    if isinstance(own.get("layers"), list | tuple) and isinstance(network, DBNClassifier):
        own = own | {"layers": _resized(network, own["layers"])}
    _set_params(network, own)
    return model


@input_errors()
def _set_params(model: Any, values: dict[str, Any]) -> None:
    try:
        model.set_params(**values)
    except AttributeError as error:  # scikit-learn takes the a in any name a__b for an estimator.
        if error.name != "set_params":
            raise
        raise InputError(f"{error.obj!r} is no estimator, so it takes no parameters.") from None


def _resized(network: DBNClassifier, layers: list[Any]) -> list[Any]:
    """The layers, with each width turned into a copy of the recipe's layer at that height."""
    known = [network.grow_layer] if isinstance(network.layers, str) else network.layers
    if not (known and isinstance(known, list | tuple) and all(map(LAYER.accepts, known))):
        return layers
    return [
        clone(known[min(index, len(known) - 1)]).set_params(n_components=layer)
        if isinstance(layer, Integral)
        else layer
        for index, layer in enumerate(layers)
    ]
