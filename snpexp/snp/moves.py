"""Moves that turn known maxima into new starts: a target ±√f at the nodes, with a μ and a σ.

The data are standardised. ``stream`` is the one-element state of the search's own random numbers,
which are the same in every version of NumPy.
"""

import math

import numpy as np
from numpy.typing import NDArray

from snpexp.arrays import FloatArray, IntArray
from snpexp.compiled import entry, kernel
from snpexp.snp.hermite import NORMS
from snpexp.snp.lanes import WIDTH
from snpexp.snp.newton import ripple

Stream = NDArray[np.uint64]

MAX_DECAY = 300.0  # z²/4 is cut off here, so that amplitudes far out keep their signs

# These values found the best maxima for their time on simulated samples of many shapes.
ADD_ROOT, DROP_ROOT, EDIT_AGAIN = 0.65, 0.15, 0.3  # chances of each edit to a parent's signs
LEAP = 0.2  # the chance that (μ, σ) moves by several ripples of the likelihood, not by one or less
PILOT_FLOOR = 0.3  # a target is at least this share of the pilot, so no node is all but ruled out
SLIDE_REACH = 32  # the most gaps that a root slides across


@kernel
def uniform(stream: Stream) -> float:
    """The next number of Knuth's 64-bit linear congruential generator."""
    stream[0] = stream[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (stream[0] >> np.uint64(11)) / 2.0**53


@kernel
def bell(stream: Stream) -> float:
    """A logistic number of variance 1."""
    u = 0.0005 + 0.999 * uniform(stream)
    return math.log(u / (1 - u)) * math.sqrt(3) / math.pi


@entry
def amplitudes(x: FloatArray, points: FloatArray) -> FloatArray:
    """P exp(−z²/4)/√σ, whose square is f, for each row of ``points`` at each of ``x``."""
    K = points.shape[1] - 3
    out = np.empty((points.shape[0], x.size))
    z, below, here = np.empty(x.size), np.empty(x.size), np.empty(x.size)
    for row in range(points.shape[0]):
        mu, sigma, total = points[row, K + 1], points[row, K + 2], out[row]
        for i in range(x.size):
            z[i], below[i], total[i] = (x[i] - mu) / sigma, 0.0, 0.0
            here[i] = math.exp(-min(z[i] * z[i] / 4, MAX_DECAY)) / math.sqrt(sigma)
        for k in range(K + 1):
            coefficient = points[row, k] * NORMS[k]
            for i in range(x.size):
                total[i] += coefficient * here[i]
                below[i], here[i] = here[i], z[i] * here[i] - k * below[i]
    return out


@entry
def pilot_amplitude(nodes: FloatArray, bandwidth: float) -> FloatArray:
    """The square root of a kernel estimate at the nodes; the kernel is Student's t₃."""
    x, weights = nodes[0], nodes[1]
    out, count, sharpness = np.zeros(x.size), 0.0, 1 / (3 * bandwidth**2)
    for j in range(x.size):
        count += weights[j]
        centre, weight = x[j], weights[j]
        for i in range(x.size):
            out[i] += weight / (1 + (x[i] - centre) ** 2 * sharpness) ** 2
    for i in range(x.size):
        out[i] = math.sqrt(out[i] * 2 / (math.pi * math.sqrt(3) * bandwidth * count))
    return out


@kernel
def find_crossings(amplitude: FloatArray, gaps: IntArray) -> int:
    """List in ``gaps`` each i where the sign changes from node i to the next; return how many."""
    count = 0
    for i in range(amplitude.size - 1):
        if (amplitude[i] < 0) != (amplitude[i + 1] < 0):
            gaps[count] = i
            count += 1
    return count


@kernel
def root_in(x: FloatArray, amplitude: FloatArray, gap: int) -> float:
    return x[gap] + (x[gap + 1] - x[gap]) * amplitude[gap] / (amplitude[gap] - amplitude[gap + 1])


@entry
def find_roots(x: FloatArray, parents: FloatArray) -> FloatArray:
    """About where each row of the amplitudes ``parents`` changes sign between the nodes ``x``."""
    roots, gaps, count = np.empty(parents.size), np.empty(x.size, np.int64), 0
    for parent in range(parents.shape[0]):
        for j in range(find_crossings(parents[parent], gaps)):
            roots[count] = root_in(x, parents[parent], gaps[j])
            count += 1
    return roots[:count]


@kernel
def turn_after(gap: int, target: FloatArray) -> None:
    for i in range(gap + 1, target.size):
        target[i] = -target[i]


@kernel
def mutate(stream: Stream, K: int, gaps: IntArray, target: FloatArray, frame: FloatArray) -> None:
    """Add and drop a few roots of ``target``, and move ``frame``, which is (μ, σ)."""
    edited = False
    while True:
        choice, roots = uniform(stream), find_crossings(target, gaps)
        if choice < ADD_ROOT:
            turn_after(int(uniform(stream) * (target.size - 1)), target)
            edited = True
        elif choice < ADD_ROOT + DROP_ROOT and roots > 0:
            turn_after(gaps[int(uniform(stream) * roots)], target)
            edited = True
        if uniform(stream) > EDIT_AGAIN:
            break
    reach = 2.4 * (0.1 ** uniform(stream) if edited else 0.5 + uniform(stream))
    if uniform(stream) < LEAP:
        reach = 6.0 * (0.5 + uniform(stream))
    shift_unit, stretch_unit = ripple(K)
    frame[0] += frame[1] * bell(stream) * reach * shift_unit
    frame[1] *= math.exp(bell(stream) * reach * stretch_unit)


@kernel
def start_afresh(
    stream: Stream, K: int, x: FloatArray, target: FloatArray, frame: FloatArray
) -> None:
    """Draw a ``frame`` that owes nothing to a parent, and perhaps put a root in every wide gap.

    A maximum matches the sample's mean and variance, so σ²(2K + 1) is at least about 1 + μ². Near
    that bound lie the maxima that ripple in step with rounded data.
    """
    sigma = (2 * K + 1.0) ** (0.35 * uniform(stream) ** 2 - 0.525)
    frame[0] = 0.5 * bell(stream) * math.sqrt(max(sigma**2 * (2 * K + 1) - 1, 0.0) + 0.1)
    frame[1] = sigma
    if uniform(stream) < 0.5:
        wide = (0.3 + 0.6 * uniform(stream)) * sigma * math.pi / math.sqrt(K + 0.5)
        for i in range(x.size - 1):
            turned = (target[i] < 0) != (x[i + 1] - x[i] > wide)
            target[i + 1] *= -1.0 if turned else 1.0


@kernel
def slide_root(stream: Stream, x: FloatArray, gaps: IntArray, target: FloatArray) -> None:
    """Move one root of ``target`` to a wide gap nearby, and leave its other roots in place."""
    roots = find_crossings(target, gaps)
    if roots == 0:
        return
    gap = gaps[int(uniform(stream) * roots)]
    old, reach = root_in(x, target, gap), int(SLIDE_REACH ** uniform(stream))
    new, widest = old, 0.0
    for _ in range(
        1 + reach // 2
    ):  # the widest of some gaps at random, so that each has its chance
        i = gap + (1 + int(uniform(stream) * reach)) * (1 if uniform(stream) < 0.5 else -1)
        if 0 <= i < x.size - 1 and x[i + 1] - x[i] > widest:
            new, widest = (x[i] + x[i + 1]) / 2, x[i + 1] - x[i]
    for i in range(x.size):
        target[i] *= (x[i] - new) / (x[i] - old)


@entry
def propose(
    stream: Stream,
    x: FloatArray,
    pilot: FloatArray,
    parents: FloatArray,
    parent_points: FloatArray,
    slide: bool,
    fresh_share: float,
    points: FloatArray,
) -> FloatArray:
    """Overwrite μ and σ in each row of ``points``, and return the targets for ``project``.

    ``parents`` holds the amplitudes of ``parent_points``, best first. A start slides a root of a
    parent if ``slide`` is set, and otherwise mutates one or starts afresh.
    """
    count, K = points.shape[0], points.shape[1] - 3
    targets = np.empty((count // WIDTH, x.size, WIDTH))
    target, gaps = np.empty(x.size), np.empty(x.size, np.int64)
    for row in range(count):
        parent = int(parents.shape[0] * uniform(stream) ** (6.0 if slide else 3.0))
        frame = points[row, K + 1 :]
        frame[0], frame[1] = parent_points[parent, -2], parent_points[parent, -1]
        fresh = uniform(stream) < fresh_share
        floor = 0.0 if slide else PILOT_FLOOR
        for i in range(x.size):
            height = parents[parent, i]
            floored = math.copysign(max(abs(height), floor * pilot[i]), height)
            target[i] = pilot[i] if fresh else floored
        if slide:
            slide_root(stream, x, gaps, target)
        elif fresh:
            start_afresh(stream, K, x, target, frame)
        else:
            mutate(stream, K, gaps, target, frame)
        for i in range(x.size):
            targets[row // WIDTH, i, row % WIDTH] = target[i]
    return targets
