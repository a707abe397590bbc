"""Newton's method for many starting points, one in each lane."""

import math

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.compiled import entry, inlined, kernel
from snpexp.snp.lane_arrays import LaneArray, allocate, as_floats, as_lanes, scratch
from snpexp.snp.lanes import WIDTH, Lanes, if_positive
from snpexp.snp.likelihood import BATCH, fill_system, pool_lanes, sum_nodes, take_step

VALUE, GAIN, CURVATURE, RADIUS = range(4)  # a climb's state; `climb` returns the first three

MAX_ITERATIONS = 40  # for a climb that must converge; most take under ten
MAX_RADIUS = 2.0  # the longest move of (μ, σ), in ripples
GROWTH, SHRINKAGE = 1.5, 0.5  # of that radius, after a step that rose and after one that fell
BACKTRACK = 0.3  # the share of a step that is tried next if it fell
LEAST_DAMPING = 1e-9  # keeps the step finite on a ridge that is quite flat
OPTIMISM = 3.0  # a climb is given up only if this many times its promised gain would fall short
# A relative loss this small is noise, and does not undo a step.
DOUBLE_ROUNDING, SINGLE_ROUNDING = 1e-13, 3e-7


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
    rows, least, products = system.shape[0], math.inf, scratch(system, (BATCH,))
    for first in range(first_row, rows, BATCH):  # these rows stay in the fastest cache
        stop = min(first + BATCH, rows)
        for j in range(min(stop, system.shape[1])):
            row_products(system, first, j, min(j, columns), products)
            if first <= j < columns:
                pivot = system[j, j] - products[j - first]
                least, system[j, j] = min(least, pivot), 1.0 / math.sqrt(abs(pivot))
            factor = system[j, j] if j < columns else 1.0
            for i in range(max(first, j + 1 if j < columns else j), stop):
                system[i, j] = (system[i, j] - products[i - first]) * factor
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
    a, c = (
        system[size, size] * (shift_unit * shift_unit),
        system[size + 1, size + 1] * (stretch_unit * stretch_unit),
    )
    b = system[size + 1, size] * (shift_unit * stretch_unit)
    g, h = system[size + 2, size] * shift_unit, system[size + 2, size + 1] * stretch_unit
    curvature = 0.5 * (a + c - math.sqrt((a - c) * (a - c) + 4.0 * b * b))
    damping = max(math.sqrt(g * g + h * h) / radius - curvature, 0.0) + LEAST_DAMPING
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
    data: FloatArray,
    points: FloatArray,
    tolerance: float,
    margin: float,
    best: float,
    iterations: int,
    split: bool,
    exact: bool,
) -> FloatArray:
    """Move each row of ``points`` uphill, in place; return its VALUE, GAIN and CURVATURE there.

    A climb ends when Newton's step promises less than ``tolerance``, when it cannot come within
    ``margin`` of the ``best`` value yet, or after so many ``iterations``. Its lane then takes the
    next row. With ``split`` data, from ``across_lanes``, all lanes follow the one row of
    ``points``. ``exact`` is as in ``sum_nodes``. The arithmetic has the precision of ``data``, and
    a start that is beyond its range gets the value −∞.
    """
    nodes, width, last_row = as_lanes(data), points.shape[1], points.shape[0] - 1
    point, step = scratch(nodes, (width,)), scratch(nodes, (width,))
    trial, proposal = scratch(nodes, (width,)), scratch(nodes, (width,))
    sums, system = scratch(nodes, (width - 1, 4)), allocate(nodes, (width + 1, width))
    state = scratch(nodes, (4,))
    lane_point, lane_step, lane_state = as_floats(point), as_floats(step), as_floats(state)
    lanes = lane_state.shape[1]
    rounding = DOUBLE_ROUNDING if lanes == WIDTH else SINGLE_ROUNDING

    count = lanes if split else points.shape[0]
    outcomes = np.empty((count, 3))
    rows, ages = np.empty(lanes, np.int64), np.empty(lanes, np.int64)
    for lane in range(lanes):
        ages[lane] = 0
    started = finished = 0
    while finished < count:
        for lane in range(lanes):
            if ages[lane] == 0:  # the lane is free
                rows[lane], started = started, started + 1
                for k in range(width):
                    lane_point[k, lane] = points[min(rows[lane], last_row), k]
                    lane_step[k, lane] = 0.0
                lane_state[VALUE, lane], lane_state[RADIUS, lane] = -math.inf, MAX_RADIUS
                lane_state[GAIN, lane] = lane_state[CURVATURE, lane] = math.nan

        take_step(point, step, trial)
        sum_nodes(nodes, trial, exact, sums)
        if split:
            pool_lanes(sums)
        value = fill_system(trial, sums, system)
        gain, curvature = newton_step(system, state[RADIUS], proposal)
        rise = value - state[VALUE] + rounding * abs(value) + 0.0 * curvature  # NaN on overflow
        for k in range(width):
            point[k] = if_positive(rise, trial[k], point[k])
            step[k] = if_positive(rise, proposal[k], BACKTRACK * step[k])
        state[VALUE] = if_positive(rise, value, state[VALUE])
        state[GAIN] = if_positive(rise, gain, state[GAIN])
        state[CURVATURE] = if_positive(rise, curvature, state[CURVATURE])
        state[RADIUS] = min(if_positive(rise, GROWTH, SHRINKAGE) * state[RADIUS], MAX_RADIUS)

        for lane in range(lanes):
            ages[lane] += 1
            row, reached, promised = rows[lane], lane_state[VALUE, lane], lane_state[GAIN, lane]
            if row >= count:
                continue
            best = max(best, reached)
            hopeless = reached + OPTIMISM * promised < best - margin
            if hopeless or not promised > tolerance or ages[lane] == iterations:
                for k in range(width):
                    points[min(row, last_row), k] = lane_point[k, lane]
                for column in range(3):
                    outcomes[row, column] = lane_state[column, lane]
                ages[lane], finished = 0, finished + 1
    return outcomes


def climb_alone(data: FloatArray, point: FloatArray, tolerance: float, exact: bool) -> FloatArray:
    """``climb`` for the one row of ``point``, on ``data`` from ``across_lanes``."""
    return climb(data, point, tolerance, math.inf, -math.inf, MAX_ITERATIONS, True, exact)[0]
