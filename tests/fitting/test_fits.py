"""The mixtures and the log-splines, against naive implementations."""

from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, interpolate, optimize, stats

from snpexp.families import FAMILIES, Context
from snpexp.fitting.nodes import Nodes
from snpexp.mixture.path import mixtures
from snpexp.spline.basis import Knots
from snpexp.spline.path import coarse_splines, fine_splines

HUMPS = np.random.default_rng(3).normal(*np.repeat([[-1, 1.2], [0.6, 0.3]], [90, 50], axis=1))


def test_one_component_is_the_normal_fit():
    fit = next(mixtures(Nodes.of(HUMPS)))
    assert_allclose(fit.density.components.ravel(), [1, HUMPS.mean(), HUMPS.std()], rtol=3e-3)


def test_a_mixture_comes_near_the_maximum_that_scipy_finds():
    def loglik(p):
        first, second = stats.norm.pdf(HUMPS[:, None], p[1:3], p[3:]).T
        return np.log(p[0] * first + (1 - p[0]) * second).sum()

    best = optimize.minimize(lambda p: -loglik(p), [0.6, -1, 1, 0.6, 0.3], method="Nelder-Mead")
    _, fit = islice(mixtures(Nodes.of(HUMPS)), 2)
    assert fit.loglik == pytest.approx(loglik(fit.density.components.ravel()[[0, 2, 3, 4, 5]]))
    assert fit.loglik == pytest.approx(fit.density.logpdf(HUMPS).sum())
    assert -best.fun - 0.1 < fit.loglik < -best.fun + 1e-3
    assert fit.parameters == 5


def test_narrow_components_are_found():
    rng, means = np.random.default_rng(0), np.array([-1, -0.4, 0.3, 1.1])
    x = np.r_[rng.normal(size=500), rng.normal(np.repeat(means, 100), 0.05)]
    *_, fit = islice(mixtures(Nodes.of(x)), 5)
    _, found, sds = fit.density.components
    assert_allclose(found[sds < 0.1], means, atol=0.03)


def test_the_basis_is_scipys_continued_in_straight_lines():
    coefficients, x = np.random.default_rng(0).normal(size=8), np.linspace(-2, 7, 91)
    spline = interpolate.BSpline(1 + 0.5 * np.arange(-3, 9), coefficients, 3)
    inside = x.clip(1, 3.5)
    expected = spline(inside) + (x - inside) * spline(inside, 1)
    assert_allclose(Knots(1, 0.5, 5).evaluate(coefficients, x), expected, atol=1e-12)


@pytest.mark.parametrize("kind", ["tail", "jump", "pole", "ramp", "curve"])
@pytest.mark.parametrize("bound", [-np.inf, 0.0])
def test_a_spline_with_any_end_has_mass_one_and_its_stated_likelihood(kind, bound):
    x = np.random.default_rng(5).gamma(1.2, size=150)
    splines = coarse_splines(Nodes.of(x), (bound, np.inf))
    ends = splines.best_end(kind, -1)[0], splines.tails[1]
    (fit,) = splines.path(2, np.array([4.0]), ends)
    marks = fit.density.landmarks()
    mass = integrate.quad(fit.density.pdf, marks[0], marks[-1], points=marks, limit=500)[0]
    assert mass == pytest.approx(1, abs=1e-6)
    assert fit.loglik == pytest.approx(fit.density.logpdf(x).sum(), abs=0.1)


def test_a_spline_is_the_maximum_of_its_penalised_likelihood():
    splines, waves = coarse_splines(Nodes.of(HUMPS)), 5.0
    (fit,) = splines.path(2, np.array([waves]), splines.tails)
    stiffness = HUMPS.size / splines.intervals * (splines.intervals / (np.pi * waves)) ** 4

    def objective(c):
        density = type(fit.density)(splines.knots, c, splines.tails)
        return stiffness / 2 * np.sum(np.diff(c, 2) ** 2) - density.logpdf(HUMPS).sum()

    best = optimize.minimize(objective, np.zeros(splines.totals.size), options={"gtol": 1e-3})
    assert objective(fit.density.coefficients) == pytest.approx(best.fun, abs=0.02)
    assert splines.leverages(fit.density, 2, waves).sum() - 1 == pytest.approx(
        fit.parameters, rel=0.3
    )


def test_the_stiffest_splines_are_the_normal_and_the_exponential():
    x = np.random.default_rng(6).exponential(size=400)
    splines = coarse_splines(Nodes.of(x), (0, np.inf))
    ends = splines.best_end("jump", -1)[0], splines.tails[1]
    (exponential,) = splines.path(2, np.array([0.1]), ends)
    assert exponential.parameters == pytest.approx(1, abs=0.01)
    assert exponential.loglik == pytest.approx(stats.expon.logpdf(x, 0, x.mean()).sum(), abs=1)
    (normal,) = coarse_splines(Nodes.of(HUMPS)).path(
        3, np.array([0.3]), coarse_splines(Nodes.of(HUMPS)).tails
    )
    assert normal.parameters == pytest.approx(2, abs=0.01)
    assert_allclose(
        normal.density.pdf(HUMPS), stats.norm.pdf(HUMPS, *stats.norm.fit(HUMPS)), rtol=0.1
    )


def test_a_sharp_penalty_finds_a_step():
    def errors(rng):
        x = np.r_[rng.uniform(0, 1, 1500), rng.uniform(1, 2, 500)]
        splines = fine_splines(Nodes.of(x))
        ends = splines.best_end("jump", -1)[0], splines.best_end("jump", 1)[0]
        (smooth,) = splines.path(2, np.array([30.0]), ends)
        *_, sharp = splines.path(1, np.geomspace(40, 1, 6), ends, "sharp", smooth)
        heights = [fit.density.pdf([0.2, 0.95, 1.05, 1.8]) for fit in (smooth, sharp)]
        return abs(np.divide(heights, [0.75, 0.75, 0.25, 0.25]) - 1)

    # One sample in six has a chance cluster beside the step, which the fit follows.
    smooth, sharp = np.median([errors(np.random.default_rng(seed)) for seed in range(15)], axis=0)
    assert sharp.max() < 0.05 < smooth.max()


@pytest.mark.parametrize("asinh", [False, True])
@pytest.mark.parametrize(("name", "index"), [("mixture", 2), ("spline", 4.0)])
def test_the_fast_leave_one_out_is_near_the_refitted_one(name, index, asinh):
    def fitted(x):
        return next(FAMILIES[name](asinh).path(x, [index], Context()))

    x = HUMPS[::2]
    refitted = np.mean([fitted(np.delete(x, i)).estimate.pdf(x[i]) for i in range(x.size)])
    flattery = fitted(x).estimate.pdf(x).mean() - refitted
    assert fitted(x).leave_one_out() == pytest.approx(refitted, abs=0.3 * flattery)


@pytest.mark.parametrize("name", ["mixture", "spline"])
def test_a_family_has_a_density_at_every_index_even_for_wild_tails(name):
    x, family = stats.cauchy.rvs(size=300, random_state=3), FAMILIES[name]()
    for fit in family.path(x, family.indices(300, 300), Context()):
        assert fit.estimate.outline.table.integral() == pytest.approx(1, abs=1e-5)
