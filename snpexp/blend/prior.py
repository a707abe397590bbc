"""How a member's log weight follows from its fit. `python -m benchmarks.weights` tunes these."""

import math
from collections.abc import Iterator
from functools import lru_cache

from snpexp.blend.members import Member

SHARPNESS = 0.53  # what a unit of log-likelihood adds; a Bayesian posterior would have 1
PER_MODE = -1.06  # for each mode
MAX_MODES = 8  # further modes cost nothing
MIDDLE_N, GREATEST_N = 300, 3000  # the terms in n count from the first, and stop at the second

# What each trait adds: by itself, for each parameter, and for each unit of log(n / MIDDLE_N).
# The row "any" applies to every member, and its last entry is for each parameter too.
TRAITS: dict[str, tuple[float, float, float]] = {
    "any": (0.0, -1.11, -0.01),
    "normal": (-0.8, -0.05, 0.03),
    "mixture": (0.96, 0.19, 0.18),
    "similar mixture": (3.6, -0.08, -0.08),
    "snp": (0.16, 0.05, -0.11),
    "peak": (1.7, 0.12, 0.85),
    "spline 1": (1.58, 0.04, -0.33),
    "spline 2": (0.06, 0.2, -0.35),
    "spline 3": (-1.38, 0.4, 0.08),
    "adaptive 2": (-1.75, -0.19, -0.17),
    "adaptive 3": (0.02, -0.07, 0.1),
    "steps": (-2.06, -0.42, -0.05),
    "kinks": (-2.09, -0.19, -0.16),
    "jump": (-0.19, -0.25, 0.18),
    "pole": (-3.65, -0.35, 0.41),
    "ramp": (-0.69, -0.03, 0.21),
    "curve": (-0.08, -0.07, 0.35),
    "unlike edges": (-0.94, -0.06, 0.26),
    "bent": (-0.13, 0.08, 0.12),
    "symmetric": (0.49, -0.27, 0.48),
}


def terms(
    traits: tuple[str, ...], parameters: float, n: float
) -> Iterator[tuple[str, tuple[float, float, float]]]:
    """Each row of ``TRAITS`` that applies to a member, and what its entries are multiplied by."""
    size = math.log(min(n, GREATEST_N) / MIDDLE_N)
    yield "any", (0.0, parameters, size * parameters)
    for trait in traits:
        yield trait, (1.0, parameters, size)


def log_weight(member: Member, n: float, modes: int = 0) -> float:
    """The log of the weight of a fit to ``n`` points, up to a constant."""
    (_, loglik, parameters), (level, slope) = member.fit, _line(member.traits, n)
    return SHARPNESS * loglik + level + slope * parameters + PER_MODE * min(modes, MAX_MODES)


@lru_cache(maxsize=1024)
def _line(traits: tuple[str, ...], n: float) -> tuple[float, float]:
    """What these traits add for a fit without parameters, and for each parameter."""
    none, one = (
        sum(
            a * b
            for trait, row in terms(traits, count, n)
            for a, b in zip(row, TRAITS[trait], strict=True)
        )
        for count in (0, 1)
    )
    return none, one - none
