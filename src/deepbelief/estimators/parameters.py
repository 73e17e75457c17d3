"""Declaring a parameter once: its default, the values that it may take, and its description."""

import inspect
import math
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from functools import cache
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, dataclass_transform

import numpy as np

from deepbelief.messages import InputError
from deepbelief.persistence.tags import saved_as

Auto = Literal["auto"]


class Rule(NamedTuple):
    """A test of a value, and the words for each kind of value that passes it."""

    accepts: Callable[[Any], bool]
    options: tuple[str, ...]

    def __or__(self, other: Rule) -> Rule:
        return Rule(lambda x: self.accepts(x) or other.accepts(x), self.options + other.options)

    @property
    def words(self) -> str:
        *first, last = self.options
        return f"{', '.join(first)} or {last}" if first else last

    def check(self, name: str, value: object, owner: str) -> None:
        if not self.accepts(value):
            raise InputError(f"The {name} of {owner} must be {self.words}, not {value!r}.")


def _number(kind: type, test: Callable[[float], bool], words: str) -> Rule:
    def accepts(x: Any) -> bool:
        return isinstance(x, kind) and not isinstance(x, bool) and test(x)  # type: ignore[arg-type]

    return Rule(accepts, (words,))


def whole(least: int) -> Rule:
    return _number(Integral, lambda x: x >= least, f"a whole number from {least}")


def one_of(*options: str) -> Rule:
    return Rule(lambda x: isinstance(x, str) and x in options, tuple(map(repr, options)))


def instance(words: str, *classes: type) -> Rule:
    return Rule(lambda x: isinstance(x, classes), (words,))


def list_of(item: Rule, words: str, length: int | None = None) -> Rule:
    def accepts(x: Any) -> bool:
        listed = isinstance(x, list | tuple | range | np.ndarray)
        return listed and length in (None, len(x)) and all(map(item.accepts, x))

    return Rule(accepts, (words,))


def by_column(item: Rule) -> Rule:
    words = (f"a dict from columns to {{{item.words}}}",)
    return Rule(lambda x: isinstance(x, Mapping) and all(map(item.accepts, x.values())), words)


AUTO = one_of("auto")
NONE = Rule(lambda x: x is None, ("None",))
FLAG = Rule(lambda x: isinstance(x, bool | np.bool_), ("True", "False"))
POSITIVE = _number(Real, lambda x: 0 < x < math.inf, "a number above 0")
AMOUNT = _number(Real, lambda x: 0 <= x < math.inf, "a number from 0")
SHARE = _number(Real, lambda x: 0 <= x < 1, "a number from 0 to below 1")
INNER_SHARE = _number(Real, lambda x: 0 < x < 1, "a number between 0 and 1")
PATH = instance("a path", str, os.PathLike)
SEED = whole(0) | instance("a NumPy generator", np.random.RandomState, np.random.Generator)


def parameter(default: object, rule: Rule, description: str) -> Any:
    """A field of an estimator. A default of "auto" or None need not be in the rule."""
    for implied in (AUTO, NONE):
        rule = rule | implied if implied.accepts(default) else rule
    return field(default=default, metadata={"rule": rule, "description": description})


@cache
def declared(cls: type) -> dict[str, Field]:
    """A class's parameters. A user's subclass may change their defaults, and keeps their rules."""
    known = (vars(base).get("__dataclass_fields__", {}) for base in reversed(cls.__mro__))
    return {name: each for own in known for name, each in own.items() if each.metadata}


def describe(parameters: Iterable[Field]) -> str:
    """The entries of a docstring's Parameters section."""
    lines = []
    for each in parameters:
        lines.append(f"{each.name} : {each.metadata['rule'].words}, default={each.default!r}")
        lines += [f"    {line}" for line in textwrap.wrap(each.metadata["description"], 92)]
    return "\n".join(lines)


@dataclass_transform(eq_default=False)
def estimator[T](tag: str | None = None) -> Callable[[type[T]], type[T]]:
    """Give a class the constructor that scikit-learn expects, and fill in its {parameters}.

    Model files name it by its ``tag``, and hold the fitted attributes in its ``_state``.
    """

    def declare(cls: Any) -> Any:
        order = [name for base in cls.__mro__ for name in inspect.get_annotations(base)]
        own = fields(dataclass(eq=False, repr=False)(cls))
        own_first = sorted(own, key=lambda each: (bool(each.kw_only), order.index(each.name)))
        section = "Parameters\n----------\n" + describe(own_first)
        cls.__doc__ = inspect.cleandoc(cls.__doc__).replace("{parameters}", section)
        return saved_as(tag)(cls) if tag else cls

    return declare
