"""Newton's method for many starting points, one in each lane."""

import math

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.compiled import entry, inlined, kernel
from snpexp.snp.lanes import (
    WIDTH,
    LaneArray,
    Lanes,
    allocate,
    as_floats,
    as_lanes,
    load_rows,
    scratch,
)
from snpexp.snp.likelihood import BATCH, fill_system, pool_lanes, sum_nodes, take_step

VALUE, GAIN, CURVATURE = range(3)  # the columns that `climb` returns

MAX_ITERATIONS = 40  # most climbs take under ten
RADIUS = 2.0  # the longest move of (μ, σ), in ripples
HOPE = 2.0  # a climb is given up only if this many times its promised gain would fall short
ROUNDING = 1e-13  # a relative loss this small is noise, and does not undo a step


@inlined
def row_products(matrix: LaneArray, first: int, j: int, columns: int, out: LaneArray) -> None:
    """Overwrite ``out`` with the inner products of row ``j`` and BATCH rows from ``first``."""
    for r in range(BATCH):
        out[r] = 0.0
    for k in range(columns):
        for r in range(BATCH):
            out[r] += matrix[min(first + r, matrix.shape[0] - 1), k] * matrix[j, k]


@kernel
def eliminate(system: LaneArray, columns: int, first_row: int) -> Lanes:
    """Run Cholesky's method on the first ``columns``, in place, and return the least pivot.

    The diagonal is left inverted, and the other columns hold what remains of the system. A
    negative pivot is used with its sign turned, so that the step still goes uphill. Rows
    before ``first_row`` have been through this already.
    """
    rows, least, products = system.shape[0], math.inf, scratch((BATCH,))
    for j in range(system.shape[1]):
        for i in range(max(j, first_row), rows, BATCH):
            row_products(system, i, j, min(j, columns), products)
            for r in range(min(BATCH, rows - i)):
                system[i + r, j] -= products[r]
        if first_row <= j < columns:
            least = min(least, system[j, j])
            system[j, j] = 1.0 / math.sqrt(abs(system[j, j]))
        if j < columns:
            for i in range(max(j + 1, first_row), rows):
                system[i, j] *= system[j, j]
    return least


@kernel
def back_substitute(system: LaneArray, columns: int, solution: LaneArray) -> None:
    """Overwrite the first ``columns`` entries of ``solution``, given its others."""
    for j in range(columns):
        solution[j] = system[system.shape[0] - 1, j]
    for i in range(system.shape[1] - 1, -1, -1):
        if i < columns:
            solution[i] *= system[i, i]
        known = solution[i]
        for j in range(min(i, columns)):
            solution[j] -= system[i, j] * known


@kernel
def ripple(K: int) -> tuple[float, float]:
    """The shift and the stretch that turn the top coefficients by about a radian.

    The likelihood ripples in (μ, σ) on this scale, so steps and distances are measured in it.
    """
    return 1.0 / math.sqrt(K + 2.0), 1.0 / (K + 2.0)


@kernel
def newton_step(system: LaneArray, radius: Lanes, step: LaneArray) -> tuple[Lanes, Lanes]:
    """Overwrite ``step``; return the gain that it promises, and the least curvature.

    The likelihood is concave in θ while no root of P crosses a node, so θ takes the full step.
    What remains is the profile likelihood of (μ, σ), where the step stays within ``radius``.
    """
    size = step.size - 2
    least_pivot = eliminate(system, size, np.intp(0))
    shift_unit, stretch_unit = ripple(size - 1)
    a, c = system[size, size] * shift_unit**2, system[size + 1, size + 1] * stretch_unit**2
    b = system[size + 1, size] * (shift_unit * stretch_unit)
    g, h = system[size + 2, size] * shift_unit, system[size + 2, size + 1] * stretch_unit
    curvature = 0.5 * (a + c - math.sqrt((a - c) * (a - c) + 4.0 * b * b))
    damping = max(math.sqrt(g * g + h * h) / radius - curvature, 0.0) + 1e-9
    scale = 1.0 / ((a + damping) * (c + damping) - b * b)
    x, y = ((c + damping) * g - b * h) * scale, ((a + damping) * h - b * g) * scale
    step[size], step[size + 1] = x * shift_unit, y * stretch_unit
    back_substitute(system, size, step)
    gain = g * x + h * y + damping * (x * x + y * y)
    for k in range(size):
        gain += system[size + 2, k] * system[size + 2, k]
    return 0.5 * gain, min(curvature, least_pivot)


@entry
def climb(
    data: FloatArray, split: bool, points: FloatArray, tolerance: float, margin: float, best: float
) -> FloatArray:
    """Move each row of ``points`` uphill, in place; return its VALUE, GAIN and CURVATURE there.

    A climb ends when Newton's step promises less than ``tolerance``, or when it cannot come within
    ``margin`` of the ``best`` value yet. A lane that ends takes the next row. With ``split`` data,
    from ``across_lanes``, all lanes follow the one row of ``points``.
    """
    count, width = points.shape
    point, step = scratch((width,)), scratch((width,))
    trial, proposal = scratch((width,)), scratch((width,))
    sums, system = scratch((width - 1, 4)), allocate((width + 1, width))
    found, radius, no_target = scratch((3,)), scratch((1,)), scratch((0,))
    lane_point, lane_step, lane_found = as_floats(point), as_floats(step), as_floats(found)
    lane_trial, lane_proposal, lane_radius = (
        as_floats(trial),
        as_floats(proposal),
        as_floats(radius),
    )

    if split:
        count = WIDTH
    outcomes = np.empty((count, 3))
    rows, ages = np.empty(WIDTH, np.int64), np.empty(WIDTH, np.int64)
    load_rows(points, np.intp(0), point)
    for k in range(width):
        step[k] = 0.0
    radius[0] = RADIUS
    for lane in range(WIDTH):
        rows[lane], ages[lane] = lane, 0
    waiting, finished = WIDTH, 0
    while finished < count:
        take_step(point, step, trial)
        sum_nodes(as_lanes(data), trial, no_target, sums)
        if split:
            pool_lanes(sums)
        found[VALUE] = fill_system(trial, sums, system)
        found[GAIN], found[CURVATURE] = newton_step(system, radius[0], proposal)
        for lane in range(WIDTH):
            row, value, gain = rows[lane], lane_found[VALUE, lane], lane_found[GAIN, lane]
            if row >= count:
                continue
            ages[lane] += 1
            done = ages[lane] == MAX_ITERATIONS
            if ages[lane] == 1 or value >= outcomes[row, VALUE] - ROUNDING * abs(value):
                for k in range(width):
                    lane_point[k, lane] = lane_trial[k, lane]
                    lane_step[k, lane] = lane_proposal[k, lane]
                for column in range(3):
                    outcomes[row, column] = lane_found[column, lane]
                best = value if value > best else best
                hopeless = ages[lane] > 1 and value + HOPE * gain < best - margin
                done |= hopeless or not gain > tolerance
                lane_radius[0, lane] = min(1.5 * lane_radius[0, lane], RADIUS)
            else:
                lane_radius[0, lane] *= 0.5
                for k in range(width):
                    lane_step[k, lane] *= 0.3
            if done:
                for k in range(width):
                    points[min(row, points.shape[0] - 1), k] = lane_point[k, lane]
                    lane_point[k, lane] = points[min(waiting, points.shape[0] - 1), k]
                    lane_step[k, lane] = 0.0
                rows[lane], ages[lane], lane_radius[0, lane] = waiting, 0, RADIUS
                waiting, finished = waiting + 1, finished + 1
    return outcomes
