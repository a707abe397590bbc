"""The log-likelihood with its gradient and exact Hessian, in O(K) operations a point.

A *point* of the search is the vector (θ₀ … θ_K, μ, σ). A *step* from it is (δθ, shift, stretch),
which moves μ by about σ · shift and multiplies σ by exp(stretch). The data are weighted *nodes*.
"""

import math

import numpy as np
from numpy.typing import DTypeLike

from snpexp.arrays import FloatArray
from snpexp.compiled import kernel
from snpexp.snp.hermite import EPSILON, FLOOR, NORMS, PAIR, ROOT
from snpexp.snp.lane_arrays import LaneArray, as_floats, scratch
from snpexp.snp.lanes import BYTES, WIDTH, Lanes, power_of_two, rough_log2

BATCH = 4  # nodes whose recurrences run side by side, which hides the latency of each
TAYLOR_TERMS = 6  # of the rotation in `take_step`, whose angle a step keeps near 1 or below
EXTRA_DEGREES = 6  # past K, that the rotation keeps

# The monic Hermite polynomials are the quickest to find, but overflow in single precision. So the
# kernels divide that of degree k by SHRINK**k, and all those at one node by a power of two.
SHRINK = 4.0
BASIS_NORMS = NORMS * SHRINK ** np.arange(NORMS.size)
LAGS = (np.arange(NORMS.size) / SHRINK**2).astype(np.float32)  # exact; the recurrence's factors
MAX_EXPONENT = 120.0  # of that power of two; single precision ends at 126


