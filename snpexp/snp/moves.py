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
from snpexp.snp.newton import ripple

Stream = NDArray[np.uint64]

STREAMS_PER_SEED = 1000  # more than there are degrees
MAX_DECAY = 300.0  # z²/4 is cut off here, so that amplitudes far out keep their signs
BELL_CUT = 0.0005  # the share cut from each tail of `bell`, which then stays within ±4.2

# The values below found the best maxima for their time on simulated samples of many shapes.
# A parent's place in its pool is a uniform number to this power, so the best are chosen most.
MUTATION_FAVOUR, SLIDE_FAVOUR = 3.0, 2.5
# A target is at least this share of the pilot, so that no node is all but ruled out. A slide keeps
# its parent's shape, and needs only a sign that survives in single precision.
MUTATION_FLOOR, SLIDE_FLOOR = 0.25, 1e-6

ADD_ROOT, DROP_ROOT, EDIT_AGAIN = 0.65, 0.15, 0.15  # chances of each edit to a parent's signs
STRIDE = 3.3  # the usual move of (μ, σ), in ripples of the likelihood
SHORTEST_STRIDE = 0.1  # with edited signs the move may be as small as this share of that
LEAP, LEAP_CHANCE = 6.0, 0.1  # a longer move, which reaches maxima of another kind
NARROWING = 0.4  # σ falls more often than it rises: maxima with more roots have a smaller σ

# A fresh σ is 2K + 1 to a power in this range, and mostly near the first: see `start_afresh`.
LEAST_POWER, GREATEST_POWER = -0.525, -0.175
MU_SPREAD, MU_SLACK = 0.5, 0.1  # μ strays by this share of what σ allows, and even if that is 0
GAP_ROOTS_CHANCE = 0.5  # that a fresh start has a root in every wide gap
LEAST_WIDE, MOST_WIDE = 0.3, 0.9  # what counts as wide, in spacings of the top polynomial's roots

SLIDE_REACH = 32  # the most gaps that a root slides across


def new_stream(seed: int, K: int) -> Stream:
    return np.array([seed * STREAMS_PER_SEED + K], np.uint64)


@kernel
def uniform(stream: Stream) -> float:
    """The next number of Knuth's 64-bit linear congruential generator."""
    stream[0] = stream[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (stream[0] >> np.uint64(11)) / 2.0**53


@kernel
def between(stream: Stream, low: float, high: float) -> float:
    return low + (high - low) * uniform(stream)


@kernel
def bell(stream: Stream) -> float:
    """A logistic number of variance 1."""
    u = between(stream, BELL_CUT, 1 - BELL_CUT)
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
    out, count, sharpness = np.zeros(x.size), 0.0, 1 / (3 * bandwidth * bandwidth)
    for j in range(x.size):
        count += weights[j]
        centre, weight = x[j], weights[j]
        for i in range(x.size):
            spread = 1 + (x[i] - centre) * (x[i] - centre) * sharpness
            out[i] += weight / (spread * spread)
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
        choice = uniform(stream)
        if choice < ADD_ROOT:
            turn_after(int(uniform(stream) * (target.size - 1)), target)
            edited = True
        elif choice < ADD_ROOT + DROP_ROOT:
            roots = find_crossings(target, gaps)
            if roots > 0:
                turn_after(gaps[int(uniform(stream) * roots)], target)
                edited = True
        if uniform(stream) > EDIT_AGAIN:
            break
    if uniform(stream) < LEAP_CHANCE:
        reach = LEAP * (0.5 + uniform(stream))
    elif edited:
        reach = STRIDE * SHORTEST_STRIDE ** uniform(stream)
    else:
        reach = STRIDE * (0.5 + uniform(stream))
    shift_unit, stretch_unit = ripple(K)
    frame[0] += frame[1] * bell(stream) * reach * shift_unit
    frame[1] *= math.exp((bell(stream) - NARROWING) * reach * stretch_unit)


@kernel
def start_afresh(
    stream: Stream, K: int, x: FloatArray, target: FloatArray, frame: FloatArray
) -> None:
    """Draw a ``frame`` that owes nothing to a parent, and perhaps put a root in every wide gap.

    A maximum matches the sample's mean and variance, so σ²(2K + 1) is at least about 1 + μ². Near
    that bound lie the maxima that ripple in step with rounded data.
    """
    power = LEAST_POWER + (GREATEST_POWER - LEAST_POWER) * uniform(stream) ** 2.0
    sigma = (2 * K + 1.0) ** power
    room = max(sigma * sigma * (2 * K + 1) - 1, 0.0) + MU_SLACK
    frame[0], frame[1] = MU_SPREAD * bell(stream) * math.sqrt(room), sigma
    if uniform(stream) < GAP_ROOTS_CHANCE:
        wide = between(stream, LEAST_WIDE, MOST_WIDE) * sigma * math.pi / math.sqrt(K + 0.5)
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
    # The widest of some gaps at random, so that each has its chance.
    for _ in range(1 + reach // 2):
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
    """Overwrite μ and σ in each row of ``points``, and return their targets for ``project``.

    ``parents`` holds the amplitudes of ``parent_points``, best first. A start slides a root of a
    parent if ``slide`` is set, and otherwise mutates one or starts afresh.
    """
    count, K = points.shape[0], points.shape[1] - 3
    favour = SLIDE_FAVOUR if slide else MUTATION_FAVOUR
    floor = SLIDE_FLOOR if slide else MUTATION_FLOOR
    targets, gaps = np.empty((count, x.size)), np.empty(x.size, np.int64)
    for row in range(count):
        parent = int(parents.shape[0] * uniform(stream) ** favour)
        target, frame = targets[row], points[row, K + 1 :]
        frame[0], frame[1] = parent_points[parent, -2], parent_points[parent, -1]
        fresh = uniform(stream) < fresh_share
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
    return targets
