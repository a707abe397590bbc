import numpy as np
import pytest
from scipy.integrate import trapezoid

import snpexp
from snpexp import emm


def test_degree_zero_is_the_method_of_moments():
    """For sv the sample mean estimates ρ₁, and the variance alone cannot separate ρ₂ from ρ₃."""
    x = np.linspace(-25, 25, 100_001)
    f = snpexp.density("sv").pdf(x)
    information = trapezoid(np.gradient(f, x) ** 2 / f, x)
    found = emm.efficiency("sv", 0).efficiency.values[0]
    assert found == pytest.approx([1 / (0.25 * information), 0, 0], abs=1e-4)


def test_efficiency_approaches_that_of_maximum_likelihood():
    found = emm.efficiency("orln", 11).efficiency
    assert found.max() <= 1
    assert found.sel(K=11).min() > 0.999


def test_population_fits_are_the_limits_of_sample_fits():
    truth = snpexp.density("trimodal")
    sampled = snpexp.fit(truth.rvs(10**6, 0), 2)
    limit = emm.population_fits(truth, 2)[2]
    x = np.linspace(-3, 3, 13)
    assert limit.pdf(x) == pytest.approx(sampled.pdf(x), abs=2e-3)
