"""The one list of estimators, from which the package, files and commands know them.

Their modules are imported only when asked for, so that ``deepbelief --help`` is instant.
"""

import os
from importlib import import_module
from typing import Any, Literal, NamedTuple

from deepbelief.messages import InputError

Task = Literal["classify", "regress"]


class Entry(NamedTuple):
    module: str  # within ``deepbelief.estimators``
    option: str | None = None  # the value of --model
    task: Task | None = None  # None for a model without a target


ESTIMATORS = {
    "DBN": Entry("boltzmann.dbn", "dbn"),
    "DBNClassifier": Entry("supervised.classifier", "dbn", "classify"),
    "DBNRegressor": Entry("supervised.regressor", "dbn", "regress"),
    "RBM": Entry("boltzmann.rbm", "rbm"),
    "DenoisingAutoencoder": Entry("boltzmann.autoencoder", "autoencoder"),
    "NADE": Entry("density.nade", "nade"),
    "MADE": Entry("density.made", "made"),
    "BernoulliMixture": Entry("density.mixture", "mixture"),
    "DocNADE": Entry("topics.docnade", "docnade"),
    "SupDocNADEClassifier": Entry("topics.supdocnade", "supdocnade", "classify"),
    "VisualWords": Entry("topics.visual_words"),
    "PriorKnowledgeClassifier": Entry("wrappers.prior_knowledge", "prior", "classify"),
}

OPTIONS = tuple(dict.fromkeys(entry.option for entry in ESTIMATORS.values() if entry.option))


def estimator_class(name: str) -> Any:
    return getattr(import_module(f"deepbelief.estimators.{ESTIMATORS[name].module}"), name)


def by_task(option: str) -> dict[Task | None, str]:
    """The names of the estimators that a value of --model stands for."""
    return {entry.task: name for name, entry in ESTIMATORS.items() if entry.option == option}


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that ``save`` wrote. Nothing in the file is run or imported.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, from another program, or of a newer format.
    """
    from deepbelief.persistence import archive

    classes = tuple(map(estimator_class, ESTIMATORS))  # Importing them lets files name them.
    model = archive.read(path, "model")
    if not (isinstance(model, classes) and archive.fitted_names(model)):
        raise InputError(f"{os.fspath(path)} holds no fitted estimator.")
    return model
