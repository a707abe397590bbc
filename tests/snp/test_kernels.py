"""Each compiled kernel against plain NumPy."""

import itertools
import math

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose

from snpexp.snp import compress, lanes, leave_one_out, likelihood, moves, newton, path, pool, signs
from snpexp.snp.lane_arrays import as_lanes, scratch
from snpexp.snp.lanes import WIDEST, WIDTH
from tests.snp import oracle

X = np.sort(np.random.default_rng(0).normal(size=61))
WEIGHTS = np.random.default_rng(1).uniform(0.5, 2, X.size)
DATA = likelihood.in_every_lane(np.array([X, WEIGHTS]))


def near_normal(K, seed=0):
    """Points, one a lane, of shape (K + 3, WIDTH)."""
    noise = np.random.default_rng(seed).normal(size=(WIDTH, K + 3)) * 0.03
    return np.array([oracle.unit(row) for row in noise + np.r_[1, np.zeros(K + 1), 0.9]]).T.copy()


def climb(data, points, tolerance):
    return newton.climb(data, points, tolerance, np.inf, -np.inf, 40, False, True)


def loglik(point):
    return WEIGHTS @ oracle.log_density(X, point)


@njit
def arithmetic(floats, results):
    x, out = as_lanes(floats), as_lanes(results)
    for i in range(x.size):
        out[0, i], out[1, i] = math.log(abs(x[i])), math.exp(x[i])
        out[2, i] = 1 - x[i] * x[i] + math.sqrt(max(x[i], 2)) / 3 * -x[i]
        out[3, i] = lanes.if_positive(x[i], min(x[i], 1.0), 7)


@pytest.mark.parametrize(("precision", "width"), [(np.float64, WIDTH), (np.float32, WIDEST)])
def test_lanes_compute_as_floats_do(precision, width):
    rng, limits = np.random.default_rng(0), np.finfo(precision)
    sizes = 10 ** rng.uniform(limits.minexp / 5, 1.2, (500, width))
    x = (rng.normal(size=sizes.shape) * sizes).astype(precision)
    out, error = np.empty((4, *x.shape), precision), 4 * limits.eps
    arithmetic(x, out)
    x = x.astype(float)
    assert_allclose(out[0], np.log(abs(x)), rtol=error, atol=error)
    assert_allclose(out[1], np.exp(x), rtol=10 * error)
    assert_allclose(out[2], 1 - x * x - np.sqrt(x.clip(2)) / 3 * x, rtol=10 * error, atol=error)
    assert np.array_equal(out[3], np.where(x > 0, x.clip(max=1), 7))


@njit
def model(data, point, exact, gram, system, step, found):
    nodes, width = as_lanes(data), point.shape[0]
    sums, work = scratch(nodes, (width - 1, 4)), scratch(nodes, (width + 1, width))
    likelihood.sum_nodes(nodes, as_lanes(point), exact, sums)
    likelihood.fill_gram(sums, as_lanes(gram))
    likelihood.fill_system(as_lanes(point), sums, as_lanes(system))
    out = as_lanes(found)
    out[0] = likelihood.fill_system(as_lanes(point), sums, work)
    out[1], out[2] = newton.newton_step(work, 1e9, as_lanes(step))


@njit
def stepped(point, step):
    moved = np.empty_like(point)
    likelihood.take_step(as_lanes(point), as_lanes(step), as_lanes(moved))
    return moved


def local_model(points, exact=True):
    """The Gram matrix, negative Hessian, gradient, step and outcome in the last lane."""
    width = points.shape[0]
    gram, system = np.zeros((2, width + 1, width, WIDTH))
    step, found = np.zeros((width, WIDTH)), np.zeros((3, WIDTH))
    model(DATA, points, exact, gram, system, step, found)
    gram, lower = gram[: width - 2, : width - 2, -1], system[:width, :, -1]
    return gram, lower + np.tril(lower, -1).T, system[-1, :, -1], step[:, -1], found[:, -1]


