"""From --model, --recipe and --set to an estimator."""

import ast
from typing import Any

import deepbelief
from deepbelief import recipes
from deepbelief.messages import InputError

_WORDS = {"true": True, "false": False, "none": None}
_UNSUPERVISED = {
    "dbn": "DBN",
    "rbm": "RBM",
    "autoencoder": "DenoisingAutoencoder",
    "nade": "NADE",
    "made": "MADE",
    "mixture": "BernoulliMixture",
    "docnade": "DocNADE",
}
_SUPERVISED = {"supdocnade": "SupDocNADEClassifier", "prior": "PriorKnowledgeClassifier"}
_ESTIMATORS = {"DBNClassifier", "VisualWords", *_UNSUPERVISED.values(), *_SUPERVISED.values()}


def _value(node: ast.expr) -> Any:
    """A literal, a bare word, or one of this package's estimators; nothing is executed."""
    match node:
        case ast.Name(word):
            return _WORDS.get(word.lower(), word)
        case ast.List(items) | ast.Tuple(items):
            return [_value(item) for item in items]
        case ast.Call(ast.Name(name), arguments, keywords) if name in _ESTIMATORS:
            options = {str(keyword.arg): _value(keyword.value) for keyword in keywords}
            return getattr(deepbelief, name)(*map(_value, arguments), **options)
    return ast.literal_eval(node)


def parse(settings: list[str]) -> dict[str, Any]:
    """Parameters from NAME=VALUE texts. What is not a Python literal is taken as text."""
    parameters = {}
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not (name and equals):
            raise InputError(f"--set takes NAME=VALUE, not {setting!r}.")
        try:
            value = _value(ast.parse(text, mode="eval").body)
        except (SyntaxError, ValueError):
            value = text
        except TypeError as error:
            raise InputError(f"--set {setting}: {error}.") from None
        is_one_layer = name.endswith("layers") and not isinstance(value, list | str)
        parameters[name] = [value] if is_one_layer else value
    return parameters


def is_supervised(model: str | None, recipe: str | None) -> bool | None:
    """Whether the choice needs a target; None if it depends on whether there is one."""
    if model and recipe:
        raise InputError("Give --model or --recipe, not both.")
    if recipe:
        return hasattr(recipes.get(recipe), "predict")
    return None if model in (None, "dbn") else model in _SUPERVISED


def build(
    model: str | None, recipe: str | None, task: str | None, parameters: dict[str, Any]
) -> Any:
    """The estimator, unfitted. ``task`` is "classify", "regress" or None."""
    if recipe:
        estimator = recipes.get(recipe, **parameters)
    else:
        name = (_UNSUPERVISED | _SUPERVISED)[model or "dbn"]
        if name == "DBN" and task:
            name = "DBNClassifier" if task == "classify" else "DBNRegressor"
        estimator = getattr(deepbelief, name)()
        if model == "prior":
            estimator.set_params(estimator=deepbelief.DBNClassifier())
        recipes.configure(estimator, **parameters)
    if task == "regress" and not isinstance(estimator, deepbelief.DBNRegressor):
        raise InputError(
            f"{recipe or model} is a classifier, but the target was read as a number to regress "
            "on; add --task classify if its values are classes."
        )
    return estimator
