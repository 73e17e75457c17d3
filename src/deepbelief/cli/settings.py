"""From --model, --recipe and --set to an estimator."""

import ast
from typing import Any

from sklearn.base import is_classifier

from deepbelief import recipes, registry
from deepbelief.messages import InputError

_WORDS = {"true": True, "false": False, "none": None}


def _value(node: ast.expr) -> Any:
    """A literal, a bare word, or one of this package's estimators; nothing is executed."""
    match node:
        case ast.Name(word):
            return _WORDS.get(word.lower(), word)
        case ast.List(items) | ast.Tuple(items):
            return [_value(item) for item in items]
        case ast.Call(ast.Name(name), arguments, keywords) if name in registry.ESTIMATORS:
            options = {str(keyword.arg): _value(keyword.value) for keyword in keywords}
            return registry.estimator_class(name)(*map(_value, arguments), **options)
    return ast.literal_eval(node)


def parse(settings: list[str], option: str = "--set") -> dict[str, Any]:
    """Parameters from NAME=VALUE texts. What is not a Python literal is taken as text."""
    parameters = {}
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not (name and equals):
            raise InputError(f"{option} takes NAME=VALUE, not {setting!r}.")
        if name in ("model", "name", "self"):  # They would collide with the calls' own arguments.
            raise InputError(f"There is no parameter {name!r}; use --model or --recipe.")
        try:
            value = _value(ast.parse(text, mode="eval").body)
        except SyntaxError, ValueError:
            value = text
        except TypeError as error:
            raise InputError(f"{option} {setting}: {error}.") from None
        is_one_layer = name.endswith("layers") and not isinstance(value, list | str)
        parameters[name] = [value] if is_one_layer else value
    return parameters


def is_supervised(model: str | None, recipe: str | None) -> bool | None:
    """Whether the choice needs a target; None if it depends on whether there is one."""
    if model and recipe:
        raise InputError("Give --model or --recipe, not both.")
    if recipe:
        return is_classifier(recipes.get(recipe))
    tasks = registry.by_task(model or "dbn")
    return None if None in tasks and len(tasks) > 1 else None not in tasks


def build(model: str | None, recipe: str | None, task: Any, parameters: dict[str, Any]) -> Any:
    """The estimator, checked and unfitted. ``task`` is "classify", "regress" or None."""
    if recipe:
        estimator = recipes.get(recipe, **parameters)
    else:
        names = registry.by_task(model or "dbn")
        estimator = registry.estimator_class(names.get(task) or next(iter(names.values())))()
        recipes.configure(estimator, **parameters)
    if task == "regress" and is_classifier(estimator):
        raise InputError(
            f"{recipe or model} is a classifier, but the target was read as a number to regress "
            "on; add --task classify if its values are classes."
        )
    estimator.check_parameters()
    estimator.check_savable()
    return estimator