@pytest.mark.parametrize("K", [0, 1, 2, 7, 24, 66])
def test_likelihood_and_gram_matrix(K):
    points = near_normal(K)
    point = points[:, -1]
    gram, _, _, _, (value, _, _) = local_model(points)
    basis = oracle.basis((X - point[-2]) / point[-1], K)
    square = (basis @ point[:-2]) ** 2
    stiffness = 2 * WEIGHTS * (square - oracle.FLOOR) / (square + oracle.FLOOR) ** 2
    assert value == pytest.approx(loglik(point), rel=1e-12)
    assert_allclose(gram, np.tril(basis.T * stiffness @ basis), atol=1e-11 * abs(gram).max())


def test_a_point_at_a_root_spoils_only_the_exact_hessian():
    points = np.repeat(oracle.unit(np.array([-X[20], 1, 0, 1]))[:, None], WIDTH, axis=1)
    exact, safe = (local_model(points, exact)[0] for exact in (True, False))
    basis = oracle.basis(X, 1)
    square = (basis @ points[:2, 0]) ** 2
    stiffness = 2 * WEIGHTS * (square - oracle.FLOOR).clip(0) / (square + oracle.FLOOR) ** 2
    assert exact[0, 0] < 0
    assert_allclose(safe, np.tril(basis.T * stiffness @ basis))


@pytest.mark.parametrize("K", [2, 24, 64])
def test_single_precision_gives_the_likelihood_with_a_far_outlier(K):
    nodes = np.array([np.r_[X, 30.0], np.r_[WEIGHTS, 1.0]])
    points = near_normal(K).T.copy()
    data = likelihood.in_every_lane(nodes, np.float32)
    values = newton.climb(data, points, 0.01, np.inf, -np.inf, 3, False, False)[:, newton.VALUE]
    assert_allclose(values, [nodes[1] @ oracle.log_density(nodes[0], p) for p in points], atol=0.01)


def test_a_start_beyond_single_precision_fails_without_a_false_value():
    data = likelihood.in_every_lane(np.array([np.r_[X, 300.0], np.r_[WEIGHTS, 1.0]]), np.float32)
    points = np.array([near_normal(64)[:, 0], oracle.unit(np.r_[1, np.zeros(65), 1])])
    outcomes = newton.climb(data, points, 0.01, np.inf, -np.inf, 3, False, False)
    assert (outcomes[:, newton.VALUE] == -np.inf).all()


@pytest.mark.parametrize("K", [1, 2, 6])
def test_gradient_and_hessian_along_a_step(K):
    points = near_normal(K)
    _, curvature, gradient, _, _ = local_model(points)

    def along(step):
        return loglik(stepped(points, np.repeat(step[:, None], WIDTH, axis=1))[:, -1])

    # The length of θ is no parameter, so compare across it.
    across = np.eye(K + 3) - np.outer(*[np.r_[points[:-2, -1], 0, 0]] * 2) / (1 - 1e-5)
    zero = np.zeros(K + 3)
    assert_allclose(gradient, oracle.gradient(along, zero), atol=1e-5)
    assert_allclose(
        across @ curvature @ across, -across @ oracle.hessian(along, zero) @ across, atol=0.02
    )


def test_a_step_in_mu_and_sigma_changes_the_amplitude_linearly():
    points, step = (
        near_normal(12) * np.r_[0.5 ** np.arange(13), 1, 1][:, None],
        np.zeros((15, WIDTH)),
    )
    step[-2:] = 0.02
    point, moved = oracle.unit(points[:, 0]), stepped(points, step)[:, 0]
    shift = np.r_[np.zeros(13), point[-1], point[-1]] * 0.02
    slope = oracle.gradient(lambda t: oracle.amplitude(X, point + t * shift), np.zeros(1))[0]
    linear = oracle.amplitude(X, point) + slope
    assert_allclose(oracle.amplitude(X, moved) / linear, 1, atol=3e-4)
    assert np.ptp(oracle.amplitude(X, moved) / linear) < 1e-6


