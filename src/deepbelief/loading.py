"""The public names, and opening a model file. Importing an estimator lets files name it."""

import os
from typing import Any

from deepbelief.estimators.autoencoder import DenoisingAutoencoder as DenoisingAutoencoder
from deepbelief.estimators.base import Model
from deepbelief.estimators.classifier import DBNClassifier as DBNClassifier
from deepbelief.estimators.dbn import DBN as DBN
from deepbelief.estimators.docnade import DocNADE as DocNADE
from deepbelief.estimators.made import MADE as MADE
from deepbelief.estimators.mixture import BernoulliMixture as BernoulliMixture
from deepbelief.estimators.nade import NADE as NADE
from deepbelief.estimators.prior_knowledge import (
    PriorKnowledgeClassifier as PriorKnowledgeClassifier,
)
from deepbelief.estimators.rbm import RBM as RBM
from deepbelief.estimators.regressor import DBNRegressor as DBNRegressor
from deepbelief.estimators.supdocnade import SupDocNADEClassifier as SupDocNADEClassifier
from deepbelief.estimators.visual_words import VisualWords as VisualWords
from deepbelief.messages import DataWarning as DataWarning
from deepbelief.persistence import archive
from deepbelief.training.cluster import join_cluster as join_cluster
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
        raise ValueError(f"{os.fspath(path)} holds no fitted estimator.")
    return model
