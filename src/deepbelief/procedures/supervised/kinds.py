"""The kinds of network that are trained on a table. Unlike members gain more than many alike.

The values were chosen on validation rows of the suite, and docs/results.md has what each adds.
"""

from typing import NamedTuple


class Kind(NamedTuple):
    """How strongly a network reads each sort of input, where 0 is not at all, and how it trains."""

    name: str
    smooth: float = 1.0
    ramps: float = 1.0
    components: float = 0.0
    rules: float = 0.0
    input_noise: float = 0.03
    hidden_noise: float = 0.2
    weight_decay: float = 0.05
    rate: float = 0.012
    gain_speed: float = 6.0
    gain_penalty: float = 1e-4  # at 2,000 rows; it falls with their square root
    keeps_best: bool = True  # the best epoch on held-out rows, rather than the last


SHARP = Kind("sharp", components=0.5)
RULES = Kind(
    "rules", ramps=0.0, rules=0.7, input_noise=0.2, hidden_noise=0.3, weight_decay=0.1, rate=0.005,
    gain_penalty=3e-4,
)  # fmt: skip
SMOOTH = Kind(
    "smooth", ramps=0.0, components=1.0, input_noise=0.05, hidden_noise=0.3, weight_decay=0.3,
    rate=0.005, gain_penalty=1e-3,
)  # fmt: skip
SPARSE = Kind("sparse", smooth=0.5, input_noise=0.08, gain_penalty=1e-3)
THOROUGH = Kind("thorough", keeps_best=False)

KINDS = (SHARP, RULES, SMOOTH, SPARSE, THOROUGH)
"""With fewer networks than kinds, the first ones are trained."""