def test_newton_step_solves_the_system_near_a_maximum():
    points = near_normal(5).T.copy()
    climb(DATA, points, 1e-3)
    _, curvature, gradient, step, (_, gain, least) = local_model(points.T.copy())
    assert least > 0
    assert_allclose(step, np.linalg.solve(curvature, gradient), rtol=1e-5, atol=1e-10)
    assert gain == pytest.approx(gradient @ step / 2, rel=1e-5)


def test_climbs_end_at_maxima_whichever_lane_they_get():
    starts = np.hstack([near_normal(4, seed) for seed in range(3)]).T[:19].copy()
    points = starts.copy()
    outcomes = climb(DATA, points, 1e-14)
    for start, point, outcome in zip(starts, points, outcomes, strict=True):
        assert outcome[newton.VALUE] == pytest.approx(loglik(point), rel=1e-12)
        assert abs(oracle.gradient(loglik, point)).max() < 1e-3
        alone, split = start[None].copy(), start[None].copy()
        climb(DATA, alone, 1e-14)
        newton.climb_alone(likelihood.across_lanes(X, WEIGHTS), split, 1e-14, exact=True)
        assert np.array_equal(alone[0], point)
        assert_allclose(split[0], point, atol=1e-6)


@njit
def number_runs(targets, runs, run_of):
    signs.choose_runs(as_lanes(targets), runs, 0.5, run_of)


@pytest.mark.parametrize("runs", [1, 6])
def test_projection_is_newtons_step_with_signs_that_no_flip_improves(runs):
    points = np.tile(near_normal(5).T, (2, 1))
    target = np.exp(-(X**2) / 4) / 2 * np.where(X > 0.3, -1, 1)
    z = (X - points[0, -2]) / points[0, -1]
    basis, heights = oracle.basis(z, 5), target * np.exp(z**2 / 4) * np.sqrt(points[0, -1])
    pulls = basis * (WEIGHTS / heights)[:, None]
    matrix = pulls.T / WEIGHTS @ pulls + WEIGHTS.sum() * np.eye(6)
    run_of = np.empty(X.size, np.int64)
    number_runs(np.repeat(target[:, None], WIDEST, axis=1).astype(np.float32), runs, run_of)
    assert set(np.diff(run_of)) <= {0, 1}
    run_pulls = np.array([pulls[run_of == run].sum(axis=0) for run in range(runs)])
    data = likelihood.in_every_lane(np.array([X, WEIGHTS]), np.float32)
    signs.project(data, np.tile(target, (WIDEST, 1)), runs, 8, points)

    def value(pattern):
        return pattern @ run_pulls @ np.linalg.solve(matrix, pattern @ run_pulls)

    def error(pattern):
        theta = np.linalg.solve(matrix, pattern @ run_pulls)
        return abs(theta / np.linalg.norm(theta) - points[0, :-2]).max()

    chosen = min(map(np.array, itertools.product([1, -1], repeat=runs)), key=error)
    assert error(chosen) < 1e-3
    for i, j in itertools.combinations(range(runs + 1), 2):
        assert value(np.r_[chosen[:i], -chosen[i:j], chosen[j:]]) <= value(chosen) + 1e-6


def test_amplitudes_roots_and_pilot():
    points = near_normal(6).T.copy()
    points[:, 1] += 1
    amplitudes = moves.amplitudes(X, points)
    assert_allclose(amplitudes, [oracle.amplitude(X, point) for point in points], atol=1e-14)
    (root,) = moves.find_roots(X, amplitudes[:1])
    assert abs(oracle.amplitude(np.array([root]), points[0])) < 0.01
    student = 2 / (np.pi * np.sqrt(3)) / (1 + (np.subtract.outer(X, X) / 0.3) ** 2 / 3) ** 2
    pilot = moves.pilot_amplitude(np.array([X, WEIGHTS]), 0.3)
    assert_allclose(pilot**2, student @ WEIGHTS / WEIGHTS.sum() / 0.3)


