import math
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.polynomial.hermite_e import hermeroots
from numpy.polynomial.legendre import leggauss
from scipy import special, stats

from snpexp.densities import as_density, density
from snpexp.errors import InputError
from snpexp.estimates import adopt
from snpexp.kernel import KernelDensity, SincEstimate
from snpexp.losses import LOSSES, for_user, kl, quantile
from snpexp.snp.fitted import SNPFit
from snpexp.snp.hermite import EPSILON, NORMS

NORMAL, CAUCHY, UNIFORM = density("gaussian"), density("cauchy"), density("uniform")
T = {df: density("t", df=df) for df in (2, 2.05, 2.5, 3, 8)}
POLE = density("gamma_difference", a=0.1)
LOGNORMAL, LAPLACE = density("lognorm", s=1), density("laplace")
FINITE = [NORMAL, density("claw"), UNIFORM, T[2.5], T[3], LOGNORMAL, POLE, density("chi2", df=1)]


def snp(K, mu=0.1, sigma=0.6):
    theta = np.random.default_rng(K).normal(size=K + 1) / (1 + np.arange(K + 1))
    return SNPFit(mu, sigma, theta * np.sqrt(1 - EPSILON) / np.linalg.norm(theta), 0.0, True)


def brute_force(logpdf, truth, details):
    """By the definition, on cells that are graded towards 0, infinity and each detail."""
    graded, near = np.geomspace(1e-100, 1e30, 900), np.geomspace(1e-9, 1, 40)
    around = np.add.outer(details, np.append(near, -near)).ravel()
    edges = np.unique(np.concatenate([np.linspace(-5, 5, 401), graded, -graded, around]))
    u, w = leggauss(10)
    half = np.diff(edges)[:, None] / 2
    t, weights = (edges[:-1, None] + half * (u + 1)).ravel(), (half * w).ravel()
    f = truth.pdf(t)
    return np.sum((weights * f)[f > 0] * (np.log(f[f > 0]) - logpdf(t[f > 0])))


def pdf_only(distribution):
    return adopt(distribution.pdf, distribution.rvs(size=50, random_state=1))


@pytest.mark.parametrize("truth", FINITE, ids=repr)
def test_snp_matches_brute_force(truth):
    for K in (0, 1, 24, 64):
        fit = snp(K)
        dips = fit.mu + fit.sigma * hermeroots(fit.theta * NORMS[: K + 1]).real
        assert kl(fit, truth) == pytest.approx(brute_force(fit.logpdf, truth, dips), rel=1e-7)


@pytest.mark.parametrize("truth", FINITE, ids=repr)
def test_kernel_estimates_match_brute_force_with_or_without_a_logpdf(truth):
    x, h = np.sort(truth.rvs(15, 1)), 0.05

    def logpdf(t):
        return special.logsumexp(stats.norm.logpdf(t[:, None], x, h), axis=1) - np.log(x.size)

    expected = brute_force(logpdf, truth, (x[1:] + x[:-1]) / 2)
    assert kl(KernelDensity(x, h), truth) == pytest.approx(expected, rel=1e-7)
    underflowing = adopt(lambda t: stats.norm.pdf(t[:, None], x, h).mean(axis=1), x)
    assert kl(underflowing, truth) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("df", [2.05, 2.5, 3])
def test_a_normal_on_a_tail_that_barely_has_a_variance(df):
    expected = np.log(2 * np.pi) / 2 + df / (df - 2) / 2 - stats.t(df).entropy()
    for estimate in (snp(0, 0, 1), NORMAL, pdf_only(stats.norm())):
        assert kl(estimate, T[df]) == pytest.approx(expected, rel=1e-7)


def gamma_kl(a, b):
    return (a - b) * special.digamma(a) - special.gammaln(a) + special.gammaln(b)


def logistic_formula(x):
    return np.exp(x) / (1 + np.exp(x)) ** 2


