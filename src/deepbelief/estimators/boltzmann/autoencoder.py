"""The denoising autoencoder."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from deepbelief.core.boltzmann.autoencoder import Denoising
from deepbelief.core.boltzmann.rbm import Machine
from deepbelief.estimators.base import estimator
from deepbelief.estimators.boltzmann.layer import LayerModel, Role, pretraining_epochs
from deepbelief.messages import InputError
from deepbelief.persistence.tags import saved_as
from deepbelief.rows.views import Examples
from deepbelief.training.loop import train
from deepbelief.training.run import Run
from deepbelief.training.update import Plan


@saved_as("denoising-autoencoder")
@estimator
class DenoisingAutoencoder(LayerModel):
    """One layer of sigmoid units that learns to undo noise, with the decoder tied to the encoder.

    It minimises the mean of ½‖reconstruction − clean input‖² + β Σⱼ KL(ρ ‖ ρ̂ⱼ), where ρ̂ⱼ is unit
    j's mean activation. It works alone, as a layer of a DBN, and as the ``init`` of an RBM.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The number of hidden units.
    corruption : float, default=0.2
        The chance that an input is set to zero, or the deviation of the Gaussian noise.
    noise : {"masking", "gaussian"}, default="masking"
    sparsity_target : float, default=None
        ρ. None leaves the penalty out.
    sparsity_weight : float, default=0.1
        β.
    visible : str or dict, default="auto"
        The kind of the inputs, as for ``RBM``. Gaussian ones have a linear decoder.
    {training}

    Attributes
    ----------
    components_ : array of shape (n_components, n_coded_features)
    intercept_hidden_, intercept_visible_ : arrays
    coded_feature_names_ : array of shape (n_coded_features,)
    history_ : list of dict
        The reconstruction loss by epoch.
    """

    n_components: int | str = "auto"
    _: KW_ONLY
    corruption: float = 0.2
    noise: str = "masking"
    sparsity_target: float | None = None
    sparsity_weight: float = 0.1
    visible: Any = "auto"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.noise == "masking" and self.corruption >= 1:
            raise InputError(f"Masking needs a corruption below 1, not {self.corruption}.")

    def _objective(self, machine: Machine) -> Denoising:
        return Denoising(
            machine.base_field,
            float(self.corruption),
            self.sparsity_target,
            float(self.sparsity_weight),
            machine.visible,
            machine.hidden,
            self.noise,
        )

    def _role_plan(self, n_rows: int, role: Role, stop: bool) -> Plan:
        quick = pretraining_epochs(n_rows)
        plan = self._plan(
            n_epochs=quick if role.pretraining else 10 * quick,
            batch_size=32 if n_rows < 10_000 and not role.partial else 128,
            rates=(0.003 if role.partial else 0.01, 0.5),
            stop=stop,
        )
        return self._for_role(plan, role)

    def _train(self, examples: Examples, validation: Examples | None, run: Run, role: Role) -> None:
        if not role.partial:
            examples, validation = self._hold_out(examples, validation, run, by_default=False)
        width = self.coding_.units.width
        machine = self._start(examples, run, int(np.clip(2 * width, 16, 256)), width**-0.5)
        objective = self._objective(machine)
        trained = train(
            objective,
            machine.layer,
            examples,
            self._role_plan(len(examples), role, validation is not None),
            run,
            validation=validation,
            continuation=getattr(self, "continuation_", None),
        )
        self._keep(objective.machine(trained.params))
        self.continuation_ = trained.continuation if role.partial else None