@pytest.mark.parametrize(("slide", "fresh_share"), [(False, 0.0), (False, 1.0), (True, 0.0)])
def test_moves_change_signs_and_frames_as_they_should(slide, fresh_share):
    parent, pilot = np.array([[0.8, 0.6, 0.0, 1.0]]), np.full(X.size, 0.1)
    amplitude, starts = moves.amplitudes(X, parent), np.zeros((10 * WIDTH, 4))
    stream = np.ones(1, np.uint64)
    targets = moves.propose(stream, X, pilot, amplitude, parent, slide, fresh_share, starts)
    roots = (np.diff(np.sign(targets)) != 0).sum(axis=1)
    assert len(np.unique(np.sign(targets), axis=0)) > 1
    if slide:
        assert (starts[:, -2:] == parent[0, -2:]).all()
        assert (roots == 1).all()
    else:
        expected = (
            pilot if fresh_share else np.maximum(abs(amplitude), moves.MUTATION_FLOOR * pilot)
        )
        assert (abs(targets) == expected).all()
        assert len(np.unique(starts[:, -1])) == len(starts)


@pytest.mark.parametrize("tolerance", [2.0, 0.02])
def test_compression_keeps_three_moments_and_the_points_beside_a_root(tolerance):
    y = np.sort(np.random.default_rng(0).normal(size=20_000).round(4))
    table = compress.tabulate(y, np.ones(y.size))
    x, weights = compress.compress(table, 0.5, np.array([-np.inf, 1.00005, np.inf]), tolerance)
    assert x.size < y.size / 40
    for power in range(4):
        assert weights @ x**power == pytest.approx((y**power).sum(), abs=0.01)
    near_root = np.log((y - 1.00005) ** 2).sum()
    assert weights @ np.log((x - 1.00005) ** 2) == pytest.approx(near_root, abs=2 * tolerance)


def test_best_distinct_drops_repeats_and_failures():
    points = np.array([[1, 0, 1.0], [1, 0.01, 1], [1, 2, 1], [1, 0, 1], [1, 5, 1]])
    values = np.array([-1.01, -1.0, -1.02, -3.0, np.nan])
    assert list(pool.best_distinct(points, values, 9, 0.0)) == [1, 2, 3]
    assert list(pool.best_distinct(points, values, 2, 0.0)) == [1, 2]


def test_variants_of_the_best_maximum_make_room_for_a_distant_one():
    points = np.array([[1, 0, 1.0], [1, 0.1, 1], [1, 9, 1], [1, 0.2, 1]])
    values = np.array([0.0, -1.0, -5.0, -2.0])
    assert list(pool.best_distinct(points, values, 3, 0.0)) == [0, 1, 3]
    assert list(pool.best_distinct(points, values, 3, 3.0)) == [0, 1, 2]


def test_each_left_out_point_takes_the_maximum_that_wins_without_it():
    K, (y, _, _) = 4, path.standardise(X)
    points = next(itertools.islice(path.solutions(y, "default"), K, None)).finalists.points
    data = likelihood.in_every_lane(np.array([y, np.ones(y.size)]))
    climb(data, points, 1e-14)
    without, densities = [], []
    for point in points:
        logs = oracle.log_density(y, point)
        scores = oracle.gradient(lambda near: oracle.log_density(y, near), point).T
        curvature = -oracle.hessian(lambda near: oracle.log_density(y, near).sum(), point)
        stiffening = leave_one_out.STIFFENING * np.array([K + 2, (K + 2) ** 2]) / point[-1] ** 2
        radial = np.r_[point[:-2], 0, 0]  # no parameter, and no part of any score
        curvature += np.diag(np.r_[np.zeros(K + 1), stiffening]) + np.outer(radial, radial)
        leverage = ((scores * np.linalg.solve(curvature, scores.T).T).sum(axis=1) / 2).clip(max=0.5)
        share = leverage / (1 - leverage)
        without.append(logs.sum() - logs + share)
        densities.append(np.exp(logs) * (1 - share) ** 2)
    winners = np.argmax(without, axis=0)
    assert winners.any()
    found = leave_one_out.left_out_densities(y, data, points)
    assert_allclose(found, np.choose(winners, densities), atol=1e-4)
