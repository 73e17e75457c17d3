"""The parameters that describe a stack of layers."""

from dataclasses import KW_ONLY
from typing import Any, Self

from sklearn.base import clone

from deepbelief.core.boltzmann.stack import SCHEDULES, joint_groups
from deepbelief.core.connections import Skips
from deepbelief.estimators import parameters as p
from deepbelief.estimators.boltzmann.layer import LAYER, Inputs, LayerModel
from deepbelief.estimators.boltzmann.rbm import RBM
from deepbelief.estimators.parameters import Auto, estimator, parameter
from deepbelief.estimators.trainable import Layered
from deepbelief.messages import InputError, input_errors
from deepbelief.procedures.boltzmann.stack import Group, StackTrainer
from deepbelief.procedures.settings import Task
from deepbelief.training.run import Run


@estimator()
class Stacked(Layered):
    """A model built on a stack of layers."""

    layers: Any = parameter(
        "auto",
        p.list_of(p.whole(1) | LAYER, "a list of widths, RBMs and DenoisingAutoencoders")
        | p.one_of("grow"),
        "From the bottom up. A width is an RBM set for quick pretraining. Searches reach them as "
        "``layers__0__n_components``. 'grow' adds layers for as long as they are needed.",
    )
    _: KW_ONLY
    joint_pretraining: Any = parameter(
        None,
        p.one_of(*SCHEDULES) | p.list_of(p.list_of(p.whole(0), ""), "a list of groups"),
        "After greedy pretraining, train the lowest layer of each group of neighbours, such as "
        "``[(0, 1), (1, 2)]``, through the others, until its held-out cost no longer falls.",
    )
    joint_epochs: int | Auto = parameter(
        "auto",
        p.whole(1),
        "The most epochs for a group in joint pretraining. 'auto' follows its lowest layer.",
    )
    joint_learning_rate: float | Auto = parameter(
        "auto", p.POSITIVE, "The rate of joint pretraining. 'auto' follows a group's lowest layer."
    )
    skips: Any = parameter(
        None,
        p.list_of(p.list_of(p.whole(0), "", 2), "a list of pairs of layers"),
        "``(i, j)`` gives hidden layer j the outputs of layer i beside those of layer j − 1.",
    )
    grow_layer: int | LayerModel = parameter(100, p.whole(1) | LAYER, "What 'grow' adds copies of.")
    grow_accuracy: float = parameter(
        0.99, p.INNER_SHARE, "Growth ends once 1 − the top layer's mean squared error reaches this."
    )
    max_depth: int = parameter(5, p.whole(1), "The most layers that 'grow' makes.")

    _state = "layers_"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters; with ``deep``, also ``layers__0`` and ``layers__0__n_components``."""
        params = super().get_params(deep)
        if deep and isinstance(self.layers, list | tuple):
            for index, layer in enumerate(self.layers):
                params[f"layers__{index}"] = layer
                inner = layer.get_params() if isinstance(layer, LayerModel) else {}
                params |= {f"layers__{index}__{name}": value for name, value in inner.items()}
        return params

    @input_errors()
    def set_params(self, **params: Any) -> Self:
        """Set parameters: ``layers__0__l2`` is one layer's, and ``layers__l2`` every layer's."""
        nested = {key: params.pop(key) for key in list(params) if key.startswith("layers__")}
        super().set_params(**params)
        for key in sorted(nested, key=lambda key: (key.count("__"), not key[-1].isdigit())):
            layers: list[Any] = [] if isinstance(self.layers, str) else list(self.layers)
            name, positions = key.removeprefix("layers__"), list(range(len(layers)))
            if name[:1].isdigit():
                position, _, name = name.partition("__")
                positions = [index for index in positions if str(index) == position]
            if not positions:
                raise InputError(f"Invalid parameter {key!r}: layers is {self.layers!r}.")
            for index in positions:
                value, is_width = nested[key], not isinstance(layers[index], LayerModel)
                if name and not (is_width and name == "n_components"):
                    value = clone(self._as_layer(layers[index])).set_params(**{name: value})
                layers[index] = value
            self.layers = layers
        return self

    def submodels(self) -> list[Any]:
        return self.layers_

    def _as_layer(self, layer: int | LayerModel) -> LayerModel:
        return layer if isinstance(layer, LayerModel) else RBM(layer)

    @property
    def _grows(self) -> bool:
        return isinstance(self.layers, str) and self.layers == "grow"

    def _templates(self, default: list[int]) -> list[LayerModel]:
        """The layers to train, or for "auto" these widths; for "grow", as many as there may be."""
        if self._grows:
            return [self._as_layer(self.grow_layer)] * max(self.max_depth, self._named_depth())
        default = default + default[-1:] * (self._named_depth() - len(default))
        return [self._as_layer(layer) for layer in self._given().get("layers", default)]

    def _visible(self) -> Any:
        return self._templates([1])[0].visible

    def _skips(self) -> Skips:
        pairs = () if self.skips is None else self.skips
        return tuple(sorted({(int(low), int(high)) for low, high in pairs}))

    def _groups(self, depth: int) -> list[Group]:
        if isinstance(self.joint_pretraining, str):
            return joint_groups(self.joint_pretraining, depth)
        groups = () if self.joint_pretraining is None else self.joint_pretraining
        return [tuple(map(int, group)) for group in groups]

    def _named_depth(self) -> int:
        """The least depth that has every layer named by a skip or a group."""
        return 1 + max((i for part in (*self._skips(), *self._groups(0)) for i in part), default=0)

    def check_parameters(self) -> None:
        super().check_parameters()
        for low, high in self._skips():
            if high < low + 2:
                raise InputError(f"The skip {(low, high)} must pass over at least one layer.")
        for group in self._groups(0):
            if len(group) < 2 or group != tuple(range(group[0], group[-1] + 1)):
                raise InputError(f"The group {group} must be two or more neighbours, from below.")
        layers = self._templates([1])
        if len(layers) < self._named_depth():
            raise InputError(
                f"layers has {len(layers)} entries, but needs at least {self._named_depth()} "
                "(skips and groups count hidden layers from 0)."
            )
        for index, layer in enumerate(layers):
            layer.check_parameters()
            if index and not self._grows and layer.visible not in ("auto", "bernoulli"):
                raise InputError(f"Layer {index} takes its visible units from the layer below.")
            if self.joint_learning_rate != "auto" and not isinstance(layer.optimizer, str):
                raise InputError(
                    "An optax optimizer has its own rate: leave joint_learning_rate at 'auto'."
                )

    def _pretrain(self, widths: list[int], task: Task, inputs: Inputs | None, run: Run) -> None:
        """Fit ``layers_``. The lowest reads the ``inputs``, and the task's role is the top's."""
        templates = self._templates(widths)
        trainers = [clone(template).trainer() for template in templates]
        least = self._named_depth() if self._grows else len(templates)
        stack = StackTrainer(trainers, least, self._skips(), self._groups, self._given())
        fitted, joint = stack.fit(task, run)
        self.layers_: list[LayerModel] = [
            clone(templates[index]).adopt(layer, None if index else inputs)
            for index, layer in enumerate(fitted)
        ]
        self._keep_settings(joint)
