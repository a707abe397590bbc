from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats

from snpexp.densities import as_density, density
from snpexp.errors import InputError


def bare(source, **overrides):
    """Only pdf and rvs, so that the support and any pole have to be found."""
    return SimpleNamespace(**{"pdf": source.pdf, "rvs": source.rvs} | overrides)


NEEDLE = density("normal_mixture", weights=[0.999, 0.001], means=[0, 0.77], sds=[1, 1e-6])
SQUARES = {
    "uniform": (stats.uniform(2, 3), 1 / 3),
    "exponential": (stats.expon(1), 1 / 2),
    "lognormal": (stats.lognorm(1), np.exp(1 / 4) / np.sqrt(4 * np.pi)),
    "cauchy": (stats.cauchy(), 1 / (2 * np.pi)),
    "levy": (stats.levy(), 1 / (2 * np.pi)),
    "tiny": (stats.norm(0, 1e-9), 1e9 / np.sqrt(4 * np.pi)),
    "distant": (stats.norm(1e7, 1), 1 / np.sqrt(4 * np.pi)),
    "weak poles": (stats.beta(0.6, 0.6), special.beta(0.2, 0.2) / special.beta(0.6, 0.6) ** 2),
    "strong pole": (stats.chi2(1), np.inf),
    "inner pole": (stats.dgamma(0.3, loc=2.1), np.inf),
    "needle": (NEEDLE, NEEDLE.m3),
}


@pytest.mark.parametrize("wrap", [bare, lambda source: source], ids=["bare", "whole"])
@pytest.mark.parametrize(("source", "m3"), SQUARES.values(), ids=SQUARES)
def test_m3_and_cdf_of_awkward_densities(source, m3, wrap):
    f = as_density(wrap(source))
    x = f.rvs(200, 1)
    assert f.m3 == pytest.approx(m3, rel=1e-8)
    np.testing.assert_allclose(f.cdf(x), source.cdf(x), atol=1e-8)


def test_scipy_names_resolve_to_one_density_with_its_defaults():
    short, full = density("t", df=5), density("scipy.stats.t", df=5.0, loc=0)
    assert short.name == full.name == "scipy.stats.t"
    assert short.parameters == full.parameters == {"df": 5.0, "loc": 0.0, "scale": 1.0}
    assert short.pdf(0.3) == stats.t.pdf(0.3, 5)


def test_scipys_newer_distributions():
    f = as_density(stats.Normal(mu=1, sigma=2))
    assert f.m3 == pytest.approx(1 / np.sqrt(16 * np.pi))
    assert stats.kstest(f.rvs(500, 1), stats.norm(1, 2).cdf).pvalue > 0.01


def test_a_formula_may_be_nan_outside_its_support():
    def pdf(x):
        return np.exp(-(np.log(x) ** 2) / 2) / (x * np.sqrt(2 * np.pi))

    assert as_density(bare(stats.lognorm(1), pdf=pdf)).m3 == pytest.approx(SQUARES["lognormal"][1])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"pdf": lambda x: 1.001 * stats.norm.pdf(x)}, "integrate to 1, not 1.001"),
        ({"pdf": np.ones_like}, "cannot integrate to 1"),
        ({"pdf": lambda x: (1 + x) * stats.norm.pdf(x)}, "negative"),
        ({"pdf": lambda x: x * np.nan}, "NaN"),
        ({"pdf": lambda x: 1.0}, "one value for each point"),
        ({"pdf": lambda x: 1 if x > 0 else 0}, "for an array x"),
        ({"pdf": stats.norm(0.5).pdf}, "do not follow its pdf"),
        ({"pdf": stats.norm(0, 2).pdf}, "do not follow its pdf"),
        ({"rvs": lambda size, random_state: stats.norm.rvs(size=size)}, "from the random_state"),
        ({"rvs": lambda size, random_state: np.zeros(3)}, "gave 3 draws"),
    ],
)
def test_a_faulty_density_is_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        as_density(bare(stats.norm(), **overrides))


def test_a_discrete_distribution_is_refused():
    with pytest.raises(InputError, match="pdf and rvs"):
        as_density(stats.poisson(2))


def test_a_truncated_distribution_may_be_open_on_one_side():
    assert density("truncnorm", a=0, b=np.inf).m3 == pytest.approx(1 / np.sqrt(np.pi))
