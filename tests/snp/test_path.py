import json
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import snpexp
from snpexp.snp import leave_one_out, likelihood, newton, path, search, signs
from tests.snp import oracle

DATA = Path(__file__).parents[1] / "data"
SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "counts": lambda rng, n: rng.poisson(3, n) + (np.arange(n) == 0) / 2,
    "outlier": lambda rng, n: np.append(rng.normal(size=n - 1), 1e5),
    "clusters": lambda rng, n: rng.normal(size=n) + 30 * rng.integers(0, 3, n),
    "two values": lambda rng, n: np.arange(n) % 2.0,
    "lattice": lambda rng, n: np.arange(n, dtype=float),
}
samples = st.builds(
    lambda shape, seed, n: SHAPES[shape](np.random.default_rng(seed), n),
    st.sampled_from(list(SHAPES)),
    st.integers(0, 10**6),
    st.integers(24, 2000),
)
quick = settings(max_examples=25, deadline=None, derandomize=True)


@quick
@given(samples)
def test_fits_are_converged_densities_whose_likelihood_never_falls(x):
    fits = snpexp.fit_path(x, 10)
    assert [fit.K for fit in fits] == list(range(11))
    assert (np.diff([fit.loglik for fit in fits]) >= 0).all()
    for fit in fits:
        assert fit.converged
        assert fit.theta @ fit.theta + 1e-5 == pytest.approx(1, abs=1e-14)
        assert fit.loglik == pytest.approx(oracle.log_density(x, oracle.as_point(fit)).sum())


@quick
@given(samples)
def test_a_fit_depends_on_neither_max_K_nor_order_nor_units(x):
    fit = snpexp.fit(x, 6)
    assert snpexp.fit_path(x[::-1], 9)[6].to_dict() == fit.to_dict()
    rescaled = snpexp.fit(1e6 * x + 1e9, 6)
    assert_allclose(rescaled.theta, fit.theta, atol=1e-6)
    assert (rescaled.mu - 1e9) / 1e6 == pytest.approx(fit.mu, abs=1e-6 * fit.sigma)
    assert rescaled.sigma / 1e6 == pytest.approx(fit.sigma)


def test_degree_zero_is_the_normal_fit():
    x = np.random.default_rng(0).exponential(size=50)
    fit = snpexp.fit(x, 0)
    assert (fit.mu, fit.sigma) == pytest.approx((x.mean(), x.std()), rel=1e-12)


@pytest.mark.parametrize("name", ["faithful_eruptions", "faithful_waiting", "galaxies", "precip"])
def test_the_search_matches_the_best_known_likelihoods(name):
    best = np.array(json.loads((DATA / "reference/best_loglik.json").read_text())[name])
    fits = snpexp.fit_path(np.loadtxt(DATA / f"reference/{name}.txt"), best.size - 1)
    assert (best - [fit.loglik for fit in fits]).max() < 0.01


def test_no_scipy_start_beats_the_search():
    rng = np.random.default_rng(1)
    x = SHAPES["clusters"](rng, 60) / 20
    fit = snpexp.fit(x, 3)

    def loss(point):
        return -oracle.log_density(x, np.r_[point[:-1], np.exp(point[-1])]).sum()

    starts = rng.normal(size=(25, 6)) * [1, 1, 1, 1, 0.5, 0.3] + [0, 0, 0, 0, 1.5, -1]
    assert fit.loglik + min(minimize(loss, start).fun for start in starts) == pytest.approx(
        0, abs=1e-5
    )


def test_thorough_finds_a_maximum_that_the_default_misses():
    x = snpexp.density("claw").rvs(2000, np.random.default_rng(38))
    usual, thorough = (
        np.array([oracle.log_density(x, oracle.as_point(fit)).sum() for fit in fits])
        for fits in (snpexp.fit_path(x, 14), snpexp.fit_path(x, 14, search="thorough"))
    )
    assert (thorough > usual - 1e-8).all()
    assert (thorough > usual + 1).any()  # if the default has caught up, choose a harder sample