CLOSED_FORMS = {
    "laplace on t2": (stats.laplace(), T[2], np.log(2) + np.sqrt(2) - stats.t(2).entropy()),
    "two cauchys": (stats.cauchy(1, 2), CAUCHY, np.log(10 / 8)),
    "narrow normal": (stats.norm(0, 0.01), NORMAL, np.log(0.01) + 5000 - 0.5),
    "narrow lognormal": (stats.lognorm(0.05), LOGNORMAL, np.log(0.05) + 200 - 0.5),
    "gumbel": (stats.gumbel_r(), NORMAL, np.exp(0.5) - stats.norm.entropy()),
    "zero at a pole": (stats.gamma(30), density("gamma", a=0.1), gamma_kl(0.1, 30)),
    "shared pole": (stats.gamma(0.6), density("gamma", a=0.3), gamma_kl(0.3, 0.6)),
    "zeros at both ends": (stats.beta(2, 2), UNIFORM, 2 - np.log(6)),
    "wider support": (stats.uniform(-1, 3), UNIFORM, np.log(3)),
    "poles at both ends": (stats.uniform(), density("arcsine"), np.log(4 / np.pi)),
}


@pytest.mark.parametrize(("estimate", "truth", "expected"), CLOSED_FORMS.values(), ids=CLOSED_FORMS)
def test_closed_forms(estimate, truth, expected):
    assert kl(estimate, truth) == pytest.approx(expected, rel=1e-6)
    assert kl(pdf_only(estimate), truth) == pytest.approx(expected, rel=1e-5)


def test_a_formula_that_overflows_is_no_hole():
    x = NORMAL.rvs(50, 1)
    expected = kl(stats.logistic(), T[2])
    for pdf in (logistic_formula, np.vectorize(lambda t: 1 / (2 + 2 * math.cosh(t)))):
        assert kl(adopt(pdf, x), T[2]) == pytest.approx(expected, rel=1e-7)


def power_on_t(power, df):
    """The loss of exp(−|x|^power), scaled, on Student's t: from the t's absolute moment."""
    gammas = special.gamma([(power + 1) / 2, (df - power) / 2, 1 / 2, df / 2])
    moment = df ** (power / 2) * gammas[:2].prod() / gammas[2:].prod()
    return moment - stats.gennorm(power).logpdf(0) - stats.t(df).entropy()


OTHER_TAILS = {
    "gumbel on t3": (stats.gumbel_r(), T[3], np.inf),
    "left gumbel on the lognormal": (stats.gumbel_l(3, 2), LOGNORMAL, np.inf),
    "narrow gumbel on laplace": (stats.gumbel_r(0, 0.9), LAPLACE, np.inf),
    "wide gumbel on laplace": (stats.gumbel_r(0, 2), LAPLACE, 1 / 3),
    "gamma on the lognormal": (
        stats.gamma(30),
        LOGNORMAL,
        special.gammaln(30) + np.exp(0.5) - stats.lognorm(1).entropy(),
    ),
    "cube on t3": (stats.gennorm(3, 0.4), T[3], np.inf),
    "double weibull on t3": (stats.dweibull(3), T[3], np.inf),
    "eighth power on t8": (stats.gennorm(8), T[8], np.inf),
    "seventh power on t8": (stats.gennorm(7), T[8], power_on_t(7, 8)),
    "power 2.5 on t3": (stats.gennorm(2.5), T[3], power_on_t(2.5, 3)),
    "power 1.5 on t2": (stats.gennorm(1.5), T[2], power_on_t(1.5, 2)),
    "root on the cauchy": (stats.gennorm(0.5), CAUCHY, power_on_t(0.5, 1)),
    "inverse gaussian on the exponential": (stats.invgauss(1), density("expon"), np.inf),
    "inverse gamma on a pole": (stats.invgamma(3), density("chi2", df=1), np.inf),
    "inverse gamma on a zero": (
        stats.invgamma(3),
        density("gamma", a=2),
        np.log(2) + 5 * special.digamma(2) - 1,
    ),
    "smooth end away from 0": (stats.invgamma(3, -3), NORMAL, np.inf),
}


@pytest.mark.parametrize(("estimate", "truth", "expected"), OTHER_TAILS.values(), ids=OTHER_TAILS)
def test_any_tail_diverges_only_on_a_heavier_one(estimate, truth, expected):
    assert kl(estimate, truth) == pytest.approx(expected, rel=1e-6)
    assert kl(pdf_only(estimate), truth) == pytest.approx(expected, rel=1e-3)


def test_the_loss_does_not_depend_on_units():
    for loc, scale in [(0, 1e-30), (1e6, 1), (0, 1e30)]:
        truth = density("t", df=3, loc=loc, scale=scale)
        fit = snp(7, loc + 0.1 * scale, 0.6 * scale)
        assert kl(fit, truth) == pytest.approx(kl(snp(7), T[3]), rel=1e-6)
        bare = pdf_only(stats.norm(loc, scale))
        assert kl(bare, truth) == pytest.approx(kl(NORMAL, T[3]), rel=1e-6)


