"""What each parameter may be. A name means the same on every estimator, so it has one rule."""

import math
import os
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import optax

from deepbelief.coding.cells.spelling import KINDS
from deepbelief.coding.unit_coding import UNIT_KINDS
from deepbelief.core.boltzmann.stack import SCHEDULES
from deepbelief.core.feedforward.network import ACTIVATIONS
from deepbelief.messages import InputError


class Rule(NamedTuple):
    accepts: Callable[[Any], bool]
    words: str

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(lambda x: self.accepts(x) or other.accepts(x), f"{self.words} or {other.words}")


def is_whole(value: Any, least: int = 0) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def _whole(least: int) -> Rule:
    return Rule(lambda x: is_whole(x, least), f"a whole number from {least}")


def _number(test: Callable[[float], bool], words: str) -> Rule:
    def accepts(x: Any) -> bool:
        return (
            isinstance(x, Real) and not isinstance(x, bool) and math.isfinite(x) and test(float(x))
        )

    return Rule(accepts, words)


def _one_of(*options: str) -> Rule:
    return Rule(lambda x: isinstance(x, str) and x in options, ", ".join(map(repr, options)))


def _instance(words: str, *classes: type) -> Rule:
    return Rule(lambda x: isinstance(x, classes), words)


def _list_of(item: Rule, words: str, length: int | None = None) -> Rule:
    def accepts(x: Any) -> bool:
        listed = isinstance(x, list | tuple | range | np.ndarray)
        return listed and length in (None, len(x)) and all(map(item.accepts, x))

    return Rule(accepts, words)


def _by_column(item: Rule) -> Rule:
    return Rule(
        lambda x: isinstance(x, Mapping) and all(map(item.accepts, x.values())),
        f"a dict from columns to {item.words}",
    )


_AUTO = _one_of("auto")
_NONE = Rule(lambda x: x is None, "None")
_FLAG = _instance("True, False", bool, np.bool_)
_POSITIVE = _number(lambda x: x > 0, "a number above 0")
_AMOUNT = _number(lambda x: x >= 0, "a number from 0")
_SHARE = _number(lambda x: 0 <= x < 1, "a number from 0 to below 1")
_INNER_SHARE = _number(lambda x: 0 < x < 1, "a number between 0 and 1")
_INDICES = _list_of(_whole(0), "a list of whole numbers")
_LAYER = Rule(lambda x: hasattr(x, "_pretrain"), "an RBM or a DenoisingAutoencoder")
_CLASSIFIER = Rule(lambda x: hasattr(x, "predict_proba"), "a classifier with predict_proba")

RULES = {
    "n_epochs": _whole(0) | _AUTO,
    "batch_size": _whole(1) | _AUTO,
    "optimizer": _one_of("sgd", "adam")
    | _instance("an optax transformation", optax.GradientTransformation),
    "learning_rate": _POSITIVE | _AUTO,
    "schedule": _one_of("constant", "cosine", "auto"),
    "l1": _AMOUNT | _AUTO,
    "l2": _AMOUNT | _AUTO,
    "averaging": _SHARE | _AUTO,
    "early_stopping": _FLAG | _AUTO,
    "patience": _whole(1) | _AUTO,
    "validation_fraction": _INNER_SHARE | _AUTO,
    "columns": _by_column(_one_of(*KINDS, "ignore")) | _NONE,
    "missing": _list_of(_instance("", str, Real), "a list of numbers and text") | _NONE,
    "checkpoint": _instance("a path", str, os.PathLike) | _NONE,
    "device": _one_of("auto", "cpu", "gpu"),
    "n_devices": _whole(1) | _one_of("all"),
    "verbose": _FLAG | _whole(0),
    "random_state": _whole(0)
    | _instance("a NumPy generator", np.random.RandomState, np.random.Generator)
    | _NONE,
    "n_components": _whole(1) | _AUTO,
    "visible": _one_of("auto", *UNIT_KINDS) | _by_column(_one_of(*UNIT_KINDS)),
    "hidden": _one_of("bernoulli", "rectified"),
    "sampler": _one_of("cd", "pcd", "pt", "auto"),
    "gibbs_steps": _whole(1) | _AUTO,
    "n_temperatures": _whole(2),
    "centered": _FLAG | _AUTO,
    "init": _LAYER | _one_of("uniform") | _NONE,
    "min_variance": _INNER_SHARE,
    "sparsity_target": _INNER_SHARE | _NONE,
    "sparsity_weight": _AMOUNT,
    "corruption": _AMOUNT,
    "noise": _one_of("masking", "gaussian"),
    "layers": _list_of(_whole(1) | _LAYER, "a list of widths, RBMs and DenoisingAutoencoders")
    | _one_of("auto", "grow"),
    "grow_layer": _whole(1) | _LAYER,
    "grow_accuracy": _INNER_SHARE,
    "max_depth": _whole(1),
    "joint_pretraining": _one_of(*SCHEDULES) | _list_of(_INDICES, "a list of groups") | _NONE,
    "joint_epochs": _whole(1) | _AUTO,
    "joint_learning_rate": _POSITIVE | _AUTO,
    "skips": _list_of(_list_of(_whole(0), "", 2), "a list of pairs of layers") | _NONE,
    "coupling": _list_of(_AMOUNT, "a pair of numbers from 0", 2),
    "activation": _one_of("auto", *ACTIVATIONS),
    "pretrain": _FLAG,
    "quality": _one_of("fast", "good", "best"),
    "coding": _one_of("auto", "bins", "linear"),
    "input_noise": _AMOUNT | _AUTO,
    "hidden_noise": _AMOUNT | _AUTO,
    "weight_decay": _AMOUNT | _AUTO,
    "label_smoothing": _SHARE | _AUTO,
    "adversarial_radius": _AMOUNT | _AUTO,
    "batch_norm": _FLAG | _AUTO,
    "n_networks": _whole(1) | _AUTO,
    "class_weight": _one_of("balanced") | _instance("a dict", dict) | _NONE,
    "estimator": _CLASSIFIER | _NONE,
    "prior_estimator": _CLASSIFIER | _NONE,
    "prior_kind": _one_of("auto", "prior", "posterior"),
    "epsilon": _SHARE | _NONE,
    "specialists": _FLAG,
    "max_specialists": _whole(1),
    "specialist_depth": _whole(1) | _AUTO,
    "n_orderings": _whole(1) | _AUTO,
    "ordering": _one_of("auto", "random", "given")
    | _instance("a list of columns", list, tuple, np.ndarray),
    "order_agnostic": _FLAG | _AUTO,
    "n_mixture": _whole(1),
    "direct": _FLAG,
    "weighting": _one_of("counts", "tfidf"),
    "generative_weight": _AMOUNT | _AUTO,
    "n_annotations": _whole(0),
    "dropout": _SHARE | _AUTO,
    "visual_words": Rule(lambda x: hasattr(x, "n_words"), "a VisualWords") | _NONE,
    "n_words": _whole(2),
    "grid": _whole(1) | _list_of(_whole(1), "a pair of whole numbers", 2),
    "step": _whole(1) | _NONE,
}


def check(name: str, value: Any, owner: str, rule: Rule | None = None) -> None:
    """Raise a ValueError that says what the parameter may be."""
    rule = rule or RULES[name]
    if not rule.accepts(value):
        raise InputError(f"The {name} of {owner} must be {rule.words}, not {value!r}.")


def check_count(name: str, value: Any, owner: str, least: int = 1) -> None:
    check(name, value, owner, _whole(least))
