import numpy as np
import pytest
from numpy.polynomial.legendre import leggauss
from scipy import special, stats

from snpexp.densities import MARRON_WAND, density
from snpexp.errors import InputError
from snpexp.kernel import KernelDensity, SincEstimate, baseline
from snpexp.losses import distances, mse
from snpexp.snp.fitted import SNPFit
from snpexp.snp.hermite import EPSILON

AWKWARD = [
    *(density("gamma_difference", a=a) for a in (0.1, 0.3)),
    *map(density, ("double_claw", "uniform", "expon", "cauchy")),
    density("lognorm", s=1),
]
TRUTHS = AWKWARD + [density(name) for name in ("sv", "orln", *MARRON_WAND) if name != "double_claw"]


def brute_force(pdf, truth, fine):
    """The three losses by their definitions, on ``fine`` cells graded towards 0 and infinity."""
    graded = np.geomspace(1e-100, 1e12, 4000)
    edges = np.unique(np.concatenate([fine, graded, -graded, [0, 1]]))
    u, w = leggauss(5)
    half = np.diff(edges)[:, None] / 2
    t, weights = (edges[:-1, None] + half * (u + 1)).ravel(), (half * w).ravel()
    a, b = pdf(t), truth.pdf(t)
    squared = weights @ (a - b) ** 2 if np.isfinite(truth.m3) else np.nan
    return squared, weights @ np.abs(a - b), np.sqrt(weights @ (np.sqrt(a) - np.sqrt(b)) ** 2)


def assert_accurate(found, expected):
    assert found.mse == pytest.approx(expected[0], rel=1e-8, nan_ok=True)
    assert (found.l1, found.hellinger) == pytest.approx(expected[1:3], rel=1e-5)


def snp(mu, sigma, theta):
    theta = np.array(theta, dtype=float)
    return SNPFit(mu, sigma, theta * np.sqrt(1 - EPSILON) / np.linalg.norm(theta), 0.0, True)


@pytest.mark.parametrize("truth", TRUTHS, ids=repr)
def test_snp_losses_match_brute_force(truth):
    rng = np.random.default_rng(1)
    for K in (0, 5, 64):
        fit = snp(rng.normal(0.3, 0.2), rng.uniform(0.1, 0.5), rng.normal(size=K + 1))
        found = distances(fit, truth)
        assert_accurate(found, brute_force(fit.pdf, truth, np.linspace(-11, 11, 20_000)))
        np.testing.assert_equal(mse(fit, truth), found.mse)


def test_a_nearly_perfect_fit_keeps_its_relative_accuracy():
    shift = 2e-4
    found = distances(snp(shift, 1, [1]), density("gaussian"))
    assert found.mse == pytest.approx(-np.expm1(-(shift**2) / 4) / np.sqrt(np.pi), rel=1e-6)
    assert found.l1 == pytest.approx(2 * special.erf(shift / np.sqrt(8)), rel=1e-5)
    assert found.hellinger == pytest.approx(np.sqrt(-2 * np.expm1(-(shift**2) / 8)), rel=1e-5)


@pytest.mark.parametrize("truth", AWKWARD, ids=repr)
def test_kernel_and_black_box_losses_match_brute_force(truth):
    x = truth.rvs(60, 1)
    estimate = baseline("chiu", x)
    fine = np.append(
        x[:, None] + estimate.bandwidth * np.linspace(-12, 12, 200), np.linspace(-6, 6, 6000)
    )
    expected = brute_force(estimate.pdf, truth, fine)
    assert_accurate(distances(estimate, truth), expected)
    scipy_twin = stats.gaussian_kde(x, estimate.bandwidth / x.std(ddof=1))
    assert_accurate(distances(scipy_twin, truth, sample=x), expected)

    counts, bins = np.histogram(x, 25)
    histogram = stats.rv_histogram((counts, bins), density=False).pdf
    assert_accurate(
        distances(histogram, truth, x), brute_force(histogram, truth, np.append(fine, bins))
    )


def test_a_black_box_of_narrow_spikes_loses_none():
    truth = density("cauchy")
    estimate = KernelDensity(truth.rvs(700, 1), 1e-4)
    assert_accurate(distances(estimate.pdf, truth, estimate.x), distances(estimate, truth))


def test_spikes_narrower_than_rounding_still_count():
    truth = density("gaussian")
    x = truth.rvs(20, 1)
    near, far = (KernelDensity(np.append(x, outlier), 0.3) for outlier in (1e3, 1e30))
    assert_accurate(distances(far, truth), distances(near, truth))


def test_a_pole_that_both_densities_share():
    def overlap(a, b):
        return special.gamma(a + b - 1) / (special.gamma(a) * special.gamma(b) * 2 ** (a + b - 1))

    truth = density("gamma", a=0.55)
    expected = overlap(0.6, 0.6) - 2 * overlap(0.6, 0.55) + overlap(0.55, 0.55)
    assert mse(stats.gamma(0.6), truth) == pytest.approx(expected, rel=1e-7)
    assert np.isnan(mse(stats.gamma(0.4), truth))


def test_losses_that_do_not_exist_are_nan():
    truth = density("gamma_difference", a=0.2)
    x = truth.rvs(50, 1)
    assert list(np.isnan(distances(KernelDensity(x, 0.1), truth))) == [True, False, False, False]
    truth = density("gaussian")
    assert list(np.isnan(distances(SincEstimate(x, 0.1), truth))) == [False, True, True, False]
    signed = distances(lambda t: (1 + t) * stats.norm.pdf(t), truth)
    assert np.isnan(signed.hellinger)
    assert signed.l1 == pytest.approx(np.sqrt(2 / np.pi))


def test_a_loss_does_not_depend_on_what_came_before():
    fits = [snp(0.1 * K, 1 / (1 + K), np.ones(K + 1)) for K in range(8)]
    shared = density("claw")
    together = [distances(fit, shared) for fit in fits]
    assert together == [distances(fit, density("claw")) for fit in fits]


def test_an_estimate_must_be_a_density():
    with pytest.raises(InputError, match="function or have a pdf"):
        distances(0.3, density("gaussian"))
    with pytest.raises(InputError, match="NaN at 2"):
        distances(lambda t: np.where(t < 2, stats.norm.pdf(t), np.nan), density("gaussian"))
