"""The denoising autoencoder."""

from dataclasses import KW_ONLY

from deepbelief.estimators import parameters as p
from deepbelief.estimators.boltzmann.layer import LayerModel
from deepbelief.estimators.parameters import estimator, parameter
from deepbelief.messages import InputError
from deepbelief.procedures.boltzmann.autoencoder import AutoencoderTrainer


@estimator(tag="denoising-autoencoder")
class DenoisingAutoencoder(LayerModel):
    """One layer of sigmoid units that learns to undo noise, with the decoder tied to the encoder.

    It minimises the mean of ½‖reconstruction − clean input‖² + β Σⱼ KL(ρ ‖ ρ̂ⱼ), where ρ̂ⱼ is unit
    j's mean activation and ρ the ``sparsity_target``. Gaussian inputs have a linear decoder. It
    works alone, as a layer of a DBN, and as the ``init`` of an RBM.

    {parameters}

    Attributes
    ----------
    components_ : array of shape (n_components, n_coded_features)
    intercept_hidden_, intercept_visible_ : arrays
    coded_feature_names_ : array of shape (n_coded_features,)
    history_ : list of dict
        The reconstruction loss by epoch.

    Examples
    --------
    >>> DenoisingAutoencoder(2, random_state=0).fit_transform([[0, 1, 1], [1, 0, 0]]).shape
    (2, 2)
    """

    _: KW_ONLY
    corruption: float = parameter(
        0.2, p.AMOUNT, "The chance that an input is set to zero, or the Gaussian noise's deviation."
    )
    noise: str = parameter("masking", p.one_of("masking", "gaussian"), "How inputs are corrupted.")
    sparsity_weight: float = parameter(0.1, p.AMOUNT, "β.")

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.noise == "masking" and self.corruption >= 1:
            raise InputError(f"Masking needs a corruption below 1, not {self.corruption}.")

    def trainer(self) -> AutoencoderTrainer:
        return AutoencoderTrainer(self._given(), self._identity())
