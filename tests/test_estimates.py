from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats

from snpexp.densities import as_density, density
from snpexp.errors import InputError
from snpexp.estimates import adopt
from snpexp.kernel import KernelDensity, SincEstimate
from snpexp.losses import distances, kl, quantile

NORMAL = density("gaussian")
X = NORMAL.rvs(900, 1)
phi = stats.norm.pdf

FAULTS = {
    "infinite inside": (lambda t: np.where(np.abs(t - 0.3) < 0.05, np.inf, phi(t)), "not finite"),
    "infinite outside": (lambda t: np.where(t > 30, np.inf, phi(t)), "not finite"),
    "minus infinity": (lambda t: np.where(t < -5, -np.inf, phi(t)), "not finite"),
    "at one point": (lambda t: np.where(t == X[7], np.inf, phi(t)), "not finite.*sample point"),
    "counts": (lambda t: 900 * stats.rv_histogram(np.histogram(X)).pdf(t), "mass .* 900"),
    "far spike": (lambda t: 0.9 * phi(t) + 0.1 * phi(t, 1234.5, 1e-3), r"mass .* 0\.9"),
    "a little much": (lambda t: 1.011 * phi(t), r"mass .* 1\.011"),
    "nothing": (np.zeros_like, "mass .* 0"),
    "flat": (np.ones_like, "cannot integrate to 1"),
    "a number": (0.3, "must be a function"),
}


@pytest.mark.parametrize(("result", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_faulty_estimate_is_refused_with_its_cause(result, cause):
    with pytest.raises(InputError, match=cause):
        adopt(result, X)


def gamma_formula(u):
    return u**120 * np.exp(-u) / special.gamma(121)


HONEST = {
    "spike at one point": lambda t: 0.9 * phi(t) + 0.1 * phi(t, np.sort(X)[451], 1e-7),
    "small spike": lambda t: 0.999 * phi(t) + 0.001 * phi(t, np.sort(X)[451], 1e-7),
    "heavy tails": stats.t(0.5).pdf,
    "jumps": stats.rv_histogram(np.histogram(X, 30)).pdf,
    "pole": stats.dgamma(0.6, loc=0.25).pdf,
    "overflow to NaN": lambda t: np.exp(t) / (1 + np.exp(t)) ** 2,
    "overflow to inf": lambda t: 11 * gamma_formula(np.maximum(121 + 11 * t, 0)),
    "signed": lambda t: (1.5 - t * t / 2) * phi(t),
}


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_estimate_passes_with_all_its_mass(name):
    estimate = adopt(HONEST[name], X)
    assert estimate.outline.table.integral() == pytest.approx(1, abs=1e-7)
    assert estimate.signed == (name == "signed")


def test_a_mass_within_the_margin_gets_its_true_losses():
    estimate = adopt(lambda t: 1.005 * phi(t), X)
    found = distances(estimate, NORMAL)
    expected = (0.005**2 * NORMAL.m3, 0.005, np.sqrt(1.005) - 1)
    assert found[:3] == pytest.approx(expected, rel=1e-6)
    assert estimate.m1 == pytest.approx(1.005**2 * NORMAL.m3)
    assert kl(estimate, NORMAL) == pytest.approx(-np.log(1.005))
    assert quantile(estimate, NORMAL, 0.999) < 1e-9


def test_derived_methods_match_the_exact_ones():
    exact = stats.lognorm(0.5, loc=2)
    estimate = adopt(exact.pdf, exact.rvs(40, random_state=1))
    t = [[-np.inf, 1, 2.5], [7, np.inf, np.nan]]
    for name in ("pdf", "logpdf", "cdf"):
        np.testing.assert_allclose(getattr(estimate, name)(t), getattr(exact, name)(t), rtol=1e-9)
    q = [-1, 0, 1e-6, 0.5, 0.999, 1, np.nan]
    np.testing.assert_allclose(estimate.ppf(q), exact.ppf(q), rtol=1e-6)


def test_own_methods_are_used_and_the_pdf_is_tabulated_once():
    calls = []
    own = SimpleNamespace(pdf=lambda t: calls.append(t) or phi(t), ppf=lambda q: q + 7, cdf=X)
    estimate = adopt(own, X)
    calls.clear()
    assert estimate.source is own
    assert estimate.ppf(0.5) == 7.5
    assert estimate.cdf(0) == pytest.approx(0.5)
    assert distances(estimate, NORMAL).l1 < 1e-6 < estimate.m1
    assert not calls


def test_fitted_scikit_learn_models():
    neighbors, mixture = map(pytest.importorskip, ["sklearn.neighbors", "sklearn.mixture"])
    truth = density("t", df=5)
    x = truth.rvs(200, 1)
    models = [neighbors.KernelDensity(bandwidth=0.3), mixture.GaussianMixture(reg_covar=0)]
    twins = [KernelDensity(x, 0.3), density("norm", loc=x.mean(), scale=x.std())]
    for model, twin in zip(models, twins, strict=True):
        estimate = adopt(model.fit(x[:, None]), x)
        assert distances(estimate, truth) == pytest.approx(distances(twin, truth), rel=1e-5)
        assert kl(estimate, truth) == pytest.approx(kl(twin, truth), rel=1e-5)
        assert estimate.pdf(np.inf) == 0


def test_built_in_estimates_keep_their_own_losses():
    for own in (KernelDensity(X, 0.3), SincEstimate(X, 0.5)):
        estimate = adopt(own, X)
        np.testing.assert_equal(distances(estimate, NORMAL), distances(own, NORMAL))
        assert estimate.signed == isinstance(own, SincEstimate)
    pairs = np.sinc(np.subtract.outer(X, X) / (0.5 * np.pi)) / (0.5 * np.pi)
    assert estimate.m1 == pytest.approx(pairs.mean())


class Careless:
    """A normal density with mean 3, which edits its arguments and keeps what it returns."""

    def __init__(self):
        self.returned = []

    def keep(self, values):
        self.returned.append((values, values.copy()))
        return values

    def pdf(self, x):
        x -= 3
        return self.keep(phi(x))

    def cdf(self, x):
        x -= 3
        return self.keep(stats.norm.cdf(x))

    def rvs(self, size, random_state):
        return self.keep(random_state.normal(3, 1, size))


@pytest.mark.parametrize("wrap", [as_density, lambda own: adopt(own, X + 3)])
def test_users_code_shares_no_array(wrap):
    own, t = Careless(), np.array([2.0, 3.0])
    f = wrap(own)
    for values in (f.pdf(t), f.logpdf(t), f.cdf(t), f.rvs(5, 1)):
        values += 1
    assert t.tolist() == [2, 3]
    assert kl(f, density("norm", loc=3)) < 1e-9
    assert distances(f, density("norm", loc=3)).l1 < 1e-6
    assert all(np.array_equal(*pair) for pair in own.returned)
