"""Levenberg–Marquardt steps for residuals that are noisy, and undefined in places.

SciPy's optimisers confirm a minimum by ever smaller steps, which noise defeats.
"""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import null_space

from snpexp.arrays import FloatArray
from snpexp.emm.secants import Residuals, Secants

Measure = Callable[[FloatArray, FloatArray], Secants]  # from a point and a guess of the axes

MAX_STEPS = 100
RADIUS = 8.0  # the longest move, in axes
AIM = 5.0  # the largest change that a move aims at, in targets
SHRINKAGE = (1, 1 / 3, 1 / 9, 1 / 27)  # the shares of it that are tried in turn
GOOD_SHARE = 0.25  # a move that gains this share of what was predicted needs no rival
DAMPINGS = np.append(0, np.geomspace(1e-4, 1e8, 121))


class Descent(NamedTuple):
    """Where a descent ended, with the secants there, and why.

    It has "converged" if the linear model's remaining ``step`` would gain no more than noise does,
    and is "stuck" if that step promises more but no move delivers it.
    """

    point: FloatArray
    secants: Secants
    step: FloatArray
    outcome: Literal["converged", "stuck", "exhausted"]


def descend(
    residuals: Residuals, measure: Measure, point: FloatArray, axes: FloatArray, floor: float
) -> Descent:
    """Shorten ``residuals``, by moves along the directions whose change exceeds ``floor``."""
    # Two simulations differ by 2/draws for each parameter, in the part that a step could remove.
    tolerance = (2 * point.size + 6) * 2 / residuals.draws
    for steps_left in range(MAX_STEPS, -1, -1):
        secants = measure(point, axes)
        clear, unclear = secants.split(floor)
        move = np.linalg.lstsq(clear.changes, -residuals(point))[0]
        step = clear.axes @ move
        if np.square(clear.changes @ move).sum() < tolerance:
            return Descent(point, secants, step, "converged")
        if not steps_left:
            break
        better = _best_move(residuals, point, clear)
        if residuals.cost(better) > residuals.cost(point) - tolerance * GOOD_SHARE:
            return Descent(point, secants, step, "stuck")
        point = better
        if not unclear.axes.size:  # an axis without effect would grow for ever
            axes = secants.axes
    return Descent(point, secants, step, "exhausted")


def _best_move(residuals: Residuals, point: FloatArray, secants: Secants) -> FloatArray:
    """The full step if it does well. Otherwise the best of shorter ones, and of those that hold one
    parameter still, which can slide along an edge of the model."""
    best, full = _move(residuals, point, secants)
    if full or secants.axes.shape[1] == 1:
        return best
    held = (secants.within(null_space(row[None])) for row in secants.axes)
    return min([best, *(_move(residuals, point, rest)[0] for rest in held)], key=residuals.cost)


def _move(residuals: Residuals, point: FloatArray, secants: Secants) -> tuple[FloatArray, bool]:
    """The first of ever shorter moves to do well, or the best; and whether it is the longest."""
    here, cost, tried = residuals(point), residuals.cost(point), [point]
    left, sizes, right = np.linalg.svd(secants.changes, full_matrices=False)
    shrunk = sizes / (sizes**2 + DAMPINGS[:, None] * sizes[0] ** 2)
    # From afar, aim part of the way. Damping alone would drag every parameter along.
    aim = -here @ left
    aim *= AIM * residuals.target / max(float(np.linalg.norm(aim)), AIM * residuals.target)
    moves = (shrunk * aim) @ right
    lengths = np.linalg.norm(moves, axis=1)
    for share in SHRINKAGE:
        move = moves[np.argmax(lengths <= max(share * min(RADIUS, lengths[0]), lengths[-1]))]
        expected = here + secants.changes @ move
        for trial in _variants(residuals, point, secants, move, expected):
            if cost - residuals.cost(trial) > GOOD_SHARE * (cost - expected @ expected):
                return trial, share == 1
            tried.append(trial)
    return min(tried, key=residuals.cost), False


def _variants(
    residuals: Residuals,
    point: FloatArray,
    secants: Secants,
    move: FloatArray,
    expected: FloatArray,
) -> Iterator[FloatArray]:
    """Ways to make one move, in order of preference."""
    step = secants.axes @ move
    straight = point + step
    if (crossing := point * straight < 0).any():
        # A parameter that would change sign may be a scale, so first move its logarithm instead.
        keeping_signs = straight.copy()
        keeping_signs[crossing] = point[crossing] * np.exp(
            np.maximum(step[crossing] / point[crossing], -3)
        )
        yield keeping_signs
    yield straight
    if np.isfinite(missed := expected - residuals.at(straight)).all():
        # In a curved valley a straight move climbs the side. This one comes back down.
        correction = np.linalg.lstsq(secants.changes, missed)[0]
        if np.linalg.norm(correction) < RADIUS:
            yield straight + secants.axes @ correction
