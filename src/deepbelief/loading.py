"""Opening a model file, which may name none but the classes listed here."""

import os
from typing import Any

from deepbelief import archive
from deepbelief.core.annealing import Partition
from deepbelief.core.autoregressive import Shape, Weights
from deepbelief.core.docnade import Topics
from deepbelief.core.gaussian import Normal
from deepbelief.core.mixture import Components
from deepbelief.core.network import Dense, Ensemble, Wiring
from deepbelief.core.units import Block, Units
from deepbelief.data.columns import Columns
from deepbelief.data.feature_coding import FeatureCoding
from deepbelief.data.unit_coding import UnitCoding
from deepbelief.estimators.autoencoder import DenoisingAutoencoder
from deepbelief.estimators.base import Model
from deepbelief.estimators.classifier import DBNClassifier
from deepbelief.estimators.dbn import DBN
from deepbelief.estimators.docnade import DocNADE
from deepbelief.estimators.made import MADE
from deepbelief.estimators.mixture import BernoulliMixture
from deepbelief.estimators.nade import NADE
from deepbelief.estimators.prior_knowledge import PriorKnowledgeClassifier
from deepbelief.estimators.rbm import RBM
from deepbelief.estimators.regressor import DBNRegressor
from deepbelief.estimators.supdocnade import SupDocNADEClassifier
from deepbelief.estimators.visual_words import VisualWords
from deepbelief.training.cluster import join_cluster as join_cluster
from deepbelief.training.monitor import DivergenceError as DivergenceError

ESTIMATORS = (
    RBM,
    DenoisingAutoencoder,
    DBN,
    DBNClassifier,
    DBNRegressor,
    PriorKnowledgeClassifier,
    NADE,
    MADE,
    BernoulliMixture,
    DocNADE,
    SupDocNADEClassifier,
    VisualWords,
)
_RECORDS = (
    Block,
    Columns,
    Dense,
    Ensemble,
    FeatureCoding,
    Partition,
    UnitCoding,
    Units,
    Wiring,
    Components,
    Normal,
    Shape,
    Topics,
    Weights,
)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that ``save`` wrote. Nothing in the file is run or imported.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, from another program, or of a newer format.
    """
    model = archive.read(path, "model", (*ESTIMATORS, *_RECORDS))
    if not (isinstance(model, Model) and archive.fitted_names(model)):
        raise ValueError(f"{os.fspath(path)} holds no fitted estimator.")
    return model
