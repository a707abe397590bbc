import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate

from snpexp.densities import MARRON_WAND, density
from snpexp.errors import InputError
from snpexp.kernel import WatsonLeadbetter, mise, mise_bandwidth

ROOT = Path(__file__).parents[2]
REFERENCE = pd.read_csv(ROOT / "tests/data/reference/densities.csv")


@pytest.mark.parametrize("name", MARRON_WAND)
@pytest.mark.parametrize("n", [100, 1000])
def test_exact_mise_matches_the_reference_and_lies_above_the_floor(name, n):
    expected = REFERENCE.query("density == @name and at == @n").set_index("quantity").value
    f = density(name)
    h = mise_bandwidth(f, n)
    assert h == pytest.approx(expected.h_mise, rel=1e-6)
    assert mise(f, n, h) == pytest.approx(expected.mise, rel=1e-9)
    assert 0.4 * expected.mise < WatsonLeadbetter(f, n).mise < expected.mise


@pytest.mark.parametrize(
    ("truth", "power"),
    [
        (density("gaussian"), lambda t: np.exp(-(t**2))),
        (density("gamma_difference", a=0.4), lambda t: (1 + t**2) ** -0.8),
        (density("expon"), lambda t: 1 / (1 + t**2)),
        (density("cauchy"), lambda t: np.exp(-2 * t)),
    ],
)
def test_the_floor_matches_its_integral(truth, power):
    def integrand(t):
        return power(t) * (1 - power(t)) / (1 + 99 * power(t))

    expected = integrate.quad(integrand, 0, np.inf, epsabs=1e-11)[0] / np.pi
    assert WatsonLeadbetter(truth, 100).mise == pytest.approx(expected, rel=1e-6)


def test_the_floor_of_a_density_with_jumps():
    t = np.linspace(0, 4e4, 400_001)
    power = np.sinc(t / (2 * np.pi)) ** 2
    t_step, tail = t[1], 2 / t[-1]
    expected = (np.sum(power * (1 - power) / (1 + 9 * power)) * t_step + tail) / np.pi
    assert WatsonLeadbetter(density("uniform"), 10).mise == pytest.approx(expected, rel=1e-6)


def test_the_optimal_kernel_of_the_exponential_is_a_laplace_density():
    x, optimum = np.array([0, 0.1, -0.3]), WatsonLeadbetter(density("expon"), 100)
    assert optimum.transform(10) == pytest.approx(0.5)  # n / (n + t²)
    np.testing.assert_allclose(optimum.kernel(x), 5 * np.exp(-10 * np.abs(x)), rtol=1e-6)


def test_where_the_theory_does_not_apply():
    assert WatsonLeadbetter(density("gamma_difference", a=0.1), 100).mise == np.inf
    with pytest.raises(InputError, match="normal mixture"):
        mise_bandwidth(density("orln"), 100)


def test_theorem_1_bounds_the_observed_frequency():
    script = runpy.run_path(str(ROOT / "experiments" / "theorem1.py"))
    gaps = script["largest_gaps"](100)
    assert 0.1 < np.quantile(gaps, 0.95) < 0.2
    assert all(np.mean(gaps > beta) <= script["bound"](100, beta) for beta in (0.1, 1, 3))
