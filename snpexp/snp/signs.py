"""From a target ±√f to a starting θ, with the signs that suit the start's μ and σ.

Local maxima differ in which gaps of the data hold a root of P, that is, in the signs of P at the
nodes. Newton's model of the likelihood at a target has the value b′M⁻¹b, where M does not depend
on those signs and b is linear in them. One factorisation of M thus prices every pattern of signs.
"""

import math

import numpy as np

from snpexp.arrays import FloatArray, IntArray
from snpexp.compiled import entry, kernel
from snpexp.snp.hermite import FLOOR
from snpexp.snp.lane_arrays import LaneArray, allocate, as_floats, as_lanes, load_rows, scratch
from snpexp.snp.lanes import if_positive
from snpexp.snp.likelihood import BASIS_NORMS, BATCH, fill_basis, fill_gram, normalise
from snpexp.snp.newton import back_substitute, eliminate, row_products

ROOT_BONUS = 24.0  # a gap's extra claim to end a run, if all targets change sign in it
LEAST_GAIN = 1e-3  # a flip that promises less is rounding error
LEAST_FLOOR = 1e-30  # far out, the scaled floor would underflow in single precision


@kernel
def choose_runs(target: LaneArray, runs: int, phase: float, run_of: IntArray) -> None:
    """Divide the nodes into ``runs`` whose signs turn together, and number them in ``run_of``.

    The runs' ends are evenly spread from an offset of ``phase``, and closer where ``target``
    changes sign.
    """
    gaps, turns = target.size - 1, scratch(target, (1,))
    lane_turns = as_floats(turns)
    claims, total = np.empty(gaps), 0.0
    for i in range(gaps):
        turns[0], turning = if_positive(-target[i] * target[i + 1], 1.0, 0.0), 0
        for lane in range(lane_turns.shape[1]):
            turning += lane_turns[0, lane] > 0
        claims[i] = 1.0 + ROOT_BONUS / lane_turns.shape[1] * turning
        total += claims[i]
    run = 0
    for i in range(run_of.size):
        run_of[i] = run
        if i < gaps and run < runs - 1:
            phase += claims[i] * ((runs - 1) / total)
            if phase >= 1 or gaps - i < runs - run:
                run, phase = run + 1, phase - 1


@kernel
def sum_runs(
    data: LaneArray,
    point: LaneArray,
    target: LaneArray,
    run_of: IntArray,
    sums: LaneArray,
    pulls: LaneArray,
) -> None:
    """Overwrite each row of ``pulls`` with its run's part of b, and ``sums`` with what M needs.

    ``sums`` is as in ``sum_nodes``. P is taken to give ``target``, or the nearest that any θ can
    reach. Without that bound a far outlier would ask for the impossible, and so be ignored.
    """
    K = point.size - 3
    basis, squared_norms = scratch(point, (K + 1, BATCH)), scratch(point, (K + 1,))
    z, exponents = scratch(point, (BATCH,)), scratch(point, (BATCH,))
    reach = scratch(point, (BATCH,))
    pull, top, second = scratch(point, (BATCH,)), scratch(point, (BATCH,)), scratch(point, (BATCH,))
    for k in range(K + 1):
        squared_norms[k] = BASIS_NORMS[k] * BASIS_NORMS[k]
        sums[k, 1] = sums[k, 2] = 0.0
    for run in range(pulls.shape[0]):
        for k in range(K + 1):
            pulls[run, k] = 0.0
    precision, root, count = 1.0 / point[K + 2], math.sqrt(point[K + 2]), 0.0
    for start in range(0, data.shape[1], BATCH):
        for i in range(BATCH):
            z[i], reach[i] = (data[0, start + i] - point[K + 1]) * precision, 0.0
        fill_basis(z, exponents, basis)
        for k in range(K + 1):
            for i in range(BATCH):
                reach[i] += squared_norms[k] * basis[k, i] * basis[k, i]
        for i in range(BATCH):
            weight, bound = data[1, start + i], math.sqrt(reach[i])
            scale = root * math.exp(0.25 * z[i] * z[i] - math.log(2.0) * exponents[i])
            height = min(max(target[min(start + i, target.size - 1)] * scale, -bound), bound)
            floor = FLOOR * basis[0, i] * basis[0, i] + LEAST_FLOOR
            inverse = 1.0 / (height * height + floor)
            count += weight
            pull[i] = weight * inverse * height
            stiffness = 2.0 * weight * inverse * (max(height * height - floor, 0.0) * inverse)
            top[i] = stiffness * basis[K, i]
            second[i] = stiffness * basis[max(K - 1, 0), i]
        for k in range(K + 1):
            b, c = sums[k, 1], sums[k, 2]
            for i in range(BATCH):
                b += top[i] * basis[k, i]
                c += second[i] * basis[k, i]
            sums[k, 1], sums[k, 2] = b, c
        for i in range(BATCH):
            run = run_of[start + i]
            for k in range(K + 1):
                pulls[run, k] += pull[i] * basis[k, i]
    sums[K + 1, 1] = count
    for run in range(pulls.shape[0]):
        for k in range(K + 1):
            pulls[run, k] *= BASIS_NORMS[k]


