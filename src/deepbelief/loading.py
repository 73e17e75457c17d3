"""The public names, and opening a model file. Importing an estimator lets files name it."""

import os
from typing import Any

from deepbelief.estimators.base import Model
from deepbelief.estimators.boltzmann.autoencoder import DenoisingAutoencoder as DenoisingAutoencoder
from deepbelief.estimators.boltzmann.dbn import DBN as DBN
from deepbelief.estimators.boltzmann.rbm import RBM as RBM
from deepbelief.estimators.density.made import MADE as MADE
from deepbelief.estimators.density.mixture import BernoulliMixture as BernoulliMixture
from deepbelief.estimators.density.nade import NADE as NADE
from deepbelief.estimators.supervised.classifier import DBNClassifier as DBNClassifier
from deepbelief.estimators.supervised.regressor import DBNRegressor as DBNRegressor
from deepbelief.estimators.topics.docnade import DocNADE as DocNADE
from deepbelief.estimators.topics.supdocnade import SupDocNADEClassifier as SupDocNADEClassifier
from deepbelief.estimators.topics.visual_words import VisualWords as VisualWords
from deepbelief.estimators.wrappers.prior_knowledge import (
    PriorKnowledgeClassifier as PriorKnowledgeClassifier,
)
from deepbelief.messages import DataWarning as DataWarning
from deepbelief.messages import InputError
from deepbelief.persistence import archive
from deepbelief.runtime.cluster import join_cluster as join_cluster
from deepbelief.training.monitor import DivergenceError as DivergenceError


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that ``save`` wrote. Nothing in the file is run or imported.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, from another program, or of a newer format.
    """
    model = archive.read(path, "model")
    if not (isinstance(model, Model) and archive.fitted_names(model)):
        raise InputError(f"{os.fspath(path)} holds no fitted estimator.")
    return model
