"""Edges, rounding, point masses and outliers, at default settings."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import find_peaks

import snpexp

DATA = Path(__file__).parents[1] / "data"


def load(name):
    if name.endswith(".csv"):
        return np.loadtxt(DATA / "fitting" / name, skiprows=1)
    return np.loadtxt(DATA / "reference" / name)


def modes(best):
    ends = best.ppf([1e-4, 1 - 1e-4])
    heights = best.pdf(np.union1d(np.linspace(*ends, 1000), best.ppf(np.arange(1, 500) / 500)))
    return len(find_peaks(np.r_[0, heights, 0], prominence=0.05 * heights.max())[0])


@pytest.fixture
def rng():
    return np.random.default_rng(11)


@pytest.mark.parametrize(
    "name", [*sorted(path.name for path in (DATA / "fitting").glob("*.csv")), "rivers.txt"]
)
def test_one_mode_and_nothing_below_zero(name):
    x = load(name)
    best = snpexp.estimate(x)
    assert modes(best) == 1
    assert x.min() < 0 or best.cdf(0) == 0


def test_known_features():
    assert modes(snpexp.estimate(load("faithful_eruptions.txt"))) == 2
    assert snpexp.estimate(load("lognormal.csv")).ppf(0.01) == pytest.approx(2151, rel=0.15)
    assert_allclose(snpexp.estimate(load("uniform.csv")).pdf(np.linspace(0.01, 0.99)), 1, atol=0.12)
    assert_allclose(snpexp.estimate(load("outlier.csv")).ppf([0.01, 0.99]), [77, 124], atol=2.5)
    exponential = snpexp.estimate(load("exponential.csv"))
    assert np.all(np.diff(exponential.pdf(np.linspace(0, 50, 200))) < 0)


def test_the_daxs_zeros_are_a_point_mass_that_does_not_bend_the_rest():
    x = load("dax_logret.txt")
    best, share = snpexp.estimate(x), 73 / 1859
    assert best.atoms == {0: share}
    t = np.linspace(-0.05, 0.05, 101)
    assert_allclose(best.pdf(t), (1 - share) * snpexp.estimate(x[x != 0]).pdf(t), rtol=1e-3)
    assert modes(best) == 1
    assert best.cdf(0) - best.cdf(-1e-300) == pytest.approx(share)
    assert best.sf(-1e-300) - best.sf(0) == pytest.approx(share)
    assert np.all(best.ppf(best.cdf(0) - share * np.array([0, 0.5, 0.999])) == 0)
    assert np.mean(best.rvs(50_000, random_state=0) == 0) == pytest.approx(share, rel=0.1)
    with pytest.warns(UserWarning, match="3.9% of the data are ties at 0"):
        snpexp.select(x, max_K=1)


def test_several_point_masses(rng):
    atoms = {250: 0.02, 500: 0.04, 1000: 0.03, 5000: 0.01}
    x = np.r_[rng.gamma(2, 800, 900), np.repeat(list(atoms), [20, 40, 30, 10])]
    best = snpexp.estimate(x)
    assert best.atoms == atoms
    assert_allclose(best.ppf(best.cdf(list(atoms)) - 0.005), list(atoms))
    assert best.mean() == pytest.approx(x.mean(), rel=0.02)


def test_censored_data_end_at_their_point_mass(rng):
    x = np.minimum(rng.normal(size=5000), 1.2)
    best = snpexp.estimate(x)
    assert best.atoms == {1.2: np.mean(x == 1.2)}
    assert best.support() == (-np.inf, 1.2)
    assert best.pdf(1.15) == pytest.approx(stats.norm.pdf(1.15), rel=0.2)


def test_a_point_mass_among_rounded_values(rng):
    rain = np.round(rng.gamma(0.8, 6, 3000) * (rng.random(3000) < 0.4), 1)
    assert snpexp.estimate(rain).atoms == {0: np.mean(rain == 0)}
    best = snpexp.estimate(np.r_[rng.normal(0, 10, 2000).round(), [5] * 500])
    assert best.atoms == {5: pytest.approx(0.2, abs=0.01)}
    assert modes(best) == 1


def heaped(x, share, step):
    return np.where(np.arange(x.size) < share * x.size, step * np.round(x / step), x.round())


@pytest.mark.parametrize(
    ("truth", "n", "rounding"),
    [
        (stats.norm(0, 1.3), 50_000, np.round),
        (stats.norm(0, 30), 500, np.round),
        (stats.laplace(0, 2), 5000, np.round),
        (stats.expon(0, 5), 2000, np.round),
        (stats.norm(70, 12), 1000, lambda x: heaped(x, 0.25, 5)),
        (stats.norm(170, 30), 20_000, lambda x: heaped(heaped(x, 0.6, 5), 0.3, 10)),
        (stats.lognorm(1, scale=150), 20_000, lambda x: [float(f"{value:.2g}") for value in x]),
    ],
)
def test_rounding_gives_no_spikes(truth, n, rounding):
    best = snpexp.estimate(rounding(truth.rvs(n, random_state=1)))
    assert (modes(best), best.atoms) == (1, {})
    t = truth.ppf(np.linspace(0.1, 0.9, 20))
    assert_allclose(best.pdf(t), truth.pdf(t), rtol=0.2)


@pytest.mark.parametrize("outliers", [[15], [1e12], [-40, 60, 61], [1e19, 1e19]])
def test_far_outliers_keep_their_mass_and_do_not_move_the_body(rng, outliers):
    x, t = rng.normal(size=200), np.linspace(-2, 2, 21)
    best, share = snpexp.estimate(np.r_[x, outliers]), 200 / (200 + len(outliers))
    assert best.outliers == outliers
    assert_allclose(best.pdf(t), share * snpexp.estimate(x).pdf(t), rtol=1e-3)
    assert best.sf(outliers[-1]) > 0.4 / 203
