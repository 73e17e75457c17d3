"""What ``fit`` and ``search`` are both told: the data, and the model to train on it."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from deepbelief import registry
from deepbelief.cli.cache import cache_compiled_code
from deepbelief.cli.files import Destination
from deepbelief.cli.options import Data, Device, Labels, Reading, Seed, Target
from deepbelief.cli.terminal import say
from deepbelief.messages import DataWarning, InputError

if TYPE_CHECKING:
    from deepbelief.cli.training_data import TrainingData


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
    valid: Annotated[
        str | None, Option(metavar="FILE", help="Rows for early stopping and calibration.")
    ] = None
    group: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Such as a subject or a run: hold out whole ones only."),
    ] = None
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Puts the rows in order; --cv scores later ones.")
    ] = None
    shuffle: Annotated[
        bool, Option("--shuffle", help="Draw the folds of --cv at random, whatever the order.")
    ] = False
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
        return [self.data, self.labels, self.unlabeled, self.valid]

    def say(self, text: str) -> None:
        if not self.quiet:
            say(text)

    def prepare(
        self, reading: Reading, more: dict[str, Any], prior: str | None = None
    ) -> tuple[TrainingData, Any]:
        """Read the data and say what it holds; give it, and the unfitted estimator."""
        from sklearn.utils.validation import has_fit_parameter

        from deepbelief.cli import settings, summary, training_data

        if self.shuffle and (self.group or self.time):
            raise InputError("--group and --time already decide the folds; leave out --shuffle.")
        cache_compiled_code()
        if self.quiet:
            warnings.simplefilter("ignore", DataWarning)
        if reading.missing:
            self.parameters.setdefault("missing", list(reading.missing))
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
            valid=self.valid,
            group=self.group,
            time=self.time,
        )
        estimator = self.estimator(rows, more)
        if prior and not has_fit_parameter(estimator, "prior"):
            raise InputError("--prior needs --model prior, or the recipe rpk or dpk.")
        if not has_fit_parameter(estimator, "X_unlabeled"):
            rows.extras.pop("X_unlabeled", None)
        if not self.quiet:
            summary.announce(rows, estimator, self._settings(rows, more))
        return rows, estimator

    def folds(self, count: int) -> str:
        """Cross-validation's folds, in words."""
        if self.group or self.time:
            return f"{count} folds of {'whole groups' if self.group else 'later rows'}"
        if self.shuffle:
            return f"{count} shuffled folds"
        return f"{count} folds of neighbouring rows (if the order means nothing, add --shuffle)"

    def fold_options(self, rows: TrainingData) -> dict[str, Any]:
        return {"time": rows.time, "shuffle": self.shuffle, **rows.extras}

    def _settings(self, rows: TrainingData, more: dict[str, Any]) -> dict[str, Any]:
        """The parameters from the options, from --set and from ``more``; the later ones win."""
        parameters: dict[str, Any] = {
            "random_state": self.seed,
            "device": self.device,
            "verbose": not self.quiet,
        }
        parameters |= self.parameters | more
        if rows.kinds and isinstance(own := parameters.get("columns", {}), dict):
            parameters["columns"] = rows.kinds | own
        return parameters

    def estimator(self, rows: TrainingData, more: dict[str, Any]) -> Any:
        """The model for these rows, with the --set parameters and ``more``."""
        from deepbelief.cli import settings

        return settings.build(self.model, self.recipe, rows.task, self._settings(rows, more))

    def save(self, estimator: Any, rows: TrainingData, output: Destination) -> None:
        from deepbelief.persistence import archive

        estimator.source_ = rows.source
        data = archive.as_bytes("model", estimator.set_params(checkpoint=None, verbose=False))
        output.write(lambda file: file.write(data))
        self.say(f"Saved {output.path}.")
