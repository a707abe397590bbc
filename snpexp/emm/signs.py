"""Parameters whose sign makes no difference to a model, such as σ in σ·z."""

import math
from itertools import combinations

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.emm.simulator import NoDraws, Simulator

DRAWS = 8000
# The largest gap between two samples' cdfs exceeds this by chance about once in 100,000 times.
CHANCE_GAP = 2.5 * math.sqrt(2 / DRAWS)
REACHES = (1, 4, 16, 64, 256)  # extents further from zero, of which the first that matters is used


def restore_signs(
    simulator: Simulator, point: FloatArray, extents: FloatArray, start: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The model at ``point``, with the signs of ``start`` wherever that is the same model.

    Also returns the sign of each parameter that is symmetric by itself, and 0 for the others. A
    search keeps to those signs, since a slope across zero would cancel.
    """
    point, signs = point.copy(), np.zeros(start.size)
    for j in range(start.size):
        if _is_symmetric(simulator, point, extents, [j]):
            signs[j] = -1 if start[j] < 0 else 1
            point[j] = signs[j] * abs(point[j])
    for pair in map(list, combinations(range(start.size), 2)):
        if (point * start)[pair].max() < 0 and _is_symmetric(simulator, point, extents, pair):
            point[pair] *= -1
    return point, signs


def _is_symmetric(
    simulator: Simulator, point: FloatArray, extents: FloatArray, which: list[int]
) -> bool:
    """Whether the parameters ``which`` can change sign together where their size matters."""

    def differ(first: FloatArray, second: FloatArray) -> bool:
        one, other = (np.sort(simulator.draw(at, DRAWS)) for at in (first, second))
        gaps = np.searchsorted(one, one, "right") - np.searchsorted(other, one, "right")
        return bool(np.abs(gaps).max() > CHANCE_GAP * DRAWS)

    flip = np.ones(point.size)
    flip[which] = -1
    try:
        if differ(point, flip * point):
            return False
        for reach in REACHES:
            far = point + np.copysign(reach * extents, point) * (flip < 0)
            if differ(point, far):
                return not differ(far, flip * far)
    except NoDraws:
        pass  # one of the signs is outside the model
    return False
