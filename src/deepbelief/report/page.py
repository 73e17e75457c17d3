"""The HTML report."""

import base64
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

from deepbelief.coding.schema.containers import n_rows
from deepbelief.estimators.protocols import columns_of, inner, offers, overview_of
from deepbelief.messages import InputError, data_warnings
from deepbelief.report.drawing import shorten
from deepbelief.report.gallery import pictures
from deepbelief.report.inputs import some_rows
from deepbelief.report.predictions import MOST_PREDICTED
from deepbelief.selection.evaluation import evaluate

_MOST_LIKELIHOODS, _MOST_COLUMNS, _MOST_CLASSES = 2000, 100, 12
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_SCORES = {
    "accuracy": ("Accuracy", ".2%"),
    "error": ("Error", ".2%"),
    "precision": ("Mean precision", ".3f"),
    "recall": ("Mean recall", ".3f"),
    "f1": ("Mean F1", ".3f"),
    "log_loss": ("Log loss", ".3f"),
    "auc": ("AUC", ".3f"),
    "r2": ("R²", ".3f"),
    "rmse": ("RMS error", ",.4g"),
    "log_likelihood": ("Log-likelihood (nats)", ",.2f"),
    "perplexity": ("Perplexity", ",.1f"),
}


def _tag(name: str, value: Any, most: int = 300) -> str:
    """An element that holds text. Everything that comes from the user passes through here."""
    return f"<{name}>{escape(shorten(value, most))}</{name}>"


def _count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _table(title: str, rows: Iterable[tuple[str, Any]]) -> str:
    body = "".join(f"<tr>{_tag('th', name, 80)}{_tag('td', value)}</tr>" for name, value in rows)
    return f'<div class="card">{_tag("h3", title)}<table>{body}</table></div>' if body else ""


def _section(title: str, cards: Iterable[str]) -> str:
    return f'<section>{_tag("h2", title)}<div class="cards">{"".join(cards)}</div></section>'


def _scores(model: Any, X: Any, y: Any) -> str:
    supervised = is_classifier(model) or is_regressor(model)
    if X is None or (y is None if supervised else not offers(model, "score_samples")):
        return ""
    rows, y = (
        some_rows(X, y, MOST_PREDICTED) if supervised else some_rows(X, None, _MOST_LIKELIHOODS)
    )
    tiles = []
    for key, value in evaluate(model, rows, y).items():
        if key not in _SCORES:  # Each class's own are in the confusion matrix.
            continue
        name, form = _SCORES[key]
        figure = format(value, form) if np.isfinite(value) else "–"
        tiles.append(f'<div class="card">{_tag("dt", name)}{_tag("dd", figure)}</div>')
    part = "" if n_rows(rows) == n_rows(X) else f"{n_rows(rows):,} of "
    note = f"On {part}the {_count(n_rows(X), 'row')} given."
    note += " Scores are optimistic for any rows that the model trained on."
    if has_fit_parameter(model, "prior") and model.prior_function_ is None:
        note += " No prior was given with the rows."
    if model.overview().score_is_bound:
        note += " The log-likelihood is a lower bound."
    return f'<section><dl class="scores">{"".join(tiles)}</dl>{_tag("p", note)}</section>'


def _summary(model: Any) -> Iterator[tuple[str, Any]]:
    network = inner(model)
    yield "Estimator", type(model).__name__
    if network is not model:
        yield "Classifier", type(network).__name__
    if columns := columns_of(model):
        yield "Input", " × ".join(map(str, columns.row_shape)) or _count(columns.count, "column")
    elif "n_features_in_" in vars(model):  # Another library's classifier, within a wrapper.
        yield "Input", _count(model.n_features_in_, "column")
    if widths := overview_of(network).widths:
        yield "Hidden units", " → ".join(f"{width:,}" for width in widths)
    yield from {**model.overview().counts, **overview_of(network).counts}.items()
    if is_classifier(model):
        names = [shorten(label, 20) for label in model.classes_[:_MOST_CLASSES]]
        more = ", …" * (len(model.classes_) > _MOST_CLASSES)
        yield _count(len(model.classes_), "class", "classes"), ", ".join(names) + more
    defaults = type(model)().get_params(deep=False)
    for name, value in model.get_params(deep=False).items():
        # A checkpoint's path says nothing about the model, and much about the user's machine.
        if name not in ("checkpoint", "verbose") and repr(value) != repr(defaults[name]):
            yield name, " ".join(repr(value).split())


def _readings(model: Any) -> Iterator[tuple[str, str]]:
    """How each column was read. Many columns that were all read alike make one line."""
    if (columns := columns_of(model)) is None:
        return
    kinds = ["not used" if kind == "ignore" else kind for kind in columns.kinds]
    readings = list(kinds)
    for index, categories in columns.categories.items():
        readings[index] = _count(len(categories), "category", "categories")
    alike = len(set(readings)) == 1 and len(readings) > (_MOST_COLUMNS if columns.names else 1)
    listed = 0 if alike else _MOST_COLUMNS
    yield from zip(columns.labels[:listed], readings, strict=False)
    for kind, number in Counter(kinds[listed:]).items():
        name = f"All {number:,} columns" if alike else _count(number, "more column")
        yield name, kind


def _figures(model: Any, X: Any, y: Any) -> Iterator[str]:
    for section, group in itertools.groupby(pictures(model, X, y), lambda pair: pair[0].section):
        cards = [
            f'<figure class="card">{_tag("h3", plot.title)}<img alt="{escape(plot.title)}" '
            f'src="data:image/svg+xml;base64,{base64.b64encode(svg).decode()}">'
            f"{_tag('figcaption', plot.caption)}</figure>"
            for plot, svg in group
        ]
        yield _section(section, cards)


def html_report(model: Any, X: Any = None, y: Any = None, *, title: str | None = None) -> str:
    """Describe a fitted model in one HTML page that needs no script and no network.

    Parameters
    ----------
    model : fitted estimator
    X : like the X of ``fit``, default=None
        Rows for the scores and for the plots that need data; best those that training never saw.
    y : array of shape (n_samples,) or (n_samples, n_targets), default=None
        Their targets. Rows without one are left out wherever a target is used.
    title : str, default=None
        None names the estimator.

    Returns
    -------
    str
        The page, to be written as UTF-8.
    """
    if X is None and y is not None:
        raise InputError("y was given without X.")
    title = f"{type(model).__name__} report" if title is None else title
    tables = [_table("Summary", _summary(model)), _table("Columns, as read", _readings(model))]
    with data_warnings(1):
        body = [_scores(model, X, y), *_figures(model, X, y), _section("Model", tables)]
    css = files("deepbelief.report").joinpath("page.css").read_text("utf-8")
    return "\n".join([
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        _tag("title", title),
        f"<style>\n{css}</style>\n</head>\n<body>",
        f"<header><p>deepbelief</p>{_tag('h1', title)}</header>",
        "<main>", *body, "</main>\n</body>\n</html>\n",
    ])  # fmt: skip