def in_every_lane(nodes: FloatArray, precision: DTypeLike = np.float64) -> FloatArray:
    """Rows of nodes and weights as shape (2, whole batches, lanes), padded with zero weights."""
    count, lanes = nodes.shape[1], BYTES // np.dtype(precision).itemsize
    out = np.zeros((2, -(-count // BATCH) * BATCH, 1), precision)
    out[:, :count, 0] = nodes
    return out.repeat(lanes, axis=2)


def across_lanes(x: FloatArray, weights: FloatArray) -> FloatArray:
    """The same layout, but each lane gets its own share of the points ``x``."""
    out = np.zeros((2, -(-x.size // (BATCH * WIDTH)) * BATCH * WIDTH))
    out[0, : x.size], out[1, : x.size] = x, weights
    return out.reshape(2, -1, WIDTH)


@kernel
def fill_basis(z: LaneArray, exponents: LaneArray, basis: LaneArray) -> None:
    """Overwrite ``basis``, shape (K + 1, BATCH), with the Hermite polynomials at a batch of ``z``.

    Entry k, i is the orthonormal one over BASIS_NORMS[k] and over 2 to the ``exponents[i]``.
    These follow the polynomials' growth: exp(z²/4) as far as they oscillate, and zᴷ beyond.
    """
    degree = max(basis.shape[0] - 1, 1)
    here, shrunk = scratch(z, (BATCH,)), scratch(z, (BATCH,))
    for i in range(BATCH):
        outward = z[i] * z[i] * (0.25 / degree)
        growth = min(outward, 1.0) * (1 / math.log(2.0)) + 0.5 * rough_log2(max(outward, 1.0))
        exponents[i] = np.floor(min(degree * growth, MAX_EXPONENT))
        basis[0, i] = here[i] = power_of_two(-exponents[i])
        shrunk[i] = z[i] * (1 / SHRINK)
    for k in range(basis.shape[0] - 1):
        lag = LAGS[k]
        for i in range(BATCH):
            here[i] = shrunk[i] * here[i] - lag * basis[max(k - 1, 0), i]
            basis[k + 1, i] = here[i]


@kernel
def sum_nodes(data: LaneArray, point: LaneArray, exact: bool, sums: LaneArray) -> None:
    """Overwrite ``sums``, shape (K + 2, 4), with all that the likelihood needs of the data.

    With u = log(P² + FLOOR) as a function of P, and Hₖ the orthonormal polynomial over
    BASIS_NORMS[k], row k ≤ K gets Σw u′ Hₖ, −Σw u″ Hₖ H_K and −Σw u″ Hₖ H_{K−1}. The last row
    gets Σw (u − z²/2), Σw, Σwz and Σwz².

    Very near a root, where P² < FLOOR, u″ is positive. A few such points make the Hessian
    indefinite and Newton's step useless, so u″ counts as zero there unless ``exact`` is set.
    """
    K = point.size - 3
    basis, series = scratch(point, (K + 1, BATCH)), scratch(point, (K + 1,))
    z, exponents = scratch(point, (BATCH,)), scratch(point, (BATCH,))
    height = scratch(point, (BATCH,))
    pull, top, second = scratch(point, (BATCH,)), scratch(point, (BATCH,)), scratch(point, (BATCH,))
    for k in range(K + 1):
        series[k] = point[k] * BASIS_NORMS[k]
        sums[k, 0] = sums[k, 1] = sums[k, 2] = 0.0
    mu, precision = point[K + 1], 1.0 / point[K + 2]
    least_excess = -math.inf if exact else 0.0
    logs = count = first_moment = second_moment = 0.0
    for start in range(0, data.shape[1], BATCH):
        for i in range(BATCH):
            z[i], height[i] = (data[0, start + i] - mu) * precision, 0.0
        fill_basis(z, exponents, basis)
        for k in range(K + 1):
            for i in range(BATCH):
                height[i] += series[k] * basis[k, i]
        for i in range(BATCH):
            weight, square = data[1, start + i], height[i] * height[i]
            floor = FLOOR * basis[0, i] * basis[0, i]
            rescaling = math.log(4.0) * exponents[i] - 0.5 * z[i] * z[i]
            logs += weight * (math.log(square + floor) + rescaling)
            count += weight
            first_moment += weight * z[i]
            second_moment += weight * z[i] * z[i]
            inverse = 1.0 / (square + floor)
            pull[i] = 2.0 * weight * inverse * height[i]
            stiffness = 2.0 * weight * inverse * (max(square - floor, least_excess) * inverse)
            top[i] = stiffness * basis[K, i]
            second[i] = stiffness * basis[max(K - 1, 0), i]
        for k in range(K + 1):
            a, b, c = sums[k, 0], sums[k, 1], sums[k, 2]
            for i in range(BATCH):
                a += pull[i] * basis[k, i]
                b += top[i] * basis[k, i]
                c += second[i] * basis[k, i]
            sums[k, 0], sums[k, 1], sums[k, 2] = a, b, c
    sums[K + 1, 0], sums[K + 1, 1] = logs, count
    sums[K + 1, 2], sums[K + 1, 3] = first_moment, second_moment


@kernel
def pool_lanes(sums: LaneArray) -> None:
    """Give each lane the total over all lanes, for when they share a point and split the data."""
    floats = as_floats(sums)
    for row in range(sums.shape[0]):
        for column in range(sums.shape[1]):
            total = 0.0
            for lane in range(floats.shape[2]):
                total += floats[row, column, lane]
            sums[row, column] = total


@kernel
def fill_gram(sums: LaneArray, gram: LaneArray) -> None:
    """Fill the lower triangle of −Σw u″ H̄ⱼ H̄ₖ from its last two rows.

    Expanding z H̄ⱼ H̄ₖ by the recurrence of either factor ties each entry to three in the two rows
    below. Run upward, as here, that relation does not amplify rounding errors.
    """
    K = sums.shape[0] - 2
    for j in range(K + 1):
        gram[K, j] = sums[j, 1] * (BASIS_NORMS[j] * BASIS_NORMS[K])
    for j in range(K):
        gram[K - 1, j] = sums[j, 2] * (BASIS_NORMS[j] * BASIS_NORMS[K - 1])
    for k in range(K - 1, 0, -1):
        left, scale = 0.0, 1.0 / ROOT[k]
        for j in range(k):
            total = ROOT[j + 1] * gram[k, j + 1] + left - ROOT[k + 1] * gram[k + 1, j]
            left = ROOT[j + 1] * gram[k, j]
            gram[k - 1, j] = total * scale


@kernel
def derivatives(series: LaneArray, K: int, slope: LaneArray, z_slope: LaneArray) -> None:
    """Overwrite ``slope`` and ``z_slope`` with the coefficients of P′ and zP′."""
    for k in range(K + 1):
        slope[k] = ROOT[k + 1] * series[k + 1] if k < K else 0.0
    for k in range(K + 1):
        z_slope[k] = k * series[k] + (ROOT[k + 1] * slope[k + 1] if k < K else 0.0)


@kernel
def rotate(series: LaneArray, size: int, shift: Lanes, stretch: Lanes, out: LaneArray) -> None:
    """Overwrite ``out`` with the first-order change in P exp(−z²/4)/√σ as μ and σ move.

    Only the first ``size`` entries of ``series`` count. The map is antisymmetric, hence its name.
    """
    # A window on the series, from two degrees below k to two above.
    two_below, below, here, above = 0.0, 0.0, series[0], series[1] if size > 1 else 0.0
    for k in range(out.size):
        two_above = series[k + 2] if k + 2 < size else 0.0
        by_shift = ROOT[k] * below - ROOT[k + 1] * above
        by_stretch = PAIR[k] * two_below - PAIR[k + 2] * two_above
        out[k] = (0.5 * shift) * by_shift + (0.5 * stretch) * by_stretch
        two_below, below, here, above = below, here, above, two_above


@kernel
def dot(a: LaneArray, b: LaneArray, size: int) -> Lanes:
    total = 0.0
    for k in range(size):
        total += a[k] * b[k]
    return total


@kernel
def normalise(point: LaneArray) -> None:
    """Rescale θ so that Σθ² + ε = 1."""
    scale = math.sqrt((1 - EPSILON) / dot(point, point, point.size - 2))
    for k in range(point.size - 2):
        point[k] *= scale


@kernel
def take_step(point: LaneArray, step: LaneArray, moved: LaneArray) -> None:
    """Overwrite ``moved`` with the point at the end of ``step``.

    Most of a move in (μ, σ) can be undone by θ, so the likelihood has narrow, curved ridges. The
    step follows them: it changes √f linearly, and then expands that in the new basis.
    """
    K = point.size - 3
    shift, stretch, size = step[K + 1], step[K + 2], K + 1 + EXTRA_DEGREES
    linear, series, change = (
        scratch(point, (size,)),
        scratch(point, (size,)),
        scratch(point, (size,)),
    )
    rotate(point, K + 1, shift, stretch, linear)
    for k in range(size):
        linear[k] += point[k] + step[k] if k <= K else 0.0
        series[k] = linear[k]
    for term in range(TAYLOR_TERMS, 0, -1):
        rotate(series, size, shift * (1.0 / term), stretch * (1.0 / term), change)
        for k in range(size):
            series[k] = linear[k] - change[k]
    for k in range(K + 1):
        moved[k] = series[k]
    normalise(moved)
    travel = 1.0 + stretch * (1 / 2 + stretch * (1 / 6 + stretch * (1 / 24)))  # (eˢ − 1)/s
    moved[K + 1] = point[K + 1] + point[K + 2] * shift * travel
    moved[K + 2] = point[K + 2] * (1.0 + stretch * travel)


@kernel
def fill_system(point: LaneArray, sums: LaneArray, system: LaneArray) -> Lanes:
    """Return the log-likelihood, and overwrite ``system`` with its model along ``take_step``.

    ``system`` has shape (K + 4, K + 3): the lower triangle of the negative Hessian, and below it
    the gradient. The constraint on Σθ² enters through its Lagrange multiplier.
    """
    K = point.size - 3
    size = K + 1
    count, z_sum, z2_sum = sums[size, 1], sums[size, 2], sums[size, 3]
    shift, stretch, gradient = system[size], system[size + 1], system[size + 2]
    pull = scratch(point, (size,))
    for k in range(size):
        pull[k] = sums[k, 0] * BASIS_NORMS[k]
    multiplier = dot(pull, point, size) * (1 / (1 - EPSILON))

    slope, z_slope = scratch(point, (size,)), scratch(point, (size,))
    derivatives(point, K, slope, z_slope)
    fill_gram(sums, system)
    for k in range(size):  # minus the Gram matrix times P′ and zP′
        a, b = -system[k, k] * slope[k], -system[k, k] * z_slope[k]
        for j in range(k):
            a -= system[k, j] * slope[j]
            b -= system[k, j] * z_slope[j]
            shift[j] -= system[k, j] * slope[k]
            stretch[j] -= system[k, j] * z_slope[k]
        shift[k], stretch[k] = a, b
        system[k, k] += multiplier
        gradient[k] = pull[k] - multiplier * point[k]
    gradient[size] = z_sum - dot(pull, slope, size)
    gradient[size + 1] = z2_sum - count - dot(pull, z_slope, size)

    # The other second derivatives: of P in z, and of the step's own bend, times the gradient.
    bends = scratch(point, (4, size + 2))
    zero = 0.0 * count  # as lanes, so that `rotate` is compiled once
    rotate(point, size, zero + 1.0, zero, bends[0])
    rotate(point, size, zero, zero + 1.0, bends[1])
    rotate(gradient, size, zero + 1.0, zero, bends[2])
    rotate(gradient, size, zero, zero + 1.0, bends[3])
    shift_shift = count - dot(bends[0], bends[2], size + 2)
    stretch_stretch = 2.0 * z2_sum - dot(bends[1], bends[3], size + 2)
    mixed = 3.0 * z_sum - dot(bends[0], bends[3], size + 2) - dot(bends[1], bends[2], size + 2)
    for k in range(size):
        by_shift = ROOT[k] * pull[k - 1] if k >= 1 else 0.0
        by_stretch = k * pull[k] + (PAIR[k] * pull[k - 2] if k >= 2 else 0.0)
        shift[k] += by_shift
        stretch[k] += by_stretch
        shift_shift -= shift[k] * slope[k]
        stretch_stretch -= stretch[k] * z_slope[k]
        mixed -= shift[k] * z_slope[k] + stretch[k] * slope[k]
        shift[k] -= bends[2, k]
        stretch[k] -= bends[3, k]
    shift[size], stretch[size], stretch[size + 1] = shift_shift, 0.5 * mixed, stretch_stretch
    return sums[size, 0] - count * math.log(point[K + 2])
