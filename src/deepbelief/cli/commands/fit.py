"""The command that trains a model."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from deepbelief.cli.files import Destination
from deepbelief.cli.job import Job
from deepbelief.cli.options import Force, NewModel, Prior, Reading, grouped, reads_tables
from deepbelief.cli.terminal import aligned
from deepbelief.messages import InputError


def _join(
    coordinator: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="Train on several machines; rank 0 listens here."),
    ] = None,
    machines: Annotated[int | None, Option(min=2, help="How many machines take part.")] = None,
    rank: Annotated[int | None, Option(min=0, help="This machine's number, from 0.")] = None,
    address: Annotated[
        str | None, Option(metavar="HOST", help="This machine's address; it listens on no other.")
    ] = None,
) -> bool:
    """Join the other machines, if there are any, and say whether this one writes the model."""
    if all(option is None for option in (coordinator, machines, rank, address)):
        return True
    if coordinator is None or machines is None or rank is None:
        raise InputError("Training on several machines needs --coordinator, --machines and --rank.")
    from deepbelief import join_cluster

    join_cluster(coordinator, machines, rank, address)
    return rank == 0


@grouped("is_leader", _join)
@reads_tables
@grouped("job", Job)
def fit(
    output: NewModel,
    job: Job,
    reading: Reading,
    is_leader: bool,
    prior: Prior = None,
    cv: Annotated[
        int | None, Option(metavar="K", min=2, help="First print scores over K folds.")
    ] = None,
    checkpoint: Annotated[
        Path | None, Option(help="A file from which the same command resumes if it is interrupted.")
    ] = None,
    force: Force = False,
) -> None:
    """Train a model and save it. A row whose target is empty counts as unlabelled."""
    destination = Destination.checked(output if is_leader else None, force, *job.inputs, prior)
    if checkpoint is not None and checkpoint.resolve() == output.resolve():
        raise InputError("The checkpoint and the model need different files.")
    more = {} if checkpoint is None else {"checkpoint": checkpoint}
    rows, estimator = job.prepare(reading, more, prior)
    if cv:
        _print_folds(job, estimator, rows, cv)
    estimator.fit(rows.X, rows.y, **rows.extras)
    if is_leader:
        job.save(estimator, rows, destination)
        if checkpoint is not None:
            checkpoint.unlink(missing_ok=True)


def _print_folds(job: Job, estimator: Any, rows: Any, n_folds: int) -> None:
    from sklearn.base import clone

    from deepbelief.selection.cross_validation import cross_validate

    job.say(f"Cross-validating over {job.folds(n_folds)}.")
    silent = clone(estimator).set_params(verbose=False)
    table = cross_validate(silent, rows.X, rows.y, n_folds, **job.fold_options(rows))
    body = [(name, *(f"{value:.4g}" for value in values)) for name, values in table.iterrows()]
    print(*aligned([(f"{n_folds} folds", *table.columns), *body]), sep="\n", flush=True)
