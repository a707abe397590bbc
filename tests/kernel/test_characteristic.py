import numpy as np
import pytest
from numpy.polynomial.legendre import leggauss

from snpexp.densities import density
from snpexp.kernel import baseline, characteristic, empirical_cf
from snpexp.kernel.characteristic import NoCrossing, band_sum, first_crossing


def creep_to_crossing(x, level):
    """Steps so short that the curvature of |φₙ|, at most the variance, cannot skip a crossing."""
    x, t = x - x.mean(), 0.0
    while True:
        waves = np.exp(1j * t * x)
        value = waves.mean()
        gap = abs(value) - level
        if gap < 1e-13:
            return t
        slope = (value.conjugate() * (1j * x * waves).mean()).real / abs(value)
        t += (slope + np.sqrt(slope**2 + 2 * x.var() * gap)) / x.var()


@pytest.mark.parametrize("points", [3, 500])
def test_empirical_cf_matches_its_definition(points):
    x, t = density("claw").rvs(400, 1), np.linspace(-40, 60, points)
    direct = np.exp(1j * np.outer(t, x)).mean(axis=1)
    np.testing.assert_allclose(empirical_cf(x, t), direct, atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "truth", [density("gamma_difference", a=0.1), density("cauchy"), density("claw")], ids=repr
)
def test_the_crossing_is_the_first(truth, seed):
    x = np.append(truth.rvs(100, seed), [30, -70, 30][:seed])
    level = np.sqrt(3 / x.size)
    assert first_crossing(x, level) == pytest.approx(creep_to_crossing(x, level), rel=1e-7)


def test_chius_constant_sets_the_level():
    x = density("trimodal").rvs(200, 1)
    cutoff = baseline("chiu", x, chiu_constant=6).cutoff
    assert abs(empirical_cf(x, cutoff)) ** 2 == pytest.approx(6 / 200)


def test_the_search_gives_up_on_a_large_atom(monkeypatch):
    monkeypatch.setattr(characteristic, "MAX_CELLS_WITH_ATOM", 1 << 16)
    with pytest.raises(NoCrossing, match="gives up; 300 of the 700"):
        first_crossing(np.append(np.zeros(300), density("gaussian").rvs(400, 1)), 0.05)


@pytest.mark.parametrize("power", [0, 4])
def test_band_sum_matches_quadrature(power):
    u = np.append(density("gaussian").rvs(100, 1) * 5, [400, 400, 400.3, -900])
    t, weights = leggauss(800)
    t = (t + 1) / 2
    direct = weights / 2 @ (t**power * np.abs(np.exp(1j * np.outer(t, u)).sum(axis=1)) ** 2)
    assert band_sum(u, power) == pytest.approx(direct, rel=1e-8)
