"""Leave-one-out in O(n): where each point's own fit would land, without fitting it.

Leaving out a point moves every local maximum a little, and may change which of them is highest.
Both effects follow from the point's leverage u = s′A⁻¹s / 2, with s its score and A the negative
Hessian. Without the point, the maximum rises by u/(1 − u), and √f there falls by that same share.
"""

import math

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.compiled import entry, kernel
from snpexp.snp.hermite import FLOOR, NORMS
from snpexp.snp.lane_arrays import LaneArray, allocate, as_floats, as_lanes, load_rows, scratch
from snpexp.snp.lanes import WIDTH, Lanes
from snpexp.snp.likelihood import BATCH, derivatives, dot, fill_system, sum_nodes
from snpexp.snp.newton import eliminate, ripple

MAX_LEVERAGE = 0.5  # that of a point with a mode to itself, where the density falls to nothing
STIFFENING = 0.01  # added to the curvature in (μ, σ), mostly about 1, to bound a flat ridge


@kernel
def fill_score(
    y: float, point: LaneArray, slope: LaneArray, z_slope: LaneArray, score: LaneArray
) -> Lanes:
    """Overwrite ``score`` with the gradient of log f(y) along a step, and return log f(y)."""
    size = point.size - 2
    z = (y - point[size]) / point[size + 1]
    below, here = 0.0, 1.0
    for k in range(size):
        score[k] = here * NORMS[k]
        below, here = here, z * here - k * below
    height = dot(score, point, size)
    square = height * height + FLOOR
    pull = 2.0 * height / square
    score[size] = z - pull * dot(score, slope, size)
    score[size + 1] = z * z - 1.0 - pull * dot(score, z_slope, size)
    for k in range(size):
        score[k] = pull * (score[k] - height * point[k])
    return math.log(square / point[size + 1]) - 0.5 * z * z


@entry
def left_out_densities(y: FloatArray, data: FloatArray, points: FloatArray) -> FloatArray:
    """For each of ``y``, its density under the best of the maxima ``points``, refitted without it.

    ``data`` holds nodes that stand in for ``y``, and ``points`` has at most WIDTH rows.
    """
    nodes, width = as_lanes(data), points.shape[1]
    point, slope, z_slope = (
        scratch(nodes, (width,)),
        scratch(nodes, (width,)),
        scratch(nodes, (width,)),
    )
    sums, system = scratch(nodes, (width - 1, 4)), allocate(nodes, (width + BATCH, width))
    logs, values, densities = scratch(nodes, (BATCH,)), scratch(nodes, (1,)), scratch(nodes, (1,))
    load_rows(points, np.intp(0), point)
    sum_nodes(nodes, point, np.bool_(True), sums)
    loglik = fill_system(point, sums, system[: width + 1])
    shift_unit, stretch_unit = ripple(width - 3)
    system[width - 2, width - 2] += STIFFENING / shift_unit**2
    system[width - 1, width - 1] += STIFFENING / stretch_unit**2
    eliminate(system[:width], width, np.intp(0))
    derivatives(point, width - 3, slope, z_slope)
    out = np.empty(y.size)
    for start in range(0, y.size, BATCH):
        for i in range(BATCH):
            value = y[min(start + i, y.size - 1)]
            logs[i] = fill_score(value, point, slope, z_slope, system[width + i])
        eliminate(system, width, width)
        for i in range(min(BATCH, y.size - start)):
            leverage = min(0.5 * dot(system[width + i], system[width + i], width), MAX_LEVERAGE)
            share = leverage / (1.0 - leverage)
            values[0] = loglik - logs[i] + share
            densities[0] = math.exp(logs[i]) * (1.0 - share) * (1.0 - share)
            best = 0
            for lane in range(1, WIDTH):
                if as_floats(values)[0, lane] > as_floats(values)[0, best]:
                    best = lane
            out[start + i] = as_floats(densities)[0, best]
    return out