@kernel
def flip_best_interval(overlap: LaneArray, signs: LaneArray) -> None:
    """Turn the consecutive ``signs`` that most raise signs′ · overlap · signs, if any do.

    ``overlap`` is a lower triangle with a zero diagonal. The last sign stays as it is.
    """
    runs = signs.size
    field, gains = scratch(signs, (runs,)), scratch(signs, (runs,))
    best_from = scratch(signs, (runs,))  # for each run, the most that an interval from it gains
    for j in range(runs):
        total, sign = 0.0, signs[j]
        for i in range(j):
            total += overlap[j, i] * signs[i]
            field[i] += overlap[j, i] * sign
        field[j] = total
    best, last = LEAST_GAIN, -1.0
    for j in range(runs - 1):  # gains[i] becomes an eighth of the gain from turning i to j
        change, sign, top = -0.5 * field[j], signs[j], 0.0
        gains[j] = best_from[j] = 0.0
        for i in range(j, -1, -1):
            change += signs[i] * overlap[j, i]
            gain = gains[i] + sign * change
            gains[i], best_from[i], top = gain, max(gain, best_from[i]), max(gain, top)
        best, last = max(top, best), if_positive(top - best, j, last)
    turn = 1.0
    for i in range(runs - 1):  # the interval begins where its gain was found
        turn = if_positive(best - best_from[i], turn, -1.0)
        signs[i] *= if_positive(i - last, 1.0, turn)


@kernel
def sum_with_best_signs(pulls: LaneArray, flips: int) -> None:
    """Overwrite the first row of ``pulls`` with the longest signed sum of its rows found."""
    runs, size = pulls.shape
    overlap = allocate(pulls, (runs, runs + BATCH))
    signs, products = scratch(pulls, (runs,)), scratch(pulls, (BATCH,))
    for first in range(0, runs, BATCH):
        for j in range(first + 1, runs):
            row_products(pulls, first, j, size, products)
            for r in range(BATCH):
                overlap[j, first + r] = products[r]
    for j in range(runs):
        signs[j], overlap[j, j] = 1.0, 0.0
    for _ in range(flips):
        flip_best_interval(overlap, signs)
    for k in range(size):
        total = 0.0
        for j in range(runs):
            total += signs[j] * pulls[j, k]
        pulls[0, k] = total


@entry
def project(
    data: FloatArray, targets: FloatArray, runs: int, flips: int, points: FloatArray
) -> None:
    """Overwrite θ in each row of ``points`` with Newton's step from its row of ``targets``, ±√f.

    The nodes form ``runs``, and up to ``flips`` stretches of those have their signs turned. The
    step weighs relative errors, so it follows the target even in the tails.
    """
    nodes, count, size = as_lanes(data), points.shape[0], points.shape[1] - 2
    point, target = scratch(nodes, (size + 2,)), allocate(nodes, (targets.shape[1],))
    sums, system = scratch(nodes, (size + 1, 4)), allocate(nodes, (size + runs, size))
    run_of, lanes = np.empty(nodes.shape[1], np.int64), data.shape[2]
    for first in range(0, count, lanes):
        load_rows(points, first, point)
        load_rows(targets, first, target)
        choose_runs(target, runs, (first + lanes / 2) / count, run_of)
        sum_runs(nodes, point, target, run_of, sums, system[size:])
        fill_gram(sums, system)
        for k in range(size):
            system[k, k] += 2.0 * sums[size, 1]
        eliminate(system, size, np.intp(0))
        sum_with_best_signs(system[size:], flips)
        back_substitute(system[: size + 1], size, point)
        normalise(point)
        for lane in range(min(lanes, count - first)):
            for k in range(size):
                points[first + lane, k] = as_floats(point)[k, lane]
