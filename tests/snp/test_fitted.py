import itertools
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

from snpexp import InputError, SNPFit

EPSILON = 1e-5


def make(theta, mu=1.5, sigma=0.7):
    theta = np.asarray(theta, dtype=float)
    return SNPFit(mu, sigma, theta * np.sqrt(1 - EPSILON) / np.linalg.norm(theta), -1.0, True)


@pytest.fixture(params=[0, 1, 7, 24, 64])
def fit(request):
    return make(np.random.default_rng(request.param).normal(size=request.param + 1))


def integral(function, low, high):
    edges = np.linspace(low, high, 60)
    pieces = itertools.pairwise(edges)
    return sum(integrate.fixed_quad(function, a, b, n=40)[0] for a, b in pieces)


def test_pdf_is_the_papers_formula(fit):
    z = np.linspace(-20, 20, 333)
    polynomial = sum(
        value * special.eval_hermitenorm(k, z) / math.sqrt(math.sqrt(2 * np.pi) * math.factorial(k))
        for k, value in enumerate(fit.theta)
    )
    expected = (polynomial**2 * np.exp(-z * z / 2) + EPSILON * stats.norm.pdf(z)) / fit.sigma
    assert_allclose(fit.pdf(fit.mu + fit.sigma * z), expected, rtol=1e-9)
    assert_allclose(fit.logpdf(fit.mu + fit.sigma * z), np.log(expected), atol=1e-9)


def test_degree_zero_is_the_normal_far_into_its_tails():
    fit, normal = make([1.0]), stats.norm(1.5, 0.7)
    x, q = np.linspace(-24, 27, 200), np.logspace(-300, -0.01, 200)
    for name, points in {"cdf": x, "sf": x, "logpdf": x * 1e5, "ppf": q, "isf": q}.items():
        assert_allclose(getattr(fit, name)(points), getattr(normal, name)(points), rtol=1e-10)
    assert_allclose(fit.interval([0, 0.95, 1]), normal.interval([0, 0.95, 1]))
    assert fit.median() == pytest.approx(1.5)


def test_tails_keep_their_relative_accuracy(fit):
    for z in (0.3, 5, 18, 30):
        left, right = fit.mu - z * fit.sigma, fit.mu + z * fit.sigma
        assert_allclose(fit.cdf(left), integral(fit.pdf, left - 20, left), rtol=1e-10)
        assert_allclose(fit.sf(right), integral(fit.pdf, right, right + 20), rtol=1e-10)


def test_quantiles_invert_the_cdf(fit):
    q = np.r_[np.logspace(-250, -1, 100), np.linspace(0.1, 0.999, 2000)]
    assert_allclose(fit.cdf(fit.ppf(q)), q, rtol=1e-10)
    assert_allclose(fit.sf(fit.isf(q)), q, rtol=1e-10)
    assert_array_equal(fit.ppf([0, 1, -0.1, 2, np.nan]), [-np.inf, np.inf, np.nan, np.nan, np.nan])


def test_a_quantile_at_a_root_of_the_polynomial():
    assert make([0.0, 1.0]).ppf(0.5) == pytest.approx(1.5, abs=1e-9)


def test_moments_and_m1_match_quadrature(fit):
    def expectation(function):
        return integral(lambda x: function(x) * fit.pdf(x), -20, 23)

    assert fit.m1 == pytest.approx(expectation(fit.pdf), rel=1e-11)
    assert fit.mean() == pytest.approx(expectation(lambda x: x), rel=1e-11)
    assert fit.std() ** 2 == pytest.approx(expectation(lambda x: (x - fit.mean()) ** 2), rel=1e-11)
    assert fit.moment(5) == pytest.approx(expectation(lambda x: x**5), rel=1e-10)


def test_variance_survives_a_far_location():
    assert make([1, 2, 3], mu=1e12).var() == make([1, 2, 3], mu=0.0).var()


@pytest.mark.filterwarnings("error")
def test_nothing_overflows_far_out(fit):
    far = np.array([-np.inf, -1e300, -1e9, 1e9, 1e300, np.inf])
    assert_array_equal(fit.pdf(far), 0)
    assert_array_equal(fit.cdf(far), [0, 0, 0, 1, 1, 1])
    assert_array_equal(fit.logpdf(far[[0, 1, 4, 5]]), -np.inf)
    assert np.isnan([fit.pdf(np.nan), fit.cdf(np.nan), fit.logpdf(np.nan)]).all()


def test_logpdf_far_out_matches_exact_arithmetic():
    fit, z = make(np.ones(65), 0.0, 1.0), 10**5
    before, current, polynomial = 0, 1, Fraction(0)
    for k, value in enumerate(fit.theta):
        polynomial += current * Fraction(value / math.sqrt(math.factorial(k)))
        before, current = current, z * current - k * before
    expected = 2 * math.log(int(polynomial)) - z * z / 2 - math.log(2 * math.pi) / 2
    assert fit.logpdf(z) == pytest.approx(expected, rel=1e-12)


def test_a_value_does_not_depend_on_the_other_points(fit):
    x = np.random.default_rng(1).normal(1.5, 3, 601)
    assert_array_equal(fit.pdf(x), [fit.pdf(point) for point in x])
    assert_array_equal(fit.pdf(x)[::3], fit.pdf(x[::3]))


def test_shapes_follow_the_argument(fit):
    grid = np.full((2, 3), 0.25).T
    for method in (fit.pdf, fit.logpdf, fit.cdf, fit.sf, fit.ppf):
        assert method(grid).shape == (3, 2)
        assert method([]).shape == (0,)
        assert isinstance(method(0.25), float)
    assert fit.rvs((2, 3), random_state=np.random.RandomState(0)).shape == (2, 3)


def test_draws_follow_the_cdf(fit):
    draws = fit.rvs(5000, random_state=3)
    assert stats.kstest(draws, fit.cdf).pvalue > 0.01
    assert_array_equal(draws, fit.rvs(5000, random_state=np.random.default_rng(3)))


def test_score_is_the_gradient_of_logpdf():
    fit, x = make([3, -1, 2, 0.5]), np.linspace(-2, 5, 41)
    at = np.r_[fit.mu, fit.sigma, fit.theta]

    def logpdf(p):
        return make(p[2:], p[0], p[1]).logpdf(x)

    numeric = [(logpdf(at + step) - logpdf(at - step)) / 2e-6 for step in 1e-6 * np.eye(at.size)]
    assert_allclose(fit.score(x), np.transpose(numeric), rtol=1e-5, atol=1e-6)


def test_round_trips_keep_every_bit(fit):
    for copy in (SNPFit.from_json(fit.to_json()), pickle.loads(pickle.dumps(fit))):
        assert copy.to_dict() == fit.to_dict()
        assert copy.pdf(2.0) == fit.pdf(2.0)
    assert repr(fit).startswith(f"SNPFit(K={fit.K}, mu=1.5, sigma=0.7, ")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[1]",
        '{"mu": 0}',
        '{"mu": 0, "sigma": -1, "theta": [0.999995], "loglik": 0}',
        '{"mu": 0, "sigma": 1, "theta": [1, 1], "loglik": 0}',
    ],
)
def test_bad_json_is_refused(text):
    with pytest.raises(InputError):
        SNPFit.from_json(text)
