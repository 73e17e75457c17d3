"""The command that tries several settings, and keeps the best."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from deepbelief.cli.files import Destination
from deepbelief.cli.job import Job
from deepbelief.cli.options import Force, NewModel, Reading, grouped, reads_tables
from deepbelief.cli.terminal import aligned
from deepbelief.messages import InputError


@reads_tables
@grouped("job", Job)
def search(
    output: NewModel,
    job: Job,
    reading: Reading,
    options: Annotated[
        list[str] | None,
        Option(
            "--try",
            metavar="NAME=VALUE",
            help="A value to try; repeat it for more. By default widths, depths and rates.",
        ),
    ] = None,
    trials: Annotated[
        int | None, Option(metavar="N", min=1, help="Try only N combinations, drawn at random.")
    ] = None,
    cv: Annotated[int, Option(metavar="K", min=2, help="The number of folds.")] = 3,
    table: Annotated[
        Path | None, Option(help="The table of trials; by default MODEL with .trials.csv.")
    ] = None,
    jobs: Annotated[int, Option(min=1, help="How many processes train side by side.")] = 1,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Train on the workers of this Dask scheduler.")
    ] = None,
    force: Force = False,
) -> None:
    """Cross-validate several settings, then train the best on all rows and save it."""
    from deepbelief.cli import results, settings
    from deepbelief.selection import search as searching

    model_file = Destination.checked(output, force, *job.inputs)
    table = table or output.with_suffix(".trials.csv")
    table_file = Destination.for_table(table, force, *job.inputs)
    if table.resolve() == output.resolve():
        raise InputError("The table and the model need different files.")
    fixed = job.parameters
    grid: dict[str, list[Any]] = {}
    for option in options or ():
        ((name, value),) = settings.parse([option], "--try").items()
        if name in fixed:
            raise InputError(f"{name} is given by both --set and --try; keep one.")
        grid.setdefault(name, []).append(value)

    with searching.workers(jobs, scheduler):
        # The fixed settings need not make a valid model without the tried ones.
        rows, estimator = job.prepare(reading, {name: values[0] for name, values in grid.items()})
        grid = grid or {k: v for k, v in searching.usual_grid(estimator).items() if k not in fixed}
        chosen = searching.combinations(grid, trials, job.seed)
        candidates = [job.estimator(rows, trial | {"verbose": False}) for trial in chosen]
        job.say(f"Trying {len(chosen)} settings over {job.folds(cv)}.")
        scores = searching.compare(candidates, rows.X, rows.y, cv, **job.fold_options(rows))
    ranking = searching.ranking(chosen, scores)
    for line in aligned([list(ranking), *ranking.head(10).round(4).astype(object).map(str).values]):
        job.say(line)
    try:  # Neither result is lost if the other cannot be written.
        best = job.estimator(rows, chosen[ranking.index[0]])
        job.save(best.fit(rows.X, rows.y, **rows.extras), rows, model_file)
    finally:
        results.write(ranking, table_file)
        job.say(f"Saved {table}.")
