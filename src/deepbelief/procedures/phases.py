"""The phases of every fit. A label may be reworded freely, and a key may not."""

from deepbelief.training.run import Phase

LAYER = Phase("layer {}", label="layer {}")
TOP_LAYER = Phase("top", label="layer {} as the top")
INITIALISATION = Phase("initialisation", label="initialisation")
JOINT = Phase("joint {} (layers {}-{})", label="joint {} (layers {}-{})")
FINE_TUNING = Phase("fine-tuning", label="fine-tuning")
ADVERSARIAL = Phase("adversarial fine-tuning", label="adversarial fine-tuning")
ORDERING = Phase("ordering {}", label="ordering {}", stage="training")
L1_TRIAL = Phase("ordering 0, l1 {:.2g}", label="ordering 0, l1 {:.2g}", stage="training")


def of_member(phase: Phase) -> Phase:
    """The phase as one of several networks goes through it."""
    return Phase(phase.key + " {}", phase.label + " {}", stage=phase.label)
