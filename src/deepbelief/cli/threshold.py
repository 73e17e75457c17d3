"""``predict --threshold``: choosing a class from a lower or higher probability than usual."""

from typing import Any, NamedTuple

import numpy as np

from deepbelief.cli.terminal import say
from deepbelief.coding.cells.categories import Vocabulary, truth
from deepbelief.messages import InputError, listing, quoted


class Threshold(NamedTuple):
    place: int  # among the model's classes
    probability: float

    @classmethod
    def parse(cls, text: str, model: Any) -> Threshold:
        """From ``P`` or ``CLASS=P``."""
        name, equals, number = text.rpartition("=")
        try:
            probability = float(number)
        except ValueError:
            probability = np.nan
        if not 0 <= probability <= 1:
            raise InputError(f"--threshold needs a probability from 0 to 1, not {quoted(number)}.")
        classes = model.classes_.tolist()
        place = int(Vocabulary(classes).places([name])[0]) if equals else _positive(model)
        if place < 0:
            raise InputError(f"Name a class, as in --threshold CLASS=0.2: {listing(classes)}.")
        say(f"Predicting {quoted(classes[place])} from a probability of {probability:g}.")
        return cls(place, probability)

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """This class where it is probable enough, and elsewhere the most probable other one."""
        scores, own = probabilities.copy(), probabilities[:, self.place]
        scores[:, self.place] = np.where(own >= self.probability, np.inf, -np.inf)
        return scores.argmax(1)


def _positive(model: Any) -> int:
    """Of two classes, the one that means yes, or else the rarer; −1 if there is no such class."""
    classes, frequency = model.classes_.tolist(), model.class_frequency_
    if len(classes) != 2:
        return -1
    if set(truths := [truth(label) for label in classes]) == {0, 1}:
        return truths.index(1)
    return -1 if frequency is None else int(frequency[1] <= frequency[0])