@pytest.mark.parametrize("truth", [CAUCHY, T[2], density("pareto", b=2)], ids=repr)
def test_normal_tails_diverge_where_the_truth_has_no_variance(truth):
    x = truth.rvs(40, 1)
    kde = stats.gaussian_kde(x)
    for estimate in (snp(0), snp(9), KernelDensity(x, 0.3), NORMAL, kde, kde.pdf):
        assert kl(estimate if not callable(estimate) else adopt(estimate, x), truth) == np.inf


def histogram(counts, edges):
    return stats.rv_histogram((np.array(counts), np.array(edges)), density=False)


HOLES = {
    "histogram on the normal": (histogram([1, 3, 1], [-3, -1, 1, 3]), NORMAL),
    "an end beyond all mass": (stats.uniform(-500, 1000), NORMAL),
    "empty bin": (histogram([1, 0, 1], [0, 0.5, 0.51, 1]), UNIFORM),
    "short of the end": (stats.uniform(1e-9, 1), UNIFORM),
    "short of a pole": (stats.expon(1e-40), density("gamma", a=0.05)),
    "smooth end": (stats.beta(10, 10, -9, 18), NORMAL),
    "lognormal on the line": (stats.lognorm(0.2), density("norm", loc=5, scale=0.5)),
    "laplace on the cauchy": (stats.laplace(), CAUCHY),
}


@pytest.mark.parametrize(("estimate", "truth"), HOLES.values(), ids=HOLES)
def test_a_hole_or_a_light_tail_is_infinite(estimate, truth):
    x = estimate.rvs(size=50, random_state=1)
    assert kl(adopt(estimate, x), truth) == kl(adopt(estimate.pdf, x), truth) == np.inf


def test_a_truth_without_a_logpdf_has_its_tails_too():
    bare = as_density(SimpleNamespace(pdf=stats.norm.pdf, rvs=stats.norm.rvs))
    assert kl(stats.uniform(-50, 100), bare) == np.inf
    assert kl(snp(7), bare) == pytest.approx(kl(snp(7), NORMAL), rel=1e-9)


def test_quantile_is_the_absolute_error():
    assert quantile(snp(0, 1, 2), NORMAL, 0.01) == pytest.approx(-1 - stats.norm.ppf(0.01))
    assert quantile(stats.laplace().pdf, CAUCHY, p=0.25) == pytest.approx(1 - np.log(2))
    for p in (0, 1, -0.5, 5, np.nan, "0.1", True):
        with pytest.raises(InputError, match="p must"):
            quantile(NORMAL, NORMAL, p)


def test_each_loss_is_zero_for_the_truth_and_nan_for_a_signed_estimate():
    x = NORMAL.rvs(30, 1)
    signed = [SincEstimate(x, 0.5), adopt(lambda t: (1 + t) * stats.norm.pdf(t), x)]
    for name, settings in {"kl": {}, "quantile": {"p": 0.1}}.items():
        assert [LOSSES[name](truth, truth, **settings) for truth in FINITE] == [0] * len(FINITE)
        assert np.isnan([LOSSES[name](estimate, NORMAL, **settings) for estimate in signed]).all()


def test_a_users_loss_gets_four_functions_that_agree():
    x = NORMAL.rvs(30, 1)
    kinds = [snp(3), KernelDensity(x, 0.3), SincEstimate(x, 0.7), NORMAL, T[3], density("orln")]
    q = np.array([[0.2, 0.5], [0.6, 0.9]])
    for kind in [*kinds, adopt(stats.gaussian_kde(x), x), adopt(kinds[0], x), adopt(kinds[2], x)]:
        f = for_user(kind)
        t = f.ppf(q)
        np.testing.assert_allclose(f.cdf(t), q, rtol=1e-9)
        np.testing.assert_allclose(f.logpdf(t), np.log(f.pdf(t)), atol=1e-12)
        np.testing.assert_allclose((f.cdf(t + 1e-5) - f.cdf(t - 1e-5)) / 2e-5, f.pdf(t), rtol=1e-6)
        assert {np.shape(g(0.3)) for g in (f.pdf, f.logpdf, f.cdf, f.ppf)} == {()}
