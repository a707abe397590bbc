"""From a target ±√f to a starting θ, with the signs that suit the start's μ and σ.

Local maxima differ in which gaps of the data hold a root of P, that is, in the signs of P at the
nodes. Newton's model of the likelihood at a target has the value b′M⁻¹b, where M does not depend
on those signs and b is linear in them. One factorisation of M thus prices every pattern of signs.
"""

import math

import numpy as np

from snpexp.arrays import FloatArray, IntArray
from snpexp.compiled import entry, kernel
from snpexp.snp.hermite import FLOOR, NORMS
from snpexp.snp.lanes import (
    WIDTH,
    LaneArray,
    allocate,
    as_floats,
    as_lanes,
    if_positive,
    load_rows,
    scratch,
)
from snpexp.snp.likelihood import BATCH, fill_gram, normalise, sum_nodes
from snpexp.snp.moves import MAX_DECAY
from snpexp.snp.newton import back_substitute, eliminate, row_products

MAX_FLIPS = 8  # more found no better maxima
ROOT_BONUS = 3.0  # a gap's extra claim to end a run, for each target that changes sign in it


@kernel
def choose_runs(target: FloatArray, phase: float, stops: IntArray) -> None:
    """Overwrite ``stops`` with the ends of runs of nodes whose signs are turned together.

    The ends are evenly spread from an offset of ``phase``, and closer where ``target``, shape
    (nodes, WIDTH), changes sign.
    """
    gaps = target.shape[0] - 1
    claims, total = np.empty(gaps), 0.0
    for i in range(gaps):
        claims[i] = 1.0
        for lane in range(WIDTH):
            claims[i] += ROOT_BONUS * ((target[i, lane] < 0) != (target[i + 1, lane] < 0))
        total += claims[i]
    run = 0
    for i in range(gaps):
        phase += claims[i] * (stops.size - 1) / total
        if run < stops.size - 1 and (phase >= 1 or gaps - i < stops.size - run):
            stops[run], run, phase = i + 1, run + 1, phase - 1
    stops[run] = gaps + 1


@kernel
def fill_heights(nodes: LaneArray, point: LaneArray, target: LaneArray, heights: LaneArray) -> None:
    """Overwrite ``heights`` with the P that gives ``target``, or the nearest that any θ can reach.

    Without that bound a far outlier would ask for the impossible, and so be ignored.
    """
    size = point.size - 2
    precision, root = 1.0 / point[size + 1], math.sqrt(point[size + 1])
    for i in range(nodes.size):
        z = (nodes[i] - point[size]) * precision
        below, here, reach = 0.0, 1.0, 0.0
        for k in range(size):
            reach += (here * NORMS[k]) * (here * NORMS[k])
            below, here = here, z * here - k * below
        reach = math.sqrt(reach)
        wanted = target[min(i, target.size - 1)] * root * math.exp(min(0.25 * z * z, MAX_DECAY))
        heights[i] = min(max(wanted, -reach), reach)


@kernel
def fill_pulls(
    data: LaneArray, point: LaneArray, heights: LaneArray, stops: IntArray, pulls: LaneArray
) -> None:
    """Overwrite each row of ``pulls`` with its run's part of b, where P is ``heights``."""
    size, start = point.size - 2, 0
    precision = 1.0 / point[size + 1]
    for run in range(stops.size):
        for k in range(size):
            pulls[run, k] = 0.0
        for i in range(start, stops[run]):
            z = (data[0, i] - point[size]) * precision
            below, here = 0.0, data[1, i] * heights[i] / (heights[i] * heights[i] + FLOOR)
            for k in range(size):
                pulls[run, k] += here * NORMS[k]
                below, here = here, z * here - k * below
        start = stops[run]


@kernel
def flip_best_interval(overlap: LaneArray, signs: LaneArray) -> bool:
    """Turn the consecutive ``signs`` that most raise signs′ · overlap · signs; say if any did.

    ``overlap`` is a lower triangle with a zero diagonal. The last sign stays as it is.
    """
    runs = signs.size
    field, gains, ends = scratch((runs,)), scratch((runs,)), scratch((1,))
    for j in range(runs):
        total = 0.0
        for i in range(j):
            total += overlap[j, i] * signs[i]
            field[i] += overlap[j, i] * signs[j]
        field[j] = total
    best, first, last = 1e-7, 0.0, -1.0
    for j in range(runs - 1):  # gains[i] becomes a quarter of the gain from turning i to j
        change, gains[j] = -signs[j] * field[j], 0.0
        top, top_first = 0.0, 0.0
        for i in range(j, -1, -1):
            change += 2.0 * signs[j] * signs[i] * overlap[j, i]
            gains[i] += change
            top, top_first = max(top, gains[i]), if_positive(gains[i] - top, i, top_first)
        first, last = if_positive(top - best, top_first, first), if_positive(top - best, j, last)
        best = max(best, top)
    for i in range(runs):
        signs[i] = if_positive(min(i - first, last - i) + 1.0, -signs[i], signs[i])
    ends[0], turned = last, False
    for lane in range(WIDTH):
        turned |= as_floats(ends)[0, lane] >= 0
    return turned


@kernel
def sum_with_best_signs(pulls: LaneArray) -> None:
    """Overwrite the first row of ``pulls`` with the longest signed sum of its rows found."""
    runs, size = pulls.shape
    overlap, signs, products = allocate((runs, runs + BATCH)), scratch((runs,)), scratch((BATCH,))
    for j in range(runs):
        for i in range(0, j, BATCH):
            row_products(pulls, i, j, size, products)
            for r in range(BATCH):
                overlap[j, i + r] = products[r]
        signs[j], overlap[j, j] = 1.0, 0.0
    for _ in range(MAX_FLIPS):
        if not flip_best_interval(overlap, signs):
            break
    for k in range(size):
        total = 0.0
        for j in range(runs):
            total += signs[j] * pulls[j, k]
        pulls[0, k] = total


@entry
def project(data: FloatArray, targets: FloatArray, runs: int, points: FloatArray) -> None:
    """Overwrite θ in each row of ``points`` with Newton's step from its target ±√f.

    ``targets`` has shape (rows / WIDTH, nodes, WIDTH), and its signs may be turned in ``runs``
    runs of nodes. The step weighs relative errors, so it follows the target even in the tails.
    """
    size, lanes = points.shape[1] - 2, as_lanes(data)
    point, heights = scratch((size + 2,)), allocate((data.shape[1],))
    sums, system = scratch((size + 1, 4)), allocate((size + runs, size))
    stops = np.empty(runs, np.int64)
    for batch in range(targets.shape[0]):
        load_rows(points, batch * WIDTH, point)
        fill_heights(lanes[0], point, as_lanes(targets[batch]), heights)
        sum_nodes(lanes, point, heights, sums)
        fill_gram(sums, system)
        for k in range(size):
            system[k, k] += 2.0 * sums[size, 1]
        choose_runs(targets[batch], (batch + 0.5) / targets.shape[0], stops)
        fill_pulls(lanes, point, heights, stops, system[size:])
        eliminate(system, size, np.intp(0))
        sum_with_best_signs(system[size:])
        back_substitute(system[: size + 1], size, point)
        normalise(point)
        for lane in range(WIDTH):
            for k in range(size):
                points[batch * WIDTH + lane, k] = as_floats(point)[k, lane]
