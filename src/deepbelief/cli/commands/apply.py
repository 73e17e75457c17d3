"""The commands that use a saved model."""

import json
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from deepbelief.cli.files import Destination
from deepbelief.cli.options import (
    Data,
    Device,
    Force,
    Keep,
    Labels,
    ModelFile,
    Output,
    Prior,
    Reading,
    Seed,
    Target,
    grouped,
    reads_tables,
)
from deepbelief.cli.terminal import aligned, say
from deepbelief.messages import InputError, data_warnings

if TYPE_CHECKING:
    from deepbelief.cli.inputs import Rows


@dataclass
class Request:
    """What every command is told that writes a result for each row of DATA."""

    model_file: ModelFile
    data: Data
    reading: Reading
    output: Output = None
    device: Device = "auto"
    force: Force = False

    def open(self, method: str, prior: str | None = None) -> tuple[Any, Destination]:
        """The model, which must have this method, and the checked output."""
        output = Destination.for_table(self.output, self.force, self.model_file, self.data, prior)
        from deepbelief.cli import inputs

        return inputs.open_model(self.model_file, self.device, method), output

    def read(self, model: Any, **options: Any) -> Rows:
        from deepbelief.cli import inputs

        return inputs.read_rows(model, self.data, self.reading, **options)


def _write(output: Destination, kept: dict[str, Any], *parts: tuple[Any, Any]) -> None:
    """Write the carried columns, then each part's values under its names."""
    import pandas as pd

    from deepbelief.cli import results

    tables = [pd.DataFrame(values, columns=names) for names, values in parts]
    if clash := [name for table in tables for name in table if name in kept]:
        raise InputError(f"--id {clash[0]} has the name of a result; rename that column.")
    results.write(pd.concat([pd.DataFrame(kept), *tables], axis=1), output)


@reads_tables
@grouped("request", Request)
def predict(
    request: Request,
    proba: Annotated[bool, Option("--proba", help="Add each class's probability.")] = False,
    std: Annotated[bool, Option("--std", help="Add a regressor's standard deviation.")] = False,
    interval: Annotated[
        float | None,
        Option(metavar="COVERAGE", help="Add a range that holds this share of targets, as 0.9."),
    ] = None,
    threshold: Annotated[
        str | None,
        Option(
            metavar="[CLASS=]P",
            help="Predict this class from the probability P. By default it is the one that "
            "means yes, or else the rarer of two.",
        ),
    ] = None,
    prior: Prior = None,
    keep: Keep = None,
) -> None:
    """Predict the target of each row, in the order of the rows."""
    model, destination = request.open("predict", prior)
    from sklearn.base import is_classifier

    from deepbelief.cli import inputs
    from deepbelief.cli.threshold import Threshold

    classifies = is_classifier(model)
    if (std or interval is not None) if classifies else (proba or threshold is not None):
        raise InputError(
            "--proba and --threshold are for a classifier; --std and --interval for a regressor."
        )
    if interval is not None and not 0 < interval < 1:
        raise InputError(f"--interval is a share between 0 and 1, such as 0.9, not {interval:g}.")
    rule = None if threshold is None else Threshold.parse(threshold, model)
    options = inputs.prior_options(model, prior, request.reading)
    rows = request.read(model, keep=keep)
    if classifies:
        probabilities = model.predict_proba(rows.X, **options)
        chosen = probabilities.argmax(1) if rule is None else rule.choose(probabilities)
        parts = [(["prediction"], model.classes_[chosen])]
        if proba:
            parts.append(([f"p({label})" for label in model.classes_], probabilities))
    else:
        values = model.predict(rows.X, return_std=True) if std else [model.predict(rows.X)]
        found = dict(zip(("prediction", "std"), values, strict=False))
        if interval is not None:
            with data_warnings(0):
                found["low"], found["high"] = model.predict_interval(rows.X, interval)
        count = model.target_mean_.size
        names = inputs.source_of(model).get("targets") or range(count)
        suffixes = [""] if count == 1 else [f"({name})" for name in names]
        parts = [([word + suffix for suffix in suffixes], part) for word, part in found.items()]
    _write(destination, rows.kept, *parts)


@reads_tables
def evaluate(
    model_file: ModelFile,
    data: Data,
    reading: Reading,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    target: Target = None,
    labels: Labels = None,
    prior: Prior = None,
    device: Device = "auto",
) -> None:
    """Print a model's scores on some rows, beside those of a constant prediction."""
    from deepbelief.cli import inputs
    from deepbelief.estimators.protocols import offers
    from deepbelief.selection import evaluation

    model = inputs.open_model(model_file, device, "score")
    options = inputs.prior_options(model, prior, reading)
    supervised = offers(model, "predict")
    rows = inputs.read_rows(
        model, data, reading, target=target, labels=labels, with_targets=supervised or bool(target)
    )
    X, y = rows.X, None
    if supervised:
        X, y, given = rows.labelled(options.get("prior"))
        options = dict.fromkeys(options, given)
        if skipped := rows.X.shape[0] - len(y):
            say(f"{skipped} rows have no target and are left out.")
    figures = evaluation.evaluate(model, X, y, **options)
    constant = evaluation.baseline(model, y) if supervised else {}
    if as_json:
        print(
            json.dumps(_as_json(figures) | ({"baseline": _as_json(constant)} if constant else {}))
        )
        return
    lines = [
        (name, f"{value:.6g}", f"(baseline {constant[name]:.4g})" if name in constant else "")
        for name, value in figures.items()
    ]
    print(*aligned(lines), sep="\n")


def _as_json(figures: dict[str, float]) -> dict[str, float | None]:
    return {name: float(v) if math.isfinite(v) else None for name, v in figures.items()}


@reads_tables
@grouped("request", Request)
def transform(request: Request, keep: Keep = None) -> None:
    """Write the activations of the top hidden layer for each row."""
    model, destination = request.open("get_feature_names_out")
    rows = request.read(model, keep=keep)
    _write(destination, rows.kept, (model.get_feature_names_out(), model.transform(rows.X)))


@reads_tables
@grouped("request", Request)
def score(request: Request, keep: Keep = None) -> None:
    """Write each row's log-likelihood in nats. A low one marks an anomaly."""
    model, destination = request.open("score_samples")
    rows = request.read(model, keep=keep)
    _write(destination, rows.kept, (["log_likelihood"], model.score_samples(rows.X)))


@reads_tables
@grouped("request", Request)
def impute(request: Request) -> None:
    """Write the table with its missing cells filled in, and the others as they were."""
    model, destination = request.open("impute")
    import pandas as pd

    from deepbelief.cli import results
    from deepbelief.data.tables.writing import is_text

    rows = request.read(model, form="written" if is_text(request.output) else "typed")
    if isinstance(rows.X, pd.DataFrame):
        results.write(model.impute(rows.X), destination)
    else:
        results.write_rows(model.impute(rows.X), model, destination)


def sample(
    model_file: ModelFile,
    n_samples: Annotated[int, Option("-n", "--n-samples", min=1, help="How many rows.")] = 10,
    output: Output = None,
    seed: Seed = None,
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Draw new rows from a generative model."""
    destination = Destination.for_table(output, force, model_file)
    from deepbelief.cli import inputs, results

    model = inputs.open_model(model_file, device, "sample")
    results.write_rows(model.sample(n_samples, random_state=seed), model, destination)
