import numpy as np
import pytest
from scipy import integrate, stats

from snpexp.densities import density
from snpexp.errors import InputError
from snpexp.kernel import KernelDensity, SincEstimate, baseline
from snpexp.losses import mse


@pytest.mark.parametrize("h", [1e-4, 0.3, 50])
def test_pdf_cdf_and_draws_match_direct_sums(h):
    x = density("cauchy").rvs(300, 1)
    estimate = KernelDensity(x, h)
    t = np.concatenate(
        [estimate.rvs(400, 1), x.max() + h * np.arange(9), [-np.inf, np.inf, np.nan]]
    )
    np.testing.assert_allclose(
        estimate.pdf(t), stats.norm.pdf(t[:, None], x, h).mean(1), rtol=1e-10
    )
    np.testing.assert_allclose(estimate.cdf(t), stats.norm.cdf(t[:, None], x, h).mean(1), atol=1e-9)
    assert stats.kstest(t[:400], estimate.cdf).pvalue > 1e-3


@pytest.mark.parametrize("h", [0, -1, np.nan, "wide"])
def test_the_bandwidth_must_be_positive(h):
    with pytest.raises(InputError, match="bandwidth"):
        KernelDensity([0, 1], h)


@pytest.mark.parametrize(
    ("name", "cf"),
    [
        ("gaussian", lambda t: np.exp(-(t**2) / 2)),
        ("cauchy", lambda t: np.exp(-t)),
        ("expon", lambda t: 1 / (1 - 1j * t)),
    ],
)
def test_the_sinc_estimates_mse_matches_parseval(name, cf):
    truth = density(name)
    x = truth.rvs(100, 1)
    estimate = baseline("davis", x)

    def integrand(t):
        return abs(np.exp(1j * t * x).mean() - cf(t)) ** 2 - abs(cf(t)) ** 2

    risk = integrate.quad(integrand, 0, 1 / estimate.bandwidth, limit=500, epsabs=1e-12)[0] / np.pi
    assert mse(estimate, truth) == pytest.approx(risk + truth.m3, rel=1e-6)


def test_the_sinc_estimates_pdf():
    expected = (np.sin(1) / 0.5 + np.sin(3) / 1.5) / (2 * np.pi)
    assert SincEstimate([0, 2], 0.5).pdf(0.5) == pytest.approx(expected)
