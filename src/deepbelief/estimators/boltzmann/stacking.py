"""The parameters that describe a stack of layers, and its pretraining: greedy, then joint."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from deepbelief.coding.unit_coding import UnitCoding
from deepbelief.core.boltzmann import rbm, stack
from deepbelief.core.boltzmann.stack import JointPretraining, Skips
from deepbelief.core.units import Units
from deepbelief.estimators.base import Trainable, chosen, is_auto
from deepbelief.estimators.boltzmann.autoencoder import DenoisingAutoencoder
from deepbelief.estimators.boltzmann.layer import LayerModel, Role
from deepbelief.estimators.boltzmann.rbm import RBM
from deepbelief.messages import InputError
from deepbelief.persistence.tags import State
from deepbelief.rows.storage import is_large
from deepbelief.rows.views import Computed, Examples, Rows, held, spread, take
from deepbelief.runtime.mapping import map_rows
from deepbelief.training.loop import train
from deepbelief.training.run import Run

STACK_PARAMETERS = """layers : list, "auto" or "grow", default="auto"
        From the bottom up, each a width (an RBM set for quick pretraining), an ``RBM`` or a
        ``DenoisingAutoencoder``. Searches reach them as ``layers__0__n_components``. "grow" adds
        copies of ``grow_layer`` until the newest reconstructs its input with ``grow_accuracy``
        (1 − mean squared error a unit), or there are ``max_depth``.
    joint_pretraining : str or list of groups, default=None
        After greedy pretraining, train the lowest layer of each group of neighbours through the
        others: "nested", "non-nested", "incremental-nested", "incremental-non-nested", or groups
        such as ``[(0, 1), (1, 2)]``. A group stops when its held-out cost no longer falls.
    joint_epochs, joint_learning_rate : number or "auto", default="auto"
        The most epochs a group, and their rate. "auto" follows the group's lowest layer.
    skips : list of pairs, default=None
        ``(i, j)`` gives hidden layer j the outputs of layer i beside those of layer j − 1.
    grow_layer : int or layer, default=100
    grow_accuracy : float, default=0.99
    max_depth : int, default=5"""


class _Activations:
    """The output of each layer of a stack on some rows, computed when first needed."""

    def __init__(
        self, examples: Examples, layers: list[LayerModel], skips: Skips, run: Run
    ) -> None:
        self.examples, self.layers, self.skips, self.device = examples, layers, skips, run.device
        self.outputs: dict[int, Rows] = {-1: examples["x"]}

    def output(self, index: int) -> Rows:
        if index not in self.outputs:
            machine = self.layers[index]._machine()
            rows = Computed(
                lambda x: map_rows(rbm.encode, machine, x, self.device),
                machine.hidden.width,
                self.input(index)["x"],
            )
            # Data that is streamed may have been left on disk for want of memory.
            self.outputs[index] = held(rows, 1 / 8 if is_large(self.examples["x"].shape) else 1)
            needed = {low for low, _ in self.skips} | {-1, index}
            self.outputs = {i: rows for i, rows in self.outputs.items() if i in needed}
        return self.outputs[index]

    def input(self, index: int, side: tuple[int, ...] = ()) -> Examples:
        """A layer's input as ``"x"``, and the ``side`` layers' outputs under their numbers."""
        parts = [self.output(source) for source in stack.sources(index, self.skips)]
        width = sum(part.shape[1] for part in parts)
        rows = parts[0] if len(parts) == 1 else Computed(lambda *p: np.hstack(p), width, *parts)
        return self.examples.having(x=rows, **{str(i): self.output(i) for i in side})

    def forget(self, index: int) -> None:
        """Drop what depends on a layer that has changed."""
        self.outputs = {i: rows for i, rows in self.outputs.items() if i < index}


@dataclass(eq=False, repr=False, kw_only=True)
class Stacked(Trainable):
    """A model built on a stack of layers. Subclasses give it ``layers``."""

    joint_pretraining: Any = None
    joint_epochs: int | str = "auto"
    joint_learning_rate: float | str = "auto"
    skips: Any = None
    grow_layer: Any = 100
    grow_accuracy: float = 0.99
    max_depth: int = 5

    _parameter_docs = ("{stack}", STACK_PARAMETERS)

    _state: ClassVar[State] = ("layers_",)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters; with ``deep``, also ``layers__0`` and ``layers__0__n_components``."""
        params = super().get_params(deep)
        if deep and isinstance(self.layers, list | tuple):
            for index, layer in enumerate(self.layers):
                params[f"layers__{index}"] = layer
                inner = layer.get_params() if hasattr(layer, "get_params") else {}
                params |= {f"layers__{index}__{name}": value for name, value in inner.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters: ``layers__0__l2`` is one layer's, and ``layers__l2`` every layer's."""
        nested = {key: params.pop(key) for key in list(params) if key.startswith("layers__")}
        super().set_params(**params)
        for key in sorted(nested, key=lambda key: (key.count("__"), not key[-1].isdigit())):
            layers: list[Any] = [] if isinstance(self.layers, str) else list(self.layers)
            name = key.removeprefix("layers__")
            positions: Any = range(len(layers))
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
            self.layers: Any = layers
        return self

    def _as_layer(self, layer: Any) -> LayerModel:
        return layer if isinstance(layer, LayerModel) else RBM(int(layer))

    def _first_layer(self) -> Any:
        if isinstance(self.layers, str):
            return self.grow_layer if self.layers == "grow" else None
        return self.layers[0]

    def _skips(self) -> Skips:
        pairs = () if self.skips is None else self.skips
        return tuple(sorted({(int(low), int(high)) for low, high in pairs}))

    def _groups(self, depth: int) -> list[tuple[int, ...]]:
        if isinstance(self.joint_pretraining, str):
            return stack.joint_groups(self.joint_pretraining, depth)
        groups = () if self.joint_pretraining is None else self.joint_pretraining
        return [tuple(map(int, group)) for group in groups]

    def _named_depth(self) -> int:
        """The least depth that has every layer named by a skip or a group."""
        return 1 + max((i for part in (*self._skips(), *self._groups(0)) for i in part), default=0)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for low, high in self._skips():
            if high < low + 2:
                raise InputError(f"The skip {(low, high)} must pass over at least one layer.")
        for group in self._groups(0):
            if len(group) < 2 or group != tuple(range(group[0], group[-1] + 1)):
                raise InputError(f"The group {group} must be two or more neighbours, from below.")
        own_rates = (not isinstance(layer.optimizer, str) for layer in self._layer_list([1]))
        if not is_auto(self.joint_learning_rate) and any(own_rates):
            raise InputError(
                "A layer's optax optimizer has its own rate: leave joint_learning_rate at 'auto'."
            )
        if isinstance(self.layers, str):
            return
        if len(self.layers) < self._named_depth():
            raise InputError(
                f"layers has {len(self.layers)} entries, but needs at least {self._named_depth()} "
                "(skips and groups count hidden layers from 0)."
            )
        for index, layer in enumerate(map(self._as_layer, self.layers)):
            layer._check_parameters()
            if index and layer.visible not in ("auto", "bernoulli"):
                raise InputError(f"Layer {index} takes its visible units from the layer below.")

    def _layer_list(self, default: list[int]) -> list[LayerModel]:
        """The layers to train; for "grow", as many as there may be."""
        if not isinstance(self.layers, str):
            return [self._as_layer(layer) for layer in self.layers]
        if self.layers == "grow":
            return [self._as_layer(self.grow_layer)] * max(self.max_depth, self._named_depth())
        extra = default[-1:] * (self._named_depth() - len(default))
        return [self._as_layer(width) for width in default + extra]

    def _pretrain_stack(
        self, templates: list[LayerModel], units: Units, examples: Examples,
        validation: Examples | None, run: Run, top: Role,
    ) -> list[LayerModel]:  # fmt: skip
        """Fitted copies of the layers. ``top`` is the role of the last one."""
        layers: list[LayerModel] = []
        skips, growing = self._skips(), isinstance(self.layers, str) and self.layers == "grow"
        rows = _Activations(examples.having(x=examples["x"]), layers, skips, run)
        given = None if validation is None else _Activations(validation, layers, skips, run)
        for index, template in enumerate(templates):
            below = [
                layers[i].hidden_units_ if i >= 0 else units for i in stack.sources(index, skips)
            ]
            role = top if index == len(templates) - 1 else Role(pretraining=True)
            inputs, phase = rows.input(index), run.child(f"layer {index}")
            data = sum(below[1:], below[0]), inputs, given.input(index) if given else None
            layers.append(template._pretrain(*data, phase, role))
            enough = growing and len(layers) >= self._named_depth()
            if enough and _accuracy(layers[-1], inputs["x"], run) >= self.grow_accuracy:
                if role != top:  # Only now is it known to be the top.
                    phase = replace(phase, name=f"{phase.name} as the top")
                    layers[-1] = template._pretrain(*data, phase, top)
                break
        for turn, group in enumerate(self._groups(len(layers))):
            name = f"joint {turn} (layers {group[0]}-{group[-1]})"
            self._train_group(group, layers, rows, given, run.child(name))
        coding = getattr(self.coding_, "coding", self.coding_)
        if isinstance(coding, UnitCoding) and coding.units == units:
            layers[0]._take_raw_rows(self.columns_, coding)
        return layers

    def _train_group(
        self, group: tuple[int, ...], layers: list[LayerModel], rows: _Activations,
        given: _Activations | None, run: Run,
    ) -> None:  # fmt: skip
        first, skips = group[0], self._skips()
        lowest, upper = layers[first], [layers[index] for index in group[1:]]
        side = tuple({low for low, high in skips if low < first < high <= group[-1]})
        examples = rows.input(first, side)
        if given is not None:
            validation = given.input(first, side)
        elif len(examples) < 10:
            validation = examples
        else:
            count = min(len(examples) // 10, 2000)
            examples, validation = examples.split(
                run.rng("split").permutation(len(examples))[:count]
            )
        machine, own = lowest._machine(), lowest._role_plan(len(examples), Role(True), False)
        is_autoencoder = isinstance(lowest, DenoisingAutoencoder)
        objective = JointPretraining(
            lowest=machine,
            upper=tuple(layer._machine() for layer in upper),
            denoising=lowest._objective(machine) if is_autoencoder else None,
            max_log_precision=0.0 if is_autoencoder else -math.log(lowest.min_variance),
            first=first,
            skips=skips,
            stochastic=tuple(isinstance(layer, RBM) for layer in upper),
        )
        # A layer whose rate had already fallen to zero would be thrown off by its full rate.
        rate = own.learning_rate / (10 if own.schedule == "cosine" else 1)
        plan = replace(
            own,
            n_epochs=chosen(self.joint_epochs, max(1, own.n_epochs // 2)),
            learning_rate=chosen(self.joint_learning_rate, rate),
            schedule="constant",
            patience=1,
            tolerance=1e-3,
            measure_every=1,
        )
        trained = train(objective, machine.layer, examples, plan, run, validation=validation)
        lowest._keep(replace(machine, layer=trained.params))
        for activations in filter(None, (rows, given)):
            activations.forget(first)

    def _machines(self) -> Iterator[rbm.Machine]:
        return (layer._machine() for layer in self.layers_)


def _accuracy(layer: LayerModel, rows: Rows, run: Run) -> float:
    """1 − the mean squared error a unit of the layer's reconstructions."""
    sample, machine = take(rows, spread(rows.shape[0], 5000)), layer._machine()
    hidden = map_rows(rbm.encode, machine, sample, run.device)
    return 1 - float(np.nanmean((map_rows(rbm.decode, machine, hidden, run.device) - sample) ** 2))
