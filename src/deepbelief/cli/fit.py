"""The command that trains a model."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from deepbelief.cli.options import (
    Data,
    Device,
    Force,
    Labels,
    Prior,
    Seed,
    Target,
    cache_compiled_code,
    reads_tables,
    require_writable,
)
from deepbelief.cli.terminal import aligned, say

Kind = Literal[
    "dbn", "rbm", "autoencoder", "nade", "made", "mixture", "docnade", "supdocnade", "prior"
]
_MOST_COLUMNS_SHOWN = 200


def _columns_option(purpose: str) -> Any:
    return Option(metavar="COLUMN", help=f"{purpose}. May be repeated.")


@reads_tables
def fit(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    reading: Any,
    target: Target = None,
    labels: Labels = None,
    task: Annotated[
        Literal["classify", "regress"] | None, Option(help="By default the target's values decide.")
    ] = None,
    model: Annotated[Kind | None, Option(help="By default a deep belief network.")] = None,
    recipe: Annotated[
        str | None, Option(help="A paper's model, such as c-dbn or pas-nade.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME=VALUE",
            help="A parameter, such as quality=best. May be repeated.",
        ),
    ] = None,
    drop: Annotated[list[str] | None, _columns_option("Leave this column out")] = None,
    number: Annotated[list[str] | None, _columns_option("Read this column as numbers")] = None,
    category: Annotated[list[str] | None, _columns_option("Read this column as categories")] = None,
    date: Annotated[list[str] | None, _columns_option("Read this column as dates")] = None,
    unlabeled: Annotated[str | None, Option(help="A file of more rows, without targets.")] = None,
    prior: Prior = None,
    cv: Annotated[
        int | None, Option(metavar="K", min=2, help="First print scores over K folds.")
    ] = None,
    checkpoint: Annotated[
        Path | None, Option(help="A file from which the same command resumes if it is interrupted.")
    ] = None,
    seed: Seed = None,
    device: Device = "auto",
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no messages or progress.")] = False,
    force: Force = False,
) -> None:
    """Train a model and save it. A row whose target is empty counts as unlabelled."""
    require_writable(output, force)
    if checkpoint is not None and checkpoint.resolve() == output.resolve():
        raise ValueError("The checkpoint and the model need different files.")
    from deepbelief.cli import settings as choice
    from deepbelief.cli import training_data

    cache_compiled_code()
    parameters = choice.parse(settings or [])
    model = model or ("prior" if prior and not recipe else None)
    declared = {"number": number, "category": category, "date": date}
    rows = training_data.read(
        data,
        reading,
        target=target or [],
        labels=labels,
        task=task,
        supervised=choice.is_supervised(model, recipe),
        drop=drop or [],
        kinds={name: kind for kind, names in declared.items() for name in names or ()},
        prior=prior,
        unlabeled=unlabeled,
    )
    surroundings = {"random_state": seed, "device": device, "verbose": not quiet}
    parameters = {**surroundings, "checkpoint": checkpoint, **parameters}
    if rows.kinds and isinstance(parameters.get("columns", {}), dict):
        parameters["columns"] = rows.kinds | parameters.get("columns", {})
    estimator = choice.build(model, recipe, rows.task, parameters)
    estimator.check_savable()
    if rows.prior is not None and not hasattr(estimator, "prior_kind"):
        raise ValueError("--prior needs --model prior, or the recipe rpk or dpk.")
    if hasattr(estimator, "top_words"):
        rows.extras.pop("X_unlabeled", None)
    if not quiet:
        _announce(rows, training_data.describe(rows, parameters.get("columns")), estimator)

    given = {} if rows.prior is None else {"prior": rows.prior}
    if cv:
        _print_folds(estimator, rows, cv, given)
    estimator.fit(rows.X, rows.y, **rows.extras, **given)
    estimator.source_ = rows.source
    estimator.set_params(checkpoint=None, verbose=False).save(output)
    if checkpoint is not None:
        checkpoint.unlink(missing_ok=True)
    if not quiet:
        say(f"Saved {output}.")


def _announce(rows: Any, columns: list[tuple[str, str, str]], estimator: Any) -> None:
    shape, rest = rows.X.shape, rows.extras.get("X_unlabeled")
    size = " × ".join(map(str, shape[1:])) or "varying size"
    say(
        f"Read {shape[0]:,} rows of {size}"
        + (f", and {rest.shape[0]:,} without a target." if rest is not None else ".")
    )
    for line in aligned(columns[:_MOST_COLUMNS_SHOWN]):
        say(f"  {line}")
    if len(columns) > _MOST_COLUMNS_SHOWN:
        say(f"  and {len(columns) - _MOST_COLUMNS_SHOWN:,} more columns")
    name = ", ".join(map(repr, rows.source.get("targets", ()))) or "the targets"
    if rows.task == "classify":
        task = f"classify {name} into {len(set(rows.y))} classes (or choose with --task)"
    elif rows.task == "regress":
        task = f"regress {name}, from {rows.y.min():g} to {rows.y.max():g} (or choose with --task)"
    else:
        task = "model the rows, without a target (or name one with --target)"
    say(f"Task: {task}. Model: {type(estimator).__name__}.")


def _print_folds(estimator: Any, rows: Any, n_folds: int, given: dict[str, Any]) -> None:
    from sklearn.base import clone

    from deepbelief.estimators.evaluation import cross_validate

    if not hasattr(estimator, "score"):
        raise ValueError(
            f"--cv needs a model that can be scored, which this {type(estimator).__name__} cannot."
        )
    if estimator.verbose:
        say(f"Cross-validating over {n_folds} folds.")
    silent = clone(estimator).set_params(verbose=False)
    table = cross_validate(silent, rows.X, rows.y, n_folds, **rows.extras, **given)
    body = [(name, *(f"{value:.4g}" for value in values)) for name, values in table.iterrows()]
    print(*aligned([(f"{n_folds} folds", *table.columns), *body]), sep="\n", flush=True)
