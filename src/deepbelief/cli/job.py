"""What ``fit`` and ``search`` are both told: the data, and the model to train on it."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from typer import Option

from deepbelief import registry
from deepbelief.cli.cache import cache_compiled_code
from deepbelief.cli.files import Destination
from deepbelief.cli.options import Data, Device, Labels, Seed, Target
from deepbelief.cli.terminal import aligned, say
from deepbelief.messages import DataWarning, InputError

_MOST_COLUMNS_SHOWN = 200


def _columns_option(purpose: str) -> Any:
    return Option(metavar="COLUMN", help=f"{purpose}. May be repeated.")


@dataclass
class Job:
    data: Data
    target: Target = None
    labels: Labels = None
    task: Annotated[registry.Task | None, Option(help="By default the target's values decide.")] = (
        None
    )
    model: Annotated[
        Literal[registry.OPTIONS] | None,  # type: ignore[valid-type]
        Option(help="By default a deep belief network."),
    ] = None
    recipe: Annotated[str | None, Option(help="A paper's model, such as c-dbn or pas-nade.")] = None
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME=VALUE",
            help="A parameter, such as quality=best. May be repeated.",
        ),
    ] = None
    drop: Annotated[list[str] | None, _columns_option("Leave this column out")] = None
    number: Annotated[list[str] | None, _columns_option("Read this column as numbers")] = None
    category: Annotated[list[str] | None, _columns_option("Read this column as categories")] = None
    date: Annotated[list[str] | None, _columns_option("Read this column as dates")] = None
    unlabeled: Annotated[str | None, Option(help="A file of more rows, without targets.")] = None
    seed: Seed = None
    device: Device = "auto"
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no messages or progress.")] = False

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """What --set gives."""
        from deepbelief.cli import settings

        return settings.parse(self.settings or [])

    @property
    def inputs(self) -> list[str | None]:
        return [self.data, self.labels, self.unlabeled]

    def say(self, text: str) -> None:
        if not self.quiet:
            say(text)

    def prepare(self, reading: Any, prior: str | None = None, **more: Any) -> tuple[Any, Any]:
        """Read the data and say what it holds; give it, and the unfitted estimator."""
        from sklearn.utils.validation import has_fit_parameter

        from deepbelief.cli import settings, summary, training_data

        cache_compiled_code()
        if self.quiet:
            warnings.simplefilter("ignore", DataWarning)
        if reading.missing:
            self.parameters.setdefault("missing", list(reading.missing))
        parameters = more | self.parameters
        self.model = self.model or ("prior" if prior and not self.recipe else None)
        declared = {"number": self.number, "category": self.category, "date": self.date}
        rows = training_data.read(
            self.data,
            reading,
            target=self.target or [],
            labels=self.labels,
            task=self.task,
            supervised=settings.is_supervised(self.model, self.recipe),
            drop=self.drop or [],
            kinds={name: kind for kind, names in declared.items() for name in names or ()},
            prior=prior,
            unlabeled=self.unlabeled,
        )
        estimator = self.estimator(rows, more)
        if rows.prior is not None and not has_fit_parameter(estimator, "prior"):
            raise InputError("--prior needs --model prior, or the recipe rpk or dpk.")
        if not has_fit_parameter(estimator, "X_unlabeled"):
            rows.extras.pop("X_unlabeled", None)
        if not self.quiet:
            _announce(
                rows,
                summary.describe(rows.X, _columns(rows, parameters), parameters.get("missing")),
                estimator,
            )
        return rows, estimator

    def estimator(self, rows: Any, more: dict[str, Any]) -> Any:
        """The model for these rows, with the --set parameters and ``more``."""
        from deepbelief.cli import settings

        parameters = {"random_state": self.seed, "device": self.device, "verbose": not self.quiet}
        parameters |= self.parameters | more
        if (columns := _columns(rows, parameters)) is not None:
            parameters["columns"] = columns
        return settings.build(self.model, self.recipe, rows.task, parameters)

    def save(self, estimator: Any, rows: Any, output: Destination) -> None:
        from deepbelief.persistence import archive

        estimator.source_ = rows.source
        data = archive.as_bytes("model", estimator.set_params(checkpoint=None, verbose=False))
        output.write(lambda file: file.write(data))
        self.say(f"Saved {output.path}.")


def _columns(rows: Any, parameters: dict[str, Any]) -> Any:
    """The kinds of columns that the options and the parameters declare."""
    own = parameters.get("columns", {})
    return rows.kinds | own if rows.kinds and isinstance(own, dict) else parameters.get("columns")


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
