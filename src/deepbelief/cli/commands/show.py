"""The commands that write a page to look at."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from deepbelief.cli.cache import cache_compiled_code
from deepbelief.cli.files import Destination
from deepbelief.cli.options import Device, Force, Labels, ModelFile, Reading, Target, reads_tables
from deepbelief.cli.terminal import say

_DEMO_PAGE = Path("deepbelief-demo.html")


def _write_page(output: Destination, model: Any, X: Any, y: Any, title: str) -> None:
    from deepbelief.report import html_report

    page = html_report(model, X, y, title=title).encode()
    output.write(lambda file: file.write(page))
    say(f"Wrote the report {output.path}.")


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The report to write.")] = _DEMO_PAGE,
    force: Force = False,
) -> None:
    """Train on scikit-learn's bundled digits, print the accuracy, and write a report."""
    destination = Destination.checked(output, force or output == _DEMO_PAGE)
    from deepbelief import DBNClassifier
    from deepbelief.data.sources import load_data

    cache_compiled_code()
    train, test = load_data("digits", "train"), load_data("digits", "test")
    say(f"Training a deep belief network on {len(train.X):,} images of handwritten digits.")
    model = DBNClassifier(random_state=0, verbose=True).fit(train.X, train.y)
    print(f"Accuracy on {len(test.X)} unseen digits: {model.score(test.X, test.y):.1%}", flush=True)
    _write_page(destination, model, test.X, test.y, "Handwritten digits")


@reads_tables
def report(
    model_file: ModelFile,
    output: Annotated[Path, Option("--output", "-o", help="The HTML file to write.")],
    reading: Reading,
    data: Annotated[
        str | None, Argument(help="Rows to score and plot, ideally unseen ones.")
    ] = None,
    target: Target = None,
    labels: Labels = None,
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Write one self-contained HTML page with the plots that apply to a model."""
    destination = Destination.checked(output, force, model_file, data, labels)
    from deepbelief.cli import inputs

    model, X, y = inputs.open_model(model_file, device), None, None
    if data is not None:
        rows = inputs.read_rows(model, data, reading, None, target, labels, with_targets=True)
        X, y = (rows.X, None) if rows.targets is None else rows.labelled()[:2]
    _write_page(destination, model, X, y, model_file.name)