def test_challengers_find_roots_among_dense_data(monkeypatch):
    x = np.random.default_rng(3).standard_t(2, 30_000)
    challenged = [fit.loglik for fit in snpexp.fit_path(x, 8)]
    monkeypatch.setattr(search, "MAX_CHALLENGERS", 0)
    gains = np.subtract(challenged, [fit.loglik for fit in snpexp.fit_path(x, 8)])
    assert gains.min() > -0.5
    assert gains.max() > 2


@pytest.mark.parametrize("shape", ["normal", "cauchy", "clusters"])
def test_the_local_search_climbs_to_a_nearby_maximum_and_no_further(shape):
    x = SHAPES[shape](np.random.default_rng(2), 400)
    fits, highest = snpexp.fit_path(x, 12, search="local"), snpexp.fit_path(x, 12)
    gaps = [best.loglik - fit.loglik for fit, best in zip(fits, highest, strict=True)]
    assert min(gaps) > -1e-6
    assert max(gaps) > 0.1
    logliks = np.array([fit.loglik for fit in fits])
    assert (np.diff(logliks) >= 0).all()
    assert (logliks[3:] > logliks[:-3] + 0.01).all()  # a climb may slide back, but not for long
    for fit in fits:
        assert fit.converged
        assert fit.loglik == pytest.approx(oracle.log_density(x, oracle.as_point(fit)).sum())
    rescaled = snpexp.fit(1e6 * x[::-1] + 1e9, 7, search="local")
    assert_allclose(rescaled.theta, fits[7].theta, atol=1e-6)


def test_a_climb_that_stops_short_is_not_converged(monkeypatch):
    def stop_short(data, point, tolerance, exact):
        point[0, -1] *= 1.05
        return newton.climb_alone(data, point, np.inf, exact)

    monkeypatch.setattr(path, "climb_alone", stop_short)
    assert not any(fit.converged for fit in snpexp.fit_path(np.arange(50.0) ** 2, 3))


def test_the_top_degree_fits_on_a_thread_with_a_small_stack():
    def work():
        x = np.sort(np.random.default_rng(3).normal(size=132))
        solution = next(islice(path.solutions(x, "default"), 64, None))
        points, data = solution.finalists
        densities = leave_one_out.left_out_densities(path.standardise(x)[0], data, points)
        # However many nodes there are, they must not be on the stack.
        nodes = np.array([np.linspace(-2, 2, 9000), np.ones(9000)])
        data = likelihood.in_every_lane(nodes, np.float32)
        signs.project(data, np.ones((1, 9000)), 84, 4, points[:1].copy())
        return solution.fit.converged and np.isfinite(densities).all()

    snpexp.select(np.arange(50.0), 1)  # the compiler itself needs a deeper stack
    usual = threading.stack_size(256 * 1024)  # half of what macOS gives a thread
    try:
        with ThreadPoolExecutor(1) as threads:
            assert threads.submit(work).result()
    finally:
        threading.stack_size(usual)


def test_the_limits_are_reached():
    rng = np.random.default_rng(3)
    assert snpexp.fit(rng.normal(size=4), 0).converged
    assert snpexp.fit(rng.standard_t(8, 10**6), 4).converged


@pytest.mark.parametrize(
    ("x", "keywords", "message"),
    [
        (np.arange(200), {"max_K": 65}, "from 0 to 64"),
        (np.arange(200), {"max_K": 2.5}, "whole number"),
        (np.arange(19), {"max_K": 8}, "at least 20 points"),
        (np.arange(200), {"search": "thorogh"}, 'Did you mean "thorough"'),
        (np.r_[np.arange(99), np.nan], {}, "NaN"),
        (np.ones(100), {}, "no spread"),
        (np.ones((50, 2)), {}, "one column"),
        (["a"] * 100, {}, "real numbers"),
        (np.arange(10**6 + 1), {}, "1,000,000"),
    ],
)
def test_bad_input_names_its_cause(x, keywords, message):
    with pytest.raises(snpexp.InputError, match=message):
        snpexp.fit_path(x, **keywords)
