"""Write api.md from the docstrings: ``make docs``."""

import inspect
from dataclasses import fields
from pathlib import Path

import deepbelief
from deepbelief import recipes, report
from deepbelief.data.sources import ReadOptions, load_data
from deepbelief.estimators.boltzmann.stacking import Stacked
from deepbelief.estimators.parameters import describe
from deepbelief.estimators.supervised.network import SupervisedDBN
from deepbelief.estimators.trainable import Trainable

SHARED = {
    title: describe(field for field in fields(cls) if field.name in cls.__annotations__)
    for title, cls in [
        ("Training parameters", Trainable),
        ("Stack parameters", Stacked),
        ("Network parameters", SupervisedDBN),
    ]
}
HIDDEN = ("_", "set_", "adopt", "fit_from", "overview", "submodels", "trainer", "unwrap")
"""Private methods, scikit-learn's own, and those that architecture.md describes."""


def call(name, function):
    parameters = inspect.signature(function).parameters.values()
    plain = [part.replace(annotation=part.empty) for part in parameters if part.name != "self"]
    return f"`{name}{inspect.Signature(plain)}`"


def section(title, text):
    return f"## {title}\n\n```text\n{text}\n```"


def of_estimator(cls):
    text = inspect.getdoc(cls)
    for title, block in SHARED.items():
        text = text.replace(block, f"(and the {title.lower()})")
    lines = [section(cls.__name__, text), "", "| Method | |", "|---|---|"]
    for name, method in inspect.getmembers(cls, inspect.isfunction):
        if method.__module__.startswith("deepbelief") and not name.startswith(HIDDEN):
            summary = (inspect.getdoc(method) or "").partition("\n")[0].replace("|", "\\|")
            lines.append(f"| {call(name, method)} | {summary} |")
    return "\n".join(lines)


def page():
    public = {name: getattr(deepbelief, name) for name in deepbelief.__all__}
    public |= {"data.sources.load_data": load_data, "data.sources.ReadOptions": ReadOptions}
    public |= {f"recipes.{name}": getattr(recipes, name) for name in ("get", "names")}
    public |= {f"report.{name}": getattr(report, name) for name in report.__all__}
    parts = ["# API reference", "`make docs` builds this from the docstrings; `help()` has more."]
    for name, thing in public.items():
        if hasattr(thing, "fit"):
            parts.append(of_estimator(thing))
        else:
            title = call(name, thing) if inspect.isfunction(thing) else name
            parts.append(section(title, inspect.getdoc(thing)))
    parts += [section(title, block) for title, block in SHARED.items()]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
